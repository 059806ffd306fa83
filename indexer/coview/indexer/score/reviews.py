"""What guests' reviews say of each listing. A site with no log has nothing else to go by."""

import numpy as np
import pyarrow as pa

from coview.core.model.snapshot import market_starts
from coview.core.parts import Array
from coview.indexer.inputs.reviews import Reviews

REVIEW_TERMS = ("reviews", "poor_rating")

_HALF_LIFE_DAYS = 180
# Without dates, this share of a listing's reviews is taken to be recent.
_RECENT_SHARE = 0.2
# So few recent reviews say no more than none.
_NEXT_TO_NONE = 0.3
# A rating counts for half when it comes from this many reviews.
_HALF_TRUSTED = 3

# Age is counted from each market's newest reviews, since markets may be exported at other times.
# A quantile stands for those, so that one mistyped year cannot age all the others.
_TOTALS = f"""
    WITH dated AS (SELECT row, score, market, date - DATE '1970-01-01' AS day
        FROM reviews JOIN markets USING (row)),
    newest AS (SELECT market, quantile_disc(day, 0.99) AS newest FROM dated GROUP BY market)
    SELECT row, count(score) AS scores, coalesce(avg(score), 'nan') AS rating,
        sum(CASE WHEN day IS NULL THEN {_RECENT_SHARE}
            ELSE 0.5 ** (greatest(newest - day, 0) / {_HALF_LIFE_DAYS}) END)::DOUBLE AS recent
    FROM dated JOIN newest USING (market) GROUP BY row
"""


def review_terms(listings: pa.Table, reviews: Reviews | None = None) -> Array:
    """float32[listings, REVIEW_TERMS]. Both are 0 for a listing with no review."""
    starts = market_starts(listings)
    markets = np.arange(len(starts) - 1).repeat(np.diff(starts))
    ratings = np.array(listings["rating"].to_numpy(), float)
    counts = np.array(listings["review_count"].to_numpy(), float)
    recent = _RECENT_SHARE * np.nan_to_num(counts)
    if reviews is not None:
        with reviews.connect() as database:
            rows = np.arange(len(listings))
            database.register("markets", pa.table({"row": rows, "market": markets}))
            totals = database.execute(_TOTALS).fetchnumpy()
        rows = totals["row"]
        recent[np.isin(markets, markets[rows])] = 0
        recent[rows] = totals["recent"]
        # Two columns may be on two scales, so scores are used only in a market with no ratings.
        unrated = ~np.isin(markets[rows], markets[np.isfinite(ratings)])
        ratings[rows[unrated]] = totals["rating"][unrated]
        counts[rows[unrated]] = totals["scores"][unrated]
    shortfalls = _shortfalls(ratings, np.nan_to_num(counts, nan=_HALF_TRUSTED), markets)
    return np.column_stack([np.log1p(recent / _NEXT_TO_NONE), shortfalls]).astype(np.float32)


def _shortfalls(ratings: Array, counts: Array, markets: Array) -> Array:
    """How far each rating is below its market's mean, as a share of that, shrunk by its count."""
    # Sites write 0 for no rating.
    trust = np.where(ratings > 0, counts / (counts + _HALF_TRUSTED), 0)
    ratings = np.nan_to_num(ratings)
    means = np.bincount(markets, trust * ratings) / np.bincount(markets, trust).clip(min=1e-9)
    return np.asarray(trust * (1 - ratings / means[markets].clip(min=1e-9)).clip(min=0))
