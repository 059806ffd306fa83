"""What events do to strips, on both stores. One replica writes and another answers at once."""

import itertools
import math
import time
from datetime import UTC, datetime, timedelta

import pytest

from coview.core.errors import InputError
from coview.core.ledger.merge import decode, entry_of
from coview.storage.erasures import visitor_key
from coview.storage.ledger.current import open_current, open_ledger
from coview.storage.ledger.settings import CurrentSettings
from tests.support.catalogue import export_of, homes, ids_of, july, request, snapshot_of
from tests.support.events import book, calendar_of, cancel, create, delist, event, nights
from tests.support.region import RECOMMENDER, eventually, offered, swapped


def test_a_cancellation_lifts_its_own_block_only(region):
    region.publish()
    writer, reader = region.replica(), region.replica()
    steps = [
        (book(1, "A", 15, 18), False),
        (cancel(1, "A"), True),
        (book(1, "B", 15, 18), False),
        (cancel(1, "A", revision=3), False),
        (book(1, "owner", 10, 20, kind="host"), False),
        (cancel(1, "B"), False),
        (nights(1, 1, 30, open=True), False),
        (cancel(1, "owner"), True),
    ]
    for step, is_open in steps:
        writer.apply([step])
        assert ("1" in offered(reader)) == is_open, step


def test_every_order_and_repetition_gives_one_calendar(region):
    orders = list(itertools.permutations([0, 1, 2])) + list(itertools.permutations([0, 1]))
    region.publish(export_of(homes(1 + len(orders))))
    writer, reader = region.replica(), region.replica()
    for home, order in enumerate(orders, 1):
        life = [book(home, "A", 5, 8), book(home, "A", 15, 18, 2), cancel(home, "A", 3)]
        for step in (*order, order[0]):
            writer.apply([life[step]])
    assert offered(reader, 5, 8) == set("12345678")
    assert offered(reader, 15, 18) == set("123456")


def test_superseded_events_are_reported(region):
    region.publish(export_of(homes(3), [(2, "X", july(1), july(3), {"revision": 5})]))
    replica = region.replica()
    assert replica.apply([book(1, "A", 15, 18, revision=2), nights(1, 1, 9, 2)]) == []
    events = [
        book(1, "A", 15, 18, revision=2),
        cancel(1, "A", revision=1),
        nights(1, 2, 5, open=True),
        nights(1, 2, 12, open=True),
        cancel(2, "X", revision=4),
    ]
    assert replica.apply(events) == [1, 2, 4]
    assert offered(replica, 1, 2) == set()


def test_one_malformed_event_refuses_the_whole_call(region):
    region.publish()
    replica = region.replica()
    with pytest.raises(InputError, match=r"events\[1\]: check_out must be after"):
        replica.apply([book(1, "A", 15, 18), book(2, "A", 18, 15)])
    assert "1" in offered(replica)


def test_a_delisted_home_stays_out_after_a_restart_a_swap_and_a_rollback(region):
    export = export_of(homes(12))
    store = region.publish(export)
    first = store.snapshots.current()
    replica = region.replica()
    replica.apply([delist(1), create("new"), nights("new", 1, 30, open=True), delist("new", 2)])

    def check(index):
        for session in range(20):
            strip = RECOMMENDER.strip(index, request(0, session_id=str(session))).response
            assert set(ids_of(strip)) == {str(number) for number in range(2, 12)}
        for anchor in "1", "new":
            assert len(RECOMMENDER.strip(index, request(anchor)).response.listings) == 10

    check(replica.view().index)
    check(region.replica().view().index)
    check(open_current(region.settings()))
    for version in store.snapshots.write(snapshot_of(export, cold=["1"]).to_bundle()), first:
        store.snapshots.point_to(version)
        swapped(replica)
        check(replica.view().index)
    replica.apply([create(1, revision=2)])
    assert "1" in offered(replica)


@pytest.mark.parametrize("market", ["Lisbon", "Porto"])
def test_a_new_listing_is_an_anchor_at_once_and_a_candidate_once_it_opens(region, market):
    region.publish()
    writer, reader = region.replica(), region.replica()
    writer.apply([book("b", "early", 20, 22), create("a", market), create("b", market)])
    assert "b" not in offered(reader, anchor="a")
    writer.apply([nights("b", 10, 25, open=True, minimum_nights=3)])
    for replica in reader, region.replica():
        assert "b" in offered(replica, anchor="a")
        assert "b" not in offered(replica, 15, 17, anchor="a")
        assert "b" not in offered(replica, 19, 22, anchor="a")


def test_a_changed_listing_is_filtered_by_its_new_columns(region):
    region.publish(export_of(homes(3, price=100.0, currency="EUR", amenities=["tv"])))
    replica = region.replica()
    replica.apply([book(1, "A", 15, 18), create(2, "Porto"), create("p", "Porto")])
    replica.apply([create(1, price="50", currency="eur", amenities=["Wireless Internet"])])
    asked = request(0, max_price="60", amenities=["wifi"])
    assert RECOMMENDER.eligible(replica.view().index, asked) == ["1"]
    assert offered(replica) == set()
    assert offered(replica, anchor="p") == {"2"}


def test_holds_expire_on_reading(region, monkeypatch):
    now = datetime.now(UTC)
    soon, past = now + timedelta(minutes=10), now - timedelta(minutes=10)
    held = [
        (home, "H", july(15), july(18), {"kind": kind, "expires_at": moment})
        for home, kind, moment in [(1, "hold", soon), (2, "hold", past), (3, "booking", past)]
    ]
    region.publish(export_of(homes(6), held))
    replica = region.replica()
    replica.apply([book(4, "H", 15, 18, kind="hold", expires_at=soon)])
    replica.apply([book(5, "H", 15, 18, kind="booking", expires_at=soon)])
    assert offered(replica) == {"2"}
    real_time = time.time
    monkeypatch.setattr(time, "time", lambda: real_time() + 660)
    assert offered(replica) == {"1", "2", "4"}


def test_session_memory_reaches_other_replicas_and_can_be_erased(region):
    region.publish()
    one, other = region.replica(), region.replica()
    one.remember("s", "visitor", b"trip")
    assert other.view("s").memory == b"trip"
    for number in range(2000):
        one.remember("busy", "", b"%d" % number)
    assert one.view("busy").memory == b"1999"
    eventually(lambda: other.view("busy").memory == b"1999")
    assert other.view("unknown").memory is None
    one.remember("t", "visitor", b"just now")
    assert one.erase(visitor_key("visitor")) == 2
    assert (one.view("t").memory, other.view("s").memory) == (None, None)


def test_no_valid_event_however_extreme_stops_a_replica(machine):
    machine.publish(export_of(homes(3, price=100.0, currency="EUR")))
    replica, most = machine.replica(), 2**31 - 1
    counts = {"capacity": 10_000, "minimum_nights": most, "maximum_nights": most}
    forever = {"check_in": "0001-01-01", "check_out": "9999-12-31"}
    currencies = map("".join, itertools.product("ABCDEFG", repeat=3))
    events = [
        create("big", price="10000000000", bedrooms=1000, bathrooms=1000, **counts),
        create("small", price="0." + "0" * 300 + "1", latitude=-90, longitude=180),
        create("old", "𝕄" * 64, host_since="0001-01-01", amenities=map(str, range(1000))),
        *(create(code, price="1", currency=code) for code in currencies),
        event("big", nights=forever | {"open": True, "minimum_nights": most}),
        event("small", -(2**63), nights=forever | {"open": True, "maximum_nights": most}),
        event(1, 2**63 - 1, block=forever | {"block_id": "A"}),
    ]
    replica.apply(events)
    assert offered(replica) == {"2", "small"}
    for anchor in "big", "small":
        strip = RECOMMENDER.strip(replica.view().index, request(anchor)).response
        assert {"0", "2"} <= set(ids_of(strip))
        assert all(math.isfinite(listing.score) for listing in strip.listings)


def test_an_event_takes_effect_when_the_logs_clock_is_behind_the_cut(region):
    ahead = datetime.now(UTC) + timedelta(hours=2)
    calendar = calendar_of(4, {2: [16]})
    region.publish(export_of(homes(4), calendar=calendar, as_of=ahead, read_at=ahead))
    replica = region.replica()
    replica.apply([book(1, "A", 15, 18), nights(2, 16, 17, open=True)])
    with open_ledger(region.settings(), region.store) as ledger:
        times = lambda: [decode(*change)[0][0].logged_at for change in ledger.read(0).changes]  # noqa: E731
        eventually(lambda: max(times()) < math.inf, "the log times")
    assert offered(replica) == {"2", "3"}


def test_a_retired_booking_takes_effect_as_soon_as_it_is_sent_again(region):
    region.publish(export_of(homes(3), as_of=datetime.now(UTC)))
    with open_ledger(region.settings(), region.store) as ledger:
        ledger.write([entry_of(book(1, "A", 15, 18, kind="booking"), time.time() - 86_400)])
    replica = region.replica()
    assert offered(replica) == {"1", "2"}
    assert replica.apply([book(1, "A", 15, 18)]) == []
    assert offered(replica) == {"2"}


@pytest.mark.parametrize("market", ["Lisbon", "Alpha"])
def test_listings_are_read_alike_in_any_order_and_letter_case(machine, market):
    machine.publish(export_of(homes(1, price=100.0, currency="EUR")))
    replica = machine.replica()
    # A restart meets these in another order.
    for one in [
        create("a", market, price="90", currency="EUR"),
        create("b", market.upper(), price="90", timezone="Asia/Tokyo"),
        create("c", market.lower(), price="90", currency="USD"),
        create("d", market, price="90", currency="EUR"),
        create("a", market, 2, price="95", currency="EUR"),
    ]:
        replica.apply([one, nights(one.listing_id, 1, 30, open=True)])
        replica.view()
    for index in replica.view().index, machine.replica().view().index:
        assert {name.lower() for name in index.market_names()} == {"lisbon", market.lower()}
        assert len(index.market_names()) == 1 + (market == "Alpha")
        assert index.market(market).profile.timezone == (None, "Asia/Tokyo")[market == "Alpha"]
        passing = set(RECOMMENDER.eligible(index, request("a", max_price="99")))
        assert passing == ({"b", "d"} if market == "Lisbon" else {"d"})


def test_a_command_refuses_to_overlook_the_ledger_that_holds_the_events(region):
    region.publish()
    region.replica().apply([book(1, "A", 15, 18)])
    with pytest.raises(InputError, match=r"Give its --region.*east"):
        open_current(CurrentSettings(store=str(region.folder)))
    assert "1" not in RECOMMENDER.eligible(
        open_current(region.settings()), request(0, july(15), july(18))
    )


@pytest.mark.parametrize(("sent", "meant"), [("2.0", "2"), ("02", "2"), ("7", "007")])
def test_an_id_in_another_spelling_is_refused_and_not_lost(machine, sent, meant):
    machine.publish(export_of([*homes(3), *homes(8, prefix="00")[7:]]))
    replica = machine.replica()
    with pytest.raises(InputError, match=f"but one has '{meant}'"):
        replica.apply([book(sent, "A", 15, 18)])
    replica.apply([create(sent), book("20", "A", 15, 18)])
    replica.apply([book(sent, "A", 15, 18)])
