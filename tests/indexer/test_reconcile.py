import json
from datetime import UTC, datetime, timedelta

import pytest

from coview.cli.main import main
from coview.core.ledger.merge import entry_of
from coview.indexer.inputs.read import read_inputs
from coview.indexer.inputs.settings import InputSettings
from coview.storage.ledger.current import open_ledger
from coview.storage.ledger.settings import LedgerSettings
from tests.support.catalogue import TODAY, july, store_of
from tests.support.events import book, create, delist
from tests.support.region import Region, eventually, offered

LISTINGS = {str(number): 100 for number in range(10)}
BLOCKS = [(number, f"b{number}", 10, 12, "f") for number in range(5)]


class Site:
    """A store, and the files that are reconciled with it."""

    def __init__(self, folder, capsys):
        self.folder, self.capsys = folder, capsys

    def files(self, listings=LISTINGS, blocks=BLOCKS, calendar=None):
        rows = {
            "listings": [
                "listing_id,market,price",
                *(f"{x},Lisbon,{p}" for x, p in listings.items()),
            ],
            "blocks": [
                "listing_id,block_id,check_in,check_out,cancelled",
                *(f"{x},{name},{july(a)},{july(b)},{gone}" for x, name, a, b, gone in blocks),
            ],
        }
        if calendar:
            nights = (
                f"{x},{july(day)},{is_open}" for x in listings for day, is_open in calendar(x)
            )
            rows["calendar"] = ["listing_id,date,available", *nights]
        for name, lines in rows.items():
            (self.folder / f"{name}.csv").write_text("\n".join(lines))
        return {name: self.folder / f"{name}.csv" for name in rows}

    def start(self, **tables):
        with read_inputs(InputSettings(**self.files(**tables))) as inputs:
            self.store = store_of(self.folder / "store", inputs.export)
        return self

    def apply(self, *events):
        with open_ledger(LedgerSettings(), self.store) as ledger:
            ledger.write([entry_of(event) for event in events])

    def run(self, *flags, command="reconcile", hours_ago=0, **tables):
        """The command's JSON, or its message if it fails."""
        settings = self.files(**tables) | {"store": self.folder / "store", "today": TODAY}
        if hours_ago is not None:
            settings["as-of"] = (datetime.now(UTC) - timedelta(hours=hours_ago)).isoformat()
        failed = main([command, "--json", *flags, *(f"--{k}={v}" for k, v in settings.items())])
        printed = self.capsys.readouterr()
        return printed.err if failed else json.loads(printed.out)

    def drift(self, *flags, **tables):
        drift = self.run(*flags, **tables)["drift"]
        return {kind: count for kind, count in drift.items() if count and kind != "examples"}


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


def test_a_moment_in_the_future_cuts_at_the_reading_and_can_be_overruled(site):
    assert datetime.fromisoformat(site.run(hours_ago=-9000)["cut"]) <= datetime.now(UTC)
    assert "--force" in site.run()
    assert site.run("--force")["export_version"] == site.store.exports.current()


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
