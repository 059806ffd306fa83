"""`coview serve`: one worker in this process, or several on one port under its watch."""

import logging
import multiprocessing
import signal
import socket
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from coview.core.errors import CoviewError, InputError, UnavailableError
from coview.server.settings import ServerSettings

_log = logging.getLogger(__name__)


def serve(settings: ServerSettings, ready: Callable[[int], None]) -> None:
    """Serve until SIGTERM or SIGINT. `ready` is told the port once every worker answers."""
    stop = _stop_on_signals()
    if settings.workers == 1:
        _work(settings, ready, stop)
        return
    with _reserve(settings.host, settings.port) as reserved:
        port = reserved.getsockname()[1]
        _supervise(settings.model_copy(update={"port": port}), lambda: ready(port), stop)


def _work(settings: ServerSettings, ready: Callable[[int], None], stop: threading.Event) -> None:
    # Imported late, so that a supervisor stays small.
    from coview.server.worker import run_worker

    run_worker(settings, ready, stop)


def _stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        # From a thread, since the signal may arrive while this one holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def _reserve(host: str, port: int) -> socket.socket:
    """Hold a port that workers can share, after making sure that no other server listens on it."""
    try:
        family = socket.getaddrinfo(host, port)[0][0]
        socket.create_server((host, port), family=family).close()
        reserved = socket.socket(family)
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        reserved.bind((host, port))
    except OSError as error:
        raise InputError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    return reserved


def _supervise(settings: ServerSettings, ready: Callable[[], None], stop: threading.Event) -> None:
    workers: dict[Connection, BaseProcess] = {}
    starting = settings.workers
    try:
        # The first alone, since it compiles and joins what the rest then find cached.
        workers.update([_spawn(settings)])
        while not stop.is_set():
            for pipe in wait(list(workers), timeout=0.2):
                assert isinstance(pipe, Connection)
                fault = _report(pipe)
                if fault and starting:
                    raise fault
                if fault:
                    _log.error("replacing a worker: %s", fault)
                    workers.pop(pipe).join()
                    stop.wait(0.5)
                elif starting:
                    starting -= 1
                    if not starting:
                        ready()
                while len(workers) < settings.workers and not stop.is_set():
                    workers.update([_spawn(settings)])
    finally:
        for process in workers.values():
            process.terminate()
        for process in workers.values():
            process.join()


def _spawn(settings: ServerSettings) -> tuple[Connection, BaseProcess]:
    # gRPC does not survive a fork.
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_child, args=(settings, theirs))
    process.start()
    theirs.close()
    return ours, process


def _report(pipe: Connection) -> CoviewError | None:
    """What a worker has said: None for ready."""
    try:
        fault: CoviewError | None = pipe.recv()
    except EOFError:
        return UnavailableError("a worker died")
    return fault


def _child(settings: ServerSettings, pipe: Connection) -> None:
    stop = _stop_on_signals()

    def stop_with_supervisor() -> None:
        pipe.poll(None)
        stop.set()

    threading.Thread(target=stop_with_supervisor, daemon=True).start()
    try:
        _work(settings, lambda _: pipe.send(None), stop)
    except CoviewError as error:
        pipe.send(error)
