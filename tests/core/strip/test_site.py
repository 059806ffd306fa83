"""A site's own conditions, card fields and rules."""

import math
import random
from dataclasses import replace
from datetime import date

import pytest
from google.protobuf.json_format import MessageToDict
from pydantic import ValidationError

from coview.core.errors import InputError
from coview.core.strip.explain.answer import explain
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.v1.similar_pb2 import SURFACE_NEARBY_DESTINATIONS, SURFACE_SOLD_OUT, ExplainRequest
from tests.support.catalogue import home, ids_of, index_of, july, north, ranked, request

GOLD = [{"attribute": "plan", "any_of": ["Gold"]}]
PLAIN = Recommender(StripSettings(explore_slots=0))


def site(gold=(), blocks=(), count=20, **fields):
    """Homes 1, 2, 3 and so on are ever less like the anchor, "0"."""
    plans = [
        {"plan": "gold" if number in gold else "basic", "margin": 0.1} for number in range(count)
    ]
    return ranked([home(n, attributes=own, **fields) for n, own in enumerate(plans)], blocks)


def ruled(*rules):
    named = [{"name": f"rule {number}", "where": GOLD} | rule for number, rule in enumerate(rules)]
    return Recommender(StripSettings(explore_slots=0, rules=named))


def shown(recommender, index, *trip, **fields):
    """The ids in order, with a star on those that are promoted."""
    response = recommender.strip(index, request(0, *trip, **{"count": 4} | fields)).response
    return " ".join(slot.listing_id + "*" * slot.promoted for slot in response.listings)


def explained(recommender, index, candidate_id, **fields):
    asked = ExplainRequest(request=request(0, count=4, **fields), candidate_id=candidate_id)
    return explain(recommender, index, asked)


@pytest.mark.parametrize(
    ("rules", "gold", "expected"),
    [
        ([{"pin": 3}], (9, 12), "1 2 9* 3"),
        ([{"pin": 3}], (1,), "2 3 1* 4"),
        ([{"pin": 3}], (), "1 2 3 4"),
        ([{"pin": 5}], (9,), "1 2 3 4"),
        ([{"pin": 4}, {"pin": 1}], (9, 12), "12* 1 2 9*"),
        ([{"pin": 1}, {"pin": 1}], (9, 12), "9* 1 2 3"),
        ([{"pin": 1}, {"hide": True}], (2, 9), "1 3 4 5"),
        ([{"boost": 1}], (6,), "6 1 2 3"),
        ([{"boost": -1}], (1,), "2 3 4 5"),
        ([{"pin": 1, "when": GOLD}], (9,), "1 2 3 4"),
        ([{"pin": 1, "when": GOLD}], (0, 9), "9* 1 2 3"),
        ([{"pin": 1, "surfaces": ["sold_out"]}], (9,), "1 2 3 4"),
        ([{"hide": True, "where": [{"attribute": "plan", "same_as_anchor": True}]}], (7,), "7"),
        (
            [{"hide": True, "where": [{"attribute": "host_id", "same_as_anchor": True}]}],
            (),
            "1 2 3 4",
        ),
        ([{"hide": True, "where": [{"attribute": "margin", "max": 0.1}]}], (), ""),
    ],
)
def test_rules(rules, gold, expected):
    assert shown(ruled(*rules), site(gold)) == expected


def test_a_pin_overrides_no_filter_and_follows_events():
    index, pin = site((9, 12), [(9, "x", july(2), july(9))]), ruled({"pin": 2})
    assert shown(pin, index, july(3), july(5), surface=SURFACE_SOLD_OUT) == "1 12* 2 3"
    assert shown(pin, index, candidate_ids=["5", "12"], exclude_ids=["12"]) == "5"
    index.set_listings([replace(index.listing("3"), attributes={"plan": "GOLD"})])
    assert shown(pin, index) == "1 3* 2 4"


def test_a_pin_overrides_no_cap():
    rng, pins = random.Random(0), ruled({"pin": 9}, {"pin": 6})
    for _ in range(30):
        listings = [
            north(
                number,
                rng.uniform(0, 1500),
                host_id=str(rng.randrange(12)),
                attributes={"plan": plan},
            )
            for number, plan in enumerate(rng.choices(["gold", "basic"], k=40))
        ]
        index = ranked(listings)
        response = pins.strip(index, request(0)).response
        assert any(slot.promoted for slot in response.listings)
        homes = list(map(index.listing, ids_of(response)))
        for slot, one in enumerate(homes):
            assert sum(x.host_id == one.host_id for x in homes[:slot]) < 2
            assert sum(abs(x.latitude - one.latitude) * 111_195 < 299 for x in homes[:slot]) < 4


def test_rules_apply_in_other_markets():
    gold = north("gold", 9000, market="Sintra", attributes={"plan": "gold"})
    others = [north(number, 10_000 + 400 * number, market="Sintra") for number in range(1, 300)]
    index = ranked([north(0, 0), *others, gold])
    nearby = {"surface": SURFACE_NEARBY_DESTINATIONS}
    assert shown(ruled({"pin": 2}), index, **nearby).split()[1] == "gold*"
    assert explained(ruled({"hide": True}), index, "gold", **nearby).rules == ["rule 0"]


def test_explain_names_the_condition_or_the_rule():
    index, both = site((9, 12)), ruled({"pin": 4}, {"boost": 0.01})
    pinned, boosted = explained(both, index, "9"), explained(both, index, "12")
    assert (pinned.rules, boosted.rules) == (["rule 0", "rule 1"], ["rule 1"])
    assert "pinned by the rule 'rule 0' to slot 4" in pinned.summary
    assert (boosted.score.terms[-1].name, boosted.score.terms[-1].value) == (
        "rule: rule 1",
        pytest.approx(0.01),
    )
    assert explained(both, index, "4").skipped_by[0].name == "pin"
    assert "the rule 'rule 0' hides it" in explained(ruled({"hide": True}), index, "9").summary
    summary = explained(PLAIN, index, "1", where=GOLD).summary
    assert "plan must be one of Gold, and its own is 'basic'" in summary


@pytest.mark.parametrize(
    "rule", [{}, {"pin": 0}, {"boost": 1.5}, {"hide": True, "pin": 1}, {"hide": True, "where": []}]
)
def test_a_malformed_rule_is_refused(rule):
    with pytest.raises(ValidationError):
        ruled(rule)


def test_a_rule_is_refused_for_an_unknown_attribute_and_warned_of_for_an_unknown_value(caplog):
    with pytest.raises(InputError, match="Did you mean 'plan'"):
        shown(ruled({"hide": True, "where": [{"attribute": "plna", "any_of": ["x"]}]}), site())
    shown(ruled({"hide": True, "where": [{"attribute": "plan", "any_of": ["golf"]}]}), site((1,)))
    assert "No exported listing has 'golf' for plan. Did you mean 'gold'?" in caplog.text


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"where": [{"attribute": "bedroom", "min": 1}]}, "Did you mean 'bedrooms'"),
        ({"where": [{"attribute": "margin", "min": 0}]}, "'margin' is not an attribute"),
        ({"fields": ["margin"]}, "'margin' is not a column"),
        ({"where": [{"attribute": "price", "max": 9}]}, "max_price"),
        ({"where": [{"attribute": "plan", "min": 1}]}, "only a number"),
        ({"where": [{"attribute": "rating", "min": math.nan}]}, "min nan"),
        ({"where": [{"attribute": "instant_bookable", "none_of": ["maybe"]}]}, "true or false"),
        ({"where": GOLD * 51}, "50 conditions"),
        ({"where": [{"attribute": "plan", "any_of": ["x"] * 2001}]}, "2,000 values"),
        ({"fields": ["name"] * 51}, "50 columns"),
        ({"candidate_ids": ["1"] * 10_001}, "10,000"),
        ({"area": {"south": 38, "north": 39, "west": 0}}, "area lacks east"),
        ({"area": {"south": 39, "north": 38, "west": 0, "east": 0}}, "in that order"),
        ({"near": {"latitude": 0, "longitude": 0, "km": 0}}, "km above 0"),
        ({"flexible_days": 8}, "from 0 to 7"),
    ],
)
def test_a_malformed_request_is_refused(fields, words):
    with pytest.raises(InputError, match=words):
        shown(PLAIN, site(), **fields)


def test_areas_and_circles_cross_the_antimeridian():
    places = {"0": 0, "west": 179.99, "on": 180, "east": -179.99, "far": -179}
    index = ranked([home(name, latitude=-17, longitude=east) for name, east in places.items()])
    area = {"south": -17, "north": -17, "west": 179.99, "east": -179.99}
    assert shown(PLAIN, index, area=area) == "west on east"
    assert (
        shown(PLAIN, index, near={"latitude": -17, "longitude": -180, "km": 1.1}) == "west on east"
    )
    assert shown(PLAIN, index, near={"latitude": -17, "longitude": -180, "km": 1}) == "on"


def test_card_fields_are_as_exported_or_as_an_event_left_them():
    index = site(
        (1,), count=2, name="Loft", capacity=3, host_since=date(2020, 1, 2), check_in_days=48
    )
    expected = {
        "name": "Loft",
        "capacity": 3,
        "host_since": "2020-01-02",
        "check_in_days": ["fri", "sat"],
        "plan": "gold",
        "amenities": None,
    }
    for change in {}, {}, {"name": "Attic", "amenities": ["tv"]}:
        if change:
            index.set_listings([replace(index.listing("1"), **change)])
        (slot,) = PLAIN.strip(index, request(0, fields=list(expected))).response.listings
        assert MessageToDict(slot.fields) == expected | change


def test_a_session_can_remove_a_filter():
    index, memory = site((9,), capacity=4), None

    def used(*trip, served=index, **fields):
        nonlocal memory
        strip = PLAIN.strip(served, request(0, *trip, session_id="s", **fields), memory)
        memory, trip = strip.memory or memory, strip.response.trip
        return trip.check_in, len(trip.where)

    assert used(july(3), july(5), where=GOLD) == used() == ("2027-07-03", 1)
    assert used(guests=2) == used() == ("2027-07-03", 0)
    assert used(where=[*GOLD, {"attribute": "capacity", "min": 1}]) == ("2027-07-03", 2)
    assert used(served=index_of([home(0, capacity=4)])) == ("2027-07-03", 1)
    assert used(forget_trip=True) == used() == ("", 0)
