import pyarrow as pa
import pytest

from coview.core.days import Clock
from coview.core.errors import NotFoundError
from coview.core.index.index import Index
from coview.core.strip.explain.answer import explain
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.v1.similar_pb2 import ExplainRequest
from tests.support.catalogue import (
    export_of,
    home,
    homes,
    ids_of,
    july,
    north,
    ranked,
    request,
    snapshot_of,
)

GOOD = {"price": 100, "currency": "EUR", "capacity": 4, "amenities": ["wifi"]}
TRIP = {"guests": 3, "max_price": "150", "amenities": ["wifi"], "exclude_ids": ["unwanted"]}


def why(index, asked, candidate_id, request_id="", **settings):
    recommender = Recommender(StripSettings(**{"diversity": 0, "explore_all_share": 0} | settings))
    asked = ExplainRequest(request=asked, candidate_id=candidate_id, request_id=request_id)
    return explain(recommender, index, asked)


@pytest.fixture(scope="module")
def index():
    faults = {
        "gone": {"active": False},
        "booked": {},
        "long": {"minimum_nights": 28},
        "small": {"capacity": 2},
        "dear": {"price": 150.5},
        "foreign": {"currency": "JPY"},
        "bare": {"amenities": []},
        "unwanted": {},
    }
    listings = [home("a", **GOOD), *(home(name, **GOOD | own) for name, own in faults.items())]
    listings += [*homes(12, **GOOD), home("far", "Porto")]
    return ranked(listings, [("booked", "x", july(12), july(20))])


@pytest.mark.parametrize(
    ("candidate_id", "step", "detail"),
    [
        ("far", "market", "in Porto"),
        ("gone", "listed", "delisted"),
        ("booked", "nights", "2027-07-12 is closed"),
        ("long", "stay_rules", "minimum stay is 28"),
        ("small", "guests", "sleeps 2"),
        ("dear", "price", "150.5 EUR is above 150"),
        ("foreign", "price", "no rate to EUR"),
        ("bare", "amenities", "lacks wifi"),
        ("unwanted", "excluded", "exclude_ids"),
        ("a", "excluded", "the anchor"),
    ],
)
def test_each_filter_is_named(index, candidate_id, step, detail):
    answer = why(index, request("a", july(10), july(14), **TRIP), candidate_id)
    [obstacle] = answer.removed_by
    assert (answer.eligible, answer.shown, obstacle.name) == (False, False, step)
    assert detail in obstacle.detail
    assert obstacle.detail in answer.summary


def test_every_filter_that_a_home_fails_is_named():
    listings = [home("a", **GOOD), home("b", capacity=1, minimum_nights=9)]
    index = ranked(listings, [("b", "x", july(12), july(20))])
    answer = why(index, request("a", july(10), july(14), guests=2), "b")
    assert [obstacle.name for obstacle in answer.removed_by] == ["nights", "stay_rules", "guests"]


def test_an_unreadable_rule_is_not_called_a_delisting():
    unread = pa.table({"row": [1], "columns": [["check_in_days"]], "active": [True]})
    export = export_of([home("a"), home("b", active=False)], unread_rules=unread)
    index = Index.of(export, snapshot_of(export), Clock(july(1)))
    [obstacle] = why(index, request("a"), "b").removed_by
    assert obstacle.detail == "its check_in_days could not be read in the export"


def test_the_funnel_ends_in_the_strip(index):
    answer = why(index, request("a", july(10), july(14), **TRIP), "")
    assert [step.count for step in answer.funnel] == [21, 20, 19, 18, 17, 15, 14, 12, 12, 10]
    assert answer.strip.eligible_count == 12
    assert "28 nights" in why(index, request("a"), "long").removed_by[0].detail
    with pytest.raises(NotFoundError):
        why(index, request("a"), "nobody")


def test_terms_add_up_to_the_served_score(index):
    answer = why(index, request("a", july(10), july(14), **TRIP), "2")
    assert (answer.shown, answer.rank, answer.slot) == (True, 3, 3)
    assert answer.score.total == answer.strip.listings[2].score
    assert sum(term.value for term in answer.score.terms) == pytest.approx(answer.score.total)
    last = why(index, request("a", july(10), july(14), **TRIP), "11")
    assert (last.eligible, last.shown, last.rank, list(last.skipped_by)) == (True, False, 12, [])


@pytest.mark.parametrize(
    ("candidate_id", "cap", "detail"),
    [
        ("copy", "twin", "of the anchor"),
        ("h2", "host_cap", "h0, h1"),
        ("c4", "nearby_cap", "c0, c1, c2, c3"),
        ("n4", "anchor_cap", "300 m of the anchor"),
    ],
)
def test_each_cap_is_named(candidate_id, cap, detail):
    listings = [north("a", 0, unit_id="u"), home("copy", unit_id="u")]
    listings += [*homes(3, prefix="h", host_id="h"), *(north(f"c{n}", 9000) for n in range(5))]
    listings += [*(north(f"n{n}", 250 * (-1) ** n) for n in range(5)), *homes(9)]
    [obstacle] = why(ranked(listings), request("a", count=12), candidate_id).skipped_by
    assert obstacle.name == cap
    assert detail in obstacle.detail


def test_a_request_id_repeats_the_random_slot():
    index = ranked(homes(200), cold=map(str, range(20, 200)))
    served = Recommender(StripSettings(explore_all_share=0)).strip(index, request(0)).response
    answer = why(index, request(0), ids_of(served)[9], served.request_id)
    assert answer.slot == 10
    assert "drawn at random" in answer.summary
    assert why(index, request(0), "10").skipped_by[0].name == "explore"
    # It outscores the home that was drawn, but would have had no slot in any case.
    assert not why(index, request(0), "19").skipped_by
