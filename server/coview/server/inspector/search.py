"""Finding listings by id, or by words of their name and market."""

import heapq
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.listing import listings_table
from coview.core.chunked import take_rows
from coview.core.errors import InputError
from coview.core.index.index import Index

MOST_RESULTS = 12
_MOST_CHARACTERS = 1000
# The longest words narrow a search enough, and each costs a pass over what is left.
_WORDS_USED = 12
_ROWS_AT_ONCE = 50_000
# Unicode does not take these apart into a plain letter and an accent.
_PLAIN_LETTERS = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ı": "i"}


def search(index: Index, text: str, markets: Sequence[str] = ()) -> list[str]:
    """An exact id comes first, then exact names. With no text, what most sessions saw.

    Other markets than `markets` are searched only if those have no match.
    """
    text = text.strip()
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"a search may have {_MOST_CHARACTERS:,} characters")
    if not (text or markets):
        return _most_seen(index)
    folded = _folded(pa.array([text]))[0].as_py()
    words = re.findall(r"[^\W_]+", folded) or folded.split()
    best = heapq.nsmallest(MOST_RESULTS, _matches(index, markets, words), key=lambda m: m[0])
    found = [text] * (text in index) + [listing_id for _, listing_id in best]
    if markets and text and not found:
        return search(index, text)
    return list(dict.fromkeys(found))[:MOST_RESULTS]


def _matches(index: Index, markets: Sequence[str], words: list[str]) -> Iterator[tuple[int, str]]:
    """Ids with their rank: 0 if the name is these words, 1 if it has them in order, or else 2."""
    changed = index.changed_listings()
    replaced = pa.array([listing.listing_id for listing in changed], pa.string())
    changes = listings_table([x for x in changed if not markets or x.market in markets])
    profiles = [index.market(name).profile for name in dict.fromkeys(markets)]
    exported = index.export.listings
    parts = [exported.slice(each.first, each.exported) for each in profiles] or [exported]
    phrase = r"[^\pL\pN]+".join(map(re.escape, words))
    for table in changes, *parts:
        for rows in table.select(["listing_id", "name", "market"]).to_batches(_ROWS_AT_ONCE):
            ids, names = _with_every_word(rows, words)
            is_current = pc.or_(pc.invert(pc.is_in(ids, replaced)), table is changes)
            ids, names = ids.filter(is_current), names.filter(is_current)
            ranks = np.full(len(ids), 2)
            for pattern in phrase, rf"^[^\pL\pN]*{phrase}[^\pL\pN]*$":
                ranks -= np.asarray(pc.match_substring_regex(names, pattern))
            best = np.argsort(ranks, kind="stable")[:MOST_RESULTS]
            yield from zip(ranks[best].tolist(), ids.take(best).to_pylist(), strict=True)


def _with_every_word(rows: pa.RecordBatch, words: list[str]) -> tuple[pa.Array, pa.Array]:
    """The ids and folded names of the rows that match."""
    text = _folded(pc.binary_join_element_wise(*rows.columns, " ", null_handling="replace"))
    for word in sorted(set(words), key=len, reverse=True)[:_WORDS_USED]:
        has_word = pc.match_substring(text, word)
        rows, text = rows.filter(has_word), text.filter(has_word)
    return rows["listing_id"], _folded(rows["name"].fill_null(""))


def _folded(texts: pa.Array) -> pa.Array:
    """In lower case, with no accents or apostrophes: "Zoë’s" becomes "zoes"."""
    is_foreign = pc.invert(pc.string_is_ascii(texts))
    foreign = pc.replace_substring_regex(texts.filter(is_foreign), "[’‘ʼ´]", "")
    foreign = pc.utf8_lower(pc.utf8_normalize(foreign, "NFKD"))
    foreign = pc.replace_substring_regex(foreign, r"\pM", "")
    for letter, plain in _PLAIN_LETTERS.items():
        foreign = pc.replace_substring(foreign, letter, plain)
    texts = pc.replace_with_mask(pc.ascii_lower(texts), is_foreign, foreign)
    return pc.replace_substring(texts, "'", "")


def _most_seen(index: Index) -> list[str]:
    sessions = index.snapshot.sessions
    rows = np.argpartition(-sessions, min(MOST_RESULTS, len(sessions) - 1))[:MOST_RESULTS]
    ids = take_rows(index.snapshot.listings["listing_id"], rows[np.argsort(-sessions[rows])])
    return [listing_id for listing_id in ids.to_pylist() if listing_id in index]
