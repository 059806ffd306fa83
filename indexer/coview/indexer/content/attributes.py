"""Fits the vectors that come from attributes alone to one catalogue."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from coview.core.model.attributes import (
    COORDINATES,
    EMBEDDING_WEIGHT,
    TOKEN_WEIGHTS,
    AttributeProjection,
    MarketNorms,
    coordinates,
    free_width,
    offsets_km,
    price_of_size,
    project,
    relative_size,
    weigh,
)
from coview.core.model.content import Content
from coview.core.model.features import Features, Field, combine, describe, groups, hashed
from coview.core.parts import Array
from coview.indexer.workers import one_blas_thread

_SAMPLE = 20_000
_SAMPLE_FOR_EACH_MARKET = 200
_VOCABULARY = 640
# Coordinates and room types must survive the projection even where they seldom vary.
_PRIORITY = 10.0
# The sphere's radius against the listings' spread. A smaller one bends distances more, and a
# larger one crowds all cosines towards 1.
_RADIUS = 1.8


def fit_attributes(listings: pa.Table, width: int, embeddings: Array | None = None) -> Content:
    markets = _fit_markets(listings)
    rows = np.arange(0, listings.num_rows, -(-listings.num_rows // _SAMPLE) or 1)
    sample = describe(rows_of(listings, rows), None if embeddings is None else embeddings[rows])
    return Content(width, markets, _fit_projection(markets, sample, width))


@one_blas_thread()
def attribute_vectors(listings: pa.Table, width: int, embeddings: Array | None = None) -> Array:
    return fit_attributes(listings, width, embeddings).vectors(listings, embeddings)


def rows_of(listings: pa.Table, rows: Array) -> pa.Table:
    """A filter, since `take` would first join the chunks of every column."""
    wanted = np.zeros(listings.num_rows, bool)
    wanted[rows] = True
    return listings.filter(wanted)


def _fit_markets(listings: pa.Table) -> MarketNorms:
    _, members = groups(combine(hashed(listings["market"]), hashed(listings["currency"])))
    picked = [rows[:: -(-len(rows) // _SAMPLE_FOR_EACH_MARKET)] for rows in members]
    sample = describe(rows_of(listings, np.concatenate([np.zeros(0, np.int64), *picked])))
    numbers = sample.numbers

    keys, members = groups(sample.markets)
    places = [_place(numbers.latitude[rows], numbers.longitude[rows]) for rows in members]
    prices = numbers.price - price_of_size(relative_size(sample))
    priced = np.isfinite(prices)
    price_keys, members = groups(combine(sample.markets, sample.currencies)[priced])
    prices = prices[priced]
    levels = np.array([np.median(prices[rows]) for rows in members], np.float32)
    return MarketNorms(keys, np.array(places, np.float32).reshape(-1, 3), price_keys, levels)


def _place(latitude: Array, longitude: Array) -> tuple[float, float, float]:
    """A market's centre, and the distance that matters in it: more in a region than a town."""
    known = np.isfinite(latitude + longitude)
    if not known.any():
        return np.nan, np.nan, np.nan
    latitude, longitude = latitude[known], longitude[known]
    # An observed longitude, since the mean of two across the date line is on the far side.
    centre = np.quantile([latitude, longitude], 0.5, axis=1, method="lower")
    spread = np.median(np.hypot(*offsets_km(latitude, longitude, centre[None])))
    return centre[0], centre[1], float(np.clip(0.3 * spread, 0.5, 4.0))


def _fit_projection(markets: MarketNorms, sample: Features, width: int) -> AttributeProjection:
    """The directions in which this catalogue's listings differ most."""
    count = len(sample.ids)
    if count < 2:
        embeddings = np.zeros((sample.embeddings.shape[1], free_width(width)), np.float32)
        return AttributeProjection.unfitted(width)._replace(embeddings=embeddings)
    keys, weights, fields = _vocabulary(sample)
    dense = np.hstack([coordinates(markets, sample), EMBEDDING_WEIGHT * sample.embeddings])
    table = sparse.hstack([sparse.csr_array(dense), sum(fields[1:], fields[0])], format="csr")
    means = table.mean(axis=0)
    covariance = (table.T @ table).toarray() / count - np.outer(means, means)

    priority = np.ones(len(means))
    priority[:COORDINATES] = _PRIORITY
    room_types = fields[list(TOKEN_WEIGHTS).index(Field.ROOM_TYPE)]
    priority[dense.shape[1] + room_types.indices] = _PRIORITY
    _, directions = np.linalg.eigh(covariance * np.outer(priority, priority))
    basis = np.zeros((len(means), free_width(width)), np.float32)
    basis[:, : len(means)] = directions[:, ::-1][:, : basis.shape[1]]
    spread = np.sqrt(max(np.sum(basis * (covariance @ basis)), 0.0))
    basis /= _RADIUS * spread if spread > 0.01 else 10.0

    tokens = basis[dense.shape[1] :]
    having = [max(np.count_nonzero(np.diff(field.indptr)), 1) for field in fields]
    field_means = [field.sum(axis=0) @ tokens / n for field, n in zip(fields, having, strict=True)]
    attributes = AttributeProjection(
        coordinates=basis[:COORDINATES],
        embeddings=basis[COORDINATES : dense.shape[1]],
        token_keys=keys,
        token_weights=weights,
        tokens=tokens,
        field_means=np.array(field_means, np.float32),
        centre=np.zeros(basis.shape[1], np.float32),
        jitter=np.zeros(1, np.float32),
    )
    points = project(markets, attributes, sample)
    # Only where many listings are alike must the jitter outweigh the rounding of stored vectors.
    alike = 1 - len(np.unique(points.sum(axis=1).round(6))) / count
    jitter = np.full(1, 0.004 + 0.12 * alike**2, np.float32)
    return attributes._replace(centre=points.mean(axis=0), jitter=jitter)


def _vocabulary(sample: Features) -> tuple[Array, Array, list[sparse.csr_array]]:
    """The commonest tokens, weights that favour the rarer of them, and each field's bags."""
    count = len(sample.ids)
    bags, keys = sample.bags(tuple(TOKEN_WEIGHTS), by_market=False)
    seen = np.bincount(bags.indices, minlength=len(keys))
    rank = seen.copy()
    rank[bags[: 2 * count].indices] *= 100  # A rare kind of place matters more than a word.
    kept = np.argsort(-rank, kind="stable")[:_VOCABULARY]
    kept = kept[np.argsort(keys[kept])]
    weights = np.log(1 + count / seen[kept]).astype(np.float32)
    bags = bags[:, kept]
    weigh(bags, weights)
    return keys[kept], weights, [bags[at : at + count] for at in range(0, bags.shape[0], count)]
