import gc
import math
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from coview.core import pauses
from coview.core.days import Clock, day_of
from coview.core.errors import CorruptReleaseError, UnavailableError
from coview.core.index.index import Index
from coview.core.ledger.merge import entry_of
from coview.server.replica.follower import Follower
from coview.storage.ledger.current import open_current, open_ledger
from tests.support.catalogue import export_of, homes, ids_of, july, request, snapshot_of
from tests.support.events import book, calendar_of, cancel, create, delist, nights
from tests.support.region import RECOMMENDER, eventually, offered, swapped

LATER = timedelta(hours=2)


def test_fifty_swaps_under_load(machine):
    export = export_of(homes(80))
    store = machine.publish(export)
    snapshots = {
        store.snapshots.write(snapshot.to_bundle()): snapshot
        for snapshot in (snapshot_of(export, seed=seed) for seed in (1, 2))
    }
    snapshots[store.snapshots.current()] = snapshot_of(export)
    undated = request(0, july(1), july(2))
    expected = {
        version: RECOMMENDER.strip(Index.of(export, snapshot, Clock(july(1))), undated).response
        for version, snapshot in snapshots.items()
    }
    replica, booked, done, indexes = machine.replica(), [], threading.Event(), []

    def read():
        while not done.wait(0.001):
            acknowledged = set(booked)
            assert not acknowledged & offered(replica)
            response = RECOMMENDER.strip(replica.view().index, undated).response
            assert ids_of(response)[:9] == ids_of(expected[response.snapshot_version])[:9]

    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            for swap in range(1, 51):
                indexes.append(weakref.ref(replica.view().index))
                store.snapshots.point_to(list(snapshots)[swap % 2])
                time.sleep(swap % 10 / 500)
                replica.apply([book(swap, "A", 15, 18)])
                booked.append(str(swap))
                swapped(replica)
        finally:
            done.set()
    for reader in readers:
        reader.result()
    assert len(offered(replica)) == 29
    gc.collect()
    assert not any(index() for index in indexes)


def test_a_booking_made_while_the_new_index_loads_holds(region, monkeypatch):
    export = export_of(homes(3))
    store = region.publish(export)
    replica = region.replica()
    replica.apply([book(1, "A", 15, 18)])
    set_calendar, late = Index.set_calendar, [book(2, "A", 15, 18)]

    def book_meanwhile(index, *arguments):
        if index.snapshot_version != first and late:
            replica.apply([late.pop()])
        set_calendar(index, *arguments)

    first = store.snapshots.current()
    monkeypatch.setattr(Index, "set_calendar", book_meanwhile)
    store.snapshots.point_to(store.snapshots.write(snapshot_of(export, seed=1).to_bundle()))
    swapped(replica)
    assert (late, offered(replica)) == ([], set())


def test_a_swap_pauses_for_requests_and_a_rebuild_that_refuses_them_does_not(machine, monkeypatch):
    store = machine.publish()
    replica, load, pausing = machine.replica(), Follower.load, {}

    def noting(follower):
        pausing[follower] = pauses._slice.end < math.inf
        load(follower)

    monkeypatch.setattr(Follower, "load", noting)
    store.publish_export(export_of(homes(7)))
    swapped(replica)
    # As when a request is the first to find that the ledger has restarted.
    next(iter(pausing)).cursor.lost = True
    eventually(lambda: len(pausing) == 2 and offered(replica))
    assert list(pausing.values()) == [True, False]


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[-1] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("damage", [flip_a_byte, lambda path: path.unlink()])
def test_a_damaged_snapshot_is_refused_and_does_not_hold_back_exports(machine, damage):
    store = machine.publish()
    replica, good = machine.replica(), store.snapshots.current()
    bad = store.snapshots.write(snapshot_of(export_of(homes(6)), seed=1).to_bundle())
    damage(next((store.snapshots.folder / bad).glob("vectors*")))
    store.snapshots.point_to(bad)
    assert bad in eventually(lambda: replica.status().refusal)
    store.publish_export(export_of(homes(7)))
    eventually(lambda: "6" in offered(replica))
    assert replica.status().snapshot_version == good
    store.snapshots.point_to(good)
    eventually(lambda: replica.status().refusal is None)


@pytest.mark.parametrize("kind", ["exports", "snapshots"])
def test_a_replica_that_starts_on_a_damaged_release_serves_the_last_sound_one(machine, kind):
    store = machine.publish()
    shelf, sound = getattr(store, kind), store.current()
    machine.replica(release_poll_seconds=1000).apply([book(1, "A", 15, 18), delist(2)])
    bundle = shelf.read(shelf.current())
    for _ in range(2):
        shelf.point_to(bad := shelf.write(bundle))
        flip_a_byte(min((shelf.folder / bad).glob("*.npy")))
    replica = machine.replica()
    status = replica.status()
    assert (status.export_version, status.snapshot_version) == sound
    assert bad in status.refusal
    assert offered(replica) == {"3", "4", "5"}
    shelf.point_to(shelf.write(bundle))
    swapped(replica)
    eventually(lambda: replica.status().refusal is None)


def test_a_replica_with_no_sound_release_does_not_start(machine):
    snapshots = machine.publish().snapshots
    flip_a_byte(next((snapshots.folder / snapshots.current()).glob("vectors*")))
    with pytest.raises(CorruptReleaseError, match="checksum"):
        machine.replica()


def test_the_first_replica_to_swap_leaves_the_others_time_to_follow(machine):
    machine.publish(export_of(homes(6), as_of=datetime.now(UTC) - timedelta(days=10)))
    slow, quick = machine.replica(release_poll_seconds=1000), machine.replica()
    with open_ledger(machine.settings(), machine.store) as ledger:
        ledger.write([entry_of(delist(1), time.time() - 9 * 86_400)])
    machine.store.publish_export(export_of(homes(6), as_of=datetime.now(UTC)))
    swapped(quick)
    time.sleep(0.3)
    assert offered(slow) == set("2345")


def test_a_new_export_retires_the_ledger_only_if_it_has_a_cut(region):
    store = region.publish()
    replica = region.replica()
    replica.apply([book(1, "A", 15, 18), create("new"), nights("new", 1, 30, open=True)])
    store.publish_export(export_of(homes(5)))
    swapped(replica)
    assert offered(replica) == {"2", "3", "4", "new"}
    store.publish_export(export_of(homes(4), as_of=datetime.now(UTC)))
    swapped(replica)
    assert offered(replica) == {"2", "3", "new"}
    store.publish_export(export_of(homes(4), as_of=datetime.now(UTC) + LATER))
    eventually(lambda: offered(replica) == {"1", "2", "3"})
    replica.apply([book(2, "A", 15, 18)])
    assert offered(replica) == {"1", "3"}


@pytest.mark.parametrize("restart", [False, True])
def test_a_home_that_an_export_dropped_comes_back_with_its_bookings(region, restart):
    store = region.publish(export_of(homes(13)))
    replica = region.replica()
    replica.apply([book(12, "A", 15, 18), book(12, "B", 20, 22), cancel(12, "B")])
    replica.apply([book(1, "C", 20, 22)])
    # This export's cut falls between those events and the next.
    store.publish_export(export_of(homes(12), as_of=datetime.now(UTC) + timedelta(hours=1)))
    swapped(replica)
    eventually(lambda: "1" in offered(replica, 20, 22))
    replica = region.replica()
    replica.apply([create(12), nights(12, 1, 30, open=True)])
    replica = region.replica() if restart else replica
    assert "12" in offered(replica, 20, 22)
    assert "12" not in offered(replica, 15, 18)
    replica.apply([cancel(12, "A")])
    assert "12" in offered(replica, 15, 18)


def test_a_cancellation_opens_nights_that_a_later_calendar_closed(region):
    store = region.publish(export_of(homes(2), None, calendar=calendar_of(2)))
    replica = region.replica()
    replica.apply([book(1, "A", 15, 18)])
    store.publish_export(export_of(homes(2), None, calendar=calendar_of(2, {1: [15, 16, 17]})))
    swapped(replica)
    replica.apply([cancel(1, "A")])
    eventually(lambda: offered(replica) == {"1"})


def test_only_a_changed_calendar_overrules_an_event_that_opened_a_night(machine):
    store = machine.publish(export_of(homes(2), None, calendar=calendar_of(2, {1: [16]})))
    replica = machine.replica()
    replica.apply([nights(1, 16, 17, open=True)])
    for closed, expected in ([16], {"1"}), ([16], {"1"}), ([16, 40], set()):
        store.publish_export(export_of(homes(2), None, calendar=calendar_of(2, {1: closed})))
        swapped(replica)
        assert offered(replica) == expected


def test_a_replica_whose_export_needs_deleted_entries_refuses(machine):
    store = machine.publish()
    old = machine.replica(release_poll_seconds=1000)
    old.apply([book(1, "A", 15, 18)])
    booked = [(1, "A", july(15), july(18))]
    store.publish_export(export_of(homes(6), booked, as_of=datetime.now(UTC) + LATER))
    new = machine.replica(retention_days=1e-9)
    eventually(lambda: old.status().fault)
    with pytest.raises(UnavailableError, match="deleted"):
        old.view()
    assert "1" not in offered(new)
    assert open_current(machine.settings()).export_version == store.exports.current()


def test_the_horizon_rolls_onto_dates_that_were_kept(machine, monkeypatch):
    now = [datetime(2027, 7, 1, 13, tzinfo=UTC).timestamp()]
    monkeypatch.setattr(Clock, "now", lambda _: now[0])
    machine.publish()
    replica = machine.replica(today=None, horizon_nights=365)
    replica.apply([book(1, "far", 368, 370)])
    now[0] += 3 * 86_400
    eventually(lambda: replica.view().index.horizon.first_day == day_of(july(4)))
    assert offered(replica, 368, 369) == {"2", "3", "4", "5"}


@pytest.mark.parametrize("region", ["redis"], indirect=True)
def test_a_long_swap_does_not_hold_up_the_recovery_from_an_emptied_redis(region, monkeypatch):
    store = region.publish()
    replica, apply_behind, stuck = region.replica(), Follower.apply_behind, []
    replica.apply([book(1, "A", 15, 18)])
    served = replica.view().index

    def never_ending_once(follower, seconds):
        if not stuck and follower.index is not served:
            stuck.append(follower)
        return time.sleep(0.01) if follower in stuck else apply_behind(follower, seconds)

    monkeypatch.setattr(Follower, "apply_behind", never_ending_once)
    snapshot = snapshot_of(export_of(homes(6)), seed=1)
    store.snapshots.point_to(store.snapshots.write(snapshot.to_bundle()))
    eventually(lambda: stuck)
    region.redis.client().flushall()
    swapped(replica)
    assert offered(replica) == set("2345")
