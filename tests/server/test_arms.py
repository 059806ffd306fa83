from collections import Counter

import pyarrow.parquet as pq
import pytest
from pydantic import ValidationError

from coview.client import Client
from coview.core.strip.arms import Assignment
from coview.core.strip.settings import ExperimentSettings
from coview.v1.feed_pb2 import GetFeedRequest, GetGroupFeedRequest, GetPopularRequest
from coview.v1.similar_pb2 import BatchGetSimilarListingsRequest, ExplainRequest
from tests.support.catalogue import (
    export_of,
    home,
    homes,
    ids_of,
    july,
    request,
    snapshot_of,
    store_of,
)
from tests.support.events import delist
from tests.support.server import serving

HALVES = [{"name": "a", "share": 0.05}, {"name": "b", "share": 0.5}]


def arms_of(experiment, visitors):
    assignment = Assignment(ExperimentSettings(experiment=experiment, arms=HALVES))
    return [getattr(assignment.arm_of(visitor), "name", None) for visitor in visitors]


def test_visitors_are_dealt_by_share_and_afresh_for_each_experiment():
    visitors = list(map(str, range(20_000)))
    first, second = arms_of("one", visitors), arms_of("two", visitors)
    assert Counter(first) == pytest.approx({"a": 1000, "b": 10_000, None: 9000}, rel=0.1)
    assert Counter(zip(first, second, strict=True))["b", "b"] == pytest.approx(5000, rel=0.05)
    assert arms_of("one", ["", " 7 "]) == [None, first[7]]


@pytest.mark.parametrize(
    "fields",
    [
        {"arms": HALVES},
        {"experiment": "x", "arms": [*HALVES, {"name": "c", "share": 0.5}]},
        {"experiment": "x", "arms": [HALVES[0], HALVES[0]]},
        {"experiment": "x", "arms": [HALVES[0] | {"settings": {"host_caps": 1}}]},
    ],
)
def test_arms_that_cannot_run_are_refused(fields):
    with pytest.raises(ValidationError):
        ExperimentSettings(**fields)


def test_each_arm_is_served_its_own_way_from_one_ledger_and_logged(tmp_path):
    export = export_of(homes(6, host_id="h"))
    store = store_of(tmp_path, export)
    other = store.snapshots.write(snapshot_of(export, seed=1).to_bundle())
    arms = [
        {"name": "model", "share": 0.25, "snapshot": other, "settings": {"host_cap": 0}},
        {"name": "one", "share": 0.25, "settings": {"host_cap": 1}},
        {"name": "none", "share": 0.25, "strip": False},
    ]
    requests = [request(0, visitor_id=str(number)) for number in range(40)]
    with serving(tmp_path, experiment="trial", arms=arms) as target, Client(target) as client:
        client.apply_events([delist("5", 1)])
        stub = client.similar_listings
        answers = [stub.GetSimilarListings(asked) for asked in requests]
        batch = stub.BatchGetSimilarListings(BatchGetSimilarListingsRequest(requests=requests))
        explained = [stub.Explain(ExplainRequest(request=asked)).strip for asked in requests]
    seen = {(x.arm, len(x.listings), x.snapshot_version == other) for x in answers}
    assert seen == {("model", 4, True), ("one", 1, False), ("none", 0, False), ("", 2, False)}
    assert [*map(ids_of, answers)] == [*map(ids_of, batch.responses)] == [*map(ids_of, explained)]
    logged = pq.read_table(tmp_path / "strips").to_pylist()
    assert len(logged) == 80
    assert [(x["experiment"], x["arm"]) for x in logged[:40]] == [
        ("trial", x.arm) if x.arm else (None, None) for x in answers
    ]


def test_an_arm_tries_a_rule_and_the_log_has_what_each_card_showed(tmp_path):
    listings = homes(3, price=100.0, currency="JPY", cleaning_fee=50.0)
    listings += [home("paid", price=80.5, currency="EUR", bedrooms=3), home("unpriced")]
    store = store_of(tmp_path, export_of(listings, [(1, "b", july(9), july(11))]))
    pin = {"name": "sponsored", "where": [{"attribute": "bedrooms", "min": 3}], "pin": 2}
    arms = [{"name": "control", "share": 0.5}, {"name": "pin", "share": 0.5}]
    arms[1]["settings"] = {"rules": [pin]}
    trip = {"check_in": july(10), "check_out": july(12), "flexible_days": 1}
    with (
        serving(store.url, experiment="x", arms=arms) as target,
        Client(target, timeout=60) as client,
    ):
        for visitor in range(10):
            client.similar(0, visitor_id=visitor, **trip)
    rows = {row["arm"]: row for row in pq.read_table(tmp_path / "strips").to_pylist()}
    assert (rows["control"]["rules"], any(rows["control"]["promoted"])) == ([], False)
    logged = rows["pin"]
    assert (logged["rules"], logged["flexible_days"]) == (["sponsored"], 1)
    assert logged["listing_ids"][1] == "paid"
    names = "nightly_prices", "total_prices", "currencies", "shifts", "promoted"
    cards = zip(*(logged[name] for name in names), strict=True)
    assert dict(zip(logged["listing_ids"], cards, strict=True)) == {
        "1": (100, 250, "JPY", 1, False),
        "2": (100, 250, "JPY", 0, False),
        "paid": (80.5, 161, "EUR", 0, True),
        "unpriced": (None, None, None, 0, False),
    }


def test_a_feed_follows_its_visitors_arm_where_arms_try_rules(tmp_path):
    store = store_of(tmp_path, export_of([*homes(3), home("large", bedrooms=3)]))
    hide = {"name": "small", "where": [{"attribute": "bedrooms", "min": 3}], "hide": True}
    arms = [{"name": "control", "share": 0.5}, {"name": "hide", "share": 0.5}]
    arms[1]["settings"] = {"rules": [hide]}
    with (
        serving(store.url, experiment="x", arms=arms) as target,
        Client(target, timeout=60) as client,
    ):
        for visitor in map(str, range(10)):
            client.feed.GetFeed(GetFeedRequest(visitor_id=visitor))
            client.feed.GetPopular(GetPopularRequest(visitor_id=visitor))
            client.feed.GetGroupFeed(GetGroupFeedRequest(visitor_ids=[visitor]))
    rows = pq.read_table(tmp_path / "strips").to_pylist()
    assert {(row["surface"], row["arm"], "large" in row["listing_ids"]) for row in rows} == {
        *((surface, "control", True) for surface in ("feed", "popular")),
        *((surface, "hide", False) for surface in ("feed", "popular")),
        ("group_feed", None, True),
    }
