"""A child process that can be started, stopped, killed, paused and started again."""

import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

from coview.core.errors import UnavailableError

LOOPBACK = "127.0.0.1"
# Below the ports that the kernel gives to outgoing connections, one of which could otherwise take
# the port of a server while it restarts.
_PORTS = range(12_000, 32_000)
_GRACE_SECONDS = 15
T = TypeVar("T")

_given: set[int] = set()


def free_port() -> int:
    while True:
        port = random.SystemRandom().choice(_PORTS)
        # One that was given out may not have been bound yet.
        if port in _given:
            continue
        _given.add(port)
        with suppress(OSError), socket.socket() as probe:
            probe.bind((LOOPBACK, port))
            return port


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def wait_until(check: Callable[[], T | None], what: str, seconds: float = 120) -> T:
    """The first true value that `check` returns."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(0.02)
    return value


class Process:
    """Its output goes to `log`. Signals reach its children too. `with` starts and kills it."""

    def __init__(
        self,
        command: Sequence[object],
        log: Path,
        ready: Callable[[], object] = lambda: True,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.command = [str(word) for word in command]
        self.log = log
        self._ready = ready
        # The user's own settings could point it at their real store, log or Redis.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("COVIEW_")}
        self._environment = {**inherited, **(environment or {})}
        self._child: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child else None

    def launch(self) -> Self:
        """Start without waiting, so that several can come up side by side."""
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                cwd=self.log.parent,
                env=self._environment,
                process_group=0,
            )
        return self

    def wait_ready(self) -> Self:
        try:
            wait_until(lambda: not self.running or self._ready(), f"{self.log.stem} to start", 240)
            if not self.running:
                said = self.log.read_text(errors="replace")[-2000:]
                raise UnavailableError(f"{self.log.stem} stopped while starting:\n{said}")
        except BaseException:
            self.kill()
            raise
        return self

    def start(self) -> Self:
        return self.launch().wait_ready()

    def stop(self) -> int | None:
        """Ask it to finish, and return its exit code."""
        if self._child is None:
            return None
        self._child.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(_GRACE_SECONDS)
        return self.kill()

    def kill(self) -> int | None:
        if self._child is None:
            return None
        self._signal(signal.SIGKILL)
        child, self._child = self._child, None
        return child.wait()

    def pause(self) -> None:
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def _signal(self, number: int) -> None:
        if self._child is not None:
            with suppress(ProcessLookupError):
                os.killpg(self._child.pid, number)
