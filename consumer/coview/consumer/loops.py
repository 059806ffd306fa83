"""The consumer is one process with a loop for each topic."""

import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")


def run_loops(settings: T, loops: Sequence[Callable[[T, threading.Event], None]]) -> None:
    """Run until SIGTERM or SIGINT. A loop that fails stops the rest, so that none dies unseen."""
    stop = threading.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: stop.set())
    with ThreadPoolExecutor(len(loops), "loop") as pool:
        running = [pool.submit(loop, settings, stop) for loop in loops]
        wait(running, return_when=FIRST_COMPLETED)
        stop.set()
    for loop in running:
        loop.result()
