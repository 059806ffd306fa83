"""A short way through grpcio, for a call that finds its lane idle.

grpcio hands a call to a thread, which hands it back to have the body read, and waits. Those
hand-overs take as long as a strip does. Here gRPC's own thread reads the body, and may answer a
brief call itself. Under load threads serve more calls a second, and can shed, so calls go there.

This is the only code that relies on grpcio's internals, and why its version is bounded.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from time import monotonic, thread_time
from typing import Any

from grpc._cython import cygrpc  # type: ignore[attr-defined]

from coview.server.api.lanes import Lane

# A longer body is a batch or a long list, whose answer would hold up gRPC's thread.
BRIEF_BYTES = 4096
# A call that comes this soon after the last one's answer was already waiting.
_BACK_TO_BACK = 0.00015
# After so long with no break, the server is saturated. Threads then take over for a while.
_LONGEST_RUN, SHUT_SECONDS = 0.02, 1.0
# Calls that wait this long on average, as for a distant Redis, had better wait side by side.
_LONGEST_WAIT, _WAITING_CALLS = 0.0003, 100
# So had those after one that took this long. The shortcut is then tried only once a minute.
_HANG, _SHUT_BY_WAITING = 1.0, 60.0


class _Unwatched(Future[Any]):
    """gRPC watches a call's future only to count calls for a limit of its own, which is not set."""

    def add_done_callback(self, _: object) -> None:
        pass


_UNWATCHED = _Unwatched()


class Shortcut(ThreadPoolExecutor):
    """The way into a lane. gRPC insists on the base class, of which nothing is used."""

    def __init__(self, lane: Lane, admits: Callable[[Any], bool] | None, *, answers: bool) -> None:
        """`admits` judges a call by its headers, so that no stranger's body is read."""
        self._lane, self._admits, self._answers = lane, admits, answers
        self._reading = False
        self._run_began = self._answered = self._shut_until = self._mean_wait = 0.0

    def submit(self, *job: Any) -> Future[Any]:  # type: ignore[override]
        now, admits = monotonic(), self._admits
        is_open = not self._reading and now >= self._shut_until and self._lane.is_idle()
        if is_open and (admits is None or admits(job[2].invocation_metadata)):
            self._take(now, job)
        else:
            self._lane.submit(*job)
        return _UNWATCHED

    def _take(self, arrived: float, job: tuple[Any, ...]) -> None:
        run, respond, event, state, behaviour, _, *codecs = job

        def on_body(read: Any) -> tuple[None, tuple[()]]:
            self._reading, body = False, read.batch_operations[0].message()
            whole = respond, event, state, behaviour, lambda: iter([body]), *codecs
            if body is None:
                # Cancelled, or sent with no body, which grpcio then finds for itself.
                self._lane.submit(*job)
            elif self._answers and len(body) <= BRIEF_BYTES:
                self._answer(arrived, run, whole)
            else:
                self._lane.submit(run, *whole)
            # grpcio's word for a call that this event does not end.
            return None, ()

        self._reading = True
        event.call.start_server_batch((cygrpc.ReceiveMessageOperation(0),), on_body)

    def _answer(self, arrived: float, run: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        began, worked = monotonic(), thread_time()
        if arrived - self._answered > _BACK_TO_BACK:
            self._run_began = began
        self._lane.run_here(arrived, run, arguments)
        self._answered = now = monotonic()
        # One hiccup of the machine must not count for much.
        waited = min(now - began - (thread_time() - worked), 10 * _LONGEST_WAIT)
        self._mean_wait += (waited - self._mean_wait) / _WAITING_CALLS
        if self._mean_wait > _LONGEST_WAIT or now - began > _HANG:
            self._shut_until, self._mean_wait = now + _SHUT_BY_WAITING, 0.0
        elif now - self._run_began > _LONGEST_RUN:
            self._shut_until = now + SHUT_SECONDS
