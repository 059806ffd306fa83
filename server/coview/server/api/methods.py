"""The table of RPCs. Every transport serves this one table."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from coview.core import errors

MAX_MESSAGE_BYTES = 16 * 2**20

_CODES = {
    errors.InputError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.NotFoundError: grpc.StatusCode.NOT_FOUND,
    errors.MissingDataError: grpc.StatusCode.FAILED_PRECONDITION,
    errors.OverloadedError: grpc.StatusCode.RESOURCE_EXHAUSTED,
}


class Method(NamedTuple):
    descriptor: MethodDescriptor
    handle: Callable[[Any], Message]
    writes: bool

    @property
    def request_type(self) -> type[Message]:
        return GetMessageClass(self.descriptor.input_type)

    @property
    def response_type(self) -> type[Message]:
        return GetMessageClass(self.descriptor.output_type)


def methods_of(
    service: ServiceDescriptor, handlers: object, writes: Collection[str] = ()
) -> list[Method]:
    """`handlers` has a method named for each RPC, from its request to its response."""
    return [
        Method(method, getattr(handlers, method.name), method.name in writes)
        for method in service.methods
    ]


def status_of(error: errors.CoviewError) -> grpc.StatusCode:
    codes = (code for kind, code in _CODES.items() if isinstance(error, kind))
    return next(codes, grpc.StatusCode.UNAVAILABLE)
