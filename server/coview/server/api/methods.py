"""The table of RPCs. Every transport serves this one table."""

from collections.abc import Callable
from contextvars import ContextVar
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol, Self

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from coview.core import errors

MAX_MESSAGE_BYTES = 16 * 2**20
# How long a caller may take to send a request's body.
UPLOAD_SECONDS = 30.0

_STATUSES = {
    errors.InputError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.NotFoundError: grpc.StatusCode.NOT_FOUND,
    errors.MissingDataError: grpc.StatusCode.FAILED_PRECONDITION,
    errors.OverloadedError: grpc.StatusCode.RESOURCE_EXHAUSTED,
}


class CallError(Exception):
    """How a call ends when it has no response, whatever its transport."""

    def __init__(self, status: grpc.StatusCode, message: str, code: str | None = None) -> None:
        # Over gRPC the message travels in a header, whose size clients limit.
        super().__init__(message[:600])
        self.status, self.code = status, code or status.name.lower()

    @classmethod
    def of(cls, error: errors.CoviewError) -> Self:
        statuses = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return cls(next(statuses, grpc.StatusCode.UNAVAILABLE), str(error), error.code)


def abandoned() -> CallError:
    return CallError(grpc.StatusCode.CANCELLED, "the caller gave up")


class Call(Protocol):
    """One call, on either transport."""

    def headers(self) -> dict[str, str]:
        """With names in lower case."""

    def body(self) -> bytes:
        """Waits until the caller has sent it."""

    def caller(self) -> str:
        """The same for the calls that should share one place in a lane's order of turns."""

    def seconds_left(self) -> float:
        """Until its deadline, or 0 once the caller has given up."""


# The call that this thread is answering.
current_call: ContextVar[Call | None] = ContextVar("current_call", default=None)


def stop_if_abandoned() -> None:
    """For each step of a long answer."""
    if (call := current_call.get()) and not call.seconds_left():
        raise abandoned()


class CallKind(Enum):
    """Decides a method's lane. Only a write needs the credential to write."""

    STRIP = auto()
    READ = auto()
    BATCH = auto()
    WRITE = auto()


class Method(NamedTuple):
    descriptor: MethodDescriptor
    handle: Callable[[Any], Message]
    kind: CallKind

    @property
    def writes(self) -> bool:
        return self.kind is CallKind.WRITE

    @property
    def path(self) -> str:
        return f"/{self.descriptor.containing_service.full_name}/{self.descriptor.name}"

    @property
    def request_type(self) -> type[Message]:
        return GetMessageClass(self.descriptor.input_type)

    @property
    def response_type(self) -> type[Message]:
        return GetMessageClass(self.descriptor.output_type)


def methods_of(service: ServiceDescriptor, handlers: object, **reads: CallKind) -> list[Method]:
    """`handlers` has a method named for each RPC, from its request to its response.

    An RPC is a write unless `reads` gives it another kind.
    """
    return [
        Method(method, getattr(handlers, method.name), reads.get(method.name, CallKind.WRITE))
        for method in service.methods
    ]
