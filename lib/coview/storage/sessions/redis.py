"""The sessions of a region. `prelude.lua` describes the keys."""

from collections.abc import Callable, Sequence
from typing import Any

from coview.runtime.redis.client import RedisClient, RedisFullError, Script
from coview.storage.sessions.sessions import MAX_VISITORS, Memory, SessionStore
from coview.storage.sessions.settings import SessionMemorySettings

_RECALL, _REMEMBER, _ERASE, _SHED = (
    Script.load(__package__, "prelude", name) for name in ("recall", "remember", "erase", "shed")
)


class RedisSessions(SessionStore):
    def __init__(self, settings: SessionMemorySettings) -> None:
        self._redis = RedisClient(settings)
        milliseconds = max(int(settings.session_minutes * 60_000), 1)
        self._limits = milliseconds, settings.max_sessions, MAX_VISITORS

    def recall(self, session_id: str) -> bytes | None:
        return self.start_recall([session_id])()[0]

    def start_recall(self, session_ids: Sequence[str]) -> Callable[[], list[bytes | None]]:
        return self._redis.start(_RECALL, *session_ids) if session_ids else list

    def remember(self, memories: dict[str, Memory]) -> None:
        values: list[str | bytes] = []
        for session_id, (visitor_keys, memory) in memories.items():
            values += session_id, " ".join(visitor_keys), memory
        if values:
            run_making_room(self._redis, _REMEMBER, *self._limits, *values)

    def erase(self, visitor_key: str) -> int:
        return int(self._redis.run(_ERASE, visitor_key))

    def close(self) -> None:
        self._redis.close()


def run_making_room(redis: RedisClient, script: Script, *arguments: object) -> Any:
    """Run a script that writes. If Redis is full, sessions are deleted until there is room."""
    while True:
        try:
            return redis.run(script, *arguments)
        except RedisFullError:
            if not redis.run(_SHED):
                raise
