"""Sessions' memory is stored behind the request, in batches, so that no answer waits for it."""

import logging
import threading

from coview.core.errors import CoviewError
from coview.stores.erasures import visitor_key
from coview.stores.ledger.ledger import Ledger, Memory

_log = logging.getLogger(__name__)
# A write starts at once, unless the last one was this recent.
_SPACING = 0.01
# An idle store still forgets what has expired.
_IDLE = 10.0
_MAX_WAITING = 10_000


class Memories:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # Each stays here until it is stored, so that this process always reads its own writes.
        self.waiting: dict[str, Memory] = {}
        self._changing, self._storing = threading.Lock(), threading.Lock()
        self._wanted, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="memories", daemon=True)
        self._thread.start()

    def remember(self, session_id: str, visitor_id: str, memory: bytes) -> None:
        key = visitor_key(visitor_id)
        with self._changing:
            if earlier := self.waiting.get(session_id):
                self.waiting[session_id] = Memory(key or earlier.visitor_key, memory)
            elif len(self.waiting) < _MAX_WAITING:
                self.waiting[session_id] = Memory(key, memory)
        if not self._wanted.is_set():
            self._wanted.set()

    def store(self) -> None:
        with self._storing:
            batch = self.waiting.copy()
            try:
                self._ledger.remember(batch)
            finally:
                with self._changing:
                    self.waiting = {
                        session_id: memory
                        for session_id, memory in self.waiting.items()
                        if batch.get(session_id) is not memory
                    }

    def close(self) -> None:
        self._closing.set()
        self._wanted.set()
        self._thread.join()

    def _run(self) -> None:
        while True:
            closing = self._closing.is_set()
            if not closing:
                self._wanted.wait(_IDLE)
                self._wanted.clear()
            try:
                self.store()
            except CoviewError as error:
                _log.warning("Some sessions' memory was dropped: %s", error)
            if closing:
                return
            self._closing.wait(_SPACING)
