"""What each interest offers: its nearest eligible listings, across the markets that it scans."""

from typing import NamedTuple

import numpy as np

from coview.core.feed.replays import Interests
from coview.core.feed.scope import Scope
from coview.core.filters.fused import all_offers
from coview.core.index.columns import Columns
from coview.core.index.layout import FACT_BYTES
from coview.core.index.market import Market
from coview.core.index.masks import rows_of
from coview.core.index.scan import best, score
from coview.core.kernels.compile import kernel
from coview.core.parts import Array
from coview.core.ranking.adjustments import adjust, adjustments_of

# An interest offers this many, and then a ring of as many again.
NEAREST = 300

CANDIDATE = np.dtype(
    [
        ("row", np.int32),
        ("cluster", np.int32),
        # Stands for the listing in every replica, which its row does not if an event brought it.
        ("mark", np.int32),
        ("cosine", np.float32),
        ("market", np.int16),  # A place in `Gathered.markets`.
        ("interest", np.uint8),
        ("prominence", np.uint8),
    ],
    align=True,
)
_NO_CANDIDATES = np.zeros(0, CANDIDATE)


class Gathered(NamedTuple):
    candidates: Array
    markets: list[Market]
    eligible_count: int


def gather(scope: Scope, interests: Interests) -> Gathered:
    cache, every = scope.cache, list(range(len(interests.weights)))
    wanted = {scope.market: every} if scope.market else cache.markets_for(interests)
    found, eligible_count = [_NO_CANDIDATES], 0
    # Rises with each market, to what an interest's offers so far have already reached.
    floors = np.full(len(every), 1 - cache.space.ceiling, np.float32)
    for number, (market, scanning) in enumerate(wanted.items()):
        if filters := scope.filters(market):
            passing = all_offers(market.columns, filters)
            some, count = _offers(
                *(
                    market.columns,
                    passing.mask,
                    adjustments_of(passing, filters),
                    cache.prominence(market),
                    number,
                ),
                *(interests.centroids, sum(1 << interest for interest in scanning), floors),
            )
            found.append(some)
            eligible_count += count
    # Joined as bytes, since numpy takes far longer to compare the record types.
    joined = np.concatenate([some.view(np.uint8) for some in found]).view(CANDIDATE)
    return Gathered(joined, list(wanted), eligible_count)


@kernel(inline="always")
def mark_of(columns: Columns, row: int) -> int:
    mark: int = np.int64(columns.facts[row].cluster)  # type: ignore[assignment]
    if mark < 0:
        mark = 0
        for axis in range(FACT_BYTES, FACT_BYTES + 16):
            mark = (mark * 257 + columns.lines[row, axis]) & 0x7FFFFFFF
    return mark


@kernel()
def _offers(
    columns: Columns,
    mask: Array,
    adjustments: Array,
    prominence: Array,
    market: int,
    centroids: Array,
    scanning: int,
    floors: Array,
) -> tuple[Array, int]:
    """The market is filtered once. `scanning` has a bit for each interest that wants it."""
    rows = rows_of(mask)
    offers, filled = np.empty(len(centroids) * 2 * NEAREST, CANDIDATE), 0
    near = np.empty(len(rows), np.int32)
    for interest in range(len(centroids)):
        if not scanning >> interest & 1:
            continue
        cosines, floor, count = score(columns, rows, centroids[interest], 0.0), floors[interest], 0
        adjust(cosines, adjustments)
        for place in range(len(rows)):
            cosine = cosines[place]
            near[count], cosines[count] = rows[place], cosine
            count += cosine >= floor
        top, least = best(near[:count], cosines[:count], np.int64(2 * NEAREST)), np.float32(2)  # type: ignore[arg-type]
        for place, row in enumerate(top.rows):
            offer = offers[filled + place]
            offer.row, offer.cosine = row, top.scores[place]
            offer.market, offer.interest = market, interest
            offer.cluster, offer.mark = columns.facts[row].cluster, mark_of(columns, row)
            offer.prominence = prominence[row] if row < len(prominence) else 0
            least = min(least, top.scores[place])
        filled += len(top.rows)
        if len(top.rows) == 2 * NEAREST:
            floors[interest] = least
    return offers[:filled], len(rows)
