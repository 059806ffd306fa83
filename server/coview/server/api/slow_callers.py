"""gRPC calls whose threads wait for the caller, which may be frozen or gone."""

from collections.abc import Iterator
from time import monotonic
from typing import TypeVar

import grpc

from coview.core.errors import InputError
from coview.server.api.methods import UPLOAD_SECONDS, abandoned

MAX_WAITING = 512

T = TypeVar("T")


class SlowCallers:
    """Past `MAX_WAITING` uploads, or as many streams, the oldest is cancelled to make room."""

    def __init__(self) -> None:
        # When each began, oldest first.
        self._uploads: dict[grpc.ServicerContext, float] = {}
        self._streams: dict[grpc.ServicerContext, float] = {}

    def body(self, bodies: Iterator[T], context: grpc.ServicerContext) -> T:
        _add(self._uploads, context)
        try:
            return next(bodies)
        except StopIteration:
            raise InputError("the call has no body") from None
        except grpc.RpcError:
            raise abandoned() from None
        finally:
            self._uploads.pop(context, None)

    def stream(self, responses: Iterator[T], context: grpc.ServicerContext) -> Iterator[T]:
        _add(self._streams, context)
        try:
            yield from responses
        finally:
            self._streams.pop(context, None)

    def cancel_late_uploads(self) -> None:
        for context, began in self._uploads.copy().items():
            if monotonic() - began > UPLOAD_SECONDS:
                context.cancel()


def _add(waiting: dict[grpc.ServicerContext, float], context: grpc.ServicerContext) -> None:
    waiting[context] = monotonic()
    if len(waiting) > MAX_WAITING:
        oldest = next(iter(waiting.copy()))
        waiting.pop(oldest, None)
        oldest.cancel()
