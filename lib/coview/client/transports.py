"""Several regions behind the part of a channel that generated stubs use."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import grpc

from coview.client.channels import Tls, open_channel
from coview.client.failover import Failover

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
            async def send(region: int, seconds: float) -> Any:
                return routes[region](request, seconds, (*self._metadata, *metadata))

            async def sleep(seconds: float) -> None:
                time.sleep(seconds)

            # Both block instead of suspending, so one step runs the whole call, with no event loop.
            try:
                self._failover.call(send, sleep, timeout).send(None)
            except StopIteration as end:
                return end.value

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
            async def send(region: int, seconds: float) -> Any:
                route: Any = self._open()[region].unary_unary(method, **codecs)
                return await route(request, timeout=seconds, metadata=(*self._metadata, *metadata))

            return await self._failover.call(send, asyncio.sleep, timeout)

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
