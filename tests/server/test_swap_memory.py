import gc
import os
import weakref
from contextlib import suppress

import grpc
import psutil
import pytest

from coview.core.days import Clock
from coview.lab.services.process import wait_until
from coview.runtime.shared_call import SharedCall
from coview.server.replica import garbage
from coview.storage import indexes
from coview.v1 import feed_pb2
from coview.v1.feed_pb2_grpc import FeedStub
from coview.v1.inventory_pb2 import ApplyEventsRequest
from coview.v1.inventory_pb2_grpc import InventoryStub
from coview.v1.similar_pb2 import ExplainRequest, Surface
from coview.v1.similar_pb2_grpc import SimilarListingsStub
from tests.support.catalogue import TODAY, export_of, homes, request, snapshot_of, store_of
from tests.support.events import book, create
from tests.support.region import Region
from tests.support.server import serving

EXPORT = export_of(homes(30, amenities=["wifi"]) + homes(30, "Porto", "p"))


def use_everything(channel):
    similar, feed = SimilarListingsStub(channel), FeedStub(channel)
    InventoryStub(channel).ApplyEvents(ApplyEventsRequest(events=[book(1, "A", 2, 4), create("n")]))
    for surface in Surface.values():
        asked = request(0, surface=surface, recent_listing_ids=["2"])
        similar.Explain(ExplainRequest(request=asked, candidate_id="3"))
    did = {"interactions": [{"listing_id": "4", "kind": "save"}], "block_tags": ["hut"]}
    feed.RecordInteractions(feed_pb2.RecordInteractionsRequest(visitor_id="v", **did))
    feed.GetFeed(feed_pb2.GetFeedRequest(visitor_id="v", count=50))
    # Porto refuses this trip.
    feed.GetPopular(feed_pb2.GetPopularRequest(trip={"amenities": ["wifi"]}))
    feed.ListArchetypes(feed_pb2.ListArchetypesRequest())


def test_a_swap_lets_go_of_the_old_release(tmp_path):
    store = store_of(tmp_path, EXPORT)

    def joins():
        paths = (one.path for one in psutil.Process().memory_maps())
        return {x for x in paths if x.startswith(str(tmp_path)) and x.endswith("lines.npy")}

    with serving(tmp_path) as target, grpc.insecure_channel(target) as channel:
        for seed in 1, 2:
            use_everything(channel)
            old = joins()
            snapshot = snapshot_of(EXPORT, seed=seed)
            store.snapshots.point_to(store.snapshots.write(snapshot.to_bundle()))
            wait_until(lambda: len(joins()) == 1 and joins() != old, "the old join to go", 30)  # noqa: B023


def test_an_old_index_is_freed_even_if_a_frozen_cycle_holds_it(tmp_path, monkeypatch):
    monkeypatch.setattr(garbage, "_PATIENCE_SECONDS", 0)
    with Region(tmp_path) as machine:
        store = machine.publish(EXPORT)
        cycle = [machine.replica().view().index]
        cycle.append(cycle)
        old = weakref.ref(cycle[0])
        gc.freeze()
        del cycle
        store.snapshots.point_to(store.snapshots.write(snapshot_of(EXPORT, seed=1).to_bundle()))
        wait_until(lambda: old() is None, "the old index to go", 30)


def test_a_shared_call_that_fails_after_it_was_frozen_keeps_nothing():
    def fail(_):
        gc.freeze()
        raise OSError

    item = set()
    kept = weakref.ref(item)
    with suppress(OSError):
        SharedCall().join(item, fail)
    del item
    assert kept() is None
    gc.unfreeze()


@pytest.mark.parametrize("idle_seconds", [60, 0.001])
def test_a_join_apart_ends_even_with_no_idle_time(tmp_path, monkeypatch, idle_seconds):
    monkeypatch.setattr(indexes, "_SMALL_JOIN", 0)
    monkeypatch.setattr(indexes, "_IDLE_SECONDS", idle_seconds)
    store, clock = store_of(tmp_path, EXPORT), Clock(TODAY)
    index = indexes.open_index(store, *store.current(), clock, clock.horizon(400), apart=True)
    assert len(index) == 60


def test_a_late_join_leaves_alone_the_one_being_served(tmp_path):
    """The child of a killed server may finish after the next server has joined for itself."""
    store, clock = store_of(tmp_path, EXPORT), Clock(TODAY)
    releases = store, *store.current(), clock, clock.horizon(400)
    indexes.open_index(*releases)
    (folder,) = store.cache.glob("joins/[!.]*")
    for file in folder.iterdir():
        os.utime(file, (0, 0))
    indexes._join(*releases, folder)
    assert {file.stat().st_mtime for file in folder.iterdir()} == {0}
