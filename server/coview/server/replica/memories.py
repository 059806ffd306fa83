"""Storing sessions' memory.

A quiet replica stores it before it answers, so that the next request finds it on any replica. A
busy one stores it behind the answers, in batches that are still far quicker than a traveller.
"""

import logging
import threading
import time

from coview.core.errors import CoviewError
from coview.storage.erasures import visitor_key
from coview.storage.sessions.sessions import MAX_VISITORS, Memory, SessionStore

_log = logging.getLogger(__name__)
# A replica is busy once it is `_BURST` memories ahead of this rate.
_QUIET_RATE, _BURST = 200, 500
_BATCH_SECONDS = 0.05
# An idle store still forgets what has expired.
_IDLE_SECONDS = 10.0
_MAX_WAITING = 10_000


class Memories:
    def __init__(self, sessions: SessionStore) -> None:
        self._sessions = sessions
        # Each stays here until it is stored, so that this process always reads its own writes.
        self.waiting: dict[str, Memory] = {}
        self._quiet_at = 0.0
        self._changing, self._storing = threading.Lock(), threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="memories", daemon=True)
        self._thread.start()

    def remember(self, session_id: str, visitor_id: str, memory: bytes) -> None:
        key, now = visitor_key(visitor_id), time.monotonic()
        keys = frozenset([key] if key else ())
        with self._changing:
            if earlier := self.waiting.get(session_id):
                keys |= earlier.visitor_keys
            if len(keys) <= MAX_VISITORS and (earlier or len(self.waiting) < _MAX_WAITING):
                self.waiting[session_id] = Memory(keys, memory)
            ahead = max(self._quiet_at - now, 0) * _QUIET_RATE
            self._quiet_at = now + min(ahead + 1, 2 * _BURST) / _QUIET_RATE
        if ahead < _BURST:
            self.store()

    def store(self) -> None:
        with self._storing:
            batch = self.waiting.copy()
            try:
                self._sessions.remember(batch)
            except CoviewError as error:
                _log.warning("Some sessions' memory was dropped: %s", error)
            with self._changing:
                self.waiting = {
                    session_id: memory
                    for session_id, memory in self.waiting.items()
                    if batch.get(session_id) is not memory
                }

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        stored_at = time.monotonic()
        while not self._closing.wait(_BATCH_SECONDS):
            if self.waiting or time.monotonic() > stored_at + _IDLE_SECONDS:
                self.store()
                stored_at = time.monotonic()
        if self.waiting:
            self.store()
