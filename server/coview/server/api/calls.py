"""What every call goes through on every transport: access, shedding, tracing and metrics."""

import logging
from collections.abc import Callable, Iterable
from time import monotonic
from typing import Any, Generic, NamedTuple, TypeVar

from google.protobuf.message import Message
from grpc import StatusCode

from coview.core.errors import CoviewError
from coview.runtime.telemetry import tracing
from coview.server.api.access import Access
from coview.server.api.lanes import turn
from coview.server.api.measures import DURATION, MEASURES, TRACED_FIELDS
from coview.server.api.methods import CallError, Method, status_of

Call = TypeVar("Call")

_log = logging.getLogger(__name__)


class Transport(NamedTuple, Generic[Call]):
    """How to read one method's calls and write its responses."""

    name: str
    # With names in lower case.
    headers: Callable[[Call], Iterable[tuple[str, Any]]]
    # Raises InputError if the body is not a request.
    read: Callable[[Call], Message]
    write: Callable[[Any], bytes]


def answering(
    method: Method, access: Access, transport: Transport[Call]
) -> Callable[[Call], bytes]:
    """A function to run in the method's lane. It returns the response or raises CallError."""
    handle, writes, name = method.handle, method.writes, method.descriptor.name
    via, headers_of, read, write = transport
    measure = MEASURES.get(method.response_type)
    guarded = not access.is_open(writes=writes)
    needs_headers = guarded or tracing.enabled()

    def respond(call: Call, authorization: str) -> Message:
        # Before the body is read, so that a stranger or a surplus call costs little.
        if guarded:
            access.check(authorization, writes=writes)
        if turn.shed:
            raise CallError(StatusCode.RESOURCE_EXHAUSTED, "overloaded; try another replica")
        try:
            response = handle(read(call))
        except CoviewError as error:
            raise CallError(status_of(error), str(error)) from None
        except CallError:
            raise
        except Exception:
            _log.exception("%s failed", name)
            raise CallError(StatusCode.INTERNAL, "internal error; see the server's log") from None
        if measure is not None:
            measure(response)
        return response

    def respond_traced(call: Call, authorization: str, parent: str | None) -> Message:
        facts = {"rpc.system.name": via, "rpc.method": method.path[1:]}
        with tracing.span(method.path[1:], "SERVER", parent, facts) as span:
            try:
                response = respond(call, authorization)
            except CallError as error:
                span.set_attribute("rpc.response.status_code", error.code.name)
                raise
            span.set_attribute("rpc.response.status_code", "OK")
            for field in TRACED_FIELDS:
                if hasattr(response, field):
                    span.set_attribute(f"coview.{field}", getattr(response, field))
            return response

    def answer(call: Call) -> bytes:
        code = "OK"
        try:
            if not needs_headers:
                return write(respond(call, ""))
            headers = dict(headers_of(call))
            authorization, parent = headers.get("authorization", ""), headers.get(tracing.HEADER)
            if tracing.wanted(parent, writes):
                return write(respond_traced(call, authorization, parent))
            return write(respond(call, authorization))
        except CallError as error:
            code = error.code.name
            raise
        finally:
            DURATION.labels(name, via, code).observe(monotonic() - turn.arrived)

    return answer
