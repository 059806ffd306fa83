"""The one way in which coview talks to Redis.

redis-py's pool and retries cost more than a round trip, and keep a connection to a primary that has
become a replica. So this uses the library's connections directly.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.resources import files
from typing import Any, NamedTuple, Self, TypeAlias

from redis import exceptions
from redis.connection import AbstractConnection

from coview.core.errors import UnavailableError
from coview.runtime.redis.primary import Primary
from coview.runtime.settings import RedisSettings

# Sends one command on one connection, and returns the reply.
Call: TypeAlias = Callable[..., Any]
# After these, every connection may lead to the wrong server.
_MOVED = (exceptions.ConnectionError, exceptions.ReadOnlyError, exceptions.MasterDownError)


class RedisFullError(UnavailableError):
    """Redis has reached its `maxmemory`, and refused a write."""


class Script(NamedTuple):
    """Lua that is safe to run twice. ARGV[1] is the region's prefix."""

    text: bytes
    digest: str

    @classmethod
    def of(cls, text: bytes) -> Self:
        return cls(text, hashlib.sha1(text, usedforsecurity=False).hexdigest())

    @classmethod
    def load(cls, package: str | None, *names: str) -> Self:
        """These files of a package, one after another."""
        return cls.of(b"".join((files(package or "") / f"{n}.lua").read_bytes() for n in names))


class RedisClient:
    """Safe to share between threads. It connects on first use.

    `check_server` is called whenever a connection may lead to a server that it has not seen: on a
    new connection, and when Redis does not know a script.
    """

    def __init__(
        self, settings: RedisSettings, check_server: Callable[[Call], None] = lambda call: None
    ) -> None:
        self.prefix = f"coview:{settings.region}:"
        self._check_server = check_server
        self._idle: list[AbstractConnection] = []
        self._primary = Primary(settings, on_move=self._disconnect)

    def call(self, *command: object) -> Any:
        """Send a command that is safe to repeat."""
        return self._start(command, None)()

    def run(self, script: Script, *arguments: object) -> Any:
        return self.start(script, *arguments)()

    def start(self, script: Script, *arguments: object) -> Callable[[], Any]:
        """Send a script now. Calling the result waits for its reply."""
        return self._start(("EVALSHA", script.digest, 0, self.prefix, *arguments), script)

    def on_connection(self, work: Callable[[Call], None]) -> None:
        """Let `work` send several commands to one server. It may be called twice."""
        self._use(work)

    def close(self) -> None:
        self._primary.close()
        self._disconnect()

    def _start(self, command: Sequence[object], script: Script | None) -> Callable[[], Any]:
        def ask(call: Call) -> Any:
            try:
                return call(*command)
            except exceptions.NoScriptError:
                assert script is not None
                self._check_server(call)
                call("SCRIPT", "LOAD", script.text)
                return call(*command)

        def finish(connection: AbstractConnection) -> Any:
            try:
                reply = connection.read_response()
            except exceptions.NoScriptError:
                idle.append(connection)
                return self._use(ask)
            except exceptions.RedisError as error:
                return self._recover(error, connection, idle, ask)
            idle.append(connection)
            return reply

        idle = self._idle
        if (connection := _pop(idle)) is None:
            return partial(self._use, ask)
        try:
            connection.send_command(*command)
        except exceptions.RedisError as error:
            return partial(self._recover, error, connection, idle, ask)
        return partial(finish, connection)

    def _use(self, work: Callable[[Call], Any], may_reuse: bool = True) -> Any:
        idle = self._idle
        reused = _pop(idle) if may_reuse else None
        connection = reused or self._primary.connection()

        def call(*command: object) -> Any:
            connection.send_command(*command)
            return connection.read_response()

        try:
            if not reused:
                self._check_server(call)
            reply = work(call)
        except exceptions.RedisError as error:
            return self._recover(error, connection, idle, work if reused else None)
        except UnavailableError:
            connection.disconnect()
            raise
        idle.append(connection)
        return reply

    def _recover(
        self,
        error: exceptions.RedisError,
        connection: AbstractConnection,
        idle: list[AbstractConnection],
        work: Callable[[Call], Any] | None,
    ) -> Any:
        """Try `work` on a new connection, if the old one may be to blame. Otherwise raise."""
        if isinstance(error, exceptions.OutOfMemoryError):
            idle.append(connection)
            raise RedisFullError("Redis is full. Raise its maxmemory.") from error
        connection.disconnect()
        if isinstance(error, (*_MOVED, exceptions.TimeoutError)):
            self._disconnect()
        if work is not None and isinstance(error, _MOVED):
            return self._use(work, may_reuse=False)
        if isinstance(error, exceptions.ReadOnlyError):
            raise UnavailableError("this Redis is a replica, not the primary") from error
        raise UnavailableError(f"Redis cannot be used: {error}") from error

    def _disconnect(self) -> None:
        """A connection that is in use returns to the old list, and is never used again."""
        idle, self._idle = self._idle, []
        while connection := _pop(idle):
            connection.disconnect()


def pairs(flat: Sequence[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """The fields and values of a reply such as HGETALL's."""
    return zip(flat[::2], flat[1::2], strict=True)


def _pop(connections: list[AbstractConnection]) -> AbstractConnection | None:
    try:
        return connections.pop()
    except IndexError:
        return None
