import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from coview.client import Client
from coview.core.errors import InputError
from coview.v1.feed_pb2 import GetPopularRequest
from tests.support.catalogue import export_of, home, ids_of, store_of
from tests.support.region import eventually
from tests.support.server import serving

GOLD = [{"attribute": "plan", "any_of": ["gold"]}]
ROOMY = [{"attribute": "capacity", "min": 4}]
RULES = [{"name": "sponsored", "where": GOLD, "pin": 2}]


def export(has_plans):
    gold = {"plan": "gold"} if has_plans else {}
    return export_of(
        [home(n, capacity=2 + n % 3, attributes=gold if n == 5 else {}) for n in range(30)]
    )


def test_a_rule_on_an_unknown_attribute_stops_the_server_from_starting(tmp_path):
    store = store_of(tmp_path, export(has_plans=False))
    with (
        pytest.raises(InputError, match="'plan' is not an attribute"),
        serving(store.url, rules=RULES),
    ):
        pass


def test_an_attribute_is_dropped_and_added_under_load(tmp_path):
    store, done = store_of(tmp_path, export(has_plans=True)), threading.Event()
    with (
        serving(store.url, rules=RULES, release_poll_seconds=0.05) as target,
        Client(target, timeout=60) as client,
        ThreadPoolExecutor(1) as pool,
    ):

        def load():
            while not done.is_set():
                assert client.similar("0", where=ROOMY, fields=["capacity"]).eligible_count == 10

        def has_plans():
            try:
                return ids_of(client.similar("0", where=GOLD)) == ["5"]
            except grpc.RpcError as error:
                assert "is not an attribute" in str(error)
                return False

        def promoted():
            pages = client.similar("0"), client.feed.GetPopular(GetPopularRequest())
            return [x.listing_id for page in pages for x in page.listings if x.promoted]

        loading = pool.submit(load)
        try:
            for wanted in False, True:
                store.exports.point_to(store.exports.write(export(wanted).to_bundle()))
                eventually(lambda wanted=wanted: has_plans() == wanted)
                assert promoted() == ["5", "5"] * wanted
        finally:
            done.set()
        loading.result()
