"""`coview serve`: one worker in this process, or several on one port under its watch."""

import logging
import multiprocessing
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from coview.core.errors import CoviewError, UnavailableError
from coview.core.gil import require_gil
from coview.runtime.running import stop_on_signals
from coview.runtime.telemetry.logs import logging_to_stderr
from coview.server.ports import Ports, reserve
from coview.server.settings import ServerSettings

_log = logging.getLogger(__name__)


class _Worker(NamedTuple):
    number: int
    process: BaseProcess


class _WithoutPandas:
    """pyarrow imports pandas if it is installed, which would be a third of a server's start."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("a server does not use pandas", name=name)


def serve(settings: ServerSettings, ready: Callable[[Ports], None]) -> None:
    """Serve until SIGTERM or SIGINT. `ready` is told the ports once every worker answers."""
    require_gil()
    stop = stop_on_signals()
    if settings.workers == 1:
        _work(settings, ready, stop)
        return
    with ExitStack() as stack:
        stack.enter_context(logging_to_stderr(settings, "coview-server", settings.replica.region))
        shared = Path(stack.enter_context(TemporaryDirectory(prefix="coview-workers-")))
        ports = {
            name: stack.enter_context(reserve(settings.api.host, port)).getsockname()[1]
            for name in ("port", "http_port", "health_port")
            if (port := getattr(settings.api, name)) is not None
        }
        settings = settings.replace(**ports)
        taken = Ports(settings.api.port, settings.api.http_port)
        _supervise(settings, shared, lambda: ready(taken), stop)


def _work(*arguments: Any) -> None:
    sys.meta_path.insert(0, _WithoutPandas())
    # Imported late, so that a supervisor stays small.
    from coview.server.worker import run_worker

    run_worker(*arguments)


def _supervise(
    settings: ServerSettings, shared: Path, ready: Callable[[], None], stop: threading.Event
) -> None:
    workers: dict[Connection, _Worker] = {}
    starting = settings.workers
    try:
        # The first alone, since it compiles and joins what the rest then find cached.
        workers.update([_spawn(settings, 0, shared)])
        while not stop.is_set():
            for pipe in wait(list(workers), timeout=0.2):
                assert isinstance(pipe, Connection)
                fault = _report(pipe)
                if fault and starting:
                    raise fault
                if fault:
                    _log.error("replacing a worker: %s", fault)
                    workers.pop(pipe).process.join()
                    stop.wait(0.5)
                elif starting:
                    starting -= 1
                    if not starting:
                        ready()
                missing = set(range(settings.workers)) - {each.number for each in workers.values()}
                if not stop.is_set():
                    workers.update(_spawn(settings, number, shared) for number in missing)
    finally:
        for _, process in workers.values():
            process.terminate()
        for _, process in workers.values():
            process.join()


def _spawn(settings: ServerSettings, number: int, shared: Path) -> tuple[Connection, _Worker]:
    # gRPC does not survive a fork.
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_child, args=(settings, number, shared, theirs))
    process.start()
    theirs.close()
    return ours, _Worker(number, process)


def _report(pipe: Connection) -> CoviewError | None:
    """What a worker has said: None for ready."""
    try:
        fault: CoviewError | None = pipe.recv()
    except EOFError:
        return UnavailableError("a worker died")
    return fault


def _child(settings: ServerSettings, number: int, shared: Path, pipe: Connection) -> None:
    stop = stop_on_signals()

    def stop_with_supervisor() -> None:
        pipe.poll(None)
        stop.set()

    threading.Thread(target=stop_with_supervisor, daemon=True).start()
    try:
        _work(settings, lambda _: pipe.send(None), stop, number, shared)
    except CoviewError as error:
        pipe.send(error)
