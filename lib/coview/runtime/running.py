"""What a process that keeps running needs: to stop when asked, give way, and outlast an outage."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, TypeVar

from prometheus_client import Counter

from coview.core.errors import CoviewError

_REMINDER_SECONDS = 30.0
_FORESEEN = (CoviewError, OSError)
T = TypeVar("T")

_log = logging.getLogger(__name__)


def stop_on_signals() -> threading.Event:
    """An event that SIGTERM and SIGINT set."""
    stop = threading.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        # From a thread, since the signal may arrive while this one holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def schedule_as(policy: Literal["SCHED_OTHER", "SCHED_BATCH", "SCHED_IDLE"], pid: int = 0) -> None:
    """For a process, or else this thread. Only Linux has these, and it may refuse."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(pid, getattr(os, policy), os.sched_param(0))


def keep_trying(
    work: Callable[[], T],
    stop: threading.Event,
    warning: str,
    *,
    pause: float,
    survives: type[Exception] | tuple[type[Exception], ...] = _FORESEEN,
    failures: Counter | None = None,
) -> T | None:
    """What `work` returns, or None if `stop` is set first. A lasting fault is logged seldom."""
    last_fault, quiet_until = None, 0.0
    while not stop.is_set():
        try:
            return work()
        except survives as error:
            if failures:
                failures.inc()
            if str(error) != last_fault or time.monotonic() >= quiet_until:
                _log.warning("%s: %s", warning, error, exc_info=not isinstance(error, _FORESEEN))
                last_fault, quiet_until = str(error), time.monotonic() + _REMINDER_SECONDS
        stop.wait(pause)
    return None
