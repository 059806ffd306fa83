"""Metrics in Prometheus's format. Workers share a port, so any of them answers for all."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

from prometheus_client import CollectorRegistry, Metric, generate_latest, start_http_server
from prometheus_client.utils import floatToGoString

from coview.core.errors import InputError
from coview.runtime.telemetry.metrics import Reading, readings

_SHARE_SECONDS = 1.0


class Exposition:
    """`folder` is where the workers of one server leave their readings for each other."""

    def __init__(self, region: str, worker: int = 0, folder: Path | None = None) -> None:
        self._region, self._worker, self._folder = region, str(worker), folder
        self._registry = CollectorRegistry(auto_describe=False)
        self._registry.register(self)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> list[Metric]:
        workers = {self._worker: readings()}
        for file in self._folder.glob("*.json") if self._folder else ():
            workers.setdefault(file.stem, [Reading(*each) for each in json.loads(file.read_text())])
        families: dict[str, Metric] = {}
        for worker, theirs in workers.items():
            for reading in theirs:
                name = reading.name.removesuffix("_total")
                family = families.setdefault(name, Metric(name, reading.help, reading.kind))
                for labels, values in reading.series:
                    _add(
                        family, reading, labels | {"region": self._region, "worker": worker}, values
                    )
        return list(families.values())

    @contextmanager
    def serving(self, host: str, port: int) -> Iterator[None]:
        try:
            server, _ = start_http_server(port, host, self._registry)
        except OSError as error:
            raise InputError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None
        try:
            yield
        finally:
            server.shutdown()
            server.server_close()

    @contextmanager
    def sharing(self) -> Iterator[None]:
        assert self._folder is not None
        draft, stop = self._folder / f"{self._worker}.draft", threading.Event()

        def share() -> None:
            while not stop.wait(_SHARE_SECONDS):
                draft.write_text(json.dumps(readings()))
                draft.replace(draft.with_suffix(".json"))

        thread = threading.Thread(target=share, name="metrics", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def _add(family: Metric, reading: Reading, labels: dict[str, str], values: list[float]) -> None:
    if reading.kind != "histogram":
        family.add_sample(reading.name, labels, values[0])
        return
    *counts, total = values
    bounds = map(floatToGoString, [*reading.bounds, float("inf")])
    for bound, count in zip(bounds, accumulate(counts), strict=True):
        family.add_sample(f"{reading.name}_bucket", labels | {"le": bound}, count)
    family.add_sample(f"{reading.name}_count", labels, sum(counts))
    family.add_sample(f"{reading.name}_sum", labels, total)
