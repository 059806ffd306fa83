import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from coview.core.days import day_of
from coview.indexer.losses import losses_of
from tests.support.catalogue import TODAY, july
from tests.support.events import book, create, delist
from tests.support.region import Region, eventually, offered
from tests.support.site import BLOCKS, LISTINGS, Site, month
from tests.support.tables import Reader


@pytest.fixture
def site(tmp_path, capsys):
    return Site(tmp_path, capsys).start()


def test_publishes_an_export_and_keeps_the_snapshot(site):
    export, snapshot = site.store.current()
    done = site.run()
    assert site.store.current() == (done["export_version"], snapshot)
    assert done["export_version"] != export
    assert done["drift"]["examples"] == {}


def test_reports_each_kind_of_drift(site):
    listings = {x: price for x, price in LISTINGS.items() if x != "9"} | {"new": 50, "8": 120}
    blocks = [(0, "b0", 10, 12, "t"), *BLOCKS[1:], (7, "missed", 20, 23, "f")]
    assert site.run(listings=listings, blocks=blocks)["drift"] == {
        "listings_added": 1,
        "listings_removed": 1,
        "listings_changed": 1,
        "nights_closed": 3,
        "nights_opened": 2,
        "nights_repriced": 0,
        "dates_restricted": 0,
        "dates_unrestricted": 0,
        "examples": {
            "listings_added": ["new"],
            "listings_removed": ["9"],
            "listings_changed": ["8 (price 100.0 to 120.0)"],
            "nights_closed": ["7 on 2027-07-20"],
            "nights_opened": ["0 on 2027-07-10"],
        },
    }


def test_what_events_had_brought_is_no_drift(site):
    site.apply(book(7, "told", 20, 23), book(6, "later", 1, 5), delist(9), create("new", price="5"))
    listings = {x: price for x, price in LISTINGS.items() if x != "9"} | {"new": 5}
    blocks = [*BLOCKS, (7, "told", 20, 23, "f"), (8, "missed", 3, 4, "f")]
    drift = site.drift(listings=listings, blocks=blocks)
    assert drift["nights_closed"] == 1
    assert not drift.keys() & {"listings_added", "listings_removed", "listings_changed"}


def test_a_calendar_that_rolls_forward_is_no_drift(tmp_path, capsys):
    site = Site(tmp_path, capsys).start(calendar=lambda _: [(day, "t") for day in range(-4, 30)])

    def later(listing_id):
        return [(day, "ft"[(listing_id, day) != ("6", 29)]) for day in range(1, 40)]

    assert site.drift(calendar=later) == {"nights_closed": 1}


@pytest.mark.parametrize("command", ["reconcile", "build"])
@pytest.mark.parametrize(
    ("tables", "loss"),
    [
        ({"listings": dict(list(LISTINGS.items())[:7])}, "3 of the 10 listings"),
        ({"blocks": BLOCKS[:3]}, "2 of the 5 future blocks"),
        ({"blocks": []}, "5 of the 5 future blocks"),
    ],
)
def test_a_great_loss_is_refused_unless_forced(site, command, tables, loss):
    served = site.store.current()
    message = site.run(command=command, **tables)
    assert loss in message and "--force" in message
    assert site.store.current() == served
    if command == "reconcile":
        assert site.run("--force", **tables)["export_version"] == site.store.exports.current()


def test_a_fifth_may_go_and_cancelled_or_past_blocks_are_no_loss(tmp_path, capsys):
    past = [(5, f"old{number}", -9, -5, "f") for number in range(9)]
    site = Site(tmp_path, capsys).start(blocks=BLOCKS + past)
    cancelled = [(*block[:4], "t") for block in BLOCKS[:4]]
    drift = site.drift(listings=dict(list(LISTINGS.items())[:8]), blocks=cancelled)
    assert drift == {"listings_removed": 2, "nights_opened": 10}


def test_needs_a_moment_no_earlier_than_the_served_one(site):
    assert "--as-of is required" in site.run(hours_ago=None)
    assert "UTC offset" in site.run("--as-of=2027-07-01T00:00", hours_ago=None)
    version = site.run(hours_ago=1)["export_version"]
    assert "earlier cut" in site.run("--force", hours_ago=2)
    assert site.store.exports.current() == version


@pytest.mark.parametrize("command", ["reconcile", "build"])
def test_a_moment_in_the_future_is_refused_even_if_forced(site, command):
    served = site.store.current()
    assert "is in the future" in site.run("--force", command=command, hours_ago=-9)
    assert site.store.current() == served


def test_a_moment_may_be_a_little_ahead_but_not_in_a_file_either(site):
    assert site.run(hours_ago=-0.05)["export_version"] == site.store.exports.current()
    (file := site.folder / "as-of").write_text(f"{datetime.now(UTC) + timedelta(minutes=20)}")
    assert "is in the future" in site.run(f"--as-of-file={file}", hours_ago=None)


def test_a_stored_moment_in_the_future_holds_back_no_export(site):
    site.publish(as_of=datetime.now(UTC) + timedelta(hours=9))
    assert site.run(hours_ago=1)["export_version"] == site.store.exports.current()


def test_a_build_that_cannot_publish_its_export_fails_unless_a_newer_one_is_served(site):
    export = site.run()["export_version"]
    assert "Pass --as-of" in site.run(command="build", hours_ago=None)
    # It needs no blocks either, as its export goes nowhere.
    older = site.run(command="build", hours_ago=1, blocks=None)
    assert older["export_version"] is None
    assert site.store.current() == (export, older["snapshot_version"])


def test_a_reconcile_that_a_newer_one_overtakes_succeeds(site, monkeypatch):
    def overtake(*_):
        site.publish(as_of=datetime.now(UTC))

    monkeypatch.setattr("coview.indexer.reconcile.measure_drift", overtake)
    assert site.run(hours_ago=1)["export_version"] is None


@pytest.mark.parametrize(
    ("tables", "loss"),
    [
        ({"calendar": None}, "has no calendar, and the served one has"),
        ({"calendar": month(), "blocks": None}, "has no blocks"),
        ({"calendar": month(only="0123456")}, "no calendar for 3 of the 10 listings"),
        ({"calendar": month(range(1, 21))}, "no calendar row for 100 of the 300 open nights"),
        ({"calendar": month(range(1, 31, 2))}, "150 of the 300 open nights"),
        ({"calendar": month(only="01234567")}, None),
        ({"calendar": month(is_open="f")}, None),
        ({"calendar": month(range(12, 45))}, None),
    ],
)
def test_a_missing_table_or_a_calendar_cut_short_is_refused(tmp_path, capsys, tables, loss):
    site = Site(tmp_path, capsys).start(calendar=month())
    if loss:
        assert loss in site.run(**tables)
    assert site.run(*["--force"] * bool(loss), **tables)["export_version"]


FULL = {
    "listings": "listing_id,market,name,capacity,active\na,Faro,A,2,t\nb,Faro,B,,f",
    "calendar": f"listing_id,date,available,minimum_nights\na,{july(9)},t,3",
    "blocks": f"listing_id,block_id,check_in,check_out,cancelled\na,1,{july(2)},{july(3)},t",
}


@pytest.mark.parametrize(
    ("table", "was", "becomes", "loss"),
    [
        ("listings", "capacity", "sleeps_", "lacks the column capacity of the listings"),
        ("listings", "A,2", "A,", "has no value in the column capacity"),
        ("listings", "active", "live_", "lacks the column active"),
        ("calendar", "minimum_nights", "least_", "the column minimum_nights of the calendar"),
        ("blocks", "cancelled", "gone_", "the column cancelled of the blocks"),
        ("listings", "a,Faro", "a,faro-july", "changes the market of 1 of the 2 listings"),
        ("listings", "Faro", "FARO", None),
        ("listings", "name", "title_", None),
        ("listings", ",f", ",t", None),
        ("calendar", "t,3", "t,", None),
    ],
)
def test_a_column_that_is_filtered_on_must_stay(tmp_path, table, was, becomes, loss):
    with Reader(tmp_path) as read:
        served = read(**FULL).export
        inputs = read(**FULL | {table: FULL[table].replace(was, becomes)})
        losses = "".join(losses_of(served, inputs, day_of(TODAY), replaces=True))
    assert re.search(loss, losses) if loss else not losses


def test_an_attribute_must_stay_and_stay_private_and_each_source_keep_its_fees(tmp_path):
    declared = {"beds": {"type": "number"}, "host_id": {"public": False}}
    with Reader(tmp_path) as read:
        faro = read.save("faro.csv", "id,market,beds,cleaning_fee\na,Faro,2,30")
        oslo = read.save("oslo.csv", "id,market,cleaning_fee\nb,Oslo,400")
        served = read([faro, oslo], attributes=declared).export
        read.save("oslo.csv", "id,market\nb,Oslo")
        losses = "".join(losses_of(served, read([faro, oslo]), day_of(TODAY), replaces=True))
    for loss in "the attribute beds", "host_id public", "cleaning_fee for Oslo":
        assert loss in losses


def test_replaces_an_export_whose_manifest_is_damaged(site):
    site.run(hours_ago=2)
    (site.store.exports.folder / site.run()["export_version"] / "manifest.json").write_text("{")
    assert "earlier cut" in site.run(hours_ago=3)
    done = site.run()
    assert (done["export_version"], done["drift"]) == (site.store.exports.current(), None)


def test_the_moment_may_come_from_a_file(site):
    file = site.folder / "as-of"
    file.write_text("2026-07-01T03:00:00+02:00\n")
    flag = f"--as-of-file={file}"
    assert site.run(flag, hours_ago=None)["cut"] == "2026-07-01T02:00:00+02:00"
    assert "not both" in site.run(flag)
    file.write_text("2026-07-02T03:00:00")
    assert "UTC offset" in site.run(flag, hours_ago=None)


def test_needs_a_store_that_was_built(tmp_path, capsys):
    assert "coview build" in Site(tmp_path, capsys).run()


def test_reads_a_regions_ledger_and_publishes_even_if_it_cannot(site, redis_server, kafka):
    blocks = [*BLOCKS, (7, "told", 15, 18, "f")]
    flags = f"--redis={redis_server.url}", "--region=east"
    assert "coview consume" in site.run(*flags)["ledger_fault"]
    with Region(site.folder / "store", redis_server, kafka) as region, region.consumer():
        replica = region.replica()
        replica.apply([book(7, "told", 15, 18)])
        assert site.drift(*flags, blocks=blocks) == {}
        site.run(*flags, blocks=[*blocks, (8, "missed", 15, 18, "f")])
        eventually(lambda: "8" not in offered(replica))


def test_only_new_ledger_starts_afresh_after_the_ledger_is_lost(site):
    site.start().apply(book(7, "A", 15, 18))
    shutil.rmtree(site.folder / "store" / "ledger")
    assert "--new-ledger" in site.run()["ledger_fault"]
    assert "new one" in site.run("--new-ledger")["ledger_fault"]
    assert site.run()["ledger_fault"] is None


def test_a_build_says_that_the_ledger_is_lost(site):
    def notes():
        return "".join(site.run(command="build")["inputs"]["warnings"])

    site.apply(book(7, "A", 15, 18))
    assert "--new-ledger" not in notes()
    shutil.rmtree(site.folder / "store" / "ledger")
    assert "--new-ledger" in notes()
    assert not (site.folder / "store" / "ledger").exists()


def test_a_refusal_names_every_loss_and_the_flag_that_overrules_no_more(tmp_path, capsys):
    site = Site(tmp_path, capsys).start(calendar=month())
    tables = {"blocks": None, "calendar": month(range(1, 3))}
    message = site.run(command="build", **tables)
    assert "has no blocks" in message and "has no calendar row" in message
    assert message.endswith("pass --force-export.\n")
    assert site.run("--force-export", command="build", **tables)["export_version"]
