"""A server on a free loopback port, in this process or its own."""

from contextlib import contextmanager

from coview.lab.services.cluster import COVIEW
from coview.lab.services.process import Process, free_port
from coview.server.settings import ServerSettings
from coview.server.worker import background_worker
from tests.support.catalogue import TODAY


@contextmanager
def serving(store, **settings):
    """Yields the target. Leaving the block stops the server gracefully."""
    # A busy test machine must not pass for overload.
    usual = {"store": str(store), "port": 0, "today": TODAY, "max_wait_seconds": 60}
    settings = ServerSettings(**usual | settings)
    with background_worker(settings) as ports:
        yield f"127.0.0.1:{ports.grpc}"


def server_process(store, log, *flags):
    """An unstarted `coview serve`, and its target."""
    port = free_port()
    command = [*COVIEW, "serve", "--store", store, "--port", port, "--today", TODAY, *flags]
    return Process(command, log, lambda: "Serving gRPC" in log.read_text()), f"127.0.0.1:{port}"
