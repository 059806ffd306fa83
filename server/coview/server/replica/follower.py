"""One index, brought up to the ledger's head before every answer. This keeps the promise."""

import time
from contextlib import ExitStack
from typing import TypeAlias

from coview.core.index.index import Index
from coview.core.ledger.live import LiveIndex
from coview.core.pauses import pause
from coview.runtime.shared_call import SharedCall
from coview.runtime.telemetry import tracing
from coview.storage.ledger.following import Cursor
from coview.storage.ledger.ledger import Ledger
from coview.storage.ledger.sqlite import SqliteLedger
from coview.storage.sessions.sessions import SessionStore

# The calendar's age, and the memory of each session that was asked about.
_Head: TypeAlias = tuple[float, dict[str, bytes | None]]


class Follower:
    def __init__(self, index: Index, ledger: Ledger, sessions: SessionStore) -> None:
        self.index, self._sessions = index, sessions
        self.live = LiveIndex(index)
        self.cursor = Cursor(ledger, self.live.baseline, self.live.note)
        self._change_token = ledger.change_token if isinstance(ledger, SqliteLedger) else None
        self._last_token = b""
        self._rounds = SharedCall[str, _Head]()

    def load(self, flips_in_a_step: int) -> None:
        """Apply the ledger as it is now, in steps."""
        for _ in self.cursor.load():
            pause()
        while not self.live.flip(time.time(), flips_in_a_step):
            pause()

    def catch_up(self, session_id: str) -> tuple[float, bytes | None]:
        """Apply all that was acknowledged before now. Returns its age, and a session's memory."""
        token = self._change_token
        if token and token.is_still(self._last_token) and time.time() < self.live.next_expiry:
            return 0.0, self._sessions.recall(session_id) if session_id else None
        return self.read_head(session_id)

    def read_head(self, session_id: str = "") -> tuple[float, bytes | None]:
        # A read that began before this request arrived might miss a write, so it is not shared.
        age, memories = self._rounds.join(session_id, self._read)
        return age, memories.get(session_id)

    def _read(self, session_ids: list[str]) -> _Head:
        session_ids = [session_id for session_id in session_ids if session_id]
        token = self._change_token.read() if self._change_token else b""
        self._last_token = b""
        collect_memories = self._sessions.start_recall(session_ids)
        try:
            page, traces = self.cursor.catch_up()
        finally:
            memories = collect_memories()
        if traces:
            with ExitStack() as spans:
                for trace, listing_id in traces:
                    spans.enter_context(tracing.follow(trace, "flip", listing_id=listing_id))
                self.live.flip(time.time())
        else:
            self.live.flip(time.time())
        self._last_token = token
        return page.age or 0.0, dict(zip(session_ids, memories, strict=True))
