"""One index, brought up to the ledger's head before every answer. This keeps the promise."""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from coview.core.errors import InputError
from coview.core.index.index import Index
from coview.core.ledger.live import LiveIndex
from coview.core.ledger.misspelt_ids import refuse_misspelt_ids
from coview.core.pauses import pause
from coview.runtime.shared_call import SharedCall
from coview.server.replica.backlog import Backlog
from coview.storage.ledger.following import Cursor
from coview.storage.ledger.ledger import Ledger
from coview.storage.ledger.sqlite import SqliteLedger
from coview.storage.sessions.sessions import SessionStore
from coview.v1.inventory_pb2 import Event

# A request applies what it needs at full speed for this long, and then gives way to the others.
_HURRY_SECONDS = 0.05


class _Head(NamedTuple):
    calendar_age: float
    # Of each session that was asked about.
    memories: dict[str, bytes | None]


class Follower:
    def __init__(self, index: Index, ledger: Ledger, sessions: SessionStore) -> None:
        self.index, self._sessions = index, sessions
        live = LiveIndex(index)
        self.baseline, self.backlog = live.baseline, Backlog(live)
        self.catalogue = live.catalogue
        self.cursor = Cursor(ledger, self.baseline, self.backlog.add)
        self._change_token = ledger.change_token if isinstance(ledger, SqliteLedger) else None
        self._last_token = b""
        self._reads = SharedCall[str, _Head]()

    def __contains__(self, listing_id: object) -> bool:
        """Whether the index has a listing, or is about to."""
        return self.backlog.is_described(str(listing_id)) or str(listing_id) in self.index

    def check_ids(self, events: Sequence[Event]) -> None:
        try:
            refuse_misspelt_ids(events, self)
        except InputError:
            # The listing may have been created a moment ago.
            self.catch_up()
            refuse_misspelt_ids(events, self)

    def load(self) -> None:
        """Read the ledger as it is now into the backlog."""
        for _ in self.cursor.load():
            pause()

    def catch_up(self, session_id: str = "") -> tuple[float, bytes | None]:
        """Read all that was acknowledged before now. Returns its age, and a session's memory."""
        self.backlog.add_expired_holds()
        token = self._change_token
        if token and token.is_still(self._last_token):
            return 0.0, self._sessions.recall(session_id) if session_id else None
        # A read that began before this request arrived might miss a write, so it is not shared.
        head = self._reads.join(session_id, self._read)
        return head.calendar_age, head.memories.get(session_id)

    def apply_for_request(self, listing_ids: Sequence[str] | None) -> None:
        """Apply what was read of these listings and their markets, or else of all."""
        backlog, index = self.backlog, self.index
        gives_way_at = time.monotonic() + _HURRY_SECONDS
        markets: Iterable[str] = list(backlog.markets)
        if listing_ids is not None:
            # First, since an event may have created or moved them.
            backlog.apply_listings(listing_ids, gives_way_at)
            markets = {index.find(one)[0].name.lower() for one in listing_ids if one in index}
        backlog.hurries.append(gives_way_at)
        try:
            backlog.apply_markets(markets, gives_way_at)
        finally:
            backlog.hurries.remove(gives_way_at)

    def apply_behind(self, seconds: float) -> None:
        """Apply what no request has asked for yet, for at most so long."""
        backlog, until = self.backlog, time.monotonic() + seconds
        if backlog.hurries and not backlog.is_loaded:
            # Their markets come first.
            time.sleep(min(seconds, _HURRY_SECONDS))
            return
        backlog.apply_markets(list(backlog.markets), gives_way_at=0, until=until)
        backlog.is_loaded |= time.monotonic() < until

    def _read(self, session_ids: list[str]) -> _Head:
        session_ids = [session_id for session_id in session_ids if session_id]
        token = self._change_token.read() if self._change_token else b""
        self._last_token = b""
        collect_memories = self._sessions.start_recall(session_ids)
        try:
            page = self.cursor.catch_up()
        finally:
            memories = collect_memories()
        self._last_token = token
        return _Head(page.age or 0.0, dict(zip(session_ids, memories, strict=True)))
