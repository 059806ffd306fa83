"""Loading a gRPC server on loopback: the server on one core, the load on another."""

import os
import re
import shutil
import struct
import subprocess
import sys
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from benchmarks.support import caller
from benchmarks.support.reference import TODAY
from coview.lab.services.process import Process, free_port

GET_SIMILAR = "/coview.v1.SimilarListings/GetSimilarListings"
_CORES = sorted(os.sched_getaffinity(0))


class Load(NamedTuple):
    rate: float
    # Microseconds.
    p50: float
    p99: float


class Server(Process):
    """A module run on the first core, or on all. `{port}` in its arguments becomes a free port.

    With `checkout`, the module and the Python that runs it are another installation's.
    """

    def __init__(self, folder, module, *arguments, environment=None, one_core=True, checkout=None):
        self.port = free_port()
        words = [str(word).replace("{port}", str(self.port)) for word in arguments]
        cores = ",".join(map(str, _CORES[:1] if one_core else _CORES))
        command = ["taskset", "-c", cores, python_of(checkout), "-m", module, *words]
        log = folder / f"server-{self.port}.log"
        path = str(checkout.resolve()) if checkout else os.pathsep.join(sys.path)
        environment = {"PYTHONPATH": path, **(environment or {})}
        super().__init__(command, log, lambda: "Serving gRPC" in log.read_text(), environment)


def python_of(checkout):
    return checkout.resolve() / ".venv/bin/python" if checkout else sys.executable


@contextmanager
def off_the_servers_core():
    """What starts meanwhile (a broker, Redis, a consumer) stays off it, as on another machine."""
    os.sched_setaffinity(0, _CORES[1:] or _CORES)
    try:
        yield
    finally:
        os.sched_setaffinity(0, _CORES)


def give_way(pid=0):
    """For a process or this thread, which would have a machine of its own: it delays no other."""
    os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))


def empty_server(folder, *redis_url, **options):
    return Server(folder, "benchmarks.support.servers", "empty", "{port}", *redis_url, **options)


def coview_server(folder, store, requests, *flags, **options):
    """`coview serve`, answering each call with the strip for the next of `requests`."""
    cycle = folder / f"requests-{id(requests)}.hex"
    cycle.write_text("\n".join(request.SerializeToString().hex() for request in requests))
    serve = ["serve", "--store", store.url, "--port", "{port}", "--today", TODAY]
    # Other runs share the store, so what a server writes is kept apart.
    serve += ["--strip-log", folder / "strips", "--ledger-folder", folder / "ledger", *flags]
    return Server(folder, "benchmarks.support.servers", cycle, *serve, **options)


def h2load(server, request, seconds, flags, path=GET_SIMILAR):
    """What it prints."""
    if shutil.which("h2load") is None:
        sys.exit("This benchmark needs h2load, which Debian has in nghttp2-client.")
    message, body = request.SerializeToString(), server.log.with_suffix(".body")
    body.write_bytes(struct.pack(">?I", False, len(message)) + message)
    command = ["h2load", *flags, "-d", body, "-D", f"{seconds * 1000:.0f}ms"]
    command += ["-H", "content-type: application/grpc", "-H", "te: trailers"]
    return _on_the_last_core([*command, f"http://127.0.0.1:{server.port}{path}"], seconds)


def load(server, request, seconds=3, *, path=GET_SIMILAR, clients=4, streams=8):
    """Flat out."""
    log = server.log.with_suffix(".times")
    log.unlink(missing_ok=True)
    flags = "-c", clients, "-m", streams, f"--log-file={log}", "--warm-up-time", "600ms"
    said = h2load(server, request, seconds, flags, path)
    taken = np.loadtxt(log, usecols=2, ndmin=1)
    # A refusal is HTTP 200 too, but has no body.
    if int(re.search(r"\((\d+)\) data", said)[1]) < 100 * len(taken):
        sys.exit(f"The server refused the load:\n{said}\n{server.log.read_text()[-2000:]}")
    return Load(float(re.search(r"([\d.]+) req/s", said)[1]), *np.percentile(taken, [50, 99]))


def paced(server, request, seconds, rate):
    taken = paced_times(server, request, seconds, rate)
    return Load(len(taken) / seconds, *np.percentile(taken, [50, 99]))


def paced_times(server, request, seconds, rate):
    """The microseconds that calls take, in order. They begin at random moments, `rate` a second."""
    body = server.log.with_suffix(".body")
    body.write_bytes(request.SerializeToString())
    command = [sys.executable, caller.__file__, server.port, GET_SIMILAR, body, rate, seconds]
    return np.array(_on_the_last_core(command, seconds).split(), float)


def _on_the_last_core(command, seconds):
    words = map(str, ["taskset", "-c", _CORES[-1], *command])
    return subprocess.check_output([*words], text=True, timeout=seconds + 60)


def compare(servers, request, rounds=3, **options):
    """Each named server's median Load. They take turns, so that a slow spell falls on them all."""
    loads = {name: [] for name in servers}
    for _ in range(rounds):
        for name, server in servers.items():
            loads[name].append(load(server, request, **options))
    return {name: Load(*np.median(taken, axis=0)) for name, taken in loads.items()}
