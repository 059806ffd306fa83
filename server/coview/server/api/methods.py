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


class CallError(Exception):
    """How a call ends when it has no response, whatever its transport."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        # Over gRPC the message travels in a header, whose size clients limit.
        super().__init__(message[:600])
        self.code = code


class Method(NamedTuple):
    descriptor: MethodDescriptor
    handle: Callable[[Any], Message]
    writes: bool

    @property
    def path(self) -> str:
        return f"/{self.descriptor.containing_service.full_name}/{self.descriptor.name}"

    @property
    def request_type(self) -> type[Message]:
        return GetMessageClass(self.descriptor.input_type)

    @property
    def response_type(self) -> type[Message]:
        return GetMessageClass(self.descriptor.output_type)


def methods_of(
    service: ServiceDescriptor, handlers: object, reads: Collection[str]
) -> list[Method]:
    """`handlers` has a method named for each RPC, from its request to its response.

    An RPC needs the credential to write unless it is among `reads`.
    """
    return [
        Method(method, getattr(handlers, method.name), method.name not in reads)
        for method in service.methods
    ]


def status_of(error: errors.CoviewError) -> grpc.StatusCode:
    codes = (code for kind, code in _CODES.items() if isinstance(error, kind))
    return next(codes, grpc.StatusCode.UNAVAILABLE)
