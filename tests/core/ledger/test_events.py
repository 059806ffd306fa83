from datetime import date

import pytest

from coview.core.catalogue.listing import LISTINGS, Listing
from coview.core.catalogue.listing_message import listing_values
from coview.core.errors import InputError
from coview.core.ledger.events import MAX_EVENTS, clean_event, clean_events
from coview.v1 import inventory_pb2
from tests.support.events import book, cancel, create, event, nights, prices, restrict, update

MILLISECONDS = {"seconds": 1_814_400_000_000}


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (book(" ", "A", 1, 2), "listing_id is required"),
        (book("x" * 257, "A", 1, 2), "at most 256 bytes"),
        (book("a\0b", "A", 1, 2), "null"),
        (book(1, "A", 1, 2, revision=None), "revision or occurred_at"),
        (book(1, "A", 1, 2, occurred_at=MILLISECONDS), "occurred_at must lie"),
        (book(1, "A", 1, 2, kind="hold", expires_at=MILLISECONDS), "expires_at must lie"),
        (event(1), "one of block"),
        (book(1, "", 1, 2), "block_id is required"),
        (book(1, "A", 2, 2), "after check_in"),
        (book(1, "A", 1, 2, kind="party"), "booking, hold or host"),
        (event(1, block={"block_id": "A"}), "check_in must be a date"),
        (event(1, nights={"check_in": "04/07/2027"}), "check_in must be a date"),
        (nights(1, 1, 2, minimum_nights=-1), "negative"),
        (create(1, market=""), "market is required"),
        (event(1, listing={"listing_id": "2", "market": "Lisbon"}), "differs"),
        (create(1, price="$12"), "decimal"),
        (create(1, price="-1"), "decimal"),
        (create(1, price="9" * 400), "decimal"),
        (create(1, currency="euro"), "code like EUR"),
        (create(1, latitude=1.0), "both"),
        (create(1, latitude=float("nan"), longitude=1.0), "latitude must be"),
        (create(1, bedrooms=float("inf")), "bedrooms"),
        (create(1, timezone="../UTC"), "timezone"),
        (create(1, host_since="spring"), "host_since"),
        (create(1, amenities=["x"] * 1001), "amenities"),
        (book(1, "A", 1, 2, units=0), "block.units must be from 1"),
        (prices(1, 1, 4, 100, 120), "has 2 prices for the 3 nights"),
        (prices(1, 1, 4), "has 0 prices"),
        (prices(1, 1, 3, 100, -5), r"nightly\[1\] must be a decimal.*'-5'"),
        (prices(1, 1, 3, "1,200"), r"nightly\[0\] must be a decimal"),
        (prices(1, 1, 1502, 100), "may cover 1,500 nights"),
        (restrict(1, 1, 2), "at least one of closed_to_arrival"),
        (restrict(1, 1, 2, units_left=-1), "units_left must be from 0"),
        (update(1), "at least one field"),
        (update(1, cleaning_fee="-20"), "set.cleaning_fee must be a decimal.*'-20'"),
        (update(1, weekly_discount="15"), "weekly_discount must be a fraction.*0.15 for 15%"),
        (update(1, check_in_days=["caturday"]), "check_in_days must be weekdays.*caturday"),
        (update(1, identical_units=0), "identical_units must be a whole number from 1"),
        (update(1, clear=["market"]), "cannot clear market"),
        (update(1, clear=["latitude"]), "both latitude and longitude"),
        (update(1, clear=["price"], price="9"), "both sets and clears price"),
        (update(1, attributes=dict.fromkeys(map(str, range(201)), 1)), "at most 200 attributes"),
        (create(1, description="x" * 300_000), "at most 256,000 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_event_is_refused_by_name(bad, message):
    with pytest.raises(InputError, match=message):
        clean_event(bad)


@pytest.mark.parametrize(
    "unknown", [b"\xf8\x07\x01", b"\x22\x03\xf8\x07\x01"], ids=["top", "block"]
)
def test_a_field_of_a_newer_version_is_not_dropped(unknown):
    sent = inventory_pb2.Event.FromString(book(1, "A", 1, 2).SerializeToString() + unknown)
    with pytest.raises(InputError, match="does not know"):
        clean_event(sent)


def test_a_hold_whose_expiry_is_zero_does_not_lapse():
    hold = book(1, "A", 1, 2, kind="hold", expires_at={"seconds": 0})
    clean_event(hold)
    assert not hold.block.HasField("expires_at")


def test_too_many_events_are_refused():
    with pytest.raises(InputError, match="at most 10,000 events"):
        clean_events([cancel(1, "A")] * (MAX_EVENTS + 1))


def test_a_listing_has_the_columns_of_the_table_and_is_cleaned_like_a_row():
    assert [field.name for field in inventory_pb2.Listing.DESCRIPTOR.fields] == [
        *LISTINGS.names,
        "attributes",
    ]
    created = create(
        " 007 ",
        " Zürich",
        price="0.00",
        currency="chf",
        bedrooms=0,
        maximum_nights=0,
        host_id=" ",
        host_since="2020-02-29",
        amenities=["Wireless Internet", "WiFi", "Sauna room", " "],
    )
    clean_event(created)
    values = listing_values(created.listing, {"sauna room": "sauna"})
    assert Listing(created.listing_id, **values) == Listing(
        "007",
        "Zürich",
        currency="CHF",
        bedrooms=0,
        host_since=date(2020, 2, 29),
        amenities=["sauna", "wifi"],
    )
