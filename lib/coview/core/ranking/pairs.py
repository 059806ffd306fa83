"""Facts about a session and a candidate that a dot product cannot see.

This one function gives the ranker's features in training and in serving.
"""

import numpy as np

from coview.core.filters.filter import stay_of
from coview.core.filters.fused import Filters
from coview.core.index.columns import Columns
from coview.core.index.coviews import place_of, source_of, span_of
from coview.core.index.ids import MISSING
from coview.core.index.pricing import log_nightly_prices
from coview.core.index.scan import Scored, score
from coview.core.kernels.compile import kernel
from coview.core.model.session.features import FEATURES, F
from coview.core.model.session.trees import LANES
from coview.core.parts import Array
from coview.core.ranking.caps import centre, squared_metres
from coview.core.ranking.views import Views, cosine

_FEATURES = len(FEATURES)
_UNKNOWN = np.float32(-9)
# Room for the largest shortlist, four times over.
_SLOTS = 1024


@kernel()
def pair_features(
    columns: Columns,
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
    table = np.zeros((_FEATURES, -(-len(rows) // LANES) * LANES), np.float32)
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
        # The server has no rows for another market's views, so it cannot tell their repeats.
        new_views += views.markets[age] != views.markets[0] or _is_latest(views.rows, age)
    last_step = cosine(views.vectors, np.int64(0), min(1, len(shares) - 1))  # type: ignore[arg-type]
    anchor_source = source_of(columns, views.rows[0])
    prices = log_nightly_prices(columns, rows, stay_of(filters, 0))

    for place, row in enumerate(rows):
        home, source = columns.facts[row], source_of(columns, row)
        ahead = np.int32(0)
        for other in range(len(scores)):
            ahead += np.int32(rivals[other] > scores[place])
        table[F.SCORE.value, place] = scores[place]
        table[F.BEHIND_BEST.value, place] = best - scores[place]
        table[F.PLACE.value, place], table[F.TERM.value, place] = ahead, home.term
        table[F.QUERY_COSINE.value, place] = to_query[place]
        table[F.SAME_MARKET.value, place] = markets[place] == views.markets[0]
        ratio = prices[place] - anchor.log_price
        comparable = home.currency == anchor.currency and not np.isnan(ratio)
        table[F.PRICE_RATIO.value, place] = ratio if comparable else _UNKNOWN
        party = np.float32(filters.guests or anchor.capacity)
        table[F.SPARE_BEDS.value, place] = (
            home.capacity - party if home.capacity and party else _UNKNOWN
        )
        table[F.VIEWS.value, place] = len(shares)
        table[F.NEW_VIEWS.value, place] = new_views / len(shares)
        table[F.LAST_STEP.value, place] = last_step
        for feature in F.AGE.value, F.BEST_COSINE.value, F.PREVIOUS_COSINE.value:
            table[feature, place] = _UNKNOWN
        if anchor_source != MISSING:
            table[F.ANCHOR_SESSIONS.value, place] = history[anchor_source, 0]
        if source != MISSING:
            for column in range(history.shape[1]):
                table[F.HISTORY.value + column, place] = history[source, column]
    _add_views(table, columns, views, shares, rows, markets, prices)
    _add_coviews(table, columns, history, views, shares, rows)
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
    table: Array,
    columns: Columns,
    views: Views,
    shares: Array,
    rows: Array,
    markets: Array,
    prices: Array,
) -> None:
    facts = columns.facts
    for age in range(len(shares) - 1, -1, -1):
        view, share, origin = views.facts[age], shares[age], centre(views.facts, age)
        cosines = score(columns, rows, views.vectors[age], 0.0)
        for place in range(len(rows)):
            home, alike = facts[np.uint32(rows[place])], cosines[place]
            nearness = np.float32(1e6) / (
                np.float32(1e6) + squared_metres(origin, home.latitude, home.longitude)
            )
            table[F.NEARNESS.value, place] += share * nearness
            table[F.MEAN_COSINE.value, place] += alike / np.float32(len(shares))
            if age == 0:
                table[F.ANCHOR_COSINE.value, place] = alike
                table[F.ANCHOR_NEARNESS.value, place] = nearness
            elif age == 1:
                table[F.PREVIOUS_COSINE.value, place] = alike
            if rows[place] == views.rows[age]:
                table[F.VIEWED.value, place] += 1
                table[F.ATTENTION.value, place] += share
                table[F.AGE.value, place] = age
            else:
                table[F.BEST_COSINE.value, place] = max(table[F.BEST_COSINE.value, place], alike)
                table[F.SAME_HOST.value, place] += np.float32(
                    (home.host == view.host) & (view.host != 0)
                )
            if markets[place] == views.markets[age]:
                table[F.MARKET_ATTENTION.value, place] += share
                gap = abs(prices[place] - view.log_price)
                if home.currency == view.currency and gap > 0:
                    table[F.PRICE_GAP.value, place] += share * gap


@kernel()
def _add_coviews(
    table: Array,
    columns: Columns,
    history: Array,
    views: Views,
    shares: Array,
    rows: Array,
) -> None:
    # An open-addressed table from a row of the snapshot to its place in the shortlist.
    keys, places = np.full(_SLOTS, MISSING, np.int32), np.empty(_SLOTS, np.int32)
    for place, row in enumerate(rows):
        source = source_of(columns, row)
        slot = _slot_of(keys, source)
        keys[slot], places[slot] = source, place
    for age in range(len(shares)):
        start, stop = span_of(columns, views.rows[age])
        if start == stop:
            continue
        rarity = np.exp(-history[source_of(columns, views.rows[age]), 0] / 16)
        latest = _is_latest(views.rows, age)
        for link in range(start, stop):
            slot = _slot_of(keys, columns.coview_rows[link])
            if keys[slot] != MISSING:
                place, term = places[slot], columns.coview_terms[link]
                table[F.COVIEWS.value, place] += shares[age] * term
                table[F.ANCHOR_COVIEWS.value, place] += term * (age == 0)
                table[F.BEST_COVIEWS.value, place] = max(table[F.BEST_COVIEWS.value, place], term)
                if len(columns.coview_counts):
                    count = _from_half(columns.coview_counts[link])
                    table[F.COMPARED.value, place] += latest * count
                    table[F.COMPARED_SHARE.value, place] += shares[age] * count * rarity
                    table[F.LINKED_VIEWS.value, place] += (latest and count > 0) / len(shares)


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
