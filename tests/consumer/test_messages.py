"""What other systems' producers put on the events topic."""

import json
import random

import pytest
from google.protobuf.json_format import MessageToDict, MessageToJson

from coview.consumer.log_times import LogTimes
from coview.consumer.messages import listings_named, read_event
from coview.core.errors import InputError
from coview.core.ledger.events import clean_event
from tests.support.events import book

EVENT = book(4711, "A", 15, 18)
clean_event(EVENT)
PROTOBUF, FIELDS = EVENT.SerializeToString(), MessageToDict(EVENT)
SCHEMA = b"\0\0\0\x01\x7b"


def as_json(fields):
    return json.dumps(fields).encode()


@pytest.mark.parametrize(
    "message",
    [
        SCHEMA + b"\0" + PROTOBUF,
        SCHEMA + b"\x02\x02" + PROTOBUF,
        SCHEMA + b"\x04\x80\x01\x00" + PROTOBUF,
        SCHEMA + as_json(FIELDS),
        b"\xef\xbb\xbf\n" + as_json(FIELDS),
    ],
)
def test_schema_registry_framing_is_read(message):
    assert read_event(message) == EVENT


@pytest.mark.parametrize(
    "message",
    [
        as_json({"$schema-2": "x", **FIELDS}),
        as_json({**FIELDS, "block": FIELDS["block"] | {"guest": "Ann"}}),
        as_json({"listing_id": 4711, "revision": 1, "a_new_kind": {}}),
        as_json({"listing_id": 4711.0, "block": 1}),
        as_json({"schema": {}, "payload": FIELDS}),
        as_json(json.dumps(FIELDS)),
        as_json([FIELDS]),
        as_json(FIELDS)[:-9],
        b'{"listingId": "\\u0034711", "x": ' + b"[" * 100_000,
        SCHEMA + as_json({**FIELDS, "source": "shop"}),
        PROTOBUF + b"\xf8\x07\x01",
        b"\x0a\x044711\x10\x01\xfa\x07\x00",
        SCHEMA + b"\0" + PROTOBUF[:-3],
    ],
    ids=range(13),
)
def test_the_listing_of_an_unreadable_event_is_found_in_its_body(message):
    with pytest.raises(InputError):
        read_event(message)
    assert listings_named(None, message) == {"4711"}


@pytest.mark.parametrize(
    "key",
    [
        b"4711",
        b'"4711"',
        b'{"listing_id": 4711}',
        (4711).to_bytes(4),
        (4711).to_bytes(8),
    ],
)
def test_a_key_names_the_listing_as_text_json_or_a_number(key):
    assert listings_named(key, b"\xff") == {"4711"}


def test_no_bytes_raise_anything_but_an_input_error():
    rng = random.Random(1)
    for _ in range(2000):
        message = bytearray(rng.choice([PROTOBUF, as_json(FIELDS), SCHEMA + b"\0" + PROTOBUF]))
        for _ in range(rng.randint(1, 3)):
            message[rng.randrange(len(message))] = rng.randrange(256)
        try:
            read_event(bytes(message))
        except InputError:
            assert all(listings_named(rng.randbytes(rng.randrange(10)), bytes(message)))


def test_notes_of_log_times_stay_few_never_err_early_and_keep_a_long_silence():
    times, hour = LogTimes([]), 3600
    logged = [60 * n for n in range(2000)] + [200 * hour + n for n in range(2000)]
    for offset, moment in enumerate(logged, 1):
        times.note(offset, moment, keep_seconds=336 * hour)
    times = LogTimes.parse(str(times))
    assert len(str(times)) < 2000
    assert all(0 <= times.logged_by(n) - at <= 2 * hour for n, at in enumerate(logged, 1))


@pytest.mark.parametrize("listing_id", ["9007199254740993", '"' + "x" * 122])
def test_protobuf_and_json_are_told_apart(listing_id):
    # The second id makes the protobuf begin with a line feed, a brace and a quote.
    sent = book(listing_id, "A", 1, 2, revision=2**62)
    clean_event(sent)
    snake_case = MessageToJson(sent, preserving_proto_field_name=True)
    for message in (
        sent.SerializeToString(),
        MessageToJson(sent).encode(),
        b"\n" + json.dumps(json.loads(snake_case)).encode(),
    ):
        assert read_event(message) == sent


@pytest.mark.parametrize(
    "message",
    [b"\xff\xff", b'{"listing_id": ', b'{"listing": ' + b"[" * 99_999, b'{"canceled": 1}'],
    ids=["binary", "cut short", "deep", "unknown field"],
)
def test_an_unreadable_message_is_an_input_error(message):
    with pytest.raises(InputError, match="not an Event"):
        read_event(message)
