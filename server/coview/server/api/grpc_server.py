"""The table of RPCs over gRPC, with health checking and reflection."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import grpc
from google.protobuf.message import DecodeError, Message
from grpc_health.v1 import health, health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from coview.core.errors import InputError
from coview.server.api.access import Access
from coview.server.api.calls import Codec, Endpoint
from coview.server.api.lanes import Lanes
from coview.server.api.methods import MAX_MESSAGE_BYTES, CallError, Method
from coview.server.api.settings import ApiSettings
from coview.server.api.slow_callers import SlowCallers
from coview.server.api.threads import CallThreads
from coview.server.api.tls import Certificates
from coview.server.ports import address, cannot_listen

# A health service that is SERVING while the process runs, whatever the state of its ledger.
LIVENESS = "liveness"
# Further calls wait in the caller, where they cost this server nothing.
_CALLS_PER_CONNECTION = 64
# Of each method, that gRPC holds until Python takes them. It serves the oldest first, so in a
# queue that outlasts the callers' deadlines every call would be too late. This is about 0.1 s.
_PENDING_CALLS = 256
# A site that would rather have its bursts wait raises `max_calls`, and that queue grows with it.
_PENDING_SHARE = 1 / 8
# grpcio ships only the older version, whose messages are the same.
_REFLECTION = "grpc.reflection.v1.ServerReflection", reflection.SERVICE_NAME
_Status = health_pb2.HealthCheckResponse
_Context = grpc.ServicerContext


class _GrpcCall(NamedTuple):
    bodies: Iterator[bytes]
    context: _Context
    slow_callers: SlowCallers

    def headers(self) -> dict[str, Any]:
        return dict(self.context.invocation_metadata())

    def body(self) -> bytes:
        return self.slow_callers.body(self.bodies, self.context)

    def caller(self) -> str:
        return self.context.peer()

    def seconds_left(self) -> float:
        return self.context.time_remaining() if self.context.is_active() else 0


class GrpcServer:
    """Every method is registered as taking a stream of requests. On the wire that is the same,
    and it lets a handler check the headers first and limit the wait for the body.
    """

    def __init__(
        self, methods: Sequence[Method], lanes: Lanes, settings: ApiSettings, *, shared: bool
    ) -> None:
        """`shared` lets other workers bind the same ports."""
        self._threads, self._slow_callers = CallThreads(lanes.is_crowded), SlowCallers()
        pending = max(_PENDING_CALLS, int(_PENDING_SHARE * settings.max_calls))
        self._options = [
            ("grpc.so_reuseport", int(shared)),
            ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
            ("grpc.max_concurrent_streams", _CALLS_PER_CONNECTION),
            # Otherwise calls that have ended, but are not yet freed, count against that limit.
            ("grpc.http.overload_protection", 0),
            ("grpc.server.max_pending_requests", pending),
            ("grpc.server.max_pending_requests_hard_limit", pending),
            ("grpc.server_max_unrequested_time_in_server", math.ceil(settings.max_wait_seconds)),
        ]
        if settings.connection_seconds:
            self._options.append(("grpc.max_connection_age_ms", settings.connection_seconds * 1000))
        self._health = health.HealthServicer()
        self._health.set(LIVENESS, _Status.SERVING)
        self._serving: bool | None = None
        self._servers: list[grpc.Server] = []
        self.port = self._listen(settings.host, settings.port, Certificates.of(settings))
        if settings.health_port:
            self._listen(settings.host, settings.health_port, None)

        access = Access(settings)
        self._services: dict[str, dict[str, Any]] = {}
        for method in methods:
            codec = Codec("grpc", _parser(method), method.response_type.SerializeToString)
            handlers = self._services.setdefault(method.descriptor.containing_service.full_name, {})
            handlers[method.descriptor.name] = self._handler(Endpoint(method, codec, access, lanes))
        for name, handlers in (self._services | self._reflection()).items():
            self._servers[0].add_registered_method_handlers(name, handlers)

    def start(self) -> None:
        for server in self._servers:
            server.start()

    def set_serving(self, serving: bool) -> None:
        if serving != self._serving:
            self._serving = serving
            for name in "", *self._services:
                self._health.set(name, _Status.SERVING if serving else _Status.NOT_SERVING)

    def cancel_late_uploads(self) -> None:
        self._slow_callers.cancel_late_uploads()

    def stop(self, grace_seconds: float) -> None:
        self._health.enter_graceful_shutdown()
        for stopped in [server.stop(grace_seconds) for server in self._servers]:
            stopped.wait()
        self._threads.close()

    def _listen(self, host: str, port: int, certificates: Certificates | None) -> int:
        server = grpc.server(self._threads, options=self._options)  # type: ignore[arg-type]
        server.add_registered_method_handlers(health.SERVICE_NAME, self._health_handlers())
        self._servers.append(server)
        try:
            if certificates is None:
                return server.add_insecure_port(address(host, port))
            return server.add_secure_port(address(host, port), certificates.for_grpc())
        except RuntimeError as error:
            raise cannot_listen(host, port, error) from None

    def _handler(self, endpoint: Endpoint) -> Any:
        def answer(bodies: Iterator[bytes], context: _Context) -> bytes:
            try:
                return endpoint.answer(_GrpcCall(bodies, context, self._slow_callers))
            except CallError as error:
                context.set_trailing_metadata((("coview-error-code", error.code),))
                context.abort(error.status, str(error))

        return grpc.stream_unary_rpc_method_handler(answer)

    def _health_handlers(self) -> dict[str, Any]:
        def request(requests: Iterator[Any], context: _Context) -> Any:
            try:
                return self._slow_callers.body(requests, context)
            except (InputError, CallError) as error:
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))

        def check(requests: Iterator[Any], context: _Context) -> Any:
            return self._health.Check(request(requests, context), context)

        def watch(requests: Iterator[Any], context: _Context) -> Any:
            changes = self._health.Watch(request(requests, context), context)
            return self._slow_callers.stream(changes, context)

        codec = health_pb2.HealthCheckRequest.FromString, _Status.SerializeToString
        return {
            "Check": grpc.stream_unary_rpc_method_handler(check, *codec),
            "Watch": grpc.stream_stream_rpc_method_handler(watch, *codec),
        }

    def _reflection(self) -> dict[str, dict[str, Any]]:
        names = [*self._services, health.SERVICE_NAME, reflection.SERVICE_NAME]
        describe = reflection.ReflectionServicer(names).ServerReflectionInfo
        handler: Any = grpc.stream_stream_rpc_method_handler(
            lambda asked, context: self._slow_callers.stream(describe(asked, context), context),
            reflection_pb2.ServerReflectionRequest.FromString,
            reflection_pb2.ServerReflectionResponse.SerializeToString,
        )
        return {name: {"ServerReflectionInfo": handler} for name in _REFLECTION}


def _parser(method: Method) -> Callable[[bytes], Message]:
    from_bytes, name = method.request_type.FromString, method.descriptor.input_type.name

    def parse(body: bytes) -> Message:
        try:
            return from_bytes(body)
        except DecodeError:
            raise InputError(f"the body is not a {name}") from None

    return parse
