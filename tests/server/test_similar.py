import json
import os
import signal
import uuid
from pathlib import Path

import grpc
import pyarrow.parquet as pq
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from coview.cli.main import main
from coview.core.errors import InputError
from coview.lab.services.process import listening, wait_until
from coview.v1.similar_pb2 import SOURCE_SESSION, BatchGetSimilarListingsRequest
from coview.v1.similar_pb2_grpc import SimilarListingsStub
from tests.support.catalogue import TODAY, export_of, home, homes, ids_of, july, request, store_of
from tests.support.server import server_process, serving

ODD_IDS = ["9007199254740993", "007", str(uuid.UUID(int=7)), "=é 1"]


def small_store(folder):
    listings = homes(30, capacity=4) + [home(name, "Porto") for name in [*ODD_IDS, "70"]]
    store_of(folder, export_of(listings, [(1, "a", july(15), july(18))]))
    return folder


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return small_store(tmp_path_factory.mktemp("store"))


@pytest.fixture(scope="module")
def target(store):
    with serving(store, region="west") as target:
        yield target


@pytest.fixture
def channel(target):
    with grpc.insecure_channel(target) as channel:
        yield channel


@pytest.fixture
def stub(channel):
    return SimilarListingsStub(channel)


def test_a_strip_says_who_served_it(stub):
    response = stub.GetSimilarListings(request(0, july(14), july(16)))
    assert len(response.listings) == 10
    assert (response.eligible_count, response.region, response.stale) == (28, "west", False)
    assert response.snapshot_version
    assert response.request_id != stub.GetSimilarListings(request(0)).request_id


@pytest.mark.parametrize(
    ("asked", "code"),
    [
        (request("nobody"), "NOT_FOUND"),
        (request("x" * 100_000), "NOT_FOUND"),
        (request(0, july(-3), july(2)), "INVALID_ARGUMENT"),
        (request(0, exclude_ids=["1"] * 10_001), "INVALID_ARGUMENT"),
        (request(0, max_price="100"), "FAILED_PRECONDITION"),
        (request(0, session_id="s" * 2**24), "RESOURCE_EXHAUSTED"),
    ],
    ids=range(6),
)
def test_faults_have_their_own_status(stub, asked, code):
    with pytest.raises(grpc.RpcError) as raised:
        stub.GetSimilarListings(asked)
    assert raised.value.code().name == code


def test_bytes_that_are_no_request_are_an_invalid_argument(channel):
    with pytest.raises(grpc.RpcError) as raised:
        channel.unary_unary("/coview.v1.SimilarListings/GetSimilarListings")(b"\xff\xff")
    assert raised.value.code().name == "INVALID_ARGUMENT"


def test_one_failure_does_not_fail_a_batch(stub):
    batch = BatchGetSimilarListingsRequest(requests=[request(0), request("nobody"), request(2)])
    first, failed, last = stub.BatchGetSimilarListings(batch).responses
    # The tenth slot is a random one now and then.
    assert ids_of(first)[:9] == ids_of(stub.GetSimilarListings(request(0)))[:9]
    assert failed.failure.code == "NOT_FOUND"
    assert len(last.listings) == 10
    with pytest.raises(grpc.RpcError, match="1,000"):
        stub.BatchGetSimilarListings(BatchGetSimilarListingsRequest(requests=[request(0)] * 1001))


def test_calls_answered_together_each_get_their_own_strip_or_fault(stub):
    requests = [request(number if number % 5 else "nobody") for number in range(30)] * 20
    calls = [stub.GetSimilarListings.future(asked) for asked in requests]
    outcomes = [call.code().name if call.exception() else ids_of(call.result()) for call in calls]
    alone = [ids_of(stub.GetSimilarListings(request(number))) for number in range(30)]
    expected = [alone[number][:9] if number % 5 else "NOT_FOUND" for number in range(30)]
    assert [outcome[:9] for outcome in outcomes] == expected * 20


def test_a_session_keeps_its_dates(stub):
    stub.GetSimilarListings(request(0, july(14), july(16), session_id="s"))
    later = stub.GetSimilarListings(request(2, session_id="s", count=100))
    assert later.trip.dates_source == SOURCE_SESSION
    assert "1" not in ids_of(later)


def test_health_and_reflection(channel):
    check = health_pb2.HealthCheckRequest(service="coview.v1.SimilarListings")
    assert health_pb2_grpc.HealthStub(channel).Check(check).status == 1
    described = ProtoReflectionDescriptorDatabase(channel)
    assert {"coview.v1.SimilarListings", "coview.v1.Inventory"} <= set(described.get_services())
    assert described.FindFileContainingSymbol("coview.v1.SimilarListings").service


def test_the_command_gives_the_servers_strip(stub, store, capsys):
    flags = ["--store", str(store), "--today", str(TODAY), "--session-id", "t", "--json"]
    assert (
        main(["similar", "0", "--check-in", "2027-07-14", "--check-out", "2027-07-16", *flags]) == 0
    )
    printed = json.loads(capsys.readouterr().out)
    served = stub.GetSimilarListings(request(0, july(14), july(16), session_id="t"))
    assert [slot["listing_id"] for slot in printed["listings"]] == ids_of(served)
    assert printed["eligible_count"] == served.eligible_count


def test_a_port_in_use_is_refused(store, target):
    with pytest.raises(InputError, match="in use"), serving(store, port=target.split(":")[1]):
        pass


def test_ids_reach_the_response_and_the_log_as_they_went_in(tmp_path):
    with serving(small_store(tmp_path)) as target, grpc.insecure_channel(target) as channel:
        asked = request("007", july(2), july(5), visitor_id="v")
        response = SimilarListingsStub(channel).GetSimilarListings(asked)
    assert set(ids_of(response)) == {*ODD_IDS, "70"} - {"007"}
    [logged] = pq.read_table(tmp_path / "strips").to_pylist()
    assert logged["listing_ids"] == ids_of(response)
    assert logged["scores"] == [slot.score for slot in response.listings]
    assert (logged["anchor_id"], logged["visitor_id"], logged["session_id"]) == ("007", "v", None)
    assert (logged["check_in"], logged["check_out"]) == (july(2), july(5))
    assert (logged["request_id"], logged["eligible_count"]) == (response.request_id, 4)


def test_workers_share_a_port_are_replaced_and_stop_together(tmp_path):
    server, target = server_process(small_store(tmp_path), tmp_path / "serve.log", "--workers", 2)

    def serving_workers():
        """Each worker's request ids have a prefix of their own."""
        prefixes = set()
        for _ in range(30):
            with grpc.insecure_channel(target, [("grpc.use_local_subchannel_pool", 1)]) as channel:
                answer = SimilarListingsStub(channel).GetSimilarListings(request(0))
            prefixes.add(answer.request_id.split("-")[0])
        return prefixes

    with server:
        before = serving_workers()
        assert len(before) == 2
        children = (
            Path(f"/proc/{server._child.pid}/task/{server._child.pid}/children").read_text().split()
        )
        os.kill(int(children[-1]), signal.SIGKILL)
        wait_until(lambda: "replacing a worker" in server.log.read_text(), "the death to be seen")
        wait_until(lambda: serving_workers() - before, "a new worker")
        assert server.stop() == 0
    assert not listening(int(target.split(":")[1]))
