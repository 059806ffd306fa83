"""Several regions behind the part of a channel that generated stubs use."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeAlias

import grpc

Metadata: TypeAlias = tuple[tuple[str, str], ...]

# Their pauses outlast a channel's wait to reconnect, so a region that has come back is found.
_ROUNDS = 5
_FIRST_PAUSE = 0.05
_Code = grpc.StatusCode
# Every RPC can be sent twice with no harm, so one whose fate is unknown is simply sent again.
_DOWN = {_Code.UNAVAILABLE, _Code.DEADLINE_EXCEEDED, _Code.CANCELLED}


class _Health(IntEnum):
    FRESH = 0
    STALE = 1
    DOWN = 2


@dataclass
class _Region:
    channel: grpc.Channel
    last_seen: _Health = _Health.FRESH
    rests_until: float = 0

    @property
    def health(self) -> _Health:
        return self.last_seen if time.monotonic() < self.rests_until else _Health.FRESH


class Failover:
    """Asks the first healthy region. One that fails or is stale goes last for `rest` seconds."""

    def __init__(
        self, channels: Sequence[grpc.Channel], metadata: Metadata, timeout: float, rest: float
    ) -> None:
        self._regions = [_Region(channel) for channel in channels]
        self._metadata, self._timeout, self._rest = metadata, timeout, rest

    def unary_unary(self, method: str, **codecs: Any) -> Callable[..., Any]:
        routes = [(each, each.channel.unary_unary(method, **codecs)) for each in self._regions]

        def call(request: Any, timeout: float | None = None, metadata: Metadata = ()) -> Any:
            deadline = time.monotonic() + (self._timeout if timeout is None else timeout)
            return self._ask(routes, request, deadline, (*self._metadata, *metadata))

        return call

    def _ask(
        self, routes: list[tuple[_Region, Any]], request: Any, deadline: float, metadata: Metadata
    ) -> Any:
        attempt = 0
        while True:
            try:
                return self._ask_each(routes, request, deadline, metadata)
            except grpc.RpcError as error:
                pause = _FIRST_PAUSE * 2**attempt * random.uniform(0.5, 1.5)
                attempt += 1
                out_of_time = attempt == _ROUNDS or time.monotonic() + pause >= deadline
                # Overload is not retried: that would add to it.
                if error.code() not in _DOWN or out_of_time:
                    raise
                time.sleep(pause)

    def _ask_each(
        self, routes: list[tuple[_Region, Any]], request: Any, deadline: float, metadata: Metadata
    ) -> Any:
        waiting = sorted(routes, key=lambda route: route[0].health)
        stale: list[tuple[float, Any]] = []
        faults: list[grpc.RpcError] = []
        while waiting:
            # A region that hangs must leave time for the others.
            share = (deadline - time.monotonic()) / len(waiting)
            region, send = waiting.pop(0)
            if stale and region.health is not _Health.FRESH:
                break
            try:
                response = send(request, timeout=share, metadata=metadata)
            except grpc.RpcError as error:
                if error.code() in _DOWN:
                    self._shun(region, _Health.DOWN)
                elif error.code() is not _Code.RESOURCE_EXHAUSTED and not stale:
                    raise
                faults.append(error)
                continue
            if (age := _staleness(response)) is None:
                region.rests_until = 0
                return response
            self._shun(region, _Health.STALE)
            stale.append((age, response))
        if stale:
            return min(stale, key=lambda answer: answer[0])[1]
        # An overloaded region's fault before a dead one's, so that the call is not retried.
        raise min(faults, key=lambda fault: fault.code() in _DOWN)

    def _shun(self, region: _Region, health: _Health) -> None:
        region.last_seen, region.rests_until = health, time.monotonic() + self._rest


def _staleness(response: Any) -> float | None:
    """The calendar's age, if the response or one of its batch says that it is stale."""
    for each in getattr(response, "responses", (response,)):
        if getattr(each, "stale", False):
            return float(each.calendar_age)
    return None
