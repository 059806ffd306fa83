"""The promise, under faults, with real processes. `python -m benchmarks.faults` runs for longer."""

import grpc
import pytest

from coview.storage.ledger.current import open_current
from coview.v1.inventory_pb2 import ApplyEventsRequest
from coview.v1.inventory_pb2_grpc import InventoryStub
from tests.faults.deployments import WITHOUT_HEAD_READ, Cluster, Machine
from tests.faults.history import History, Read, Write
from tests.faults.run import run
from tests.support.catalogue import july, request
from tests.support.events import book
from tests.support.region import RECOMMENDER, Region
from tests.support.server import server_process


@pytest.mark.parametrize(("kind", "faults"), [(Cluster, 8), (Machine, 4)])
def test_no_strip_is_wrong_whatever_fails(tmp_path, kind, faults):
    history, recoveries = run(kind(tmp_path, seed=1, outage_seconds=0.5), rounds=1)
    checked, violations = history.check()
    assert violations == []
    assert checked > 1000
    assert len(recoveries) == faults


def test_the_checker_fails_a_replica_that_does_not_read_the_head(tmp_path):
    history, _ = run(Cluster(tmp_path, 1, outage_seconds=3, alteration=WITHOUT_HEAD_READ), rounds=0)
    assert "offered a booked night" in {violation.what for violation in history.check()[1]}


def test_the_checker_allows_either_answer_only_during_a_write():
    writes = {"a": [Write(True, 1, 2), Write(False, 5, 6)]}

    def verdict(begun, ended, offered):
        violations = History(writes, [Read(0, begun, ended, frozenset(offered))]).check()[1]
        return [violation.what for violation in violations]

    assert verdict(3, 4, "a") == ["offered a booked night"]
    assert verdict(7, 8, "") == ["lost a cancellation"]
    assert verdict(1.5, 3, "a") == verdict(3, 5.5, "a") == verdict(3, 4, "") == []


def test_the_checker_lets_another_region_lag_by_its_calendar_age():
    writes = {"a": [Write(True, 1, 2, "east")]}
    reads = [Read(0, 4, 5, frozenset("a"), "west", age) for age in (1, 3)]
    assert [violation.read for violation in History(writes, reads).check()[1]] == reads[:1]
    # The east's cancellation may still be on its way when the west's own has been acknowledged.
    writes = {"a": [Write(False, 1, 2, "east"), Write(True, 2, 2.5), Write(False, 3, 3.5, "west")]}
    reads = [Read(0, 4, 5, frozenset(), "west", age) for age in (1, 3)]
    assert [violation.read for violation in History(writes, reads).check()[1]] == reads[:1]


def test_killing_one_machine_straight_after_an_acknowledgement_loses_nothing(tmp_path):
    machine = Region(tmp_path / "store")
    machine.publish()
    server, target = server_process(machine.folder, tmp_path / "server.log")
    with server, grpc.insecure_channel(target) as channel:
        for home in 1, 2, 3:
            InventoryStub(channel).ApplyEvents(ApplyEventsRequest(events=[book(home, "A", 15, 18)]))
        server.kill()
    index = open_current(machine.settings(region="local"))
    assert set(RECOMMENDER.eligible(index, request(0, july(15), july(18)))) == {"4", "5"}
