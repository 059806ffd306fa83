"""Steady calls in the background, and a tally of how they ended."""

import threading
from collections import Counter
from collections.abc import Callable
from typing import Self

import grpc

from coview.lab.services.process import wait_until


class Traffic:
    """`call` returns a label for its answer, such as the region that gave it."""

    def __init__(self, call: Callable[[], str], callers: int = 2, pause: float = 0.004) -> None:
        self._call, self._pause = call, pause
        self.answers: Counter[str] = Counter()
        self.failures: list[str] = []
        self._counting, self._stop = threading.Lock(), threading.Event()
        self._threads = [threading.Thread(target=self._run, daemon=True) for _ in range(callers)]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def wait_for(self, label: str, more: int) -> None:
        goal = self.answers[label] + more
        wait_until(lambda: self.answers[label] >= goal, f"{more} answers from {label}")

    def _run(self) -> None:
        while not self._stop.wait(self._pause):
            try:
                label = self._call()
            except grpc.RpcError as error:
                self.failures.append(f"{error.code().name}: {error.details()}")
                continue
            with self._counting:
                self.answers[label] += 1
