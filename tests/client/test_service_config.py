"""The service config that the docs give to clients in other languages."""

from pathlib import Path

import grpc

from coview.lab.services.process import free_port
from coview.v1.similar_pb2_grpc import SimilarListingsStub
from tests.support.calls import serving_both
from tests.support.catalogue import request

CONFIG = Path(__file__).parents[2] / "examples/service-config.json"


def test_the_service_config_alone_passes_over_a_dead_address(tmp_path):
    # Its deadline suits a web page, and not a busy test machine.
    options = [("grpc.service_config", CONFIG.read_text().replace('"2.5s"', '"60s"'))]
    with (
        serving_both(tmp_path) as api,
        grpc.insecure_channel(f"ipv4:127.0.0.1:{free_port()},{api.target}", options) as channel,
    ):
        ask = SimilarListingsStub(channel).GetSimilarListings
        assert all(len(ask(request(0)).listings) == 10 for _ in range(4))
