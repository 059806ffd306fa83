from datetime import date

import pytest

from coview.core.catalogue.listing import COLUMNS
from coview.core.catalogue.listing_message import clean_listing, listing_values
from coview.core.errors import InputError
from coview.v1.inventory_pb2 import Listing


def test_a_message_gives_only_the_columns_that_it_names():
    message = Listing(
        price=" 90.50 ", currency="chf", host_since="2020-02-29", capacity=0, name=" "
    )
    assert clean_listing(message) == ["capacity", "name"]
    assert message == Listing(price="90.50", currency="CHF", host_since="2020-02-29")
    values = listing_values(message, {})
    assert values == {"price": 90.5, "currency": "CHF", "host_since": date(2020, 2, 29)}


@pytest.mark.parametrize(
    "given",
    [
        {"capacity": 10_001},
        {"bedrooms": float("nan")},
        {"room_type": "x" * 257},
        {"cleaning_fee": "-5"},
        {"weekly_discount": "15"},
        {"check_in_days": ["samedi"]},
    ],
)
def test_a_message_has_the_limits_of_a_file(given):
    (name,) = given
    with pytest.raises(InputError, match=f"set.{name} must be {COLUMNS[name].type.expected}"):
        clean_listing(Listing(**given), "set")


def test_a_message_has_exact_fees_and_named_weekdays():
    message = Listing(cleaning_fee="1.00005", fee_rate="0.1", check_in_days=["Friday", "sat;sun"])
    clean_listing(message)
    values = listing_values(message, {})
    assert values == {"cleaning_fee": 1.0001, "fee_rate": 0.1, "check_in_days": 0b1110000}
