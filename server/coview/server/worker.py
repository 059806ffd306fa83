"""One serving process, from loading to a graceful stop."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from coview.runtime.telemetry.process import telemetry
from coview.server.api.admin import Admin
from coview.server.api.feed import feed_methods
from coview.server.api.grpc_server import GrpcServer
from coview.server.api.inventory import Inventory
from coview.server.api.lanes import Lanes
from coview.server.api.measures import measure_replica
from coview.server.api.methods import CallKind, Method, methods_of
from coview.server.api.saturation import SATURATION
from coview.server.api.similar import SimilarListings
from coview.server.ports import Ports
from coview.server.replica.garbage import freezing_survivors
from coview.server.replica.replica import Replica
from coview.server.settings import ServerSettings
from coview.storage.housekeeping import Housekeeper
from coview.storage.strips.files import StripFiles
from coview.storage.strips.log import StripLog
from coview.storage.visitors.opening import open_visitors
from coview.v1 import admin_pb2, inventory_pb2, similar_pb2

_HEALTH_SECONDS = 0.25

_log = logging.getLogger(__name__)


def run_worker(
    settings: ServerSettings,
    ready: Callable[[Ports], None],
    stop: threading.Event,
    worker: int = 0,
    shared: Path | None = None,
) -> None:
    """Serve until `stop` is set. Workers of one server have numbers, and a folder in common."""
    api, region = settings.api, settings.replica.region
    with ExitStack() as stack:
        enter = stack.enter_context
        metrics = enter(telemetry(settings, "coview-server", region, worker, shared))
        replica = enter(closing(Replica(settings.replica, warm=lambda index: similar.warm(index))))
        files = StripFiles(settings.strip_files)
        visitors = enter(closing(open_visitors(settings.visitors, replica.store)))
        housekeeper = Housekeeper(files, replica.erase, visitors.erase)
        log = enter(_strip_log(settings, files))
        similar: SimilarListings = enter(closing(SimilarListings(settings, replica, log)))
        methods = _methods(replica, similar, housekeeper)
        methods += feed_methods(settings, replica, visitors, log, similar.rules)
        replica.start()
        similar.start()
        # In a region the consumers keep house.
        if replica.publisher is None and worker == 0:
            housekeeper.start(stop, region, settings.replica.ledger_folder)
        elif worker == 0:
            from coview.storage.discovery import announce

            announce(settings.replica, replica.store.place, files.place, stop)

        lanes = Lanes(api)
        grpc = GrpcServer(methods, lanes, api, shared=shared is not None)
        watchers, http_port = [grpc.set_serving], None
        if api.http_port is not None:
            from coview.server.api.http_server import HttpServer
            from coview.server.inspector.routes import Inspector

            http = HttpServer(methods, lanes, api, metrics.text, shared=shared is not None)
            if settings.inspector.inspector:
                enter(closing(Inspector(settings, replica))).mount(http.app)
            http_port = http.start(api.http_port, settings.grace_seconds)
            stack.callback(http.stop)
            watchers.append(http.set_serving)
        enter(freezing_survivors())
        serving = _report_health(replica, watchers, True)
        grpc.start()
        stack.callback(grpc.stop, settings.grace_seconds)
        ready(Ports(grpc.port, http_port))
        while not stop.wait(_HEALTH_SECONDS):
            serving = _report_health(replica, watchers, serving)
            grpc.cancel_late_uploads()
            SATURATION.review()


def _methods(replica: Replica, similar: SimilarListings, housekeeper: Housekeeper) -> list[Method]:
    """A service added here gets gRPC, HTTP, OpenAPI, access control and telemetry."""
    return [
        *methods_of(
            similar_pb2.DESCRIPTOR.services_by_name["SimilarListings"],
            similar,
            GetSimilarListings=CallKind.STRIP,
            BatchGetSimilarListings=CallKind.BATCH,
            Explain=CallKind.READ,
        ),
        *methods_of(inventory_pb2.DESCRIPTOR.services_by_name["Inventory"], Inventory(replica)),
        *methods_of(
            admin_pb2.DESCRIPTOR.services_by_name["Admin"],
            Admin(replica, housekeeper),
            GetStatus=CallKind.STRIP,
        ),
    ]


@contextmanager
def _strip_log(settings: ServerSettings, files: StripFiles) -> Iterator[StripLog]:
    replica, seconds = settings.replica, settings.strip_log_seconds
    if replica.kafka is None:
        with closing(StripLog(files.write, replica.region, seconds)) as log:
            yield log
        return
    from coview.storage.strips.topic import StripSender

    with (
        closing(StripSender(replica)) as sender,
        closing(StripLog(sender, replica.region, seconds)) as log,
    ):
        try:
            yield log
        finally:
            sender.hurry()


def _report_health(
    replica: Replica, watchers: Sequence[Callable[[bool], None]], before: bool
) -> bool:
    status = replica.status()
    measure_replica(status)
    serving = status.fault is None
    for tell in watchers:
        tell(serving)
    if before and not serving:
        _log.warning("Refusing requests: %s", status.fault)
    elif serving and not before:
        _log.info("Answering requests.")
    return serving


@contextmanager
def background_worker(settings: ServerSettings) -> Iterator[Ports]:
    """Serve from a thread of this process. Leaving the block stops it gracefully."""
    started: Future[Ports] = Future()
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        running: Future[Any] = pool.submit(run_worker, settings, started.set_result, stop)
        try:
            wait([started, running], return_when=FIRST_COMPLETED)
            if started.done():
                yield started.result()
        finally:
            stop.set()
        running.result()
