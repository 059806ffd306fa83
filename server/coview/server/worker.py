"""One serving process, from loading to a graceful stop."""

import gc
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from coview.core.errors import CoviewError
from coview.core.strip.recommender import Recommender
from coview.core.strip.warming import warm
from coview.server.api.grpc_server import GrpcServer
from coview.server.api.inventory import Inventory
from coview.server.api.methods import methods_of
from coview.server.api.similar import SimilarListings
from coview.server.replica.replica import Replica
from coview.server.settings import ServerSettings
from coview.stores.strip_log import StripLog, write_strips
from coview.v1 import inventory_pb2, similar_pb2

_HEALTH_SECONDS = 0.25


def run_worker(
    settings: ServerSettings, ready: Callable[[int], None], stop: threading.Event
) -> None:
    """Serve until `stop` is set. `ready` is told the port once requests can be answered."""
    recommender = Recommender(settings)
    with ExitStack() as stack:
        replica = Replica(settings, warm=warm)
        stack.callback(replica.close)
        folder = settings.strip_log or f"{settings.store}/strips"
        log = StripLog(partial(write_strips, folder), settings.region, settings.strip_log_seconds)
        stack.callback(log.close)

        similar = SimilarListings(replica, recommender, log, settings.region)
        methods = [
            *methods_of(similar_pb2.DESCRIPTOR.services_by_name["SimilarListings"], similar),
            *methods_of(
                inventory_pb2.DESCRIPTOR.services_by_name["Inventory"],
                Inventory(replica),
                writes=["ApplyEvents"],
            ),
        ]
        replica.start()
        # What start-up made lives for ever, and a collector that walked it would stall requests.
        gc.collect()
        gc.freeze()
        server = GrpcServer(methods, settings.host, settings.port, shared=settings.workers > 1)
        server.set_serving(_can_answer(replica))
        server.start()
        stack.callback(server.stop, settings.grace_seconds)
        ready(server.port)
        while not stop.wait(_HEALTH_SECONDS):
            server.set_serving(_can_answer(replica))


def _can_answer(replica: Replica) -> bool:
    try:
        replica.view("")
    except CoviewError:
        return False
    return True
