"""Metrics in Prometheus's format. Workers share a port, so any of them answers for all."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from wsgiref.types import StartResponse, WSGIEnvironment

import prometheus_client
from prometheus_client import CollectorRegistry, Metric, generate_latest, start_http_server
from prometheus_client.parser import text_string_to_metric_families

from coview.core.errors import InputError

_SHARE_SECONDS = 1.0

prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]


class Exposition:
    """`folder` is where the workers of one server leave their metrics for each other."""

    def __init__(self, region: str, worker: int, folder: Path | None) -> None:
        self._region, self._worker, self._folder = region, str(worker), folder
        self._registry = CollectorRegistry(auto_describe=False)
        self._registry.register(self)
        # If set, it answers /ready on the metrics port.
        self.is_ready: Callable[[], bool] | None = None

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterable[Metric]:
        workers = {self._worker: prometheus_client.REGISTRY.collect()}
        for file in self._folder.glob("*.prom") if self._folder else ():
            workers.setdefault(file.stem, text_string_to_metric_families(file.read_text()))
        merged: dict[str, Metric] = {}
        for worker, families in workers.items():
            origin = {"region": self._region, "worker": worker}
            for family in families:
                empty = Metric(family.name, family.documentation, family.type)
                merged.setdefault(family.name, empty).samples += [
                    sample._replace(labels=sample.labels | origin) for sample in family.samples
                ]
        return merged.values()

    @contextmanager
    def serving(self, host: str, port: int) -> Iterator[None]:
        try:
            server, _ = start_http_server(port, host, self._registry)
        except OSError as error:
            raise InputError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None
        metrics = prometheus_client.make_wsgi_app(self._registry)

        def answer(request: WSGIEnvironment, begin: StartResponse) -> Iterable[bytes]:
            if request["PATH_INFO"] != "/ready" or self.is_ready is None:
                return list(metrics(request, begin))
            begin("200 OK" if self.is_ready() else "503 Service Unavailable", [])
            return []

        server.set_app(answer)
        try:
            yield
        finally:
            server.shutdown()
            server.server_close()

    @contextmanager
    def sharing(self) -> Iterator[None]:
        assert self._folder is not None
        file, stop = self._folder / f"{self._worker}.prom", threading.Event()

        def share() -> None:
            while not stop.wait(_SHARE_SECONDS):
                # On a full disk the others report this worker's last figures.
                with suppress(OSError):
                    prometheus_client.write_to_textfile(str(file), prometheus_client.REGISTRY)

        thread = threading.Thread(target=share, name="metrics", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
