from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from coview.client import to_message
from coview.v1.inventory_pb2 import ApplyEventsRequest, Event

NOON = datetime(2027, 1, 1, 12, tzinfo=UTC)


def test_an_event_takes_a_database_rows_values():
    block = {"block_id": 17, "check_in": date(2027, 7, 4), "checkOut": "2027-07-08", "kind": None}
    event = to_message(Event, {"listing_id": 2**63, "occurred_at": NOON, "block": block})
    stay = {"block_id": "17", "check_in": "2027-07-04", "check_out": "2027-07-08"}
    assert event == Event(listing_id="9223372036854775808", occurred_at=NOON, block=stay)


def test_a_data_frames_floats_and_midnights_are_ids_and_dates():
    event = to_message(Event, {"listing_id": 41.0, "block": {"check_in": NOON.replace(hour=0)}})
    assert (event.listing_id, event.block.check_in) == ("41", "2027-01-01")


def test_a_decimal_has_no_exponent_and_an_empty_message_is_set():
    assert to_message(Event, {"listing": {"price": Decimal("1E+2")}}).listing.price == "100"
    assert to_message(Event, {"delist": {}}).HasField("delist")


@pytest.mark.parametrize(
    ("event", "says"),
    [
        ({"occurred_at": NOON.replace(tzinfo=None)}, "occurred_at needs a time zone"),
        ({"delist": {}, "block": {}}, "either delist or block"),
        ({"block": {"checkin": "2027-07-04"}}, 'in block: .* no field named "checkin"'),
        ({"listing_id": False}, "not a flag"),
        ({"listing_id": 1004978540001566331.0}, "lost digits"),
        ({"listing_id": [1]}, "not list"),
        ({"block": "B-17"}, "fields of Block"),
    ],
)
def test_what_does_not_fit_is_named(event, says):
    with pytest.raises(ValueError, match=rf"in events\[1\]: .*{says}"):
        to_message(ApplyEventsRequest, {"events": [{}, event]})
