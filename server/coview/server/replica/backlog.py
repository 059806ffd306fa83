"""Records that have been read from the ledger, and wait to be applied to the index.

Reading a record is quick and applying it is not. So they wait here by market, and a request applies
only those that can change its answer.
"""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, nullcontext

from coview.core.ledger.changes import Part
from coview.core.ledger.entry import Key, listing_of
from coview.core.ledger.kinds import KINDS
from coview.core.ledger.kinds.listing import LISTING
from coview.core.ledger.live import LiveIndex
from coview.core.ledger.merge import decode
from coview.core.pauses import BULK, beside_requests, pause
from coview.runtime.telemetry import tracing
from coview.storage.ledger.ledger import Records

# Whoever else has something to apply waits for one batch of listings.
_BATCH_SECONDS, _PLACED_AT_ONCE = 0.005, 100
_SHORT_JOB = 100
_HANDOVER_SECONDS = 0.0001
_COLUMN_LETTERS = {kind.letter for kind in KINDS if kind.part is Part.COLUMNS}


class Backlog:
    """Any thread may use it. A listing stays here until its change shows in the index."""

    def __init__(self, live: LiveIndex) -> None:
        self._live, self._index = live, live.index
        self._records: dict[str, list[tuple[Key, bytes]]] = {}
        # By the market's name in lower case. Listings that are in none yet are under "".
        self.markets: dict[str, dict[str, None]] = defaultdict(dict)
        # For the two above, and for the index. Reading the ledger never waits for the second.
        self._filing, self._writing = threading.Lock(), threading.Lock()
        self._placing, self._long_turn = threading.Lock(), threading.Lock()
        self._next_expiry = live.next_expiry
        # Until the ledger has been applied once, its traces are of calls that ended long ago.
        self.is_loaded = False
        # Long work gives way to requests until this time.
        self.busy_until = 0.0
        # For each request that waits for its markets: when it begins to give way.
        self.hurries: list[float] = []

    def add(self, records: Records) -> None:
        with self._filing:
            waiting, new = self._records, []
            for record in records:
                listing_id = listing_of(key := record[0])
                if (earlier := waiting.get(listing_id)) is not None:
                    earlier.append(record)
                else:
                    waiting[listing_id] = [record]
                    new.append(listing_id)
                if key[0] == LISTING.letter:
                    for market in LISTING.markets(decode(*record)[0]):
                        self.markets[market.lower()][listing_id] = None
            self._file(new)

    def add_expired_holds(self) -> None:
        if time.time() < self._next_expiry:
            return
        with self._writing, self._filing:
            expired = self._live.note_expired_holds(time.time())
            for listing_id in expired:
                self._records.setdefault(listing_id, [])
            self._file(expired)
            self._next_expiry = self._live.next_expiry

    def is_described(self, listing_id: str) -> bool:
        return _change_columns(self._records.get(listing_id, ()))

    def apply_listings(self, listing_ids: Iterable[str], gives_way_at: float) -> None:
        self._apply([one for one in listing_ids if one in self._records], "", gives_way_at)

    def apply_markets(
        self, markets: Iterable[str], gives_way_at: float, until: float = math.inf
    ) -> None:
        """What waits now, and not what arrives meanwhile. The times are `time.monotonic`'s."""
        for market in markets:
            if waiting := self.markets.get(market):
                self._apply(list(waiting), market, gives_way_at, until)

    def _file(self, listing_ids: list[str]) -> None:
        exported = self._index.exported_markets(listing_ids)
        for listing_id, market in zip(listing_ids, exported, strict=True):
            self.markets[market.lower()][listing_id] = None
            if changed := self._index.changed_listing(listing_id):
                self.markets[changed.market.lower()][listing_id] = None

    def _apply(
        self, listing_ids: list[str], market: str, gives_way_at: float, until: float = math.inf
    ) -> None:
        # Long jobs take turns, so that only one of them is ever ahead of a short one.
        turn = self._long_turn if len(listing_ids) > _SHORT_JOB else nullcontext()
        described: list[str] = []
        while (listing_ids or described) and (start := time.monotonic()) < until:
            # After a restart every market waits, so giving way would only make them wait longer.
            # And a request in a hurry would wait for whoever pauses with the locks.
            hurries_until = max([gives_way_at, *self.hurries])
            with beside_requests(self.is_loaded and hurries_until <= start < self.busy_until, BULK):
                if listing_ids:
                    with turn:
                        described += self._apply_dates(listing_ids, market)
                        if listing_ids:
                            time.sleep(_HANDOVER_SECONDS)
                if len(described) >= _PLACED_AT_ONCE or (described and not listing_ids):
                    listing_ids += self._apply_columns(described[-_PLACED_AT_ONCE:], market)
                    del described[-_PLACED_AT_ONCE:]

    def _apply_dates(self, listing_ids: list[str], market: str) -> list[str]:
        """Takes some off the list. Returns those whose columns change, which it leaves alone."""
        applied, described = {}, []
        with self._writing, ExitStack() as spans:
            end = time.monotonic() + _BATCH_SECONDS
            while listing_ids and time.monotonic() < end:
                listing_id = listing_ids.pop()
                records = self._records.get(listing_id, [])[:]
                if _change_columns(records):
                    described.append(listing_id)
                    continue
                applied[listing_id] = self._note(records, spans)
                self._live.flip([listing_id], None, time.time())
            self._drop(applied, market)
        return described

    def _apply_columns(self, listing_ids: list[str], market: str) -> list[str]:
        """Returns those whose columns another thread has applied, since their dates may remain."""
        with self._placing, ExitStack() as spans:
            with self._writing:
                waiting = {one: self._records.get(one, [])[:] for one in listing_ids}
            ours = {one: records for one, records in waiting.items() if _change_columns(records)}
            applied = {one: self._note(records, spans) for one, records in ours.items()}
            placed = self._live.place(applied)
            with self._writing:
                self._live.flip(list(applied), placed, time.time())
                self._drop(applied, market)
        return [one for one in listing_ids if one not in ours]

    def _note(self, records: Records, spans: ExitStack) -> int:
        for record in records:
            entries, trace = decode(*record)
            if trace and self.is_loaded:
                listing_id = entries[0].event.listing_id
                spans.enter_context(tracing.follow(trace, "flip", listing_id=listing_id))
            self._live.note(entries)
            pause()
        return len(records)

    def _drop(self, applied: dict[str, int], market: str) -> None:
        self._next_expiry = self._live.next_expiry
        with self._filing:
            waiting = self.markets[market]
            for listing_id, count in applied.items():
                # More may have come meanwhile.
                if later := self._records.get(listing_id, [])[count:]:
                    self._records[listing_id] = later
                else:
                    self._records.pop(listing_id, None)
                    waiting.pop(listing_id, None)
            if not waiting:
                del self.markets[market]


def _change_columns(records: Records) -> bool:
    return any(key[0] in _COLUMN_LETTERS for key, _ in records)
