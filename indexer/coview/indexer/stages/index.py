"""Many markets laid out as one, with no calendar, so that the serving kernels can scan them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.filters.fused import Filters
from coview.core.index.columns import Links, attach, new_columns
from coview.core.index.ids import MISSING
from coview.core.index.join import learned
from coview.core.index.layout import Arrays, Size, facts_of, line_bytes, words_for
from coview.core.index.market import room_for
from coview.core.index.masks import drop
from coview.core.index.writing import encode, write_listings
from coview.core.model.session.model import SessionModel
from coview.core.model.snapshot import Snapshot, market_starts
from coview.core.parts import Array
from coview.core.ranking.guesses import GuessWeights
from coview.core.ranking.query import SHORTLIST, StripQuery
from coview.core.ranking.session import Weighed, weigh
from coview.core.ranking.views import Session
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import Sessions, offsets, spans

# Training takes whole markets at random until it has this many listings.
MOST_LISTINGS = 500_000
_ALL = 2**64 - 1


class TrainingIndex:
    def __init__(
        self,
        listings: pa.Table,
        snapshot: Snapshot,
        markets: Array | slice = slice(None),
        snapshot_rows: Array | None = None,
    ) -> None:
        """`snapshot_rows` are the listings' rows in a snapshot of other listings, or MISSING."""
        starts = market_starts(listings)
        firsts, self.sizes = starts[:-1][markets], np.diff(starts)[markets]
        rows, self.snapshot = spans(firsts, self.sizes).astype(np.int32), snapshot
        self.size, self.starts = len(rows), offsets(self.sizes).astype(np.int32)
        # For each of the listings: its row here, or MISSING.
        self.places = _inverse(rows, len(listings))
        self.markets = np.arange(len(firsts)).repeat(self.sizes)
        sources = rows if snapshot_rows is None else snapshot_rows[rows].astype(np.int32)
        links = Links.of(snapshot, _inverse(sources, len(snapshot.vectors)), sources)

        table = listings if self.size == len(listings) else listings.take(rows)
        facts, entries = encode(table)
        currencies = table["currency"].fill_null("").combine_chunks().dictionary_encode()
        facts["currency"] = pc.cast(currencies.indices, pa.uint16())
        # No rates are known here, so a price is compared only within its currency.
        self._log_rates = np.where(np.eye(len(currencies.dictionary)), 0, np.nan).astype("f4")
        room, line = room_for(self.size), line_bytes(snapshot.vectors.shape[1])
        arrays = Arrays.blank(Size(room, line, 1))
        self.lines, self.facts = arrays.lines, facts_of(arrays.lines)
        self.columns = new_columns(links, 0, 0, self.size)
        attach(self.columns, arrays)
        vectors = learned(snapshot, table, sources, facts, entries)
        write_listings(self.columns, 0, vectors, facts, entries)

    @classmethod
    def sampled(cls, listings: pa.Table, snapshot: Snapshot, sessions: Sessions) -> "TrainingIndex":
        """Of the markets that the sessions saw."""
        starts = market_starts(listings)
        if starts[-1] <= MOST_LISTINGS:
            return cls(listings, snapshot)
        seen = np.unique(np.searchsorted(starts, sessions.rows[-MOST_LISTINGS:], "right") - 1)
        order = np.random.default_rng(0).permutation(seen)
        before = offsets(np.diff(starts)[order])[:-1]
        return cls(listings, snapshot, np.sort(order[before < MOST_LISTINGS]))

    def log_rates(self, anchor: int) -> Array:
        return self._log_rates[self.facts[anchor]["currency"]]  # type: ignore[no-any-return]

    def session(self, views: Array) -> Session:
        return Session(views, self.lines[views], self.starts[:-1])

    def shortlists(
        self, model: SessionModel, cases: Cases, everywhere: bool = False
    ) -> Iterator[Weighed]:
        """As they are served, or else from all listings, the anchor among them."""
        snapshot, whole = self.snapshot, self._mask(0, self.size)
        for case in range(len(cases)):
            views, filters = cases.views(case), filters_of(cases, case)
            anchor, markets = int(views[-1]), self.markets[views]
            mask = whole
            if not everywhere:
                mask = self._mask(*self.starts[markets[-1] : markets[-1] + 2].tolist())
                drop(mask, anchor)
            party_weight = 0.0 if filters.guests else snapshot.party_weight
            weights = GuessWeights(snapshot.price_weight, party_weight, self.log_rates(anchor))
            recent = views[markets == markets[-1]][:-1]
            query = StripQuery(anchor, recent, SHORTLIST // 2, weights, 0, False)
            yield weigh(self.columns, filters, query, model, self.session(views), mask)

    def ranks(self, model: SessionModel, cases: Cases, everywhere: bool = False) -> Array:
        """Each target's place from 1, losing every tie, or infinity beyond the shortlist."""
        ranks = np.full(len(cases), np.inf)
        for case, weighed in enumerate(self.shortlists(model, cases, everywhere)):
            rows, scores = weighed.candidates.shortlist
            if len(own := scores[rows == cases.targets[case]]):
                ranks[case] = np.count_nonzero(scores >= own)
        return ranks

    def _mask(self, first: int, stop: int) -> Array:
        mask = np.zeros(words_for(self.size + 1), np.uint64)
        mask[first >> 6 : (stop >> 6) + 1] = _ALL
        mask[first >> 6] &= _ALL << (first & 63) & _ALL
        mask[stop >> 6] &= (1 << (stop & 63)) - 1
        return mask


def filters_of(cases: Cases, case: int) -> Filters:
    check_in, nights, guests = cases.trips[case].item()
    return Filters(check_in=check_in, nights=nights, guests=guests)


def _inverse(rows: Array, size: int) -> Array:
    places = np.full(size, MISSING, np.int32)
    places[rows[rows != MISSING]] = np.flatnonzero(rows != MISSING)
    return places
