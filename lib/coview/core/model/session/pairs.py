"""Facts about a session and a candidate that a dot product cannot see.

This one function gives the ranker's features in training and in serving.
"""

from enum import IntEnum, auto

import numpy as np

from coview.core.index.coviews import Links, place_of, source_of, span_of
from coview.core.index.filters import Filters
from coview.core.index.ids import MISSING
from coview.core.index.layout import Columns
from coview.core.index.scan import Scored, score
from coview.core.kernels.compile import kernel
from coview.core.model.session.views import Views, cosine
from coview.core.parts import Array
from coview.core.strip.caps import centre, squared_metres

# What the sessions say of each listing, as int8 sixteenths of a logarithm.
HISTORY = (
    "sessions",
    "lately",
    "trend",
    "surge",
    "market_share",
    "booked",
    "revisited",
    "reloaded",
)
_HISTORY = len(HISTORY)
_UNKNOWN = np.float32(-9)
# Room for the largest shortlist, four times over.
_SLOTS = 1024
# The trees' loops run in whole vectors, with no remainder.
_PADDING = 64


class F(IntEnum):
    """A weighted sum is by the views' shares of attention."""

    SCORE = 0
    BEHIND_BEST = auto()
    PLACE = auto()
    TERM = auto()
    QUERY_COSINE = auto()
    ANCHOR_COSINE = auto()
    PREVIOUS_COSINE = auto()
    BEST_COSINE = auto()
    MEAN_COSINE = auto()
    COVIEWS = auto()
    ANCHOR_COVIEWS = auto()
    BEST_COVIEWS = auto()
    COMPARED = auto()
    COMPARED_SHARE = auto()
    LINKED_VIEWS = auto()
    VIEWED = auto()
    ATTENTION = auto()
    AGE = auto()
    SAME_MARKET = auto()
    MARKET_ATTENTION = auto()
    SAME_HOST = auto()
    PRICE_RATIO = auto()
    PRICE_GAP = auto()
    SPARE_BEDS = auto()
    ANCHOR_NEARNESS = auto()
    NEARNESS = auto()
    VIEWS = auto()
    NEW_VIEWS = auto()
    LAST_STEP = auto()
    ANCHOR_SESSIONS = auto()
    HISTORY = auto()


FEATURES = (*(feature.name.lower() for feature in F if feature != F.HISTORY), *HISTORY)
_FEATURES = len(FEATURES)


@kernel()
def pair_features(
    columns: Columns,
    links: Links,
    history: Array,
    filters: Filters,
    borders: Array,
    views: Views,
    query: Array,
    shares: Array,
    found: Scored,
) -> Array:
    """float32[FEATURES, candidates and some padding]."""
    rows, scores = found
    table = np.zeros((_FEATURES, -(-len(rows) // _PADDING) * _PADDING), np.float32)
    markets, to_query = np.empty(len(rows), np.int32), score(columns, rows, query, 0.0)
    best, anchor, new_views = _UNKNOWN, views.facts[0], 0
    # Standing is among the market's unviewed listings, whatever else a shortlist may hold.
    rivals = np.empty(len(rows), np.float32)
    for place, row in enumerate(rows):
        markets[place] = place_of(borders, row)
        is_rival = markets[place] == views.markets[0]
        for viewed in views.rows:
            is_rival &= viewed != row
        rivals[place] = scores[place] if is_rival else _UNKNOWN
        best = max(best, rivals[place])
    for age in range(len(shares)):
        new_views += _is_latest(views.rows, age)
    last_step = cosine(views.vectors, np.int64(0), min(1, len(shares) - 1))  # type: ignore[arg-type]
    anchor_source = source_of(columns, links, views.rows[0])

    for place, row in enumerate(rows):
        own, home, source = table[:, place], columns.facts[row], source_of(columns, links, row)
        ahead = np.int32(0)
        for other in range(len(scores)):
            ahead += np.int32(rivals[other] > scores[place])
        own[F.SCORE.value], own[F.BEHIND_BEST.value] = scores[place], best - scores[place]
        own[F.PLACE.value], own[F.TERM.value] = ahead, home.term
        own[F.QUERY_COSINE.value] = to_query[place]
        own[F.SAME_MARKET.value] = markets[place] == views.markets[0]
        ratio = home.log_price - anchor.log_price
        comparable = home.currency == anchor.currency and not np.isnan(ratio)
        own[F.PRICE_RATIO.value] = ratio if comparable else _UNKNOWN
        party = np.float32(filters.guests or anchor.capacity)
        own[F.SPARE_BEDS.value] = home.capacity - party if home.capacity and party else _UNKNOWN
        own[F.VIEWS.value], own[F.NEW_VIEWS.value] = len(shares), new_views / len(shares)
        own[F.LAST_STEP.value] = last_step
        own[F.AGE.value] = own[F.BEST_COSINE.value] = own[F.PREVIOUS_COSINE.value] = _UNKNOWN
        if anchor_source != MISSING:
            own[F.ANCHOR_SESSIONS.value] = history[anchor_source, 0]
        if source != MISSING:
            for column in range(_HISTORY):
                own[F.HISTORY.value + column] = history[source, column]
    _add_views(table, columns, views, shares, rows, markets)
    _add_coviews(table, columns, links, history, views, shares, rows)
    return table


@kernel(inline="always")
def _is_latest(rows: Array, age: int) -> bool:
    """No later view is of the same listing."""
    latest = True
    for later in range(age):
        latest &= rows[later] != rows[age] or rows[age] == MISSING
    return latest


@kernel()
def _add_views(
    table: Array, columns: Columns, views: Views, shares: Array, rows: Array, markets: Array
) -> None:
    facts = columns.facts
    for age in range(len(shares) - 1, -1, -1):
        view, share, origin = views.facts[age], shares[age], centre(views.facts, age)
        cosines = score(columns, rows, views.vectors[age], 0.0)
        for place in range(len(rows)):
            own, home, alike = table[:, place], facts[np.uint32(rows[place])], cosines[place]
            nearness = np.float32(1e6) / (
                np.float32(1e6) + squared_metres(origin, home.latitude, home.longitude)
            )
            own[F.NEARNESS.value] += share * nearness
            own[F.MEAN_COSINE.value] += alike / np.float32(len(shares))
            if age == 0:
                own[F.ANCHOR_COSINE.value], own[F.ANCHOR_NEARNESS.value] = alike, nearness
            elif age == 1:
                own[F.PREVIOUS_COSINE.value] = alike
            if rows[place] == views.rows[age]:
                own[F.VIEWED.value] += 1
                own[F.ATTENTION.value] += share
                own[F.AGE.value] = age
            else:
                own[F.BEST_COSINE.value] = max(own[F.BEST_COSINE.value], alike)
                own[F.SAME_HOST.value] += np.float32((home.host == view.host) & (view.host != 0))
            if markets[place] == views.markets[age]:
                own[F.MARKET_ATTENTION.value] += share
                gap = abs(home.log_price - view.log_price)
                if home.currency == view.currency and gap > 0:
                    own[F.PRICE_GAP.value] += share * gap


@kernel()
def _add_coviews(
    table: Array,
    columns: Columns,
    links: Links,
    history: Array,
    views: Views,
    shares: Array,
    rows: Array,
) -> None:
    # An open-addressed table from a row of the snapshot to its place in the shortlist.
    keys, places = np.full(_SLOTS, MISSING, np.int32), np.empty(_SLOTS, np.int32)
    for place, row in enumerate(rows):
        source = source_of(columns, links, row)
        slot = _slot_of(keys, source)
        keys[slot], places[slot] = source, place
    for age in range(len(shares)):
        start, stop = span_of(columns, links, views.rows[age])
        if start == stop:
            continue
        rarity = np.exp(-history[source_of(columns, links, views.rows[age]), 0] / 16)
        latest = _is_latest(views.rows, age)
        for link in range(start, stop):
            slot = _slot_of(keys, links.rows[link])
            if keys[slot] != MISSING:
                own, term = table[:, places[slot]], links.terms[link]
                own[F.COVIEWS.value] += shares[age] * term
                own[F.ANCHOR_COVIEWS.value] += term * (age == 0)
                own[F.BEST_COVIEWS.value] = max(own[F.BEST_COVIEWS.value], term)
                if len(links.counts):
                    count = _from_half(links.counts[link])
                    own[F.COMPARED.value] += latest * count
                    own[F.COMPARED_SHARE.value] += shares[age] * count * rarity
                    own[F.LINKED_VIEWS.value] += (latest and count > 0) / len(shares)


@kernel(inline="always")
def _slot_of(keys: Array, key: int) -> int:
    slot = key * 40_503 >> 4 & _SLOTS - 1
    while keys[slot] != MISSING and keys[slot] != key:
        slot = slot + 1 & _SLOTS - 1
    return slot


@kernel(inline="always")
def _from_half(bits: int) -> float:
    """A positive float16, which numba cannot read."""
    return np.uint32(bits << 13).view(np.float32) * np.float32(2.0**112)  # type: ignore[return-value]
