"""The table of RPCs over gRPC, with health checking and reflection."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from coview.core.errors import InputError
from coview.server.api.access import Access
from coview.server.api.calls import Transport, answering
from coview.server.api.lanes import Lanes
from coview.server.api.methods import MAX_MESSAGE_BYTES, CallError, Method
from coview.server.api.settings import ApiSettings
from coview.server.api.shortcut import Shortcut
from coview.server.api.tls import Certificates
from coview.server.ports import address, cannot_listen

# A health service that is SERVING while the process runs, whatever the state of its ledger.
LIVENESS = "liveness"
# For health checks and reflection, which need no credential and so must not hold up other calls.
_OTHER_THREADS = 8
# gRPC itself cancels the calls that Python has not yet seen, by default past a thousand. A burst
# should instead reach the lanes, which answer it with the status for overload.
_MAX_UNSEEN_CALLS = 20_000
_Status = health_pb2.HealthCheckResponse
_Call = tuple[Iterator[bytes], grpc.ServicerContext]


class GrpcServer:
    def __init__(
        self, methods: Sequence[Method], lanes: Lanes, settings: ApiSettings, *, shared: bool
    ) -> None:
        """`shared` lets other workers bind the same ports."""
        self._options = [
            ("grpc.so_reuseport", int(shared)),
            ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
            ("grpc.server.max_pending_requests", _MAX_UNSEEN_CALLS),
            ("grpc.server.max_pending_requests_hard_limit", _MAX_UNSEEN_CALLS),
        ]
        if settings.connection_seconds:
            self._options.append(("grpc.max_connection_age_ms", settings.connection_seconds * 1000))
        self._health = health.HealthServicer()
        self._health.set(LIVENESS, _Status.SERVING)
        self._servers: list[grpc.Server] = []
        self.port = self._listen(settings.host, settings.port, Certificates.of(settings))
        if settings.health_port:
            self._listen(settings.host, settings.health_port, None)

        server, access = self._servers[0], Access(settings)
        ways = {writes: _shortcut(lanes, access, writes=writes) for writes in (False, True)}
        self._services: dict[str, dict[str, Any]] = {}
        for method in methods:
            handlers = self._services.setdefault(method.descriptor.containing_service.full_name, {})
            handlers[method.descriptor.name] = _handler(method, access, ways[method.writes])
        for name, handlers in self._services.items():
            server.add_registered_method_handlers(name, handlers)
        names = [*self._services, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, server)

    def start(self) -> None:
        for server in self._servers:
            server.start()

    def set_serving(self, serving: bool) -> None:
        for name in "", *self._services:
            self._health.set(name, _Status.SERVING if serving else _Status.NOT_SERVING)

    def stop(self, grace_seconds: float) -> None:
        self._health.enter_graceful_shutdown()
        for stopped in [server.stop(grace_seconds) for server in self._servers]:
            stopped.wait()

    def _listen(self, host: str, port: int, certificates: Certificates | None) -> int:
        server = grpc.server(ThreadPoolExecutor(_OTHER_THREADS, "grpc"), options=self._options)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        self._servers.append(server)
        try:
            if certificates is None:
                return server.add_insecure_port(address(host, port))
            return server.add_secure_port(address(host, port), certificates.for_grpc())
        except RuntimeError as error:
            raise cannot_listen(host, port, error) from None


def _shortcut(lanes: Lanes, access: Access, *, writes: bool) -> Shortcut:
    def admits(headers: Any) -> bool:
        return access.admits(dict(headers).get("authorization", ""), writes=writes)

    guard = None if access.is_open(writes=writes) else admits
    return Shortcut(lanes.of(writes=writes), guard, answers=not writes)


def _handler(method: Method, access: Access, shortcut: Shortcut) -> Any:
    parse = method.request_type.FromString

    def read(call: _Call) -> Message:
        try:
            return parse(next(call[0]))
        except (DecodeError, StopIteration):
            raise InputError(f"the body is not a {method.descriptor.input_type.name}") from None
        except grpc.RpcError:
            raise CallError(grpc.StatusCode.CANCELLED, "the caller gave up") from None

    def headers(call: _Call) -> Any:
        return call[1].invocation_metadata()

    transport = Transport("grpc", headers, read, method.response_type.SerializeToString)
    answer = answering(method, access, transport)

    def behaviour(bodies: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        try:
            return answer((bodies, context))
        except CallError as error:
            context.abort(error.code, str(error))

    behaviour.experimental_thread_pool = shortcut  # type: ignore[attr-defined]
    # On the wire this is a unary call. As a stream, it can be refused before its body is awaited.
    return grpc.stream_unary_rpc_method_handler(behaviour)
