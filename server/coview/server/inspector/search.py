"""Finding listings by id, or by words of their name and market."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.listing import listings_table
from coview.core.errors import InputError
from coview.core.index.index import Index

MOST_RESULTS = 12
_MOST_CHARACTERS, _MOST_WORDS = 300, 8
# Searched a piece at a time, so that a common word does not cost a pass over the catalogue.
_PIECE = 50_000


def search(index: Index, text: str, market: str = "") -> list[str]:
    """With no text, the listings that most sessions saw. An id is found in any market."""
    text = text.strip()
    words = text.split()
    if len(text) > _MOST_CHARACTERS or len(words) > _MOST_WORDS:
        raise InputError(f"a search may have {_MOST_WORDS} words and {_MOST_CHARACTERS} characters")
    if not (words or market):
        return _most_seen(index)
    listings, changes = index.export.listings, index.changed_listings()
    replaced = {listing.listing_id for listing in changes}
    if market:
        profile = index.market(market).profile
        listings = listings.slice(profile.first, profile.exported)
        changes = [listing for listing in changes if listing.market == market]
    changed, exported = listings_table(changes), _matches(listings, words)
    found = chain(
        [text] if text in index else [],
        _matches(changed, words),
        (listing_id for listing_id in exported if listing_id not in replaced),
    )
    return list(dict.fromkeys(islice(found, MOST_RESULTS)))


def _matches(listings: pa.Table, words: list[str]) -> Iterator[str]:
    for piece in listings.select(["listing_id", "name", "market"]).to_batches(_PIECE):
        for word in words:
            text = pc.binary_join_element_wise(*piece.columns, " ", null_handling="replace")
            piece = piece.filter(pc.match_substring(text, word, ignore_case=True))
        yield from (listing_id.as_py() for listing_id in piece["listing_id"])


def _most_seen(index: Index) -> list[str]:
    sessions = index.snapshot.sessions
    rows = np.argpartition(-sessions, min(MOST_RESULTS, len(sessions) - 1))[:MOST_RESULTS]
    ids = index.snapshot.listings["listing_id"].take(rows[np.argsort(-sessions[rows])]).to_pylist()
    return [listing_id for listing_id in ids if listing_id in index]
