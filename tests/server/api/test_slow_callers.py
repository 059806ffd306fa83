"""Callers that open a call and then say nothing, and the standard services beside ours."""

import queue
import socket
import threading

import grpc
import pytest
from google.protobuf.empty_pb2 import Empty
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest, ServerReflectionResponse

from coview.lab.services.cluster import is_serving
from coview.lab.services.process import wait_until
from coview.server.api import http_server, slow_callers
from coview.server.replica.replica import Replica
from tests.support.calls import APPLY_EVENTS, BATCH, GET_SIMILAR, serving_both
from tests.support.catalogue import request

REFLECTION = "/grpc.reflection.{}.ServerReflection/ServerReflectionInfo"
HEALTH = "/grpc.health.v1.Health/"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with serving_both(tmp_path_factory.mktemp("store")) as api:
        yield api


@pytest.fixture
def silent(api):
    """Opens a call that sends its headers and no body."""
    over = threading.Event()
    with grpc.insecure_channel(api.target) as channel:
        yield lambda path: channel.stream_stream(path)(iter(over.wait, True))
        over.set()


@pytest.mark.parametrize(
    "path", [GET_SIMILAR, BATCH, APPLY_EVENTS, REFLECTION.format("v1"), HEALTH + "Check"]
)
def test_calls_with_no_body_hold_up_no_other(api, silent, path):
    calls = [silent(path) for _ in range(50)]
    assert api.code("grpc", GET_SIMILAR, request(0)) == "OK"
    assert api.code("grpc", BATCH, Empty()) == api.code("grpc", APPLY_EVENTS, Empty()) == "OK"
    assert is_serving(api.target)
    assert not any(call.done() for call in calls)


def test_a_body_that_is_late_ends_its_call(api, silent, monkeypatch):
    for module in slow_callers, http_server:
        monkeypatch.setattr(module, "UPLOAD_SECONDS", 0.1)
    assert silent(APPLY_EVENTS).code() == grpc.StatusCode.CANCELLED
    with socket.create_connection(("127.0.0.1", api.http_port), 60) as connection:
        head = f"POST {GET_SIMILAR} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(12) == b"HTTP/1.1 408"


@pytest.mark.parametrize("path", [GET_SIMILAR, REFLECTION.format("v1")])
def test_past_the_limit_silent_calls_make_room_for_new_ones(api, silent, monkeypatch, path):
    monkeypatch.setattr(slow_callers, "MAX_WAITING", 5)
    calls = [silent(path) for _ in range(20)]
    wait_until(lambda: sum(call.done() for call in calls) >= 15, "the oldest to be cancelled")
    assert api.code("grpc", GET_SIMILAR, request(0)) == "OK"


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_lists_the_services(api, version):
    with grpc.insecure_channel(api.target) as channel:
        asked = ServerReflectionRequest(list_services="").SerializeToString()
        [answer] = channel.stream_stream(REFLECTION.format(version))(iter([asked]), 60)
    services = ServerReflectionResponse.FromString(answer).list_services_response.service
    assert "coview.v1.Inventory" in {service.name for service in services}


def test_a_health_watcher_hears_only_of_changes(api, monkeypatch):
    checks, fault, status = queue.Queue(), [], Replica.status

    def watched(self):
        checks.put(None)
        return status(self)._replace(fault=fault[0] if fault else None)

    monkeypatch.setattr(Replica, "status", watched)
    with grpc.insecure_channel(api.target) as channel:
        heard = HealthStub(channel).Watch(HealthCheckRequest(), timeout=60)
        assert next(heard).status == HealthCheckResponse.SERVING
        for _ in range(3):
            checks.get(timeout=60)
        fault.append("the ledger is gone")
        assert next(heard).status == HealthCheckResponse.NOT_SERVING
        fault.clear()
        assert next(heard).status == HealthCheckResponse.SERVING
