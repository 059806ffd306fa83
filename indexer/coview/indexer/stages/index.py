"""Many markets laid out as one, with no calendar, so that the serving kernels can scan them."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.filters.fused import Filters
from coview.core.index.columns import Columns, Links, attach, new_columns
from coview.core.index.ids import MISSING
from coview.core.index.join import learned
from coview.core.index.layout import Arrays, Size, facts_of, line_bytes, words_for
from coview.core.index.market import room_for
from coview.core.index.masks import drop
from coview.core.index.writing import encode, write_listings
from coview.core.kernels.compile import kernel
from coview.core.model.session.features import FEATURES
from coview.core.model.session.model import SessionModel
from coview.core.model.snapshot import Snapshot, market_starts
from coview.core.parts import Array
from coview.core.ranking.guesses import GuessWeights
from coview.core.ranking.query import SHORTLIST, StripQuery
from coview.core.ranking.session import Weighed, weigh
from coview.core.ranking.views import Session
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import Sessions, offsets, spans
from coview.indexer.workers import Workers

# Training takes whole markets at random until it has this many listings.
MOST_LISTINGS = 500_000
_ALL = 2**64 - 1
_BLOCK_CASES = 500
_LONG_SCAN = 10_000

T = TypeVar("T")


class Shortlists(NamedTuple):
    """Of some cases, each padded to SHORTLIST with a score of minus infinity."""

    cases: Cases
    rows: Array
    scores: Array
    features: Array  # float32[cases, FEATURES, SHORTLIST]. Zero for a model with no history.

    @property
    def is_target(self) -> Array:
        return np.asarray(self.rows == self.cases.targets[:, None])

    def ranks(self) -> Array:
        """Each target's place from 1, losing every tie, or infinity beyond the shortlist."""
        own = np.where(self.is_target, self.scores, -np.inf).max(axis=1, keepdims=True)
        return np.where(own[:, 0] > -np.inf, (self.scores >= own).sum(axis=1), np.inf)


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
    def sampled(
        cls,
        listings: pa.Table,
        snapshot: Snapshot,
        sessions: Sessions,
        snapshot_rows: Array | None = None,
    ) -> "TrainingIndex":
        """Of the markets that the sessions saw. The snapshot has no say in which."""
        starts = market_starts(listings)
        if starts[-1] <= MOST_LISTINGS:
            return cls(listings, snapshot, snapshot_rows=snapshot_rows)
        seen = np.unique(np.searchsorted(starts, sessions.rows[-MOST_LISTINGS:], "right") - 1)
        order = np.random.default_rng(0).permutation(seen)
        before = offsets(np.diff(starts)[order])[:-1]
        return cls(listings, snapshot, np.sort(order[before < MOST_LISTINGS]), snapshot_rows)

    def log_rates(self, anchor: int) -> Array:
        return self._log_rates[self.facts[anchor]["currency"]]  # type: ignore[no-any-return]

    def session(self, views: Array) -> Session:
        return Session(views, self.lines[views], self.starts[:-1])

    def shortlists(
        self, model: SessionModel, cases: Cases, everywhere: bool = False
    ) -> Iterator[Weighed]:
        """As they are served, or else from all listings, the anchor among them."""
        snapshot, whole = self.snapshot, self._mask(0, self.size)
        mask_of = cache(lambda market: self._mask(*self.starts[market : market + 2].tolist()))
        for case in range(len(cases)):
            views, filters = cases.views(case), filters_of(cases, case)
            anchor, markets = int(views[-1]), self.markets[views]
            mask = whole
            if not everywhere:
                mask = mask_of(int(markets[-1])).copy()
                drop(mask, anchor)
            party_weight = snapshot.spare_weight if filters.guests else snapshot.party_weight
            weights = GuessWeights(
                snapshot.price_weight, party_weight, self.log_rates(anchor), guests=filters.guests
            )
            recent = views[markets == markets[-1]][:-1]
            query = StripQuery(anchor, recent, SHORTLIST // 2, 0, False, weights)
            yield _weigh(self.columns, filters, query, model, self.session(views), mask)

    def in_blocks(
        self,
        summarise: Callable[[Shortlists], T],
        model: SessionModel,
        cases: Cases,
        everywhere: bool = False,
    ) -> Iterator[T]:
        """`summarise` of one block of `shortlists` after another, worked out on every core."""

        def block(first: int) -> T:
            own = cases.where(slice(first, first + _BLOCK_CASES))
            rows = np.full((len(own), SHORTLIST), MISSING, np.int32)
            scores = np.full(rows.shape, -np.inf, np.float32)
            features = np.zeros((len(own), len(FEATURES), SHORTLIST), np.float32)
            for case, weighed in enumerate(self.shortlists(model, own, everywhere)):
                found = weighed.candidates.shortlist
                count = len(found.rows)
                rows[case, :count], scores[case, :count] = found
                if len(weighed.features):
                    features[case, :, :count] = weighed.features[:, :count]
            return summarise(Shortlists(own, rows, scores, features))

        # In a small market a case is mostly Python, and threads would only wait for each other.
        scanned = self.size if everywhere else self.sizes[self.markets[cases.anchors]]
        threads = None if len(cases) and np.mean(scanned) > _LONG_SCAN else 1
        return Workers(threads).map(block, zip(range(0, max(len(cases), 1), _BLOCK_CASES)))

    def ranks(self, model: SessionModel, cases: Cases, everywhere: bool = False) -> Array:
        return np.concatenate(list(self.in_blocks(Shortlists.ranks, model, cases, everywhere)))

    def served_ranks(self, model: SessionModel | None, cases: Cases) -> Array:
        """On the listing page, where the anchor alone is the query with no model or no views."""
        alone = (cases.firsts == cases.lasts) | (model is None)
        ranks, usual = np.empty(len(cases)), SessionModel.usual(self.snapshot)
        ranks[alone] = self.ranks(usual, cases.where(alone).from_anchor_alone())
        ranks[~alone] = self.ranks(model or usual, cases.where(~alone))
        return ranks

    def _mask(self, first: int, stop: int) -> Array:
        mask = np.zeros(words_for(self.size + 1), np.uint64)
        mask[first >> 6 : (stop >> 6) + 1] = _ALL
        mask[first >> 6] &= _ALL << (first & 63) & _ALL
        mask[stop >> 6] &= (1 << (stop & 63)) - 1
        return mask


@kernel(nogil=True)
def _weigh(
    columns: Columns,
    filters: Filters,
    query: StripQuery,
    model: SessionModel,
    session: Session,
    mask: Array,
) -> Weighed:
    """Nothing writes to a training index, so here the lock can be let go."""
    return weigh(columns, filters, query, model, session, mask, np.zeros(0, np.float32))


def filters_of(cases: Cases, case: int) -> Filters:
    check_in, nights, guests = cases.trips[case].item()
    return Filters(check_in=check_in, nights=nights, guests=guests)


def _inverse(rows: Array, size: int) -> Array:
    places = np.full(size, MISSING, np.int32)
    places[rows[rows != MISSING]] = np.flatnonzero(rows != MISSING)
    return places
