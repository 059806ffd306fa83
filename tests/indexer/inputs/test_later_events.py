"""What events do to values that the files gave."""

import time

import pytest

from coview.core.catalogue.export import Export
from coview.core.days import Horizon
from coview.core.errors import InputError
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.catalogue import Catalogue
from coview.core.ledger.events import clean_events
from coview.core.ledger.merge import entry_of
from tests.support.events import create, delist, update
from tests.support.tables import column

PRICED = "id,market,rate,extra_people,currency,beds\na,Faro,100,5,eur,2\nb,Faro,0,ask,,3"
FOLLOWERS = {
    "attributes": {
        "nightly": {"type": "number", "column": "Rate"},
        "extra": {"type": "number", "column": "extra_people"},
        "money": {"type": "category", "column": "currency"},
        "beds": "number",
    },
    "columns": {"listings": {"price": "rate"}},
}
UNREAD = """
    id,market,price,active,check_in_days,minimum_nights
    fine,Faro,1,t,sat,2
    one,Faro,2,t,caturday,2
    one,Faro,2,t,caturday,2
    two,Faro,3,t,caturday,some
    gone,Faro,4,f,sat,some
"""


def after(inputs, *events):
    """The catalogue, after some events of one listing."""
    export = Export.from_bundle(inputs.export.to_bundle())
    rows = {name: row for row, name in enumerate(export.listings["listing_id"].to_pylist())}
    catalogue = Catalogue(Baseline(export, Horizon(21_000, 365), rows.get))
    clean_events(events)
    entries = [entry_of(event, time.time()) for event in reversed(events)]
    if entries:
        catalogue.note(entries)
    return catalogue


def test_an_attribute_on_a_built_in_column_follows_it(read):
    inputs = read(PRICED, **FOLLOWERS)
    exported = {"nightly": 100, "extra": 5, "money": "EUR", "beds": 2}
    assert after(inputs).listing("a").attributes == exported
    assert after(inputs).listing("b").attributes == {"beds": 3}
    changed = after(inputs, update("a", price="2000", currency="usd", clear=["extra_guest_fee"]))
    assert changed.listing("a").attributes == {"nightly": 2000, "money": "USD", "beds": 2}
    assert after(inputs, create("new", price="70")).listing("new").attributes["nightly"] == 70
    assert "follows price" in "".join(inputs.report.lines(with_attributes=True))
    for event in update("a", attributes={"nightly": 5}), update("a", clear=["nightly"]):
        with pytest.raises(InputError, match="nightly follows price"):
            clean_events([event], inputs.export)
        assert after(inputs, event).listing("a").attributes == exported


def test_an_attribute_follows_no_column_that_a_setting_replaces(read):
    inputs = read(PRICED, **FOLLOWERS, currency="USD")
    assert column(inputs, "attributes.money") == {"a": "eur", "b": None}
    assert inputs.export.attributes["money"].follows is None


def test_a_follower_has_its_columns_type(read):
    declared = {"extra": {"type": "flag", "column": "extra_people"}}
    assert 'Write type = "number"' in read.refusal(listings=PRICED, attributes=declared)


def test_a_home_with_an_unreadable_rule_comes_back_when_each_is_corrected(read):
    inputs = read(UNREAD)
    assert "1 delisted, 2 withheld for an unreadable rule" in inputs.report.lines()[0]
    saturday = {"check_in_days": ["sat"]}
    for expected, *events in [
        (True, update("fine", price="9")),
        (False, update("one", price="9")),
        (False, update("one", active=True)),
        (True, update("one", **saturday)),
        (True, update("one", clear=["check_in_days"])),
        (False, update("one", **saturday), delist("one", revision=2)),
        (False, update("two", **saturday)),
        (True, update("two", **saturday), update("two", 2, minimum_nights=3)),
        (False, update("gone", minimum_nights=3)),
        (True, update("gone", minimum_nights=3, active=True)),
    ]:
        assert after(inputs, *events).is_offered(events[0].listing_id) == expected, events
