"""From the listings files to one sorted table with unique ids."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.amenities import canonical_amenity
from coview.core.catalogue.blank_columns import with_blank
from coview.core.catalogue.listing import COLUMNS, LISTINGS
from coview.core.errors import InputError
from coview.core.parts import Array
from coview.indexer.inputs.findings import TableReport
from coview.indexer.inputs.identities import SMALL_IDS, zero_is_placeholder
from coview.indexer.inputs.listing_columns import LISTINGS_TABLE, ListingColumns
from coview.indexer.inputs.parsing.layouts import header_key
from coview.indexer.inputs.parsing.staging import Staged, Stager


class Listings(NamedTuple):
    table: pa.Table
    embeddings: dict[str, Array]
    named_markets: dict[str, str]
    staged: Staged
    # As in `Export`.
    carried: dict[str, list[str]]
    are_inside_airbnb: bool


def read_listings(
    stager: Stager, aliases: Mapping[str, str], embedding_headers: Collection[str]
) -> Listings:
    columns = ListingColumns(embedding_headers)
    staged = stager.stage(LISTINGS_TABLE, columns.adapt)
    if staged is None:
        raise InputError("No listings to read. Pass --listings, or name them in coview.toml.")
    if not staged.report.kept:
        raise InputError(f"{staged.report.files[0]}: 0 listings. A catalogue needs at least one.")
    for header in embedding_headers:
        if header_key(header) not in columns.embeddings:
            raise InputError(f"--embedding-columns: the listings have no column {header!r}.")

    unique = _without_repeats(stager, staged)
    amenities = _Amenities(aliases)
    newer = [name for name, column in COLUMNS.items() if column.since > 1]
    read = [name for name in LISTINGS.names if name not in newer or staged.has(name)]
    # "lisbon" is the market "Lisbon", under its commonest spelling.
    stager.db.execute(f"""
        CREATE TABLE markets AS
        SELECT market, first(market)
            OVER (PARTITION BY lower(market) ORDER BY count(*) DESC, market) AS spelling
        FROM {unique} GROUP BY market
    """)
    table = stager.collect(
        f"""
        SELECT listing_id, spelling, {", ".join(read[2:])} FROM {unique} JOIN markets USING (market)
        ORDER BY spelling, price NULLS LAST, listing_id
        """,
        pa.schema(map(LISTINGS.field, read)),
        amenities.canonical,
    )
    table = with_blank(table, LISTINGS)
    carried = {name: _markets_lacking(stager, staged, name) for name in newer if staged.has(name)}
    staged.report.repeated = staged.report.kept - table.num_rows
    table = _without_host_zero(table, staged.report)
    stager.know_listings(table["listing_id"], _zones(table), table["currency"])
    embeddings = {
        header: vectors
        for name, header in columns.embeddings.values()
        if (vectors := _embedding(stager, staged, name, header, table.num_rows)) is not None
    }
    return Listings(
        table, embeddings, columns.named_markets, staged, carried, columns.are_inside_airbnb
    )


def _markets_lacking(stager: Stager, staged: Staged, column: str) -> list[str]:
    markets = stager.db.execute(f"""
        SELECT DISTINCT spelling FROM {staged.rows} JOIN markets USING (market)
        WHERE {staged.lacking(column)} ORDER BY 1
    """).fetchall()
    return [market for (market,) in markets]


def _without_host_zero(table: pa.Table, report: TableReport) -> pa.Table:
    hosts = table["host_id"]
    counts = hosts.filter(pc.is_in(hosts, pa.array(SMALL_IDS))).value_counts().to_pylist()
    if not zero_is_placeholder({each["values"]: each["counts"] for each in counts}):
        return table
    report.notes.append("A host_id of 0 is taken for none.")
    known = pc.if_else(pc.equal(hosts, "0"), None, hosts)
    return table.set_column(table.column_names.index("host_id"), "host_id", known)


def _zones(table: pa.Table) -> pa.ChunkedArray:
    """Each listing's time zone, or else its market's, where that has only one."""
    zones = table["timezone"]
    if zones.null_count in (0, len(zones)):
        return zones
    markets = table.group_by("market").aggregate([("timezone", "min"), ("timezone", "max")])
    markets = markets.filter(pc.equal(markets["timezone_min"], markets["timezone_max"]))
    usual = markets["timezone_min"].take(pc.index_in(table["market"], markets["market"]))
    return pc.coalesce(zones, usual)


def _without_repeats(stager: Stager, staged: Staged) -> str:
    """SQL for the first row of each listing. Rows that share an id must say the same."""
    db, rows = stager.db, staged.rows
    ((repeats,),) = db.execute(f"""
        CREATE TABLE repeated_listings AS
        SELECT listing_id, min(position) AS first FROM {rows} GROUP BY ALL HAVING count(*) > 1
    """).fetchall()
    if not repeats:
        return rows
    compared = ["list_sort(amenities)" if name == "amenities" else name for name in LISTINGS.names]
    hashes = f"[{', '.join(f'hash({sql})' for sql in compared)}]"
    conflict = db.execute(f"""
        SELECT listing_id, arg_min(position, hashes), arg_max(position, hashes),
            min(hashes), max(hashes)
        FROM (
            SELECT *, {hashes} AS hashes FROM {rows} SEMI JOIN repeated_listings USING (listing_id)
        )
        GROUP BY listing_id HAVING min(hashes) <> max(hashes) ORDER BY min(position) LIMIT 1
    """).fetchone()
    if conflict:
        listing_id, *positions, one, other = conflict
        first, second = map(staged.locate, sorted(positions))
        column = next(name for name, a, b in zip(LISTINGS.names, one, other, strict=True) if a != b)
        raise InputError(
            f"{second}, column {column}: listing {listing_id!r} is also at {first}, and the two "
            "conflict. Keep one row for each listing_id."
        )
    return f"""(
        SELECT * FROM {rows} LEFT JOIN repeated_listings USING (listing_id)
        WHERE position = coalesce(first, position)
    )"""


class _Amenities:
    """Gives each listing its canonical amenities, sorted, and once each."""

    def __init__(self, aliases: Mapping[str, str]) -> None:
        self._name = lru_cache(100_000)(lambda name: canonical_amenity(name or "", aliases))

    def canonical(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        lists = batch["amenities"]
        written = lists.flatten().dictionary_encode(null_encoding="encode")
        canonical = [self._name(name) for name in written.dictionary.to_pylist()]
        names = sorted({"", *canonical})
        code_of = {name: code for code, name in enumerate(names)}
        codes = np.array([code_of[name] for name in canonical], np.int64)[
            written.indices.to_numpy()
        ]
        pairs = (pc.list_parent_indices(lists).to_numpy() << 32 | codes)[codes > 0]
        pairs.sort()
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        offsets = np.searchsorted(pairs, np.arange(len(lists) + 1) << 32).astype(np.int32)
        flat = pa.array(names).take(pairs & 0xFFFFFFFF)
        column = pa.ListArray.from_arrays(offsets, flat, mask=lists.is_null())
        return batch.set_column(LISTINGS.get_field_index("amenities"), "amenities", column)


def _embedding(
    stager: Stager, staged: Staged, name: str, header: str, listings: int
) -> Array | None:
    """float32[listings, width] on disk, with NaN for the listings that have no vector."""
    given = f"(FROM {staged.rows} WHERE {name} IS NOT NULL)"
    widths = stager.db.execute(f"""
        SELECT len({name}), min(position) FROM {given} GROUP BY ALL ORDER BY count(*) DESC, 2
    """).fetchall()
    if not widths:
        return None
    width = widths[0][0]
    if len(widths) > 1:
        raise InputError(
            f"{staged.locate(widths[1][1])}, column {header}: {widths[1][0]} numbers, where most "
            f"rows have {width}. Embed every listing with the same model."
        )
    vectors = np.memmap(stager.workspace.new_file(), np.float32, "w+", shape=(listings, width))
    vectors[:] = np.nan
    joined = stager.db.sql(f"SELECT row, {name} FROM {given} JOIN listing_ids USING (listing_id)")
    for rows, lists in (batch.columns for batch in joined.to_arrow_reader(10_000)):
        numbers = lists.flatten().to_numpy(zero_copy_only=False).reshape(-1, width)
        finite = np.isfinite(numbers).all(axis=1)
        vectors[rows.to_numpy()[finite]] = numbers[finite]
    return np.asarray(vectors)
