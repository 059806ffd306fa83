"""Many events at once: what a read waits for, and what it never misses."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from coview.core.index.index import Index
from coview.core.ledger.events import clean_events
from coview.core.ledger.merge import entry_of
from coview.server.replica import upkeep
from coview.storage.ledger.current import open_ledger
from tests.support.catalogue import export_of, homes, july, request
from tests.support.events import book, cancel, create, nights, prices, restrict, update
from tests.support.region import RECOMMENDER, eventually, offered

TWO_MARKETS = export_of(homes(3, price=100.0) + homes(3, "Porto", "p"))


def write(region, events):
    """As another replica does."""
    clean_events(events)
    with open_ledger(region.settings(), region.store) as ledger:
        ledger.write([entry_of(one, time.time()) for one in events])


def offered_near(replica, anchor):
    index = replica.view(listing_ids=[anchor]).index
    return set(RECOMMENDER.eligible(index, request(anchor, july(15), july(18))))


def test_a_read_waits_only_for_changes_in_its_own_market(machine, monkeypatch):
    machine.publish(TWO_MARKETS)
    monkeypatch.setattr(upkeep.Follower, "apply_behind", lambda *_: time.sleep(0.01))
    replica = machine.replica()
    new = [create(f"n{number}", "PORTO") for number in range(300)]
    write(machine, [*new, nights("n7", 1, 30, open=True), book(1, "A", 15, 18)])
    assert offered_near(replica, "0") == {"2"}
    assert "n7" not in replica.view(listing_ids=()).index
    assert offered_near(replica, "p0") == {"p1", "p2", "n7"}

    write(machine, [update(2, market="Porto"), update("p1", market="Lisbon")])
    assert offered_near(replica, "0") == {"p1"}
    write(machine, [book(2, "A", 15, 18), update("p2", market="Lisbon")])
    assert offered_near(replica, "p2") == {"0", "p1"}
    assert offered_near(replica, "p0") == {"n7"}


def test_new_listings_are_placed_many_at_a_time(machine, monkeypatch):
    machine.publish(TWO_MARKETS)
    replica, sizes, place = machine.replica(), [], Index.place_listings
    monkeypatch.setattr(
        Index,
        "place_listings",
        lambda index, some: sizes.append(len(some)) or place(index, some),
    )
    replica.apply([create(f"n{number}") for number in range(500)])
    assert sum(sizes) == 500 and len(sizes) < 25


def test_a_restarted_replica_answers_rightly_before_it_has_applied_every_market(
    machine, monkeypatch
):
    machine.publish(TWO_MARKETS)
    write(machine, [book(1, "A", 15, 18), create("new", "Porto")])
    with monkeypatch.context() as patch:
        patch.setattr(upkeep, "_APPLY_SECONDS", 0)
        replica = machine.replica()
        assert offered_near(replica, "0") == {"2"}
        assert "new" not in replica.view(listing_ids=()).index
    eventually(lambda: "new" in replica.view(listing_ids=()).index)


def test_a_listing_with_n_rooms_is_never_offered_once_n_are_acknowledged(region):
    rooms, hotels = 6, ["1", "2", "3"]
    region.publish(export_of(homes(4, identical_units=rooms)))
    replicas = region.replica(), region.replica()
    acknowledged, counting = dict.fromkeys(hotels, 0), threading.Lock()

    def guest(number):
        hotel = hotels[number % 3]
        if number < 3 * rooms:
            replicas[number % 2].apply([book(hotel, str(number), 10 + number % 5, 18)])
            with counting:
                acknowledged[hotel] += 1
        full = {one for one, count in acknowledged.items() if count == rooms}
        return full & offered_near(replicas[1 - number % 2], "0")

    with ThreadPoolExecutor(6) as pool:
        assert not any(pool.map(guest, range(4 * rooms)))
    assert offered(replicas[0]) == set()
    assert offered(replicas[0], 10, 12) == set(hotels)
    replicas[0].apply([cancel(1, "0")])
    assert offered(replicas[1]) == {"1"}


def test_the_newer_events_hold_on_every_replica_once_they_are_acknowledged(region):
    region.publish(TWO_MARKETS)
    writer, reader = region.replica(), region.replica()
    sent = [
        restrict(1, 15, 16, units_left=0),
        update(2, 2, minimum_nights=5),
        prices(0, 1, 3, 7, 8),
    ]
    assert writer.apply(sent) == []
    for replica in reader, region.replica():
        assert offered(replica) == set()
    older = [update(2, minimum_nights=1), prices(0, 1, 2, 6), prices(0, 2, 3, 8), *sent]
    assert writer.apply(older) == [0, 1]
    if region.redis:
        assert region.redis.client().hget("coview:east:state", "format") == b"2"
