"""The table of RPCs over HTTP: POST protobuf's JSON form to the path that gRPC uses."""

import asyncio
import json
import logging
import math
import threading
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.http import HttpProcessingError
from grpc import StatusCode

from coview.core.errors import InputError
from coview.server.api.access import Access
from coview.server.api.calls import Codec, Endpoint
from coview.server.api.json_form import json_reader, json_writer
from coview.server.api.lanes import Lanes
from coview.server.api.methods import MAX_MESSAGE_BYTES, UPLOAD_SECONDS, CallError, Method
from coview.server.api.openapi import openapi
from coview.server.api.saturation import SATURATION
from coview.server.api.settings import ApiSettings, is_loopback
from coview.server.api.tls import Certificates
from coview.server.ports import cannot_listen

_JSON = "application/json"
# As google.rpc.Code maps them.
_STATUSES = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.CANCELLED: 499,
    StatusCode.UNAVAILABLE: 503,
}
_ROUTING_CODES = {404: StatusCode.UNIMPLEMENTED, 413: StatusCode.RESOURCE_EXHAUSTED}
_Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
_CALLERS_FAULTS = (HttpProcessingError, web.RequestPayloadError, ConnectionError)

_log = logging.getLogger(__name__)
# aiohttp logs a malformed or abandoned request as an error, and quotes it, credentials and all.
_log.addFilter(lambda line: not (line.exc_info and isinstance(line.exc_info[1], _CALLERS_FAULTS)))


class _HttpCall(NamedTuple):
    request: web.Request
    content: bytes

    def headers(self) -> dict[str, str]:
        return {name.lower(): value for name, value in self.request.headers.items()}

    def body(self) -> bytes:
        return self.content

    def caller(self) -> str:
        return self.request.remote or ""

    def seconds_left(self) -> float:
        return math.inf if self.request.transport else 0


class HttpServer:
    """Runs an event loop on a thread of its own. Calls run in the same lanes as gRPC's."""

    def __init__(
        self,
        methods: Sequence[Method],
        lanes: Lanes,
        settings: ApiSettings,
        metrics: Callable[[], bytes],
        *,
        shared: bool,
    ) -> None:
        self._lanes, self._settings, self._shared = lanes, settings, shared
        self._access, self._metrics = Access(settings), metrics
        # Enough for every call that the lanes hold. They start as they are needed.
        self._threads = ThreadPoolExecutor(4 * settings.max_calls + 64, "http-call")
        self._document = json.dumps(openapi(methods))
        self._serving = False
        self.app = web.Application(client_max_size=MAX_MESSAGE_BYTES, middlewares=[self._guard])
        self.app.add_routes(
            [
                *(web.post(method.path, self._handler(method)) for method in methods),
                web.get("/openapi.json", self._show_document),
                web.get("/healthz", self._show_health),
                web.get("/metrics", self._show_metrics),
            ]
        )

    def start(self, port: int, grace_seconds: float) -> int:
        """Returns the port."""
        certificates = Certificates.of(self._settings)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="http", daemon=True)
        self._thread.start()
        self._runner = web.AppRunner(
            self.app, logger=_log, access_log=None, shutdown_timeout=grace_seconds
        )
        self._wait(self._runner.setup())
        site = web.TCPSite(
            self._runner,
            self._settings.host,
            port,
            ssl_context=certificates.for_http() if certificates else None,
            reuse_port=self._shared,
            backlog=1024,
        )
        try:
            self._wait(site.start())
        except OSError as error:
            self.stop()
            raise cannot_listen(self._settings.host, port, error) from None
        return int(self._runner.addresses[0][1])

    def set_serving(self, serving: bool) -> None:
        self._serving = serving

    def stop(self) -> None:
        self._wait(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._threads.shutdown(wait=False)

    def _wait(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _handler(self, method: Method) -> _Handler:
        codec = Codec("http", json_reader(method.request_type), json_writer(method.response_type))
        endpoint = Endpoint(method, codec, self._access, self._lanes)

        async def handle(request: web.Request) -> web.Response:
            SATURATION.count_thread()
            # A stranger's body is not waited for: `answer` refuses the call before it would read.
            admitted = self._access.admits(authorization_of(request), writes=method.writes)
            if admitted and method.writes and request.content_type != _JSON:
                # A web page can send any other type without the browser asking us first.
                return _error(415, StatusCode.INVALID_ARGUMENT, f"send Content-Type: {_JSON}")
            async with asyncio.timeout(UPLOAD_SECONDS):
                call = _HttpCall(request, await request.read() if admitted else b"")
            body = await self._loop.run_in_executor(self._threads, endpoint.answer, call)
            return web.Response(body=body, content_type=_JSON)

        return handle

    @web.middleware
    async def _guard(self, request: web.Request, handler: _Handler) -> web.StreamResponse:
        try:
            self._refuse_other_sites(request)
            return await handler(request)
        except CallError as error:
            return _error(_STATUSES.get(error.status, 500), error.status, str(error), error.code)
        except TimeoutError:
            return _error(408, StatusCode.CANCELLED, "the body came too late", "cancelled")
        except web.RequestPayloadError:
            return _error(400, StatusCode.INVALID_ARGUMENT, "the body's encoding cannot be read")
        except web.HTTPClientError as error:
            status = _ROUTING_CODES.get(error.status, StatusCode.INVALID_ARGUMENT)
            message = f"{str(error.text).rstrip('.')}. See /openapi.json"
            code = "resource_exhausted" if error.status == 413 else InputError.code
            response = _error(error.status, status, message, code)
            response.headers.update({k: v for k, v in error.headers.items() if k == "Allow"})
            return response

    def _refuse_other_sites(self, request: web.Request) -> None:
        """A page open in the operator's browser can reach a port that the network cannot."""
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if origin is not None and origin.partition("://")[2] != host:
            raise CallError(StatusCode.PERMISSION_DENIED, "other sites' pages may not call this")
        # Such a page can also point its own name at loopback, and so pass for ours.
        settings = self._settings
        if host and not (settings.has_credentials or settings.allow_anonymous or _is_local(host)):
            raise CallError(StatusCode.PERMISSION_DENIED, "call this server as 127.0.0.1")

    async def _show_document(self, request: web.Request) -> web.Response:
        return web.Response(text=self._document, content_type=_JSON)

    async def _show_health(self, request: web.Request) -> web.Response:
        status = "SERVING" if self._serving else "NOT_SERVING"
        return web.json_response({"status": status}, status=200 if self._serving else 503)

    async def _show_metrics(self, request: web.Request) -> web.Response:
        self._access.check(authorization_of(request), writes=False)
        return web.Response(body=self._metrics(), content_type="text/plain", charset="utf-8")


def authorization_of(request: web.Request) -> str:
    return request.headers.get("Authorization", "")


@lru_cache(maxsize=16)
def _is_local(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


def _error(http_status: int, status: StatusCode, message: str, code: str = "") -> web.Response:
    body = {"code": status.name, "message": message, "errorCode": code or InputError.code}
    headers = {"WWW-Authenticate": "Bearer"} if http_status == 401 else None
    return web.json_response(body, status=http_status, headers=headers)
