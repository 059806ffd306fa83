"""The service config that the docs give to clients in other languages."""

import re
import time
from pathlib import Path

import grpc

from coview.lab.services.process import free_port
from coview.server.api import grpc_server, lanes
from coview.v1.inventory_pb2 import ApplyEventsRequest
from coview.v1.inventory_pb2_grpc import InventoryStub
from coview.v1.similar_pb2_grpc import SimilarListingsStub
from tests.support.calls import serving_both
from tests.support.catalogue import request
from tests.support.events import book

CONFIG = Path(__file__).parents[2] / "examples/service-config.json"
# Its deadlines suit a web page, and not a busy test machine.
OPTIONS = [("grpc.service_config", re.sub(r'(?<="timeout": ")\w[\w.]*', "60s", CONFIG.read_text()))]


def test_the_service_config_alone_passes_over_a_dead_address(tmp_path):
    with (
        serving_both(tmp_path) as api,
        grpc.insecure_channel(f"ipv4:127.0.0.1:{free_port()},{api.target}", OPTIONS) as channel,
    ):
        ask = SimilarListingsStub(channel).GetSimilarListings
        assert all(len(ask(request(0)).listings) == 10 for _ in range(4))


def test_the_service_config_repeats_bookings_that_grpc_had_no_room_for(tmp_path, monkeypatch):
    pauses = []

    def stall_once(_):
        time.sleep(pauses.pop() if pauses else 0)

    monkeypatch.setattr(grpc_server, "_PENDING_CALLS", 20)
    monkeypatch.setattr(lanes.Lanes, "is_crowded", stall_once)
    with (
        serving_both(tmp_path, max_calls=160, max_wait_seconds=600) as api,
        grpc.insecure_channel(api.target, OPTIONS) as channel,
    ):
        apply = InventoryStub(channel).ApplyEvents.future
        pauses[:] = [0.1]
        calls = [apply(ApplyEventsRequest(events=[book(1, f"B{n}", 2, 4)])) for n in range(40)]
        assert {call.code().name for call in calls} == {"OK"}
