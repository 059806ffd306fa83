from datetime import date

import pytest

from coview.core.catalogue.attributes import BUILT_IN, Attribute
from coview.core.catalogue.listing import COLUMNS
from coview.core.catalogue.listing_message import check_attributes, clean_listing, listing_values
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


DECLARED = BUILT_IN | {
    kind: Attribute(kind, kind) for kind in ("flag", "category", "number", "set")
}


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        ("flag", True, True),
        ("flag", "False", False),
        ("category", " Old Town", "Old Town"),
        ("category", 3, "3"),
        ("number", 4.83, 4.83),
        ("number", "-2", -2),
        ("number", None, None),
        ("set", ["sea", "city", "sea", ""], ["city", "sea"]),
        ("set", "sea", ["sea"]),
    ],
)
def test_an_event_gives_an_attribute(name, given, value):
    message = Listing(attributes={name: given})
    check_attributes(message, DECLARED)
    assert listing_values(message, {}, DECLARED) == {"attributes": {name: value}}
    assert listing_values(message, {}) == {}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"flag": "perhaps"}, "attributes.flag must be true or false"),
        ({"number": "nan"}, "attributes.number must be a number"),
        ({"category": ["a"]}, "attributes.category must be a name"),
        ({"set": [{"a": 1}]}, "attributes.set must be a list"),
        ({"numbre": 1}, "Did you mean 'number'"),
        ({"rating": 4}, "give it as listing.rating"),
    ],
)
def test_a_faulty_attribute_is_refused_in_a_call_and_unknown_in_the_ledger(given, message):
    with pytest.raises(InputError, match=message):
        check_attributes(Listing(attributes=given), DECLARED)
    values = listing_values(Listing(attributes=given), {}, DECLARED)
    assert not any(values.get("attributes", {}).values())
