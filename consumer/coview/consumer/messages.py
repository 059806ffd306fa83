"""Reading an event from a Kafka message, or at least the listing that it is about."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from google.protobuf import json_format
from google.protobuf.message import DecodeError

from coview.core.errors import InputError
from coview.core.ledger.events import MAX_EVENT_BYTES, clean_event
from coview.core.ledger.fields import clean_id
from coview.v1.inventory_pb2 import Event

# A protobuf event may begin with a line feed and a brace too, so a quoted name must follow.
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"[^"\x00-\x1f]+"\s*:')
# Finds the id however deep it lies, also in JSON that is broken or is quoted inside a string.
_JSON_ID = re.compile(
    rb'listing_?id\\*["\']\s*:\s*(?:"((?:[^"\\]|\\.){1,1600})"|\\*["\']?([^"\'\\,}\s]{1,256}))',
    re.I,
)
_MAX_MESSAGE_BYTES = 4 * MAX_EVENT_BYTES
_MAX_NAMED = 1000
# Schema Registry's framing: a zero byte, with which no event begins, and the schema's id.
_FRAME_BYTES = 5


def read_event(message: bytes) -> Event:
    """A clean event from protobuf or its JSON form, with or without Schema Registry's framing."""
    if len(message) > _MAX_MESSAGE_BYTES:
        raise InputError(f"an event may have at most {MAX_EVENT_BYTES:,} bytes")
    body = _unframed(message)
    try:
        if _JSON.match(body):
            event = json_format.Parse(body.decode("utf-8-sig"), Event())
        else:
            event = Event.FromString(body)
    except (json_format.ParseError, DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"not an Event in protobuf or JSON: {str(error)[:200]}") from None
    clean_event(event)
    return event


def listings_named(key: bytes | None, message: bytes) -> set[str]:
    """Every listing that an unreadable message may be about."""
    named: set[str] = set()
    for text in (*_ids_in_key(key or b""), *_ids_in_body(_unframed(message))):
        with suppress(InputError, UnicodeError):
            if len(named) < _MAX_NAMED:
                named.add(clean_id(text.decode() if isinstance(text, bytes) else text, "id"))
    return named


def _unframed(message: bytes) -> bytes:
    if not message.startswith(b"\0"):
        return message
    body = message[_FRAME_BYTES:]
    if _JSON.match(body):
        return body
    # Protobuf has the message's place in its file next: a count and that many numbers, zigzagged.
    count, body = _varint(body)
    for _ in range(min(count // 2, 100)):
        body = _varint(body)[1]
    return body


def _ids_in_key(key: bytes) -> Iterator[bytes | str]:
    """Producers write a key as text, as JSON, or as a big-endian integer."""
    if len(key) in (4, 8) and key[0] < ord(" "):
        yield str(int.from_bytes(key))
    else:
        yield from list(_ids_in_json(key)) or [key.strip().strip(b'"')]


def _ids_in_body(body: bytes) -> Iterator[bytes | str]:
    yield from _ids_in_json(body)
    if not _JSON.match(body):
        event = Event()
        # Parsing stops at the fault, and keeps what came before it.
        with suppress(DecodeError):
            event.MergeFromString(body)
        yield event.listing_id or event.listing.listing_id


def _ids_in_json(text: bytes) -> Iterator[bytes | str]:
    for match in _JSON_ID.finditer(text):
        with suppress(ValueError):
            yield json.loads(b'"%b"' % match[1]) if match[1] else match[2].removesuffix(b".0")


def _varint(data: bytes) -> tuple[int, bytes]:
    """The number at the start, and the rest."""
    length = next((place + 1 for place, byte in enumerate(data[:10]) if byte < 0x80), 0)
    number = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(data[:length]))
    return number, data[length:]
