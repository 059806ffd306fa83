"""The table of RPCs over gRPC, with health checking and reflection."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from coview.core.errors import CoviewError, InputError
from coview.server.api.methods import MAX_MESSAGE_BYTES, Method, status_of

# Handlers hold the interpreter, so more threads would only queue for it.
READ_THREADS = 4
# Writers wait for disks and brokers, and must not hold up readers meanwhile.
_WRITE_THREADS = 16

_log = logging.getLogger(__name__)


class GrpcServer:
    def __init__(self, methods: Sequence[Method], host: str, port: int, *, shared: bool) -> None:
        """`shared` lets other workers bind the same port."""
        options = [
            ("grpc.so_reuseport", int(shared)),
            ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
        ]
        self._server = grpc.server(ThreadPoolExecutor(READ_THREADS, "read"), options=options)
        writers = ThreadPoolExecutor(_WRITE_THREADS, "write")
        services: dict[str, dict[str, Any]] = {}
        for method in methods:
            handlers = services.setdefault(method.descriptor.containing_service.full_name, {})
            handlers[method.descriptor.name] = _handler(method, writers if method.writes else None)
        for name, handlers in services.items():
            self._server.add_registered_method_handlers(name, handlers)

        self._services = list(services)
        self._health = health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        names = [*services, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, self._server)
        try:
            self.port = self._server.add_insecure_port(address(host, port))
        except RuntimeError:
            raise cannot_listen(host, port) from None

    def start(self) -> None:
        self._server.start()

    def set_serving(self, serving: bool) -> None:
        statuses = health_pb2.HealthCheckResponse
        for name in "", *self._services:
            self._health.set(name, statuses.SERVING if serving else statuses.NOT_SERVING)

    def stop(self, grace_seconds: float) -> None:
        self._health.enter_graceful_shutdown()
        self._server.stop(grace_seconds).wait()


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def cannot_listen(host: str, port: int) -> InputError:
    return InputError(
        f"cannot listen on {address(host, port)}. Is it in use? Choose another --port."
    )


def _handler(method: Method, pool: ThreadPoolExecutor | None) -> Any:
    handle, parse = method.handle, method.request_type.FromString

    def call(request: bytes, context: grpc.ServicerContext) -> bytes:
        try:
            return handle(parse(request)).SerializeToString()
        except CoviewError as error:
            code, message = status_of(error), str(error)
        except DecodeError as error:
            code, message = grpc.StatusCode.INVALID_ARGUMENT, str(error)
        except Exception:
            _log.exception("%s failed", method.descriptor.full_name)
            code, message = grpc.StatusCode.INTERNAL, "internal error; see the server's log"
        # The message travels in a header, whose size clients limit.
        context.set_code(code)
        context.set_details(message[:600])
        return b""

    if pool is not None:
        call.experimental_thread_pool = pool  # type: ignore[attr-defined]
    return grpc.unary_unary_rpc_method_handler(call)
