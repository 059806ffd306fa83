"""Popular homes: engagement for each impression, lifted for those free soon and nearly full."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import filterfalse
from typing import NamedTuple, TypeAlias

import numpy as np

from coview.core.feed.cache import FeedCache
from coview.core.feed.candidates import mark_of
from coview.core.feed.interests import WEIGHTS
from coview.core.feed.lanes import luck
from coview.core.feed.scope import HomeSet, Scope
from coview.core.feed.state import Count
from coview.core.filters.fused import all_offers
from coview.core.index.columns import Columns
from coview.core.index.layout import NIGHTS
from coview.core.index.market import Market
from coview.core.index.masks import rows_of
from coview.core.index.scan import best
from coview.core.kernels.compile import kernel
from coview.core.parts import Array
from coview.core.ranking.adjustments import adjustments_of

DAYS = 10
DAILY_DECAY = 0.85
# The prior counts as this many impressions.
PRIOR_IMPRESSIONS = 5
# Each run of this many is put in an order of the visitor's own, so the first ten are a draw of it.
DRAWN_FROM = 30
PROXIMITY_FLOOR = 0.6
SCARCITY_LIFT = 0.3

# Scarce is fewer open nights than this, in the weeks from the next one.
_FEW_NIGHTS, _SCARCITY_WINDOW = 15, 60
# The calendar is read for the listings with the best rates, this many at a time.
_SHORTLIST = 10 * DRAWN_FROM
# A rate is multiplied by this to the power of its boost.
_BOOST_FACTOR = np.float32(10)
_NO_RATES = np.zeros(0, np.float32)

# From a stamp and a first day: a later stamp, and all the counts of each listing changed between.
CountsSince: TypeAlias = Callable[[int, int], tuple[int, list[Count]]]


class Popular(NamedTuple):
    score: float
    luck: float
    cluster: int
    market: Market
    row: int


class Popularity:
    """Each listing's rate on one day. It follows the store's counts, a page for each request."""

    def __init__(self, cache: FeedCache, today: int) -> None:
        self.today, self._cache = today, cache
        snapshot = cache.index.snapshot
        self._most_sessions = int(snapshot.sessions.max(initial=0))
        self._stamp, self._following = 0, threading.RLock()
        self._rates: dict[str, Array] = {}
        # The best rate in each market, which says where to look first.
        self._tops = defaultdict[str, float](float)
        for name, rows in snapshot.market_rows.items():
            self._tops[name] = float(self._prior(snapshot.sessions[rows].max()))

    def follow(self, counts_since: CountsSince) -> None:
        with self._following:
            stamp, counts = counts_since(self._stamp, self.today - DAYS + 1)
            totals: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
            for listing_id, day, tenths, impressions in counts:
                weight = DAILY_DECAY ** max(self.today - day, 0)
                totals[listing_id][0] += weight * tenths / 10
                totals[listing_id][1] += weight * impressions
            sums = np.array(list(totals.values()))
            located = self._cache.index.locate(list(totals)) if totals else {}
            for market, (places, rows) in located.items():
                rates, (engagement, shown) = self.rates(market), sums[places].T
                prior = self._prior(self._cache.sessions(market, rows))
                rates[rows] = (engagement + PRIOR_IMPRESSIONS * prior) / (shown + PRIOR_IMPRESSIONS)
                self._tops[market.name] = float(rates.max())
            self._stamp = stamp

    def rates(self, market: Market) -> Array:
        if len(self._rates.setdefault(market.name, _NO_RATES)) < market.size:
            with self._following:
                rates = self._rates[market.name]
                added = self._cache.sessions(market, np.arange(len(rates), market.size))
                self._rates[market.name] = np.concatenate([rates, self._prior(added)])
        return self._rates[market.name]

    def markets(self) -> list[str]:
        """The most promising first."""
        return sorted(self._cache.index.market_names(), key=self._tops.__getitem__, reverse=True)

    def _prior(self, sessions: Array) -> Array:
        """From the build's log: the most seen listing is expected to earn a view each time."""
        prior: Array = WEIGHTS["view"] * np.sqrt((sessions + 1) / (self._most_sessions + 1))
        return prior.astype(np.float32)


class PopularList:
    """Every listing that a scope allows, in turn. `dealt` have been shown from it already."""

    def __init__(self, scope: Scope, popularity: Popularity, seed: int, dealt: int) -> None:
        self._scope, self._popularity, self._seed, self._dealt = scope, popularity, seed, dealt
        self._markets = [scope.market.name] if scope.market else popularity.markets()
        self._listed: dict[Market, list[Array]] = defaultdict(list)
        self.eligible_count = 0

    def draw(self, shown: HomeSet, passed_over: set[int]) -> Iterator[Popular]:
        """What was shown is not ranked again, so its own impressions cannot reorder later pages."""
        dealt = self._dealt
        while shortlist := self._shortlist(shown, _SHORTLIST - dealt % _SHORTLIST):
            homes: dict[int, Popular] = {}
            for one in sorted(shortlist, key=lambda one: (-one.score, one.luck)):
                if one.cluster not in passed_over:
                    homes.setdefault(one.cluster, one)
            ranked = list(homes.values())
            for stop in range(
                DRAWN_FROM - dealt % DRAWN_FROM, len(ranked) + DRAWN_FROM, DRAWN_FROM
            ):
                yield from sorted(ranked[max(stop - DRAWN_FROM, 0) : stop], key=lambda x: x.luck)
            dealt = 0

    def _shortlist(self, shown: HomeSet, size: int) -> list[Popular]:
        """The best rates not yet listed. It forgets the markets that have nothing left."""
        scope, floor, eligible_count = self._scope, -1.0, 0
        found: list[tuple[Market, Array, Array]] = []
        rates, spent = _NO_RATES, set()
        for name in self._markets:
            if len(found) >= DRAWN_FROM and len(rates) >= size:
                break
            market, count = scope.cache.index.market(name), 0
            if filters := scope.filters(market):
                out = [filters.excluded, shown.rows_in(market), *self._listed[market]]
                filters = filters._replace(excluded=np.concatenate(out))
                own = self._popularity.rates(market)
                passing = all_offers(market.columns, filters)
                adjustments = adjustments_of(passing, filters)
                rows, top, count = _leaders(passing.mask, adjustments, own, floor, size)
            if not count:
                spent.add(name)
                continue
            eligible_count += count
            found.append((market, rows, top))
            rates = np.sort(np.concatenate([rates, top]))[-size:]
            floor = float(rates[0]) if len(rates) == size else floor
        self._markets = list(filterfalse(spent.__contains__, self._markets))
        self.eligible_count = self.eligible_count or eligible_count

        shortlist: list[Popular] = []
        # Of the rates that tie for last place, those of the first markets.
        ties = size - int(np.count_nonzero(rates > floor))
        for market, rows, top in found:
            kept = top > floor
            tied = np.flatnonzero(top == floor)[:ties]
            kept[tied], ties = True, ties - len(tied)
            if len(rows := rows[kept]):
                self._listed[market].append(rows)
                today = market.today() if market.profile.has_calendar else -1
                columns = _scored(
                    market.columns, rows, top[kept], today, scope.cache.space.lead_days, self._seed
                )
                each = zip(*(column.tolist() for column in columns), rows.tolist(), strict=True)
                shortlist += [Popular(a, b, cluster, market, row) for a, b, cluster, row in each]
        return shortlist


@kernel()
def _leaders(
    mask: Array, adjustments: Array, rates: Array, floor: float, size: int
) -> tuple[Array, Array, int]:
    """The eligible rows with the best rates above a floor, those rates, and the eligible count."""
    rows = rows_of(mask)
    own, count = np.empty(len(rows), np.float32), 0
    for place, row in enumerate(rows):
        rate = rates[row] if row < len(rates) else np.float32(0)
        if len(adjustments):
            rate *= _BOOST_FACTOR ** adjustments[place]
        rows[count], own[count] = row, rate
        count += int(rate > floor)
    top = best(rows[:count], own[:count], size)
    return top.rows, top.scores, len(rows)


@kernel()
def _scored(
    columns: Columns, rows: Array, rates: Array, today: int, lead_days: float, seed: int
) -> tuple[Array, Array, Array]:
    """Scores, luck and clusters. `today` is -1 where no night is known."""
    scores, lucks = np.empty(len(rows)), np.empty(len(rows))
    clusters = np.empty(len(rows), np.int32)
    first = NIGHTS + max(today - columns.first_day, 0)
    for place, row in enumerate(rows):
        scores[place] = rates[place]
        if today >= 0:
            scores[place] *= _calendar_terms(columns.bits, row, first, lead_days)
        lucks[place] = luck(seed, mark_of(columns, row))
        clusters[place] = columns.facts[row].cluster
    return scores, lucks, clusters


@kernel()
def _calendar_terms(bits: Array, row: int, first: int, lead_days: float) -> float:
    word, bit, plane = row >> 6, np.uint64(1) << np.uint64(row & 63), first
    while plane < len(bits) and not bits[plane, word] & bit:
        plane += 1
    proximity = PROXIMITY_FLOOR + (1 - PROXIMITY_FLOOR) * 0.5 ** ((plane - first) / lead_days)
    open_nights = 0
    for later in range(plane, min(plane + _SCARCITY_WINDOW, len(bits))):
        open_nights += bits[later, word] & bit != 0
        if open_nights == _FEW_NIGHTS:
            break
    scarcity = 1 + SCARCITY_LIFT * (1 - open_nights / _FEW_NIGHTS)
    return proximity * scarcity  # type: ignore[no-any-return]
