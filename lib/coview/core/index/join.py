"""Joining an export to a snapshot by listing id, into flat arrays that workers can share."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.export import Export
from coview.core.days import Clock, Horizon
from coview.core.index.attributes import ExportAttributes, inverted_parts
from coview.core.index.columns import Links
from coview.core.index.ids import MISSING, IdTable, Texts
from coview.core.index.layout import INDEX_COLUMNS, Arrays, IndexColumn, Size, line_bytes
from coview.core.index.market import Market, Profile, room_for
from coview.core.index.nights import block_starts, open_from_calendar, write_nights
from coview.core.index.viewed import AllLines
from coview.core.index.writing import encode, encode_exported
from coview.core.model.placement import place
from coview.core.model.snapshot import Snapshot, market_starts
from coview.core.parts import Array, Bundle, Part

# Changes whenever these arrays would, so that a cached join of another release is not read.
LAYOUT = 4
# A market's part of these is a view of the export's array, so the join does not store it again.
_VIEWS = ("rules", "id_bytes")
_STORED = {name: column for name, column in INDEX_COLUMNS.items() if name not in _VIEWS}


class Joined:
    """A join, and where each market lies in it. Each column holds its markets end to end."""

    def __init__(self, bundle: Bundle, export: Export, snapshot: Snapshot, clock: Clock) -> None:
        self._parts = parts = bundle.parts
        self.horizon = Horizon(*bundle.facts["horizon"])
        self.profiles = [Profile(**profile) for profile in bundle.facts["markets"]]
        self.ids = IdTable(Texts(parts["export_id_starts"], parts["id_bytes"]), parts["id_slots"])
        self.attributes = ExportAttributes(export, parts)
        self.links = Links.of(snapshot, parts["export_rows"], parts["snapshot_rows"])
        self._export, self._clock = export, clock
        self._shapes = {name: parts[f"{name}_shapes"] for name in _STORED}
        self._starts = {name: _starts(shapes.prod(1)) for name, shapes in self._shapes.items()}
        self.all_lines = AllLines(
            parts["lines"].reshape(-1, line_bytes(snapshot.vectors.shape[1])),
            np.array([profile.first for profile in self.profiles], np.int64),
            _starts(self._shapes["lines"][:, 0]),
        )

    def market(self, number: int) -> Market:
        profile = self.profiles[number]
        arrays = _views(profile, self._export, self.ids.ids)
        for name, shapes in self._shapes.items():
            start, stop = self._starts[name][number : number + 2]
            arrays[name] = self._parts[name][start:stop].reshape(shapes[number])
        return Market(
            profile, Arrays(**arrays), self.links, self.attributes, self.horizon, self._clock
        )


class JoinedColumn:
    """Collects the markets' parts of one column, end to end. This one does so in memory."""

    def __init__(self, column: IndexColumn) -> None:
        self._column = column
        self._pieces: list[Array] = []

    def append(self, values: Array) -> None:
        self._pieces.append(values.ravel())

    def whole(self) -> Array:
        """Each piece is freed as soon as it is copied."""
        starts = _starts(np.array([len(piece) for piece in self._pieces], np.int64))
        flat = self._column._replace(blank=0).allocate((starts[-1],))
        for start, stop in reversed(list(pairwise(starts))):
            flat[start:stop] = self._pieces.pop()
        return flat


def join(
    export: Export,
    snapshot: Snapshot,
    clock: Clock,
    horizon: Horizon,
    collect: Callable[[IndexColumn], JoinedColumn] = JoinedColumn,
) -> Bundle:
    columns = {name: collect(column) for name, column in _STORED.items()}
    with ThreadPoolExecutor(1) as pool:
        inverted = pool.submit(inverted_parts, export)
        parts, facts = _join_markets(export, snapshot, clock, horizon, columns)
        return Bundle(parts | inverted.result(), facts)


def _join_markets(
    export: Export,
    snapshot: Snapshot,
    clock: Clock,
    horizon: Horizon,
    columns: dict[str, JoinedColumn],
) -> Bundle:
    listings = export.listings
    ids = IdTable(Texts.of(listings["listing_id"]))
    export_rows = ids.rows_of(Texts.of(snapshot.listings["listing_id"]))
    snapshot_rows = np.full(listings.num_rows, MISSING, np.int32)
    snapshot_rows[export_rows[export_rows != MISSING]] = np.flatnonzero(export_rows != MISSING)

    starts = market_starts(listings).tolist()
    profiles = [_profile(export, first, stop, horizon) for first, stop in pairwise(starts)]
    blocks, line = block_starts(export, starts), line_bytes(snapshot.vectors.shape[1])
    # Writing a market tests no attribute.
    attributes = ExportAttributes(export, {})
    shapes: dict[str, list[tuple[int, ...]]] = {name: [] for name in _STORED}
    for number, profile in enumerate(profiles):
        arrays = Arrays.blank(Size(room_for(profile.exported), line, horizon.nights))
        arrays = arrays._replace(**_views(profile, export, ids.ids))
        market = Market(profile, arrays, Links(), attributes, horizon, clock)
        write_nights(market, export, horizon, blocks[number], blocks[number + 1])
        _write_barred_dates(market, export, horizon)
        _write_prices(market, export, horizon)
        _write_listings(market, export, snapshot, snapshot_rows, ids.ids)
        for name in _STORED:
            columns[name].append(values := getattr(market.arrays, name))
            shapes[name].append(values.shape)

    parts: dict[str, Part] = {
        "export_id_starts": ids.ids.starts,
        "id_bytes": ids.ids.data,
        "id_slots": ids.slots,
        "export_rows": export_rows,
        "snapshot_rows": snapshot_rows,
    }
    for name, column in _STORED.items():
        dimensions = len(column.shape(Size(0, 0, 0)))
        parts[name] = columns[name].whole()
        parts[f"{name}_shapes"] = np.array(shapes[name], np.int64).reshape(-1, dimensions)
    return Bundle(parts, {"horizon": list(horizon), "markets": list(map(asdict, profiles))})


def _views(profile: Profile, export: Export, ids: Texts) -> dict[str, Array]:
    ends = [profile.first, profile.first + profile.exported]
    return {
        "rules": export.rules.runs[slice(*export.rules.starts[ends])],
        "id_bytes": ids.data[slice(*ids.starts[ends])],
    }


def _starts(sizes: Array) -> Array:
    return np.append(0, np.cumsum(sizes))


def _commonest_first(column: pa.ChunkedArray) -> list[str | None]:
    counts = [(-entry["counts"], entry["values"] or "") for entry in column.value_counts().tolist()]
    return [value or None for _, value in sorted(counts)]


def _profile(export: Export, first: int, stop: int, horizon: Horizon) -> Profile:
    listings = export.listings.slice(first, stop - first)
    name = listings["market"][0].as_py()
    end = export.calendar_end(name)
    if end is None and export.has_blocks(name):
        end = horizon.end_day
    priced = np.asarray(listings["price"].is_valid())
    if export.prices:
        priced = priced | (np.diff(export.prices.starts[first : stop + 1]) > 0)
    return Profile(
        name=name,
        first=first,
        exported=stop - first,
        timezone=next(filter(None, _commonest_first(listings["timezone"])), None),
        currencies=_commonest_first(listings["currency"].filter(priced)),
        has_capacities=listings["capacity"].null_count < len(listings),
        has_amenities=bool(pc.max(pc.list_value_length(listings["amenities"])).as_py()),
        calendar_end=end,
        has_calendar=end is not None,
    )


def _write_barred_dates(market: Market, export: Export, horizon: Horizon) -> None:
    rows = slice(market.profile.first, market.profile.first + market.profile.exported)
    for end, dates in enumerate((export.closed_to_arrival, export.closed_to_departure)):
        if dates and dates.open[rows].any():
            market.require("barred_dates")
            shift = horizon.first_day - dates.span.first_day
            open_from_calendar(market.arrays.barred_dates[end], dates.open[rows], shift)


def _write_prices(market: Market, export: Export, horizon: Horizon) -> None:
    first, count = market.profile.first, market.profile.exported
    if runs := export.prices:
        base = np.array(export.listings["price"].slice(first, count).fill_null(0))
        starts = runs.starts[first : first + count + 1]
        heap, places = encode_exported(starts, runs.days, runs.values, base, *horizon)
        if places.any():
            market.attach_prices(heap, places)


def _write_listings(
    market: Market, export: Export, snapshot: Snapshot, snapshot_rows: Array, ids: Texts
) -> None:
    first, count = market.profile.first, market.profile.exported
    listings = export.listings.slice(first, count)
    id_starts = ids.starts[first : first + count + 1]
    market.arrays.id_starts[: count + 1] = id_starts - id_starts[0]
    rule_starts = export.rules.starts[first : first + count + 1]
    market.arrays.stays["rule_start"][:count] = rule_starts[:-1] - rule_starts[0]
    market.arrays.stays["rule_count"][:count] = np.diff(rule_starts)
    facts, entries = encode(listings)
    facts["cluster"] = export.founders[first : first + count]
    if len(market.currencies) > 1:
        codes = pc.index_in(listings["currency"], pa.array(market.currencies, pa.string()))
        facts["currency"] = np.asarray(codes.fill_null(0))
    vectors = learned(snapshot, listings, snapshot_rows[first : first + count], facts, entries)
    market.write(0, vectors, facts, entries)


def learned(
    snapshot: Snapshot, listings: pa.Table, snapshot_rows: Array, facts: Array, entries: Array
) -> Array:
    """Fill in each listing's term and coldness, and return the vectors.

    A listing with no row in the snapshot is placed by its attributes.
    """
    known = snapshot_rows != MISSING
    rows = snapshot_rows[known]
    vectors = np.empty((len(listings), snapshot.vectors.shape[1]), np.float32)
    vectors[known], facts["term"][known] = snapshot.vectors[rows], snapshot.terms[rows]
    sessions = np.zeros(len(listings), np.int32)
    sessions[known] = snapshot.sessions[rows]
    entries["cold"] = sessions < snapshot.cold_sessions
    entries["unproven"] = sessions < snapshot.proven_sessions
    if not known.all():
        unseen = listings.filter(pa.array(~known)) if known.any() else listings
        vectors[~known], facts["term"][~known] = place(snapshot, unseen)
    return vectors
