"""Send events to a running server: bookings, prices, restrictions and changes to listings.

The file has one event a line, as JSON. Sending an event again is harmless, so after a failure,
correct the file and send all of it again.

Examples:
  coview send events.jsonl --server 127.0.0.1:50051
  coview send events.jsonl --server coview.example.com:443 --tls
"""

import json
import sys
from decimal import Decimal
from pathlib import Path

import grpc
from pydantic import Field, FilePath, SecretStr

from coview.cli.options import CommandOptions
from coview.cli.output import print_json, say
from coview.client import Client, Tls, to_message
from coview.core.errors import InputError, UnavailableError
from coview.core.ledger.events import clean_event
from coview.v1.inventory_pb2 import Event

# Far below a call's limits, so that a booking from the site never waits long behind one.
_MOST_EVENTS, _MOST_BYTES = 1000, 1 << 20


class SendOptions(CommandOptions):
    positional = ("events_file",)
    everyday = ("server",)

    events_file: Path
    """A JSON Lines file of events, or - for standard input."""
    server: list[str] = Field(default=["127.0.0.1:50051"], min_length=1)
    """The server's gRPC address. With several regions, the nearest comes first."""
    write_token: list[SecretStr] = Field(default_factory=list)
    """The token to send, or the last of several. Prefer the variable to the flag."""
    tls: bool = False
    """Reach the server over TLS. Naming an authority or a certificate turns this on too."""
    server_ca: FilePath | None = None
    """The authority that signed the server's certificate, in place of the system's."""
    client_certificate: FilePath | None = None
    """A certificate for mutual TLS."""
    client_key: FilePath | None = None
    """The private key of that certificate."""


def run(options: SendOptions, as_json: bool) -> None:
    events = _read(options.events_file)
    files = Tls(options.server_ca, options.client_certificate, options.client_key)
    tls = files if options.tls or any(files) else None
    token = options.write_token[-1].get_secret_value() if options.write_token else None
    sent = superseded = 0
    with Client(options.server, token=token, tls=tls, timeout=60) as client:
        for batch in _batches(events):
            try:
                superseded += len(client.apply_events(batch).superseded)
            except grpc.RpcError as error:
                raise UnavailableError(
                    f"{sent:,} of {len(events):,} events were applied, and then the call failed "
                    f"with {error.code().name}: {error.details()}"
                ) from None
            sent += len(batch)
    if as_json:
        print_json({"sent": sent, "superseded": superseded})
    else:
        say(f"Events sent: {sent:,}. Of those, superseded by newer ones: {superseded:,}.")


def _read(file: Path) -> list[Event]:
    """All are checked before any is sent."""
    content = sys.stdin.buffer.read() if file == Path("-") else file.read_bytes()
    events = []
    for number, line in enumerate(content.splitlines(), 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line, parse_float=Decimal)
            if not isinstance(fields, dict):
                raise ValueError("each line must be one event, in braces")
            events.append(to_message(Event, fields))
            clean_event(events[-1])
        except (ValueError, InputError) as error:
            raise InputError(f"{file}: line {number}: {error}. Nothing was sent.") from None
    return events


def _batches(events: list[Event]) -> list[list[Event]]:
    batches: list[list[Event]] = []
    size = 0
    for event in events:
        size += event.ByteSize()
        if not batches or len(batches[-1]) == _MOST_EVENTS or size > _MOST_BYTES:
            batches.append([])
            size = event.ByteSize()
        batches[-1].append(event)
    return batches
