"""Exports that are older than they claim."""

import os
import time

import pytest

from tests.support.events import book
from tests.support.site import BLOCKS, Site


@pytest.fixture
def site(tmp_path, capsys):
    return Site(tmp_path, capsys).start()


def written_hours_ago(site, monkeypatch, hours):
    """The next command finds files of that age."""
    write = site.files

    def files(**tables):
        paths = write(**tables)
        for path in paths.values():
            os.utime(path, (time.time() - 3600 * hours,) * 2)
        return paths

    monkeypatch.setattr(site, "files", files)


@pytest.mark.parametrize("command", ["reconcile", "build"])
def test_old_files_with_a_new_as_of_reopen_no_booking(site, monkeypatch, command):
    written_hours_ago(site, monkeypatch, 6)
    assert site.run(command=command, hours_ago=4)["export_version"]
    site.apply(book(6, "told", 20, 23), hours_ago=3)
    assert "--blocks written at" in site.run(command=command)
    assert "6" not in site.offered(20, 23)


@pytest.mark.parametrize("command", ["reconcile", "build"])
def test_a_fresh_copy_of_old_files_reopens_no_bookings(site, command):
    site.apply(*(book(home, "told", 20, 23) for home in (5, 6, 7, 8)), hours_ago=3)
    assert "for 4 of 4 listings, such as 5, 6, 7" in site.run(command=command)
    assert not site.offered(20, 23) & {"5", "6", "7", "8"}
    if command == "reconcile":
        confirmed = [*BLOCKS, *((home, "told", 20, 23, "f") for home in (5, 6, 7))]
        assert site.drift(blocks=confirmed) == {"nights_opened": 3}


def test_an_export_from_before_an_undated_one_opens_no_nights(site, monkeypatch):
    earlier = BLOCKS[1:]
    assert "such as 0 on 2027-07-10" in site.run(hours_ago=24, blocks=earlier)
    written_hours_ago(site, monkeypatch, 24)
    assert "such as 0 on 2027-07-10" in site.run(command="build", hours_ago=None, blocks=earlier)
    assert site.run(hours_ago=24)["export_version"] == site.store.exports.current()
