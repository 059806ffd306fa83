"""Running several loops in one process."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")
Loop = Callable[[T, threading.Event], None]


def run_together(settings: T, loops: Sequence[Loop[T]], stop: threading.Event) -> None:
    """A loop that fails stops the rest, so that none dies unseen."""
    with ThreadPoolExecutor(len(loops), "loop") as pool:
        running = [pool.submit(loop, settings, stop) for loop in loops]
        wait(running, return_when=FIRST_COMPLETED)
        stop.set()
    for loop in running:
        loop.result()
