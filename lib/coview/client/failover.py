"""Which region to ask, and when. It sends nothing itself, so both clients can follow it."""

import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeAlias

import grpc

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
    number: int
    last_seen: _Health = _Health.FRESH
    rests_until: float = 0

    @property
    def health(self) -> _Health:
        return self.last_seen if time.monotonic() < self.rests_until else _Health.FRESH


# Asks the region of this number, with a timeout in seconds, and gives its response.
Send: TypeAlias = Callable[[int, float], Awaitable[Any]]
Sleep: TypeAlias = Callable[[float], Awaitable[None]]


class Failover:
    """Asks the first healthy region. One that fails or is stale goes last for `rest` seconds."""

    def __init__(self, regions: int, timeout: float, rest: float) -> None:
        self._regions = [_Region(number) for number in range(regions)]
        self._timeout, self._rest = timeout, rest

    async def call(self, send: Send, sleep: Sleep, timeout: float | None) -> Any:
        deadline = time.monotonic() + (self._timeout if timeout is None else timeout)
        attempt = 0
        while True:
            try:
                return await self._ask_each(send, deadline)
            except grpc.RpcError as error:
                pause = _FIRST_PAUSE * 2**attempt * random.uniform(0.5, 1.5)
                attempt += 1
                out_of_time = attempt == _ROUNDS or time.monotonic() + pause >= deadline
                # Overload is not retried: that would add to it.
                if error.code() not in _DOWN or out_of_time:
                    raise
                await sleep(pause)

    async def _ask_each(self, send: Send, deadline: float) -> Any:
        waiting = sorted(self._regions, key=lambda region: region.health)
        stale: list[tuple[float, Any]] = []
        faults: list[grpc.RpcError] = []
        while waiting:
            # A region that hangs must leave time for the others.
            share = (deadline - time.monotonic()) / len(waiting)
            region = waiting.pop(0)
            if stale and region.health is not _Health.FRESH:
                break
            try:
                response = await send(region.number, share)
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
