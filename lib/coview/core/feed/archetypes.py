"""Archetypes as a new visitor sees them. A pick is a save, and there is no second path."""

from coview.core.errors import InputError
from coview.core.feed.cache import FeedCache
from coview.core.filters.rules import AppliedRules
from coview.core.index.layout import OFFERED
from coview.core.index.market import Market
from coview.core.index.masks import is_set
from coview.v1.feed_pb2 import ListArchetypesResponse

DEFAULT_COUNT = 12
_TAGS = 5


def list_archetypes(cache: FeedCache, rules: AppliedRules, count: int) -> ListArchetypesResponse:
    if count < 0:
        raise InputError(f"count must not be negative, as {count} is")
    index, space = cache.index, cache.space
    response = ListArchetypesResponse(snapshot_version=index.snapshot_version)
    ids = index.snapshot.listings["listing_id"]
    for row, share in zip(space.archetypes.tolist(), space.shares.tolist(), strict=True):
        listing_id = ids[row].as_py()
        if listing_id in index and _may_be_shown(*index.find(listing_id), rules):
            listing = index.listing(listing_id)
            response.archetypes.add(
                listing_id=listing_id,
                name=listing.name or "",
                market=listing.market,
                tags=cache.tags.kind_of(listing)[:_TAGS],
                share=share,
            )
            if len(response.archetypes) == (count or DEFAULT_COUNT):
                break
    return response


def _may_be_shown(market: Market, row: int, rules: AppliedRules) -> bool:
    hidden = any(is_set(each.where.mask(market, None), row) for each in rules.hiding)
    return is_set(market.arrays.bits[OFFERED], row) and not hidden
