"""Going back to the previous export."""

import time

import pytest

from coview.core.ledger.live import LiveIndex
from coview.storage.ledger.current import open_ledger
from coview.storage.ledger.settings import LedgerSettings
from tests.support.events import book
from tests.support.site import BLOCKS, LISTINGS, Site, month


@pytest.fixture
def site(tmp_path, capsys):
    return Site(tmp_path, capsys).start()


def test_an_export_is_rolled_back_with_the_events_that_its_successor_retired(site):
    first = site.run(hours_ago=9)["export_version"]
    site.apply(book(7, "told", 15, 18), hours_ago=5)
    second = site.run(blocks=[*BLOCKS[1:], (7, "told", 15, 18, "f")])["export_version"]
    done = site.exports("rollback")
    assert (done["current"], done["previous"]) == (first, second)
    assert (done["drift"]["nights_closed"], done["drift"]["nights_opened"]) == (2, 0)
    assert site.offered(15, 18) == set(LISTINGS) - {"7", "9"}
    assert "0" not in site.offered(10, 12)
    states = [each["state"] for each in site.exports("list")["exports"]]
    assert states == ["rollback target", "current", "rolled back"]


@pytest.mark.parametrize(
    "tables",
    [
        {"calendar": month(), "blocks": [*BLOCKS, (8, "missed", 15, 18, "f")]},
        {"calendar": month(range(1, 28))},
        {"calendar": month(), "listings": dict(list(LISTINGS.items())[1:])},
    ],
)
def test_a_rollback_that_opens_nights_needs_force(tmp_path, capsys, tables):
    site = Site(tmp_path, capsys).start(calendar=month())
    first, second = site.store.exports.current(), site.run(**tables)["export_version"]
    assert "--force" in site.exports("rollback")
    assert site.store.exports.current() == second
    assert site.exports("rollback", "--force")["current"] == first
    assert "no earlier release" in site.exports("rollback")


def test_a_rollback_that_needs_a_deleted_entry_is_refused_even_if_forced(site):
    site.run(hours_ago=9)
    site.apply(book(7, "told", 15, 18), hours_ago=5)
    served = site.run(blocks=[*BLOCKS, (7, "told", 15, 18, "f")])["export_version"]
    with open_ledger(LedgerSettings(), site.store) as ledger:
        list(ledger.sweep(LiveIndex(site.index()).baseline, time.time()))
    assert "were deleted" in site.exports("rollback", "--force")
    assert site.store.exports.current() == served
