"""A disk that is full or read-only, mounted where only one process sees it."""

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import grpc
import pytest

from coview.client import Client
from coview.core.kernels.cache import CACHE_ROOT
from coview.lab.services.cluster import COVIEW
from coview.v1.admin_pb2 import EraseVisitorRequest
from tests.support.catalogue import TODAY, export_of, homes, july, store_of
from tests.support.events import book
from tests.support.server import server_process, serving

STAY = {"check_in": july(4), "check_out": july(6)}
SMALL_DISK = 'cp -a "$0" "$0.old" && mount -t tmpfs -o size=16m small "$0" && cp -a "$0.old/." "$0"'
READ_ONLY = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0"'


@pytest.fixture
def store(tmp_path):
    if subprocess.run("unshare -rm true", shell=True).returncode:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("needs Linux's user and mount namespaces")
    store_of(tmp_path / "store", export_of(homes(4)))
    return tmp_path / "store"


def mounting(script, folder):
    """The words to put before a command."""
    return ["unshare", "-rm", "sh", "-c", f'{script} && exec "$@"', str(folder)]


def refusal(call, *arguments):
    with pytest.raises(grpc.RpcError) as raised:
        call(*arguments)
    return f"{raised.value.code().name} {raised.value.details()}"


def test_a_full_disk_stops_writes_until_there_is_room_and_never_stops_strips(store):
    server, target = server_process(store, store.parent / "log")
    server.command[:0] = mounting(SMALL_DISK, store)
    with server, Client(target, timeout=60) as client:
        client.apply_events([book(1, "before", 4, 6)])
        filler = Path(f"/proc/{server.pid}/root{store}/filler")
        with suppress(OSError):
            filler.write_bytes(bytes(16 << 20))

        for session in range(20):
            assert client.similar(0, **STAY, session_id=session).eligible_count == 2
        assert "full" in refusal(client.apply_events, [book(2, "during", 4, 6)])
        erasure = EraseVisitorRequest(visitor_id="v")
        assert refusal(client.admin.EraseVisitor, erasure).startswith("UNAVAILABLE")

        filler.unlink()
        client.apply_events([book(2, "during", 4, 6)])
        client.admin.EraseVisitor(erasure)
        assert client.similar(0, **STAY).eligible_count == 1
    assert "Traceback" not in server.log.read_text()


def test_a_read_only_store_gives_strips_with_its_bookings_whether_or_not_it_is_served(store):
    def similar():
        flags = ["--store", store, "--today", TODAY, "--check-in", july(4), "--check-out", july(6)]
        command = map(str, [*mounting(READ_ONLY, store), *COVIEW, "similar", 0, "--json", *flags])
        environment = os.environ | {"NUMBA_CACHE_DIR": str(CACHE_ROOT), "XDG_CACHE_HOME": cache}
        return subprocess.run([*command], capture_output=True, text=True, env=environment)

    def shown():
        done = similar()
        assert done.returncode == 0, done.stderr
        return {slot["listing_id"] for slot in json.loads(done.stdout)["listings"]}

    cache = str(store.parent / "cache")
    with serving(store) as target, Client(target, timeout=60) as client:
        client.apply_events([book(1, "b", 4, 6)])
        assert shown() == {"2", "3"}
    assert shown() == {"2", "3"}
    (store / "ledger/ledger.sqlite").unlink()
    assert "missing or empty" in similar().stderr
