"""Loading a gRPC server on loopback with h2load: the server on one core, the load on another."""

import math
import os
import re
import shutil
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from benchmarks.support.reference import TODAY
from coview.lab.services.process import Process, free_port

GET_SIMILAR = "/coview.v1.SimilarListings/GetSimilarListings"
_CORES = sorted(os.sched_getaffinity(0))
# Above this rate h2load sends a burst every 10 ms, which times a queue. So several share a rate.
_PACED_RATE = 100


class Load(NamedTuple):
    rate: float
    # Microseconds.
    p50: float
    p99: float


class Server(Process):
    """A module run on the first core. `{port}` in its arguments becomes a free port."""

    def __init__(self, folder, module, *arguments, environment=None):
        self.port = free_port()
        words = [str(word).replace("{port}", str(self.port)) for word in arguments]
        command = ["taskset", "-c", _CORES[0], sys.executable, "-m", module, *words]
        log = folder / f"server-{self.port}.log"
        environment = {"PYTHONPATH": os.pathsep.join(sys.path), **(environment or {})}
        super().__init__(command, log, lambda: "Serving gRPC" in log.read_text(), environment)


@contextmanager
def off_the_servers_core():
    """What starts meanwhile (a broker, Redis, a consumer) stays off it, as on another machine."""
    os.sched_setaffinity(0, _CORES[1:] or _CORES)
    try:
        yield
    finally:
        os.sched_setaffinity(0, _CORES)


def empty_server(folder):
    return Server(folder, "benchmarks.support.servers", "empty", "{port}")


def coview_server(folder, store, requests, *flags, environment=None):
    """`coview serve`, answering each call with the strip for the next of `requests`."""
    cycle = folder / f"requests-{id(requests)}.hex"
    cycle.write_text("\n".join(request.SerializeToString().hex() for request in requests))
    serve = ["serve", "--store", store.url, "--port", "{port}", "--today", TODAY]
    serve += ["--strip-log", folder / "strips", *flags]
    return Server(folder, "benchmarks.support.servers", cycle, *serve, environment=environment)


def load(server, request, seconds=3, *, path=GET_SIMILAR, clients=4, streams=8, rate=None):
    """Flat out, or at `rate` requests a second."""
    h2load = shutil.which("h2load")
    if h2load is None:
        sys.exit("This benchmark needs h2load, which Debian has in nghttp2-client.")
    message, body = request.SerializeToString(), server.log.with_suffix(".body")
    body.write_bytes(struct.pack(">?I", False, len(message)) + message)
    command = ["taskset", "-c", _CORES[-1], h2load, "-m", streams, "-d", body]
    command += ["-H", "content-type: application/grpc", "-H", "te: trailers"]
    command += ["-D", seconds, "--warm-up-time", "300ms", f"http://127.0.0.1:{server.port}{path}"]
    senders = math.ceil(rate / _PACED_RATE) if rate else 1
    command += ["--rps", rate / senders] if rate else ["-c", clients]
    logs = [server.log.with_suffix(f".times-{number}") for number in range(senders)]
    with ThreadPoolExecutor(senders) as pool:
        runs = list(pool.map(lambda log: _send(server, command, log, seconds), logs))
    rates, times = zip(*runs, strict=True)
    return Load(sum(rates), *np.percentile(np.concatenate(times), [50, 99]))


def _send(server, command, log, seconds):
    """One h2load's rate, and the time that each of its requests took."""
    log.unlink(missing_ok=True)
    words = [*map(str, command), f"--log-file={log}"]
    said = subprocess.check_output(words, text=True, timeout=seconds + 60)
    taken = np.loadtxt(log, usecols=2, ndmin=1)
    # A refusal is HTTP 200 too, but has no body.
    if int(re.search(r"\((\d+)\) data", said)[1]) < 100 * len(taken):
        sys.exit(f"The server refused the load:\n{said}\n{server.log.read_text()[-2000:]}")
    return float(re.search(r"([\d.]+) req/s", said)[1]), taken


def compare(servers, request, rounds=3, **options):
    """Each named server's median Load. They take turns, so that a slow spell falls on them all."""
    loads = {name: [] for name in servers}
    for _ in range(rounds):
        for name, server in servers.items():
            loads[name].append(load(server, request, **options))
    return {name: Load(*np.median(taken, axis=0)) for name, taken in loads.items()}
