"""What is known of listings when they are created, as numbers and hashed tokens."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from h3.api.basic_int import latlng_to_cell
from scipy.sparse import csr_array
from xxhash import xxh3_64_intdigest

from coview.core.catalogue.attributes import similarity_columns
from coview.core.parts import Array

# Listings described at a time, which bounds the memory that their tokens take.
CHUNK = 16_384
# What a listing says beyond these is ignored, so that one row cannot make a chunk large.
MAX_NAME_CHARACTERS = 200
MAX_AMENITIES = 200
PRICE_BUCKET = 0.35  # in ln(price)


class Field(IntEnum):
    """A kind of token. Snapshots store these numbers inside their keys."""

    MARKET = 0
    CELL_6 = 1  # H3 cells, from 36 km² down to a few streets
    CELL_7 = 2
    CELL_8 = 3
    CELL_9 = 4
    PRICE = 5
    CAPACITY = 6
    ROOMS = 7
    ROOM_TYPE = 8
    PROPERTY_TYPE = 9  # and the site's own attributes that are declared for similarity
    AMENITY = 10
    TERMS = 11  # instant booking, the minimum stay and the host's tenure
    HOST = 12
    WORD = 13
    WORD_PAIR = 14
    EMBEDDING = 15
    KIND = 16  # room type, size and price at once
    KIND_NEARBY = 17  # room type, size and cell at once


class Numbers(NamedTuple):
    """float64[listings] each, and NaN where unknown. All but the first four are logarithms."""

    latitude: Array
    longitude: Array
    instant_bookable: Array
    host_year: Array
    price: Array
    capacity: Array
    bedrooms: Array
    bathrooms: Array
    minimum_nights: Array


class Features(NamedTuple):
    ids: Array  # uint64[listings], hashed, as are the next two
    markets: Array
    currencies: Array
    numbers: Numbers
    embeddings: Array  # float32[listings, any], zero where unknown
    tokens: dict[Field, tuple[Array, Array]]  # each token's listing, ascending, and uint64 value

    def bags(self, fields: tuple[Field, ...], *, by_market: bool) -> tuple[csr_array, Array]:
        """A matrix of ones, with a row for each field and listing in turn, and its columns' keys.

        With `by_market` the same token has another key in each market.
        """
        count = len(self.ids)
        rows = np.concatenate([self.tokens[field][0] for field in fields])
        keys = np.concatenate([self.tokens[field][1] for field in fields])
        sizes = [len(self.tokens[field][0]) for field in fields]
        keys = combine(keys, np.repeat(np.array(fields, np.uint64), sizes))
        encoded = pa.array(combine(keys, self.markets[rows]) if by_market else keys)
        encoded = encoded.dictionary_encode()
        slots = rows + np.repeat(np.arange(len(fields)) * count, sizes)
        starts = np.zeros(len(fields) * count + 1, np.int32)
        np.cumsum(np.bincount(slots, minlength=len(starts) - 1), out=starts[1:])
        bags = csr_array(
            (np.ones(len(rows), np.float32), encoded.indices.to_numpy().copy(), starts),
            shape=(len(starts) - 1, len(encoded.dictionary)),
        )
        bags.sum_duplicates()
        bags.data[:] = 1
        return bags, encoded.dictionary.to_numpy()


def describe(listings: pa.Table, embeddings: Array | None = None) -> Features:
    count = listings.num_rows
    everyone = np.arange(count)
    numbers = _numbers(listings)
    markets, currencies = hashed(listings["market"]), hashed(listings["currency"])
    embeddings = np.zeros((count, 0), np.float32) if embeddings is None else embeddings
    buckets = numbers.price / PRICE_BUCKET
    # Two grids half a bucket apart, so that close prices always share a token.
    priced, prices = _whole(buckets, buckets + 0.5)
    prices = combine(prices, currencies[priced])
    cells, room_types = _cells(numbers), hashed(pc.utf8_lower(listings["room_type"]))
    # Travellers want several things at once, which sums of single tokens cannot express.
    sizes = np.where(np.isnan(numbers.capacity), -1, np.floor(numbers.capacity * 2))
    kinds = combine(room_types, sizes.view(np.uint64))
    placed, districts = cells[Field.CELL_7]
    tokens = {
        Field.MARKET: (everyone, markets),
        **cells,
        Field.PRICE: (priced, prices),
        Field.KIND: (priced, combine(prices, kinds[priced])),
        Field.KIND_NEARBY: (placed, combine(districts, kinds[placed])),
        Field.CAPACITY: _whole(numbers.capacity * 5),
        Field.ROOMS: _whole(numbers.bedrooms * 5, numbers.bathrooms * 5),
        Field.ROOM_TYPE: _known(room_types),
        Field.PROPERTY_TYPE: _property_tokens(listings),
        Field.AMENITY: _items(listings["amenities"], MAX_AMENITIES),
        Field.TERMS: _whole(
            numbers.instant_bookable, numbers.minimum_nights, numbers.host_year / 3
        ),
        Field.HOST: _known(hashed(listings["host_id"])),
        **_words(listings["name"]),
        Field.EMBEDDING: _sides(embeddings),
    }
    ids = hashed(listings["listing_id"])
    return Features(ids, markets, currencies, numbers, embeddings.astype(np.float32), tokens)


def in_chunks(listings: pa.Table, embeddings: Array | None) -> Iterator[tuple[slice, Features]]:
    for start in range(0, listings.num_rows, CHUNK):
        rows = slice(start, start + CHUNK)
        yield rows, describe(listings[rows], None if embeddings is None else embeddings[rows])


def hashed(texts: pa.Array | pa.ChunkedArray) -> Array:
    """A uint64 for each text that is the same on every machine, and 0 for none."""
    if len(texts) > 64:
        encoded = _in_one_piece(texts).dictionary_encode(null_encoding="encode")
        hashes: Array = _hash_each(encoded.dictionary)[encoded.indices.to_numpy()]
        return hashes
    return _hash_each(texts)


def combine(first: Array, second: Array) -> Array:
    """One hash of two."""
    mixed: Array = first * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray((mixed ^ (mixed >> np.uint64(29)) ^ second) * np.uint64(0xBF58476D1CE4E5B9))


def groups(keys: Array) -> tuple[Array, list[Array]]:
    """The distinct keys, ascending, and the rows of each."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return distinct, np.split(order, starts[1:]) if len(keys) else []


def look_up(known: Array, values: Array, keys: Array, default: float = 0.0) -> Array:
    """The rows of `values` for `keys`, as float32. `known` holds their keys, ascending."""
    if not len(known):
        return np.full((len(keys), *values.shape[1:]), default, np.float32)
    places = np.minimum(np.searchsorted(known, keys), len(known) - 1)
    found: Array = values[places].astype(np.float32)
    found[known[places] != keys] = default
    return found


def scattered(keys: Array, width: int) -> Array:
    """A vector of about unit length for each key, in a direction that only the key decides."""
    salts = combine(np.arange(1, width + 1, dtype=np.uint64), np.zeros(width, np.uint64))
    bits = combine(combine(keys[:, None], salts), salts) >> np.uint64(48)
    vectors: Array = (bits.astype(np.float32) / 32767.5 - 1) * (3 / width) ** 0.5
    return vectors


def _hash_each(texts: pa.Array | pa.ChunkedArray) -> Array:
    hashes = [xxh3_64_intdigest(text.encode()) if text else 0 for text in texts.to_pylist()]
    return np.array(hashes, np.uint64)


def _in_one_piece(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _numbers(listings: pa.Table) -> Numbers:
    def column(name: str) -> Array:
        return np.asarray(listings[name].to_numpy(), np.float64)

    since = listings["host_since"].to_numpy()
    amounts = ("price", "capacity", "bedrooms", "bathrooms", "minimum_nights")
    values = np.stack([column(name) for name in amounts])
    values[2:4] += 1  # A studio has no bedroom.
    values[~((values > 0) & (values < np.inf))] = np.nan
    return Numbers(
        column("latitude"),
        column("longitude"),
        column("instant_bookable"),
        1970 + (since - np.datetime64(0, "D")) / np.timedelta64(1, "D") / 365.25,
        *np.log(values),
    )


def _known(hashes: Array) -> tuple[Array, Array]:
    rows = hashes.nonzero()[0]
    return rows, hashes[rows]


def _whole(*columns: Array) -> tuple[Array, Array]:
    """A token for the whole part of each known value."""
    values = np.array(columns).T
    rows, places = np.isfinite(values).nonzero()
    wholes = np.floor(values[rows, places]).astype(np.int64)
    return rows, (wholes * len(columns) + places).view(np.uint64)


def _property_tokens(listings: pa.Table) -> tuple[Array, Array]:
    found = [_known(hashed(pc.utf8_lower(listings["property_type"])))]
    for name in similarity_columns(listings):
        rows, values = _attribute_tokens(_in_one_piece(listings[name]))
        found.append((rows, combine(values, hashed(pa.array([name])))))
    rows, values = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(rows, kind="stable")
    return rows[order], values[order]


def _attribute_tokens(column: pa.Array) -> tuple[Array, Array]:
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        # Grids of three sizes, so that the closer two numbers are, the more tokens they share.
        logarithms = np.arcsinh(column.to_numpy(zero_copy_only=False))
        return _whole(*(logarithms / step for step in (0.8, 0.2, 0.05)))
    if pa.types.is_list(column.type):
        lowered = pa.ListArray.from_arrays(column.offsets, pc.utf8_lower(column.values))
        return _items(lowered, MAX_AMENITIES)
    return _known(hashed(pc.utf8_lower(column.cast(pa.string()))))


def _cells(numbers: Numbers) -> dict[Field, tuple[Array, Array]]:
    rows = np.isfinite(numbers.latitude + numbers.longitude).nonzero()[0]
    places = zip(numbers.latitude[rows].tolist(), numbers.longitude[rows].tolist(), strict=True)
    cells = np.array([latlng_to_cell(north, east, 9) for north, east in places], np.uint64)
    # An H3 index ends in three bits for each of 15 resolutions, so a shift names its parent.
    fields = {Field.CELL_6: 6, Field.CELL_7: 7, Field.CELL_8: 8, Field.CELL_9: 9}
    return {field: (rows, cells >> np.uint64(3 * (15 - at))) for field, at in fields.items()}


def _items(lists: pa.Array | pa.ChunkedArray, limit: int) -> tuple[Array, Array]:
    lists = _in_one_piece(lists)
    rows = pc.list_parent_indices(lists).to_numpy()
    hashes = hashed(lists.flatten())
    kept = hashes != 0
    kept[limit:] &= rows[limit:] != rows[:-limit]
    return rows[kept], hashes[kept]


def _words(names: pa.ChunkedArray) -> dict[Field, tuple[Array, Array]]:
    names = pc.utf8_lower(pc.utf8_slice_codeunits(names, 0, MAX_NAME_CHARACTERS))
    split = _in_one_piece(pc.utf8_split_whitespace(names))
    trimmed = pc.utf8_trim(split.values, "!\"#&'()*+,-./:;?[]|~·•–—★")
    lists = pa.ListArray.from_arrays(split.offsets, trimmed)
    rows, words = _items(lists, MAX_NAME_CHARACTERS)
    joined = (rows[1:] == rows[:-1]).nonzero()[0]
    pairs = combine(words[joined], words[joined + 1])
    return {Field.WORD: (rows, words), Field.WORD_PAIR: (rows[joined], pairs)}


def _sides(embeddings: Array) -> tuple[Array, Array]:
    """A token for each direction along which a listing stands out."""
    rows, places = (np.abs(embeddings) > 0.2).nonzero()
    return rows, (2 * places + (embeddings[rows, places] > 0)).astype(np.uint64)
