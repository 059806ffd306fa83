"""A listing's tags are its types and amenities. They explain and block, and never rank."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.amenities import canonical_amenity
from coview.core.catalogue.listing import Listing
from coview.core.index.attributes import OneOf
from coview.core.index.index import Index
from coview.core.index.layout import words_for
from coview.core.index.market import Market
from coview.core.index.masks import packed
from coview.core.parts import Array

TOP_TAGS = 25
_TYPES = ("property_type", "room_type")
_SAMPLE = 500
_KEPT_INTERESTS = 4096
# Real amenities include free text, such as the make of one oven.
_SHARED_BY_A_KIND = 0.04


class Tags:
    def __init__(self, index: Index) -> None:
        self._index, listings = index, index.export.listings
        self._amenities, self._types = listings["amenities"], [listings[name] for name in _TYPES]
        aliases = index.export.amenity_aliases
        self.canonical = lru_cache(4096)(lambda name: canonical_amenity(name, aliases))
        self._of_type = lru_cache(1024)(partial(_of_type, self._types, self.canonical))
        rows = range(0, listings.num_rows, listings.num_rows // _SAMPLE + 1)
        counts = Counter(tag for row in rows for tag in self._exported(row))
        self._shares = {tag: count / len(rows) for tag, count in counts.items()}
        # A new interaction changes one interest, and the others are asked for again.
        self._told: dict[tuple[str, ...], list[str]] = {}

    def of(self, listing_id: str, market: Market, row: int) -> list[str]:
        """Its types come first."""
        if changed := self._index.changed_listing(listing_id):
            return self._joined([getattr(changed, name) for name in _TYPES], changed.amenities)
        return self._exported(market.profile.first + row)

    def telling(self, listing_ids: list[str]) -> list[str]:
        """The tags that these listings share and the catalogue does not, the most telling first."""
        if any(map(self._index.changed_listing, listing_ids)):
            return self._telling(listing_ids)
        if (tags := self._told.get(key := tuple(listing_ids))) is None:
            if len(self._told) >= _KEPT_INTERESTS:
                self._told = {}
            tags = self._told[key] = self._telling(listing_ids)
        return tags

    def kind_of(self, listing: Listing) -> list[str]:
        """Its property type, then its rarest tags among those that a kind of home could share."""
        listing_id = listing.listing_id
        rarest = sorted(self.of(listing_id, *self._index.find(listing_id)), key=self._share)
        shared = [tag for tag in rarest if self._share(tag) >= _SHARED_BY_A_KIND]
        return list(dict.fromkeys(self._joined([listing.property_type], shared)))

    def without(self, market: Market, tags: frozenset[str]) -> Array:
        """The mask of the rows that have none of these amenities, nor types as exported."""
        masks = [self._of_type(market, tags)]
        masks.append(
            market.attributes.mask(OneOf(self._index.export.attributes["amenities"], tags))
        )
        blocked = np.zeros(market.arrays.bits.shape[1], np.uint64)
        for mask in masks:
            blocked[: len(mask)] |= mask
        return ~blocked

    def _share(self, tag: str) -> float:
        return self._shares.get(tag, 0)

    def _telling(self, listing_ids: list[str]) -> list[str]:
        counts = Counter[str]()
        for listing_id in listing_ids:
            counts.update(self.of(listing_id, *self._index.find(listing_id)))
        usual, size = self._shares.get, len(listing_ids)
        lifts = sorted([(usual(tag, 0) - count / size, tag) for tag, count in counts.items()])
        return [tag for _, tag in lifts[:TOP_TAGS]]

    def _exported(self, row: int) -> list[str]:
        types = [column[row].as_py() for column in self._types]
        return self._joined(types, self._amenities[row].as_py())

    def _joined(self, types: list[str | None], amenities: Iterable[str] | None) -> list[str]:
        return [*dict.fromkeys(map(self.canonical, filter(None, types))), *(amenities or ())]


def _of_type(
    columns: list[pa.ChunkedArray],
    canonical: Callable[[str], str],
    market: Market,
    tags: frozenset[str],
) -> Array:
    first, count = market.profile.first, market.profile.exported
    found = np.zeros(words_for(count) * 64, bool)
    for column in columns:
        types = column.slice(first, count)
        if names := [x for x in types.unique().to_pylist() if x and canonical(x) in tags]:
            found[:count] |= np.asarray(pc.is_in(types, pa.array(names)))
    return packed(found)
