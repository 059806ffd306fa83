"""Embeddings of texts, reviews and photos, and the user's own, as one narrow array."""

import html
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from platformdirs import user_cache_path
from xxhash import xxh3_64_intdigest

from coview.core.errors import InputError
from coview.core.model.features import CHUNK
from coview.core.parts import Array
from coview.indexer.content.cache import EmbeddingCache, open_cache
from coview.indexer.inputs.photos import local_file
from coview.indexer.settings import EncoderSettings
from coview.indexer.workers import one_blas_thread

if TYPE_CHECKING:
    from coview.indexer.inputs.reviews import Reviews

MAX_CHARACTERS = 2000
MAX_PHOTO_BYTES = 64 << 20
_REVIEWS, _REVIEW_CHARACTERS = 4, 160
# Each source keeps its main directions, and fewer of them where memory is at stake.
_WIDTH, _NARROW_WIDTH, _LARGE_CATALOGUE = 64, 24, 500_000
_SAMPLE = 8192
# Embedded between two writes to the cache, so an interrupted build loses little.
_STEP = 1024
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")

Progress = Callable[[str], None]
# A listing's row, the bytes that decide its embedding, and what the encoder is given.
Item = tuple[int, bytes, Any]


def embed_listings(
    listings: pa.Table,
    reviews: "Reviews | None",
    columns: Mapping[str, Array],
    settings: EncoderSettings,
    progress: Progress = lambda _: None,
) -> Array | None:
    """float16[listings, any], each source of about unit length or zero. None with no source."""
    count = listings.num_rows
    sources = [
        _reduce(count, np.flatnonzero(_usable(column)), column.__getitem__)
        for column in columns.values()
    ]
    for encoder, inputs in _encoders(listings, reviews, settings):
        folder = settings.embedding_cache or user_cache_path("coview") / "embeddings"
        with open_cache(folder, encoder.identity) as cache:
            for what, items in inputs.items():
                sources.append(_embed(count, what, items, encoder.encode, cache, progress))
    joined = np.hstack([np.zeros((count, 0), np.float16), *sources])
    return joined if joined.shape[1] else None


def _encoders(
    listings: pa.Table, reviews: "Reviews | None", settings: EncoderSettings
) -> list[tuple[Any, dict[str, Iterable[Item]]]]:
    if not (settings.text_encoder or settings.photo_encoder):
        return []
    try:
        from coview.indexer.content.encoders import PhotoEncoder, TextEncoder
    except ModuleNotFoundError as error:
        raise InputError(
            f"pretrained encoders need the package {error.name}. "
            'In a clone of coview, run: pip install ".[encoders]"'
        ) from None
    found: list[tuple[Any, dict[str, Iterable[Item]]]] = []
    if settings.text_encoder:
        texts: dict[str, Iterable[Item]] = {"descriptions": _descriptions(listings)}
        if reviews is not None:
            texts["reviews"] = _reviews(reviews)
        found.append((TextEncoder(settings.text_encoder), texts))
    if settings.photo_encoder:
        found.append((PhotoEncoder(settings.photo_encoder), {"local photos": _photos(listings)}))
    return found


def _descriptions(listings: pa.Table) -> Iterator[Item]:
    batches = listings.select(["name", "description"]).to_batches(_STEP)
    texts = (
        ". ".join(filter(None, parts.values())) for batch in batches for parts in batch.to_pylist()
    )
    return _plain(enumerate(texts))


def _reviews(reviews: "Reviews") -> Iterator[Item]:
    """The openings of each listing's newest reviews."""
    query = f"""
        SELECT row, array_to_string(
            arg_max(left(text, {_REVIEW_CHARACTERS}), (date IS NOT NULL, date, text), {_REVIEWS}),
            ' '
        )
        FROM reviews WHERE trim(text) <> '' GROUP BY row
    """
    with reviews.connect() as database:
        result = database.execute(query)
        while batch := result.fetchmany(_STEP):
            yield from _plain(batch)


def _plain(texts: Iterable[tuple[int, str]]) -> Iterator[Item]:
    for row, text in texts:
        if plain := " ".join(html.unescape(_TAG.sub(" ", text[:MAX_CHARACTERS])).split()):
            yield row, plain.encode(), plain


def _photos(listings: pa.Table) -> Iterator[Item]:
    for row, photo in enumerate(listings["photo"]):
        file = local_file(photo.as_py())
        try:
            if file and file.stat().st_size <= MAX_PHOTO_BYTES:
                yield row, file.read_bytes(), file
        except OSError:
            continue


def _embed(
    count: int,
    what: str,
    items: Iterable[Item],
    encode: Callable[[Sequence[Any]], Array],
    cache: EmbeddingCache,
    progress: Progress,
) -> Array:
    keys, present = np.zeros(count, np.int64), np.zeros(count, bool)
    keyed = ((row, xxh3_64_intdigest(content) - 2**63, given) for row, content, given in items)
    new = 0
    while batch := list(islice(keyed, _STEP)):
        rows = [row for row, _, _ in batch]
        keys[rows], present[rows] = [key for _, key, _ in batch], True
        missing = cache.missing(keys[rows].tolist())
        if wanted := {key: given for _, key, given in batch if key in missing}:
            progress(f"Embedding {what}: {new:,} done")
            cache.add(list(wanted), encode(list(wanted.values())))
            new += len(wanted)
    progress(f"{present.sum():,} of {count:,} listings have {what}; {new:,} had to be embedded")
    return _reduce(count, np.flatnonzero(present), lambda rows: cache.read(keys[rows].tolist()))


def _usable(vectors: Array) -> Array:
    lengths = np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64)
    usable: Array = np.isfinite(lengths) & (lengths > 0)
    return usable


@one_blas_thread()
def _reduce(count: int, rows: Array, read: Callable[[Array], Array]) -> Array:
    """The main directions of one source, whose vectors for `rows` come from `read`."""
    nothing = np.zeros((count, 0), np.float16)
    if not len(rows):
        return nothing
    sample = read(rows[:: -(-len(rows) // _SAMPLE)]).astype(np.float64)
    sample = sample[_usable(sample)]
    if not (sample != sample[:1]).any():
        return nothing
    centre = sample.mean(axis=0)
    sample -= centre
    width = _WIDTH if count < _LARGE_CATALOGUE else _NARROW_WIDTH
    variances, directions = np.linalg.eigh(sample.T @ sample / len(sample))
    basis = directions[:, ::-1][:, :width] / np.sqrt(variances[-width:].sum())
    reduced = np.zeros((count, basis.shape[1]), np.float16)
    for chunk in np.split(rows, range(CHUNK, len(rows), CHUNK)):
        vectors = read(chunk)
        reduced[chunk] = ((vectors - centre) @ basis).clip(-3, 3) * _usable(vectors)[:, None]
    return reduced
