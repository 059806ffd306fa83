"""Several regions behind the part of a channel that generated stubs use."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import grpc

from coview.client.channels import Tls, open_channel
from coview.client.failover import Failover, Pause

Metadata: TypeAlias = tuple[tuple[str, str], ...]


class Transport:
    def __init__(
        self, targets: Sequence[str], tls: Tls | None, metadata: Metadata, failover: Failover
    ) -> None:
        self._metadata, self._failover = metadata, failover
        self._channels = [open_channel(target, tls) for target in targets]

    def unary_unary(self, method: str, **codecs: Any) -> Callable[..., Any]:
        routes = [channel.unary_unary(method, **codecs) for channel in self._channels]

        def call(request: Any, timeout: float | None = None, metadata: Metadata = ()) -> Any:
            steps, headers = self._failover.steps(timeout), (*self._metadata, *metadata)
            resume: Callable[[Any], Any] = steps.send
            outcome = None
            while True:
                try:
                    step = resume(outcome)
                except StopIteration as end:
                    return end.value
                resume = steps.send
                if isinstance(step, Pause):
                    time.sleep(step.seconds)
                    continue
                try:
                    outcome = routes[step.region](request, timeout=step.timeout, metadata=headers)
                except grpc.RpcError as error:
                    resume, outcome = steps.throw, error

        return call

    def close(self) -> None:
        for channel in self._channels:
            channel.close()


class AsyncTransport:
    """A channel belongs to an event loop, so these open at the first call from each new loop."""

    def __init__(
        self, targets: Sequence[str], tls: Tls | None, metadata: Metadata, failover: Failover
    ) -> None:
        self._targets, self._tls, self._metadata, self._failover = targets, tls, metadata, failover
        self._channels: dict[asyncio.AbstractEventLoop, list[grpc.aio.Channel]] = {}

    def unary_unary(self, method: str, **codecs: Any) -> Callable[..., Any]:
        async def call(request: Any, timeout: float | None = None, metadata: Metadata = ()) -> Any:
            steps, headers = self._failover.steps(timeout), (*self._metadata, *metadata)
            resume: Callable[[Any], Any] = steps.send
            outcome = None
            while True:
                try:
                    step = resume(outcome)
                except StopIteration as end:
                    return end.value
                resume = steps.send
                if isinstance(step, Pause):
                    await asyncio.sleep(step.seconds)
                    continue
                send: Any = self._open()[step.region].unary_unary(method, **codecs)
                try:
                    outcome = await send(request, timeout=step.timeout, metadata=headers)
                except grpc.RpcError as error:
                    resume, outcome = steps.throw, error

        return call

    async def close(self) -> None:
        for channel in self._channels.pop(asyncio.get_running_loop(), []):
            await channel.close(None)

    def _open(self) -> list[grpc.aio.Channel]:
        if (loop := asyncio.get_running_loop()) not in self._channels:
            for other in list(self._channels):
                if other.is_closed():
                    self._channels.pop(other, None)
            self._channels[loop] = [open_channel(to, self._tls, grpc.aio) for to in self._targets]
        return self._channels[loop]
