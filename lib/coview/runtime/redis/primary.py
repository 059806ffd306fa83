"""Where a region's primary is: at the address in the URL, or wherever Sentinel says."""

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from redis import ConnectionPool, RedisError, Sentinel
from redis.backoff import NoBackoff
from redis.connection import AbstractConnection
from redis.retry import Retry

from coview.core.errors import InputError, UnavailableError
from coview.runtime.settings import RedisSettings

_TIMEOUT, _SENTINEL_TIMEOUT = 2.0, 0.5
_SENTINEL_PORT = 26379
_WATCH_SECONDS = 0.2
_SENTINEL_URL = re.compile(
    r"(?P<scheme>rediss?)\+sentinel://(?P<user>[^/]*@)?(?P<hosts>[^/@]+)/(?P<name>[^/?]+)(?P<rest>.*)"
)


class Primary:
    """`on_move` is called when Sentinel names another primary."""

    def __init__(self, settings: RedisSettings, on_move: Callable[[], None]) -> None:
        assert settings.redis is not None
        url, tls = settings.redis.get_secret_value(), _tls_files(settings)
        password = settings.redis_password
        if tls and not url.startswith("rediss"):
            raise InputError("certificates for Redis need a --redis URL that begins with rediss://")
        self._sentinel: Sentinel | None = None
        self._closed = threading.Event()
        try:
            # A bare / ? or # ends the address early, and the rest of a password passes for a host.
            if url.count("@") > re.split("[/?#]", url)[2].count("@"):
                raise ValueError
            if parts := _SENTINEL_URL.fullmatch(url):
                self._name = unquote(parts["name"])
                self._sentinel = _open_sentinel(settings, parts["hosts"], parts["scheme"])
                url = f"{parts['scheme']}://{parts['user'] or ''}primary{parts['rest']}"
            self._pool = ConnectionPool.from_url(
                url,
                password=password.get_secret_value() if password else None,
                socket_timeout=_TIMEOUT,
                socket_connect_timeout=_TIMEOUT,
                protocol=2,
                **tls,
            )
            # Only this finds an unknown option after the question mark.
            self._connection_to()
        except (ValueError, TypeError):
            # The library's message may quote part of a password.
            raise InputError(
                "--redis must be a URL like redis://HOST:6379/0 or"
                " redis+sentinel://HOST:26379,HOST:26379/NAME/0. Put a password in"
                " COVIEW_REDIS_PASSWORD, or percent-encode it."
            ) from None
        self._address: dict[str, Any] = {}
        self._on_move = on_move
        if self._sentinel:
            threading.Thread(target=self._watch, name="sentinel", daemon=True).start()

    def connection(self) -> AbstractConnection:
        """It connects with its first command."""
        if self._sentinel and not self._address:
            self._ask_sentinel()
        return self._connection_to(**self._address)

    def close(self) -> None:
        self._closed.set()

    def _connection_to(self, **address: Any) -> AbstractConnection:
        connection: AbstractConnection = self._pool.connection_class(
            **self._pool.connection_kwargs | address
        )
        return connection

    def _watch(self) -> None:
        """A primary that was replaced goes on answering for seconds, until Sentinel demotes it."""
        while not self._closed.wait(_WATCH_SECONDS):
            with suppress(UnavailableError):
                self._ask_sentinel()

    def _ask_sentinel(self) -> None:
        assert self._sentinel is not None
        try:
            host, port = self._sentinel.discover_master(self._name)
        except RedisError as error:
            raise UnavailableError(
                f"no Sentinel names a primary of {self._name}. If they are up, check the name and"
                " COVIEW_SENTINEL_PASSWORD."
            ) from error
        before, self._address = self._address, {"host": host, "port": port}
        if before and before != self._address:
            self._on_move()


def _tls_files(settings: RedisSettings) -> dict[str, Any]:
    files = {
        "ssl_ca_certs": settings.redis_ca,
        "ssl_certfile": settings.redis_certificate,
        "ssl_keyfile": settings.redis_key,
    }
    return {name: str(path) for name, path in files.items() if path}


def _open_sentinel(settings: RedisSettings, hosts: str, scheme: str) -> Sentinel:
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    password = settings.sentinel_password
    options = {
        "password": password.get_secret_value() if password else None,
        "socket_timeout": _SENTINEL_TIMEOUT,
        "socket_connect_timeout": _SENTINEL_TIMEOUT,
        "retry": Retry(NoBackoff(), 0),
        "protocol": 2,
        "ssl": scheme == "rediss",
        **_tls_files(settings),
    }
    sentinels = [(one.hostname or "", one.port or _SENTINEL_PORT) for one in addresses]
    return Sentinel(sentinels, sentinel_kwargs=options)
