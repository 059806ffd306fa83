"""From the listings files to one sorted table with unique ids."""

import difflib
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.amenities import canonical_aliases, canonical_amenity
from coview.core.catalogue.attributes import MAX_VALUES, Attribute
from coview.core.catalogue.blank_columns import with_blank
from coview.core.catalogue.export import UNREAD_RULES
from coview.core.catalogue.listing import COLUMNS, listings_schema
from coview.core.errors import InputError
from coview.core.parts import Array
from coview.indexer.inputs.attribute_settings import attributes_of
from coview.indexer.inputs.findings import TableReport
from coview.indexer.inputs.identities import SMALL_IDS, zero_is_placeholder
from coview.indexer.inputs.listing_columns import ListingColumns
from coview.indexer.inputs.parsing.layouts import header_key
from coview.indexer.inputs.parsing.staged import Staged
from coview.indexer.inputs.parsing.staging import Stager
from coview.indexer.inputs.settings import CatalogueSettings


class Listings(NamedTuple):
    table: pa.Table
    embeddings: dict[str, Array]
    staged: Staged
    # As in `Export`.
    carried: dict[str, list[str]]
    attributes: dict[str, Attribute]
    unread_rules: pa.Table | None
    are_inside_airbnb: bool


def read_listings(
    stager: Stager, settings: CatalogueSettings, embedding_headers: Collection[str]
) -> Listings:
    columns = ListingColumns(stager.db, settings.attributes, embedding_headers)
    staged = stager.stage(columns.table, columns.adapt)
    if staged is None:
        raise InputError("No listings to read. Pass --listings, or a query for them in [queries].")
    if not staged.report.kept:
        raise InputError(f"{staged.report.files[0]}: 0 listings. A catalogue needs at least one.")
    for header in embedding_headers:
        if header_key(header) not in columns.embeddings:
            raise InputError(f"--embedding-columns: the listings have no column {header!r}.")
    for attribute, column in columns.attributes.items():
        if not staged.has(column.name):
            raise _no_column(attribute.name, str(column.header), staged.report)

    # The staged name of each column to keep. Those that came after format 1 only if given.
    newer = {name: name for name, column in COLUMNS.items() if column.since > 1}
    newer |= {attribute.column: column.name for attribute, column in columns.attributes.items()}
    kept = {name: name for name in COLUMNS if name not in newer}
    kept |= {name: own for name, own in newer.items() if staged.has(own)}
    staged.report.rename_columns({own: name for name, own in kept.items()})
    table = _sorted_table(stager, staged, kept, settings)
    carried = {name: _markets_lacking(stager, staged, kept[name]) for name in newer if name in kept}
    staged.report.repeated = staged.report.kept - table.num_rows
    table = _without_host_zero(table, staged.report)
    attributes = {
        name: each._replace(follows=columns.follows.get(name))
        for name, each in attributes_of(settings.attributes).items()
    }
    table = _with_followers(table, attributes)
    for attribute in columns.attributes:
        _refuse_too_many_values(attribute, table[attribute.column])
    stager.know_listings(table["listing_id"], _zones(table), table["currency"])
    embeddings = {
        header: vectors
        for name, header in columns.embeddings.values()
        if (vectors := _embedding(stager, staged, name, header, table.num_rows)) is not None
    }
    staged.report.notes += [
        f"{file} has no market column, so its market is {market!r}. Pass --market for another."
        for market, file in columns.named_markets.items()
    ]
    unread = _unread_rules(stager, staged)
    return Listings(
        table, embeddings, staged, carried, attributes, unread, columns.are_inside_airbnb
    )


def _with_followers(table: pa.Table, attributes: Mapping[str, Attribute]) -> pa.Table:
    """They take their column's values as coview reads them, since events will give them those."""
    for each in attributes.values():
        if each.follows:
            place, own = table.column_names.index(each.column), table[each.follows]
            if each.type == "number":
                own = pc.if_else(own.is_null(nan_is_null=True), None, own.cast("double"))
            table = table.set_column(place, table.field(place), own)
    return table


def _unread_rules(stager: Stager, staged: Staged) -> pa.Table | None:
    query = f"""
        SELECT row, list_sort(list_distinct(split(string_agg(unread_rules_, ' '), ' '))),
            bool_and(said_active_)
        FROM {staged.rows} JOIN listing_ids USING (listing_id)
        WHERE unread_rules_ <> '' GROUP BY row ORDER BY row
    """
    return stager.collect(query, UNREAD_RULES) or None


def _sorted_table(
    stager: Stager, staged: Staged, columns: Mapping[str, str], settings: CatalogueSettings
) -> pa.Table:
    """`columns` gives the staged name of each column to fill."""
    schema = listings_schema(attributes_of(settings.attributes))
    filled = pa.schema(map(schema.field, columns))
    unique = _without_repeats(stager, staged, columns, filled)
    # "lisbon" is the market "Lisbon", under its commonest spelling.
    stager.db.execute(f"""
        CREATE TABLE markets AS
        SELECT market, first(market)
            OVER (PARTITION BY lower(market) ORDER BY count(*) DESC, market) AS spelling
        FROM {unique} GROUP BY market
    """)
    aliases = canonical_aliases(settings.amenity_aliases)
    amenity = lru_cache(100_000)(lambda name: canonical_amenity(name, aliases))

    def with_clean_sets(batch: pa.RecordBatch) -> pa.RecordBatch:
        for place, field in enumerate(filled):
            if pa.types.is_list(field.type):
                clean = amenity if field.name == "amenities" else str.strip
                batch = batch.set_column(place, field.name, _clean_sets(batch[place], clean))
        return batch

    selected = ("spelling" if name == "market" else name for name in columns.values())
    query = f"""
        SELECT {", ".join(selected)} FROM {unique} JOIN markets USING (market)
        ORDER BY spelling, price NULLS LAST, listing_id
    """
    return with_blank(stager.collect(query, filled, with_clean_sets), schema)


def _no_column(attribute: str, header: str, report: TableReport) -> InputError:
    nearest = difflib.get_close_matches(header, report.unused_columns, 1, 0.4) or ["your header"]
    return InputError(
        f"attributes.{attribute}: {report.files[0]} has no column {header!r}. Add it, or name the "
        f'one that holds this attribute: column = "{nearest[0]}".'
    )


def _refuse_too_many_values(attribute: Attribute, column: pa.ChunkedArray) -> None:
    values = pc.list_flatten(column) if attribute.type == "set" else column
    if attribute.type in ("category", "set") and pc.count_distinct(values).as_py() > MAX_VALUES:
        raise InputError(
            f"attributes.{attribute.name}: over {MAX_VALUES:,} distinct values. To filter on an id "
            "or on free text, search on your own side and pass candidate_ids."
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


def _without_repeats(
    stager: Stager, staged: Staged, columns: Mapping[str, str], schema: pa.Schema
) -> str:
    """SQL for the first row of each listing. Rows that share an id must say the same."""
    db, rows = stager.db, staged.rows
    ((repeats,),) = db.execute(f"""
        CREATE TABLE repeated_listings AS
        SELECT listing_id, min(position) AS first FROM {rows} GROUP BY ALL HAVING count(*) > 1
    """).fetchall()
    if not repeats:
        return rows
    compared = [
        f"list_sort({own})" if pa.types.is_list(schema.field(name).type) else own
        for name, own in columns.items()
    ]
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
        column = next(name for name, a, b in zip(columns, one, other, strict=True) if a != b)
        raise InputError(
            f"{second}, column {column}: listing {listing_id!r} is also at {first}, and the two "
            "conflict. Keep one row for each listing_id."
        )
    return f"""(
        SELECT * FROM {rows} LEFT JOIN repeated_listings USING (listing_id)
        WHERE position = coalesce(first, position)
    )"""


def _clean_sets(lists: pa.ListArray, clean: Callable[[str], str]) -> pa.ListArray:
    """Each listing's names cleaned, sorted, and once each."""
    written = lists.flatten().dictionary_encode(null_encoding="encode")
    cleaned = [clean(name or "") for name in written.dictionary.to_pylist()]
    names = sorted({"", *cleaned})
    code_of = {name: code for code, name in enumerate(names)}
    codes = np.array([code_of[name] for name in cleaned], np.int64)[written.indices.to_numpy()]
    pairs = (pc.list_parent_indices(lists).to_numpy() << 32 | codes)[codes > 0]
    pairs.sort()
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    offsets = np.searchsorted(pairs, np.arange(len(lists) + 1) << 32).astype(np.int32)
    flat = pa.array(names).take(pairs & 0xFFFFFFFF)
    return pa.ListArray.from_arrays(offsets, flat, mask=lists.is_null())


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
