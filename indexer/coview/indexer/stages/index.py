"""Many markets laid out as one, with no calendar, so that the serving kernels can scan them."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.filters.fused import Filters
from coview.core.index.columns import Links, attach, new_columns
from coview.core.index.ids import MISSING
from coview.core.index.join import learned
from coview.core.index.layout import FACT_BYTES, Arrays, Size, facts_of, line_bytes, words_for
from coview.core.index.market import room_for
from coview.core.index.masks import mask_of
from coview.core.index.writing import encode, write_listings
from coview.core.model.blend import unit
from coview.core.model.session.features import FEATURES
from coview.core.model.session.model import SessionModel
from coview.core.model.snapshot import Snapshot, market_starts
from coview.core.parts import Array
from coview.core.ranking.query import SHORTLIST
from coview.indexer.behaviour.neighbourhoods import Neighbourhoods
from coview.indexer.score.terms import TrainingJob
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import Sessions, offsets, spans
from coview.indexer.stages.scanning import CaseArrays, Pools, Setting, weigh_cases
from coview.indexer.workers import Workers

# Training takes whole markets at random until it has this many listings.
MOST_LISTINGS = 500_000
_BLOCK_CASES = 250
_POOL = 1500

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
        threads: int | None = None,
    ) -> None:
        """`snapshot_rows` are the listings' rows in a snapshot of other listings, or MISSING."""
        starts, self._workers = market_starts(listings), Workers(threads)
        firsts, self.sizes = starts[:-1][markets], np.diff(starts)[markets]
        rows, self.snapshot = spans(firsts, self.sizes).astype(np.int32), snapshot
        self.size, self.starts = len(rows), offsets(self.sizes).astype(np.int32)
        # For each of the listings: its row here, or MISSING.
        self.places = _inverse(rows, len(listings))
        self.markets = np.arange(len(firsts), dtype=np.int32).repeat(self.sizes)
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
        job: TrainingJob,
        snapshot: Snapshot,
        sessions: Sessions,
        snapshot_rows: Array | None = None,
    ) -> "TrainingIndex":
        """Of the markets that the sessions saw. The snapshot has no say in which."""
        starts = market_starts(job.listings)
        markets = np.arange(len(starts) - 1)
        if starts[-1] > MOST_LISTINGS:
            seen = np.unique(np.searchsorted(starts, sessions.rows[-MOST_LISTINGS:], "right") - 1)
            order = np.random.default_rng(0).permutation(seen)
            before = offsets(np.diff(starts)[order])[:-1]
            markets = np.sort(order[before < MOST_LISTINGS])
        return cls(job.listings, snapshot, markets, snapshot_rows, job.settings.threads)

    def log_rates(self, anchor: int) -> Array:
        return self._log_rates[self.facts[anchor]["currency"]]  # type: ignore[no-any-return]

    def in_blocks(
        self,
        summarise: Callable[[Shortlists], T],
        model: SessionModel,
        cases: Cases,
        pools: Pools | None = None,
        featured: bool = True,
    ) -> Iterator[T]:
        """`summarise` of the shortlists of one block of cases after another.

        They are as they are served, from the anchor's market, unless `pools` are given.
        """
        snapshot = self.snapshot
        pools = pools or Pools(np.zeros((0, words_for(self.size)), np.uint64), self.markets)
        weights = map(float, (snapshot.price_weight, snapshot.party_weight, snapshot.spare_weight))
        setting = Setting(self.starts, self.markets, self._log_rates, *weights)

        def block(first: int) -> T:
            own = cases.where(slice(first, first + _BLOCK_CASES))
            rows = np.full((len(own), SHORTLIST), MISSING, np.int32)
            scores = np.full(rows.shape, -np.inf, np.float32)
            features = np.zeros((len(own), len(FEATURES) * featured, SHORTLIST), np.float32)
            found = rows, scores, features
            weigh_cases(self.columns, setting, Filters(), model, pools, arrays_of(own), *found)
            return summarise(Shortlists(own, *found))

        return self._workers.map(block, zip(range(0, max(len(cases), 1), _BLOCK_CASES)))

    def ranks(self, model: SessionModel, cases: Cases, everywhere: bool = False) -> Array:
        """`everywhere` ranks all listings, the anchor among them."""
        pools = self._one_pool if everywhere else None
        blocks = self.in_blocks(Shortlists.ranks, model, cases, pools, featured=False)
        return np.concatenate(list(blocks))

    def served_ranks(self, model: SessionModel | None, cases: Cases) -> Array:
        """On the listing page, where the anchor alone is the query with no model or no views."""
        alone = (cases.firsts == cases.lasts) | (model is None)
        ranks, usual = np.empty(len(cases)), SessionModel.usual(self.snapshot)
        ranks[alone] = self.ranks(usual, cases.where(alone).from_anchor_alone())
        ranks[~alone] = self.ranks(model or usual, cases.where(~alone))
        return ranks

    def near_pools(self) -> Pools:
        """For shortlists from all listings, at a fraction of a scan's cost. They miss a few rows.

        Listings with near vectors share a pool, of those that score best for their mean.
        """
        if self.size <= 2 * _POOL:
            return self._one_pool
        vectors, whole = self.vectors(np.arange(self.size)), np.array([0, self.size])
        near = Neighbourhoods.of(vectors, np.ones(self.size), whole, np.random.default_rng(0))
        means = unit(np.add.reduceat(vectors[near.members], near.sampler.market_starts[:-1]))
        scores = means @ vectors.T + self.facts["term"][: self.size]
        best = np.argpartition(scores, -_POOL, axis=1)[:, -_POOL:]
        masks = np.array([mask_of(rows, words_for(self.size)) for rows in best.astype(np.int32)])
        return Pools(masks, near.numbers)

    def vectors(self, rows: Array) -> Array:
        return np.asarray(self.lines[rows, FACT_BYTES:] * self.facts["scale"][rows, None])

    @cached_property
    def _one_pool(self) -> Pools:
        mask = mask_of(np.arange(self.size, dtype=np.int32), words_for(self.size))
        return Pools(mask[None], np.zeros(self.size, np.int32))


def arrays_of(cases: Cases) -> CaseArrays:
    fields = cases.firsts, cases.lasts, cases.trips
    return CaseArrays(cases.rows, *map(np.ascontiguousarray, fields))


def _inverse(rows: Array, size: int) -> Array:
    places = np.full(size, MISSING, np.int32)
    places[rows[rows != MISSING]] = np.flatnonzero(rows != MISSING)
    return places
