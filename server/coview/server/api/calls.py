"""What every call goes through on every transport: access, its lane, tracing and metrics."""

import logging
from collections.abc import Callable
from contextlib import nullcontext
from time import monotonic
from typing import Any, NamedTuple

from google.protobuf.message import Message
from grpc import StatusCode

from coview.core.errors import CoviewError
from coview.runtime.telemetry import tracing
from coview.server.api.access import Access
from coview.server.api.batcher import BATCHER
from coview.server.api.lanes import Lanes
from coview.server.api.measures import DURATION, MEASURES, TRACED_FIELDS
from coview.server.api.methods import Call, CallError, CallKind, Method, current_call
from coview.server.api.saturation import SATURATION

_log = logging.getLogger(__name__)


class Codec(NamedTuple):
    """How one transport reads a method's requests and writes its responses."""

    transport: str
    # Raises InputError if the body is not a request.
    parse: Callable[[bytes], Message]
    write: Callable[[Any], bytes]


class Endpoint:
    """One method on one transport."""

    def __init__(self, method: Method, codec: Codec, access: Access, lanes: Lanes) -> None:
        self._method, self._codec, self._access, self._lanes = method, codec, access, lanes
        self._guarded = not access.is_open(writes=method.writes)
        self._measure = MEASURES.get(method.response_type)
        self._counted = BATCHER if method.kind is CallKind.STRIP else nullcontext()
        self._labels = method.descriptor.name, codec.transport
        self._successes = DURATION.labels(*self._labels, "OK")

    def answer(self, call: Call) -> bytes:
        """Runs on the call's own thread. Raises CallError."""
        arrived = monotonic()
        SATURATION.count_call()
        headers = call.headers() if self._guarded or tracing.enabled() else {}
        respond = self._respond
        if tracing.wanted(headers.get(tracing.HEADER), self._method.writes):
            respond = self._respond_traced
        try:
            with self._counted:
                _, body = respond(call, headers)
        except CallError as error:
            DURATION.labels(*self._labels, error.status.name).observe(monotonic() - arrived)
            raise
        self._successes.observe(monotonic() - arrived)
        return body

    def _respond(self, call: Call, headers: dict[str, str]) -> tuple[Message, bytes]:
        method = self._method
        # Before the body is read, so that a stranger's call costs little.
        if self._guarded:
            self._access.check(headers.get("authorization", ""), writes=method.writes)
        try:
            # Before the lane is entered, so that a slow upload takes no place in it.
            body = call.body()
            lane = self._lanes.of(method.kind, len(body))
            lane.enter(call)
            try:
                current_call.set(call)
                response = method.handle(self._codec.parse(body))
                if self._measure is not None:
                    self._measure(response)
                return response, self._codec.write(response)
            finally:
                current_call.set(None)
                lane.leave()
        except CoviewError as error:
            raise CallError.of(error) from None
        except CallError:
            raise
        except OSError as error:
            # A full or read-only disk, say. Only the log names its files.
            _log.warning("%s failed: %s", method.descriptor.name, error)
            message = f"the server cannot use its storage: {error.strerror or 'see its log'}"
            raise CallError(StatusCode.UNAVAILABLE, message) from None
        except Exception:
            _log.exception("%s failed", method.descriptor.name)
            raise CallError(StatusCode.INTERNAL, "internal error; see the server's log") from None

    def _respond_traced(self, call: Call, headers: dict[str, str]) -> tuple[Message, bytes]:
        name = self._method.path[1:]
        facts = {"rpc.system.name": self._codec.transport, "rpc.method": name}
        with tracing.span(name, "SERVER", headers.get(tracing.HEADER), facts) as span:
            try:
                response, body = self._respond(call, headers)
            except CallError as error:
                span.set_attribute("rpc.response.status_code", error.status.name)
                raise
            span.set_attribute("rpc.response.status_code", "OK")
            for field in TRACED_FIELDS:
                if hasattr(response, field):
                    span.set_attribute(f"coview.{field}", getattr(response, field))
            return response, body
