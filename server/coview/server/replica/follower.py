"""One index, brought up to the ledger's head before every answer. This keeps the promise."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack

from coview.core.errors import UnavailableError
from coview.core.index.index import Index
from coview.core.ledger.live import LiveIndex
from coview.stores.ledger.following import Cursor
from coview.stores.ledger.ledger import Ledger, Page
from coview.stores.ledger.sqlite import SqliteLedger
from coview.stores.telemetry import tracing

_FLIPS_IN_A_STEP = 4


class _Round:
    """One read of the head, shared by the requests that arrived before it began."""

    __slots__ = ("outcome", "running", "session_ids")
    outcome: Page | Exception

    def __init__(self) -> None:
        self.session_ids: list[str] = []
        self.running = threading.Lock()
        self.running.acquire()


class Follower:
    def __init__(self, index: Index, ledger: Ledger) -> None:
        self.index = index
        self.live = LiveIndex(index)
        self.cursor = Cursor(ledger, self.live.baseline, self.live.note)
        self._embedded = ledger if isinstance(ledger, SqliteLedger) else None
        self._heard = b""
        self._next: _Round | None = None
        self._joining, self._reading = threading.Lock(), threading.Lock()

    def load(self, pause: Callable[[], None]) -> None:
        """Apply the whole ledger, in steps with a `pause` after each."""
        for _ in self.cursor.load():
            pause()
        while not self.live.flip(time.time(), _FLIPS_IN_A_STEP):
            pause()

    def catch_up(self, session_id: str) -> tuple[float, bytes | None]:
        """Apply all that was acknowledged before now. Returns its age, and a session's memory."""
        embedded = self._embedded
        if embedded and embedded.bell[:] == self._heard and time.time() < self.live.next_expiry:
            return 0.0, embedded.sessions.recall(session_id) if session_id else None
        return self.read_head(session_id)

    def read_head(self, session_id: str = "") -> tuple[float, bytes | None]:
        with self._joining:
            leads = self._next is None
            shared = self._next = self._next or _Round()
            place = len(shared.session_ids)
            if session_id:
                shared.session_ids.append(session_id)
        if leads:
            self._lead(shared)
        else:
            with shared.running:
                pass
        page = shared.outcome
        if isinstance(page, Exception):
            raise UnavailableError(str(page)) from page
        return page.age or 0.0, page.memories[place] if session_id else None

    def _lead(self, shared: _Round) -> None:
        try:
            with self._reading:
                # A request that arrives from here on might miss a write, so it starts a new round.
                with self._joining:
                    self._next = None
                shared.outcome = self._read(shared.session_ids)
        except Exception as error:
            shared.outcome = error
        finally:
            shared.running.release()

    def _read(self, session_ids: list[str]) -> Page:
        bell = self._embedded.bell[:] if self._embedded else b""
        self._heard = b""
        page, traces = self.cursor.catch_up(session_ids)
        if traces:
            with ExitStack() as spans:
                for trace, listing_id in traces:
                    spans.enter_context(tracing.follow(trace, "flip", listing_id=listing_id))
                self.live.flip(time.time())
        else:
            self.live.flip(time.time())
        self._heard = bell
        return page
