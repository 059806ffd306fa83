"""The documented Node example and service config, against a real server."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import grpc
import pytest
from platformdirs import user_cache_path

from coview.lab.services.process import free_port
from coview.lab.services.programs import program
from coview.v1.similar_pb2_grpc import SimilarListingsStub
from tests.support.catalogue import export_of, home, request, store_of
from tests.support.server import serving

ROOT = Path(__file__).parents[2]
IDS = ["9007199254740993", "007", "é"]
TOKEN = "token-that-reads"


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    store = store_of(tmp_path_factory.mktemp("store"), export_of(map(home, ["0", *IDS])))
    with serving(store.url, read_token=[TOKEN]) as target:
        yield target


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    copy, binary = tmp_path_factory.mktemp("node"), program("node", "nodejs")
    for folder in "docs/examples", "protos":
        shutil.copytree(ROOT / folder, copy / folder)
    path = f"{binary.parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "COVIEW_TOKEN": TOKEN, "no_grpc_proxy": "127.0.0.1"}

    def run(*words):
        where = copy / "docs/examples/node"
        return subprocess.run(words, cwd=where, env=environment, capture_output=True, text=True)

    quiet = "--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts"
    cached = "--prefer-offline", f"--cache={user_cache_path('coview') / 'npm'}"
    installed = run("npm", "install", *quiet, *cached)
    assert installed.returncode == 0, installed.stderr
    # The example's deadline suits a web page, and not a busy test machine.
    config = copy / "docs/examples/service-config.json"
    config.write_text(config.read_text().replace('"2.5s"', '"60s"'))
    return lambda *words: run("node", "similar.mjs", *words)


def test_node_fails_over_from_a_dead_region_and_keeps_ids_as_they_are(node, target):
    done = node("0", f"127.0.0.1:{free_port()}", target)
    assert done.returncode == 0, done.stderr
    assert {slot["listingId"] for slot in json.loads(done.stdout)["listings"]} == set(IDS)


def test_node_sees_the_status_of_a_fault(node, target):
    assert "NOT_FOUND" in node("nowhere", target).stderr


def test_the_service_config_alone_passes_over_a_dead_address(target):
    options = [("grpc.service_config", (ROOT / "docs/examples/service-config.json").read_text())]
    with grpc.insecure_channel(f"ipv4:127.0.0.1:{free_port()},{target}", options) as channel:
        ask = SimilarListingsStub(channel).GetSimilarListings
        token = (("authorization", f"Bearer {TOKEN}"),)
        assert all(len(ask(request(0), metadata=token).listings) == 3 for _ in range(4))
