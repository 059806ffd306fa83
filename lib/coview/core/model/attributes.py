"""Vectors from attributes alone: the start of a site, or a market, that has no sessions.

Each attribute becomes a coordinate on which 1 is a difference that a traveller would notice.
The coordinates are projected to the snapshot's width and wrapped onto the unit sphere, so that
a high cosine means a short distance on all of them at once.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from coview.core.model.blend import unit
from coview.core.model.features import Features, Field, combine, look_up, scattered
from coview.core.parts import Array

KM_PER_DEGREE = 111.2
# The length of each field's tokens together. Two listings that share none are √2 times as far.
TOKEN_WEIGHTS = {
    Field.ROOM_TYPE: 3.2,
    Field.PROPERTY_TYPE: 0.8,
    Field.AMENITY: 1.1,
    Field.WORD: 0.7,
}
EMBEDDING_WEIGHT = 0.7
COORDINATES = 10
# The last dimensions say which market a listing is in.
POLE = 3
# Prices and places lie on arcs, not lines, so that they stay in bounds in a market whose centre
# is not known. These are the radii, in noticeable differences.
_PLACE_ARC, _PRICE_ARC = 5.0, 4.0
_PRICE_STEP = 0.3
_UNKNOWN_MARKET_STEP_KM = 1.5


class MarketNorms(NamedTuple):
    """What is usual in each market. Keys ascend."""

    keys: Array
    places: Array  # float32[markets, 3]: the centre, and a noticeable distance in km; or NaN
    price_keys: Array  # of a market and a currency
    price_levels: Array  # float32: the median ln(price), less what size explains

    @classmethod
    def none(cls) -> "MarketNorms":
        keys = np.zeros(0, np.uint64)
        return cls(keys, np.zeros((0, 3), np.float32), keys, np.zeros(0, np.float32))


class AttributeProjection(NamedTuple):
    """A projection of coordinates, embeddings and tokens. Its width is the snapshot's less POLE."""

    coordinates: Array  # float32[COORDINATES, width]
    embeddings: Array  # float32[any, width]
    token_keys: Array  # ascending
    token_weights: Array  # float32[tokens]
    tokens: Array  # float32[tokens, width]
    field_means: Array  # float32[fields, width]: where a listing with no such token is put
    centre: Array  # float32[width]
    # float32[1]: tells apart listings that nothing else does, or all would get the same ten.
    jitter: Array

    @classmethod
    def unfitted(cls, width: int) -> "AttributeProjection":
        def zeros(*shape: int) -> Array:
            return np.zeros(shape, np.float32)

        width = free_width(width)
        return cls(
            np.eye(COORDINATES, width, dtype=np.float32) / 10,
            zeros(0, width),
            np.zeros(0, np.uint64),
            zeros(0),
            zeros(0, width),
            zeros(len(TOKEN_WEIGHTS), width),
            zeros(width),
            np.full(1, 0.01, np.float32),
        )


def free_width(width: int) -> int:
    return max(width - POLE, width // 2)


def from_attributes(
    markets: MarketNorms, attributes: AttributeProjection, features: Features, width: int
) -> Array:
    """Unit vectors, float32[listings, width]."""
    points = project(markets, attributes, features)
    points += attributes.jitter * scattered(features.ids, points.shape[1])
    # The stereographic projection, which keeps the shape of every neighbourhood.
    height = 1 - np.einsum("ij,ij->i", points, points)[:, None]
    poles = _poles(markets, features, width - points.shape[1])
    return unit(np.concatenate([2 * points, height * poles], axis=1))


def project(markets: MarketNorms, attributes: AttributeProjection, features: Features) -> Array:
    points: Array = coordinates(markets, features) @ attributes.coordinates - attributes.centre
    if features.embeddings.shape[1]:
        points += EMBEDDING_WEIGHT * features.embeddings @ attributes.embeddings
    bags, keys = features.bags(tuple(TOKEN_WEIGHTS), by_market=False)
    weigh(bags, look_up(attributes.token_keys, attributes.token_weights, keys))
    fields = bags @ look_up(attributes.token_keys, attributes.tokens, keys)
    fields = fields.reshape(len(TOKEN_WEIGHTS), *points.shape)
    missing = ~fields.any(axis=2, keepdims=True)
    points += (fields + missing * attributes.field_means[:, None]).sum(axis=0)
    return points


def weigh(bags: csr_array, weights: Array) -> None:
    """Give each token its weight, and each bag the length of its field."""
    rows = np.repeat(np.arange(bags.shape[0]), np.diff(bags.indptr))
    data = weights[bags.indices]
    lengths = np.sqrt(np.bincount(rows, data * data, bags.shape[0])) + 1e-9
    wanted = np.repeat(list(TOKEN_WEIGHTS.values()), bags.shape[0] // len(TOKEN_WEIGHTS))
    bags.data[:] = data * (wanted / lengths)[rows]


def coordinates(markets: MarketNorms, features: Features) -> Array:
    """float32[listings, COORDINATES]. What is unknown is taken as usual for the listing's size."""
    numbers = features.numbers
    places = look_up(markets.keys, markets.places, features.markets, np.inf)
    new_market = np.isinf(places[:, 0])
    north, east = _place(features, places, new_market) / _PLACE_ARC

    size = relative_size(features)
    keys = combine(features.markets, features.currencies)
    level = look_up(markets.price_keys, markets.price_levels, keys, np.nan)
    price = numbers.price - np.where(new_market, np.log(100), level)
    price = _or(price, price_of_size(size)) / _PRICE_STEP / _PRICE_ARC
    price = np.where(new_market, price, np.clip(price, -2.5, 2.5))

    arcs = np.array([north, east, price])
    radii = np.array([[_PLACE_ARC], [_PLACE_ARC], [_PRICE_ARC]])
    lines = [
        size / 0.36,
        _or(numbers.bedrooms - np.log(2.3), 0.45 * size) / 0.36,
        _or(numbers.bathrooms - np.log(2.2), 0.2 * size) / 0.45,
        _or(np.minimum(numbers.minimum_nights, np.log(90)) - np.log(2), 0.0) / 2.2,
    ]
    stacked = [radii * np.sin(arcs), np.clip(lines, -8, 8), radii * (1 - np.cos(arcs))]
    return np.concatenate(stacked).T.astype(np.float32)


def relative_size(features: Features) -> Array:
    """ln(capacity / 3), judged by the bedrooms where the capacity is unknown."""
    numbers = features.numbers
    return _or(numbers.capacity - np.log(3), _or(1.5 * (numbers.bedrooms - np.log(2.3)), 0.0))


def price_of_size(size: Array) -> Array:
    """Twice the guests pay about half as much again."""
    return 0.6 * size


def offsets_km(latitude: Array, longitude: Array, centres: Array) -> Array:
    """North and east of each listing's centre, the short way round: float64[2, listings]."""
    east = ((longitude - centres[:, 1] + 180) % 360 - 180) * np.cos(np.radians(centres[:, 0]))
    return np.array([KM_PER_DEGREE * (latitude - centres[:, 0]), KM_PER_DEGREE * east])


def _place(features: Features, places: Array, new_market: Array) -> Array:
    latitude, longitude = features.numbers.latitude, features.numbers.longitude
    places = np.where(new_market[:, None], (0, 0, _UNKNOWN_MARKET_STEP_KM), places)
    steps = offsets_km(latitude, longitude, places) / places[:, 2]
    # Homes are further apart on the outskirts, and so are their substitutes.
    reach = np.hypot(*steps) / 4 + 1e-9
    drawn_in = steps * np.minimum(np.arcsinh(reach), 3.5) / reach
    return _or(np.where(new_market, steps, drawn_in), 0.0)


def _poles(markets: MarketNorms, features: Features, width: int) -> Array:
    """A market's place on the globe, so that neighbours stay comparable; else its own direction."""
    places = look_up(markets.keys, markets.places, features.markets, np.nan)
    north, east = np.radians(places[:, :2].T)
    globe = np.array([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
    return unit(_or(globe.T[:, :width], scattered(features.markets, width)))


def _or(values: Array, otherwise: Array | float) -> Array:
    return np.where(np.isnan(values), otherwise, values)
