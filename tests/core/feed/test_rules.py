"""Prices, conditions and rules in a feed."""

import pytest

from coview.core.filters.rule_settings import Rule
from coview.core.filters.rules import Rules
from coview.v1.feed_pb2 import ListArchetypesRequest
from tests.support.catalogue import ids_of, july
from tests.support.feed import all_pages, taste_of, tastes_export

FARMS = [{"attribute": "property_type", "any_of": ["farm stay"]}]


@pytest.fixture(params=["feed", "group", "popular"])
def ask(request, site_of):
    """Asks one of the three feeds, for a visitor who likes skiing."""

    def ask(rule=None, export=None, **fields):
        site = site_of(export)
        site.feeds.rules = Rules([Rule(name="r", where=FARMS, **rule)] if rule else [])
        site.record("save", "ski-1")
        first = ("v",) if request.param == "group" else ()
        return getattr(site, request.param)(*first, **{"count": 10} | fields)

    return ask


def test_cards_have_the_dates_prices_and_fields_that_were_asked_for(ask):
    export = tastes_export(price=100, currency="EUR", cleaning_fee=30, check_in_days=1 << 5)
    trip = {
        "check_in": str(july(9)),
        "check_out": str(july(11)),
        "flexible_days": 1,
        "where": FARMS,
    }
    page = ask(export=export, trip=trip | {"max_total": "230"}, fields=["market"])
    assert len(page.listings) == 10
    for card in page.listings:
        assert (card.nightly_price, card.total_price, card.currency) == ("100.00", "230.00", "EUR")
        assert (card.check_in, card.fields["market"]) == ("2027-07-10", "Evora")
        assert card.reason_code
    assert ask(export=export, trip=trip | {"max_total": "229.99"}).listings == []


def test_only_candidates_are_shown(ask):
    assert sorted(ids_of(ask(candidate_ids=["farm-3", "ski-4", "nobody"]))) == ["farm-3", "ski-4"]


def test_a_pin_takes_its_slot(ask):
    cards = ask({"pin": 3}).listings
    assert [card.promoted for card in cards] == [slot == 3 for slot in range(1, 11)]
    assert [taste_of(card.listing_id) == "farm" for card in cards[:4]] == [
        False,
        False,
        True,
        False,
    ]


def test_a_boost_lifts_and_a_hidden_home_is_never_shown(ask):
    assert "farm" not in map(taste_of, ids_of(ask()))
    assert "farm" in map(taste_of, ids_of(ask({"boost": 1})))
    assert ask({"hide": True}, market="Evora").listings == []


def test_a_feed_goes_on_with_homes_out_of_season(site_of):
    winter = [(f"ski-{number}", "x", july(1), july(180)) for number in range(60)]
    site = site_of(tastes_export(blocks=winter))
    site.record("view", "ski-1")
    pages = all_pages(lambda token: site.feed(50, page_token=token))
    tastes = [taste_of(one) for page in pages for one in ids_of(page)]
    assert (tastes.index("ski"), len(tastes)) == (180, 240)


def test_a_hidden_home_is_no_archetype(site):
    def tastes():
        found = site.feeds.archetypes(site.index, ListArchetypesRequest()).archetypes
        return {taste_of(each.listing_id) for each in found}

    assert "farm" in tastes()
    site.feeds.rules = Rules([Rule(name="r", where=FARMS, hide=True)])
    assert "farm" not in tastes()
