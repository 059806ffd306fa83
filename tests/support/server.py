"""A server on a free loopback port, in this process or its own."""

import queue
import sys
import threading
from contextlib import contextmanager

from coview.lab.services.process import Process, free_port
from coview.server.settings import ServerSettings
from coview.server.worker import run_worker
from tests.support.catalogue import TODAY

COVIEW = [sys.executable, "-m", "coview.cli"]


@contextmanager
def serving(store, **settings):
    """Yields the target. Leaving the block stops the server gracefully."""
    settings = ServerSettings(**{"store": str(store), "port": 0, "today": TODAY} | settings)
    started, stop = queue.Queue(), threading.Event()

    def run():
        try:
            run_worker(settings, started.put, stop)
        except BaseException as error:
            started.put(error)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        ports = started.get()
        if isinstance(ports, BaseException):
            raise ports
        yield f"127.0.0.1:{ports.grpc}"
    finally:
        stop.set()
        thread.join()


def server_process(store, log, *flags):
    """An unstarted `coview serve`, and its target."""
    port = free_port()
    command = [*COVIEW, "serve", "--store", store, "--port", port, "--today", TODAY, *flags]
    return Process(command, log, lambda: "Serving gRPC" in log.read_text()), f"127.0.0.1:{port}"
