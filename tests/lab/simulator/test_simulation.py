import json
from collections import Counter
from datetime import UTC, date, datetime

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from coview.cli.main import main
from coview.core.days import Horizon, day_of
from coview.lab.simulator.markets import market_sizes
from coview.lab.simulator.settings import SimulationSettings
from coview.lab.simulator.simulation import Simulation

TODAY = date(2027, 3, 1)


def simulate(**settings):
    simulation = Simulation(SimulationSettings(**settings), TODAY)
    return simulation, pa.concat_tables(simulation.run())


@pytest.fixture(scope="module")
def world():
    simulation, log = simulate(listings=3000, sessions=30_000, days=120, seed=5, world="simple")
    return simulation, database_of(simulation, log)


@pytest.fixture(scope="module")
def full_world():
    simulation, log = simulate(listings=1500, sessions=20_000, days=60)
    return simulation, database_of(simulation, log)


def database_of(simulation, log):
    database = duckdb.connect()
    database.execute("set timezone = 'UTC'")
    database.register("log", log)
    database.register("listings", pa.concat_tables(simulation.listings()))
    database.register("blocks", pa.concat_tables(simulation.blocks()))
    database.register("calendar", pa.concat_tables(simulation.calendar()))
    return lambda query: database.sql(query).fetchall()


def test_five_million_listings_make_the_reference_markets():
    sizes = market_sizes(5_000_000)
    assert (len(sizes), sizes.sum()) == (1400, 5_000_000)
    assert np.median(sizes) == pytest.approx(900, rel=0.02)
    assert sizes.max() == pytest.approx(380_000, rel=0.02)


def test_a_seed_decides_everything():
    first, again, other = (simulate(listings=100, sessions=300, seed=s)[1] for s in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_sessions_are_as_many_as_asked_and_end_before_today(world):
    simulation, ask = world
    visits = ask("""select visitor_id, count(check_in) = 0, count(*) from log where kind = 'view'
                    group by visitor_id, timestamp::date""")
    people = [visit for visit in visits if not simulation.truth.is_crawler(visit[0])]
    assert len(people) == pytest.approx(30_000, rel=0.01)
    assert np.mean([undated for _, undated, _ in people]) == pytest.approx(0.38, abs=0.02)
    assert max(views for *_, views in people) < 100 < max(views for *_, views in visits)
    assert ask("select max(timestamp)::date::text from log") == [("2027-02-28",)]


def test_every_booking_was_bookable_and_is_a_block(world):
    _, ask = world
    ((bookings, matched, lawful),) = ask("""
        select count(*), count(block_id), count(*) filter (guests <= capacity
            and log.check_out - log.check_in between minimum_nights and maximum_nights)
        from log join listings using (listing_id)
        left join blocks on blocks.listing_id = log.listing_id and created_at = timestamp
        where log.kind = 'book'""")
    assert bookings == matched == lawful == pytest.approx(0.12 * 30_000, rel=0.2)
    assert ask("""select count(*) from blocks a join blocks b using (listing_id)
        where a.block_id != b.block_id and a.check_in < b.check_out and b.check_in < a.check_out
        and a.created_at <= b.created_at and b.created_at < coalesce(a.cancelled, 'infinity')
        """) == [(0,)]
    cancelled = ask("select count(cancelled) from blocks where kind = 'booking'")
    assert ask("select count(*) from log where kind = 'cancel'") == cancelled != [(0,)]


def test_the_blocks_table_gives_the_true_calendar(world):
    simulation, ask = world
    horizon = Horizon(day_of(TODAY), 365)
    for listing_id, stays in ask("""select listing_id, list((check_in, check_out)) from blocks
                                    where cancelled is null group by 1 order by 1 limit 200"""):
        closed = sum(horizon.mask(*map(day_of, stay)) for stay in stays)
        assert simulation.open_nights(listing_id, horizon) == (1 << 365) - 1 - closed


def test_about_a_thirteenth_of_a_market_passes_a_typical_trip(world):
    simulation, ask = world
    shares = []
    for request in simulation.typical_requests(60):
        trip = request.trip
        ((share,),) = ask(f"""
            select avg((price between {trip.min_price} and {trip.max_price}
                and capacity >= {trip.guests} and list_has_all(amenities, {list(trip.amenities)})
                and minimum_nights <= date '{trip.check_out}' - date '{trip.check_in}'
                and listing_id not in (select listing_id from blocks where cancelled is null
                    and check_in < '{trip.check_out}' and check_out > '{trip.check_in}'))::int)
            from listings
            where market = (select market from listings where listing_id = '{request.anchor_id}')
            """)
        shares.append(share)
    assert 0.05 < np.median(shares) < 0.11


def test_travellers_compare_true_substitutes(world):
    simulation, ask = world
    pairs = Counter(
        ask("""select a.listing_id, b.listing_id from log a join log b using (visitor_id)
               where a.timestamp::date = b.timestamp::date and a.listing_id != b.listing_id""")
    )
    best, middling = 0, 0
    for (anchor,) in ask("select listing_id from listings order by 1 limit 25"):
        ranked = simulation.truth.substitutes(anchor, 60)
        best += sum(pairs[anchor, other] for other in ranked[:10])
        middling += sum(pairs[anchor, other] for other in ranked[-10:])
    assert best > 2 * middling > 0


def test_twins_share_their_words_and_new_listings_are_seldom_seen(world):
    simulation, ask = world
    groups = ask("select list(listing_id) from listings group by photo_hash having count(*) > 1")
    assert len(groups) > 20
    for ((first, *others),) in groups:
        assert set(simulation.truth.twins(first)) == set(others)
    views = Counter(dict(ask("select listing_id, count(*) from log group by 1")))
    new = simulation.truth.new_listings()
    assert len(new) == pytest.approx(0.08 * 3000, rel=0.2)
    assert np.mean([views[listing_id] for listing_id in new]) < 0.2 * views.total() / 3000


def test_visitors_have_several_tastes_and_spill_next_door(world):
    simulation, ask = world
    truth = simulation.truth
    assert {len(truth.tastes(str(visitor))) for visitor in range(100)} == {1, 2, 3}
    moves = ask("""select visitor_id, list(distinct market)
                   from log join listings using (listing_id)
                   where kind = 'view' group by visitor_id, timestamp::date""")
    spills = [pair for visitor, pair in moves if len(pair) > 1 and not truth.is_crawler(visitor)]
    assert 0.02 < len(spills) / len(moves) < 0.12
    assert all(truth.neighbour(a) == b or truth.neighbour(b) == a for a, b in spills)


def test_prices_follow_the_season_and_the_weekend(full_world):
    _, ask = full_world
    ((varying, weekend, season),) = ask("""
        select avg((high > low)::int), avg(saturday / monday), avg(high / low) from (
            select max(price) high, min(price) low, avg(price) filter (isodow(date) = 6) saturday,
                avg(price) filter (isodow(date) = 1) monday
            from calendar group by listing_id)""")
    assert varying == pytest.approx(0.6, abs=0.05)
    assert 1.08 < weekend < 1.16 < 1.3 < season


def test_bookings_keep_changeover_days_and_never_overfill_a_hotel(full_world):
    simulation, ask = full_world
    weekdays = ask("""select distinct isodow(check_in), isodow(check_out) from blocks
        join listings using (listing_id) where kind = 'booking' and check_in_days = 'sat'""")
    assert weekdays == [(6, 6)]
    nights = ask("""
        select listing_id, date, identical_units, count(*) from listings
        join calendar using (listing_id) join blocks using (listing_id)
        where date >= check_in and date < check_out and cancelled is null and identical_units > 1
        group by all""")
    assert max(booked for *_, booked in nights) > 1
    for listing_id, night, rooms, booked in nights:
        assert booked <= rooms
        assert simulation.open_nights(listing_id, Horizon(day_of(night), 1)) == (booked < rooms)


def test_search_results_are_logged_by_page_and_change_nothing_else(full_world):
    _, ask = full_world
    ((pages, largest, visitors),) = ask("""select count(*), max(homes), max(visitors) from (
        select count(*) homes, count(distinct visitor_id) visitors from log
        where kind = 'shown' group by list_id)""")
    assert (pages > 20_000, largest, visitors) == (True, 24, 1)
    _, plain = simulate(listings=100, sessions=300, search_results=False)
    _, log = simulate(listings=100, sessions=300)
    assert log.filter(log["list_id"].is_null()).drop_columns("list_id").equals(plain)


def test_the_command_writes_files_and_spares_real_ones(tmp_path, capsys):
    command = ["simulate", "--listings", "20", "--sessions", "0", "--out", str(tmp_path)]
    assert main(command) == 0
    assert "Simulated data" in capsys.readouterr().out
    assert main([*command, "--sessions", "200", "--today", "2020-05-01", "--json"]) == 0
    files = json.loads(capsys.readouterr().out)["files"]
    log = pq.read_table(tmp_path / "interactions.parquet")
    assert files["interactions"]["rows"] == len(log) > 200
    assert log["timestamp"][-1].as_py() < datetime(2020, 5, 1, tzinfo=UTC)

    real = pa.table({"listing_id": ["mine"]})
    pq.write_table(real, tmp_path / "blocks.parquet")
    assert main(command) == 1
    assert "is not simulated data" in capsys.readouterr().err
    assert pq.read_table(tmp_path / "blocks.parquet").equals(real)
