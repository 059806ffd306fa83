"""A SQLite ledger that is lost, cut short or swapped is refused, never taken for an empty one."""

import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from coview.core.errors import InputError, UnavailableError
from coview.server.replica.replica import Replica
from coview.server.replica.settings import ReplicaSettings
from coview.storage.ledger.afresh import prepare_new_ledger
from coview.storage.ledger.current import open_current, open_ledger
from coview.storage.ledger.settings import LedgerSettings
from coview.storage.releases import Store
from tests.support.catalogue import export_of, homes, july
from tests.support.events import book
from tests.support.region import eventually, offered

REMEDY = "coview reconcile --new-ledger"


def take_booking(machine, home, **settings):
    with Replica(machine.settings(**settings)) as replica:
        replica.apply([book(home, "A", 15, 18)])


def deleted(folder, _):
    shutil.rmtree(folder)


def emptied(folder, _):
    os.truncate(folder / "ledger.sqlite", 0)


def cut_short(folder, _):
    os.truncate(folder / "ledger.sqlite", 2000)


def emptied_and_unregistered(folder, _):
    emptied(folder, _)
    shutil.rmtree(folder.parent / "ledgers")


def restored(folder, backup):
    shutil.rmtree(folder)
    shutil.copytree(backup, folder)


def swapped(folder, backup):
    open_ledger(LedgerSettings(), Store(backup / "other")).close()
    (backup / "other/ledger/ledger.sqlite").replace(folder / "ledger.sqlite")


@pytest.mark.parametrize(
    "slip", [deleted, emptied, cut_short, emptied_and_unregistered, restored, swapped]
)
def test_nothing_starts_on_a_lost_ledger_until_a_new_export_replaces_it(machine, tmp_path, slip):
    store, folder = machine.publish(), machine.folder / "ledger"
    first = store.exports.current()
    take_booking(machine, 1)
    backup = shutil.copytree(folder, tmp_path / "backup")
    take_booking(machine, 2)
    slip(folder, backup)
    for start in Replica, open_current:
        with pytest.raises(UnavailableError, match=REMEDY):
            start(machine.settings())

    booked = [(home, "A", july(15), july(18)) for home in (1, 2)]
    export = export_of(homes(6), booked, as_of=datetime.now(UTC))
    make = prepare_new_ledger(machine.settings(), store, export)
    store.publish_export(export)
    make()
    take_booking(machine, 3)
    assert offered(machine.replica()) == {"4", "5"}
    store.exports.point_to(first)
    with pytest.raises(UnavailableError, match="may lack them"):
        open_current(machine.settings())


def test_a_new_ledger_needs_a_lost_one_and_a_newer_export(machine):
    store = machine.publish()
    take_booking(machine, 1)
    old = export_of(homes(6), as_of=datetime.now(UTC) - timedelta(minutes=1))
    with pytest.raises(InputError, match="intact"):
        prepare_new_ledger(machine.settings(), store, old)
    shutil.rmtree(machine.folder / "ledger")
    with pytest.raises(InputError, match="Make a new export"):
        prepare_new_ledger(machine.settings(), store, old)


@pytest.mark.parametrize("slip", [deleted, emptied, swapped])
def test_a_running_replica_acknowledges_nothing_into_a_lost_ledger(machine, tmp_path, slip):
    machine.publish()
    take_booking(machine, 1)
    replica = machine.replica()
    slip(machine.folder / "ledger", tmp_path)
    with pytest.raises(UnavailableError, match=REMEDY):
        replica.apply([book(2, "A", 15, 18)])
    with pytest.raises(UnavailableError, match=REMEDY):
        replica.view()


def test_a_second_ledger_is_refused_once_the_first_has_an_event(machine, tmp_path):
    machine.publish()
    stray = machine.replica(ledger_folder=tmp_path / "stray")
    take_booking(machine, 1)
    with pytest.raises(UnavailableError, match="not the one that took"):
        stray.apply([book(2, "A", 15, 18)])
    eventually(lambda: stray.status().fault)
    take_booking(machine, 2, ledger_folder=tmp_path / "west", region="west")


def test_replicas_hear_each_other_after_the_change_token_is_deleted(machine):
    machine.publish()
    first = machine.replica()
    # Its background reads would hide a miss.
    first._upkeep.stop()
    assert "1" in offered(first)
    (machine.folder / "ledger" / "ledger.bell").unlink()
    second = machine.replica()
    for writer, reader, home in [(second, first, 1), (second, first, 2), (first, second, 3)]:
        writer.apply([book(home, "A", 15, 18)])
        assert str(home) not in offered(reader)


def test_a_server_whose_flags_were_forgotten_starts_no_empty_ledger(region):
    region.publish()
    region.replica().apply([book(1, "A", 15, 18)])
    with pytest.raises(InputError, match="ledger that the settings do not name"):
        Replica(ReplicaSettings(store=str(region.folder)))


def test_a_move_to_redis_waits_for_an_export_that_has_the_events(machine, redis_server, kafka):
    machine.publish(export_of(homes(3), as_of=datetime(2020, 1, 1, tzinfo=UTC)))
    machine.replica().apply([book(1, "A", 15, 18)])
    cluster = {"redis": redis_server.url, "kafka": kafka.hosts}
    with pytest.raises(InputError, match="Redis lacks them"):
        machine.replica(ready=False, **cluster)
    machine.close()
    machine.store.publish_export(export_of(homes(3), as_of=datetime.now(UTC)))
    machine.replica(ready=False, **cluster)


def test_an_intact_ledger_in_another_folder_is_not_given_up(machine, tmp_path):
    store = machine.publish()
    machine.replica(ledger_folder=tmp_path / "own").apply([book(1, "A", 15, 18)])
    with pytest.raises(InputError, match=r"is intact.*--ledger-folder"):
        prepare_new_ledger(machine.settings(), store, export_of(homes(1), as_of=datetime.now(UTC)))
