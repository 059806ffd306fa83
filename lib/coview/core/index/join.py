"""Joining an export to a snapshot by listing id, into flat arrays that workers can share."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.export import Export
from coview.core.days import Clock, Horizon
from coview.core.index.amenities import Amenities, invert
from coview.core.index.ids import MISSING, IdTable, Texts
from coview.core.index.layout import NIGHTS, Arrays, line_bytes, words_for
from coview.core.index.market import Market, Profile, empty_arrays, room_for
from coview.core.index.viewed import AllLines
from coview.core.index.writing import close_blocks, encode, open_from_calendar
from coview.core.model.placement import place
from coview.core.model.snapshot import COLD_SESSIONS, Snapshot, market_starts
from coview.core.parts import Array, Bundle, Part

# Changes whenever these arrays would, so that a cached join of another release is not read.
LAYOUT = 1
_FLAT = ("lines", "bits", "prices", "price_ranges", "stays", "soonest", "id_starts")


class Joined:
    """A join, and where each market lies in it."""

    def __init__(self, bundle: Bundle, export: Export, clock: Clock) -> None:
        self.parts = parts = bundle.parts
        self.horizon = Horizon(*bundle.facts["horizon"])
        self.profiles = [Profile(**profile) for profile in bundle.facts["markets"]]
        self.ids = IdTable(Texts(parts["export_id_starts"], parts["id_bytes"]), parts["id_slots"])
        self.amenities = Amenities(parts["amenities"])
        self._rules, self._clock = export.rules, clock
        self._row_starts, self._word_starts = _starts(self.profiles)
        firsts = np.array([profile.first for profile in self.profiles], np.int64)
        self.all_lines = AllLines(parts["lines"], firsts, np.array(self._row_starts))

    def market(self, number: int) -> Market:
        profile, parts = self.profiles[number], self.parts
        first_row, stop_row = self._row_starts[number : number + 2]
        first_word, stop_word = self._word_starts[number : number + 2]
        planes, ends = (
            NIGHTS + self.horizon.nights,
            [profile.first, profile.first + profile.exported],
        )
        arrays = Arrays(
            lines=parts["lines"][first_row:stop_row],
            bits=parts["bits"][first_word * planes : stop_word * planes].reshape(planes, -1),
            prices=parts["prices"][first_row:stop_row],
            price_ranges=parts["price_ranges"][first_word:stop_word],
            stays=parts["stays"][first_row:stop_row],
            soonest=parts["soonest"][first_row:stop_row],
            rules=self._rules.runs[slice(*self._rules.starts[ends])],
            id_starts=parts["id_starts"][first_row + number : stop_row + number + 1],
            id_bytes=parts["id_bytes"][slice(*self.ids.ids.starts[ends])],
        )
        return Market(profile, arrays, self.amenities, self.horizon, self._clock)


def join(export: Export, snapshot: Snapshot, clock: Clock, horizon: Horizon) -> Bundle:
    with ThreadPoolExecutor(1) as pool:
        amenities = pool.submit(invert, export.listings["amenities"])
        parts, facts = _join_markets(export, snapshot, clock, horizon)
        return Bundle(parts | {"amenities": amenities.result()}, facts)


def _join_markets(export: Export, snapshot: Snapshot, clock: Clock, horizon: Horizon) -> Bundle:
    listings = export.listings
    ids = IdTable(Texts.of(listings["listing_id"]))
    export_rows = ids.rows_of(Texts.of(snapshot.listings["listing_id"]))
    snapshot_rows = np.full(listings.num_rows, MISSING, np.int32)
    snapshot_rows[export_rows[export_rows != MISSING]] = np.flatnonzero(export_rows != MISSING)

    starts = market_starts(listings).tolist()
    spans = pairwise(starts)
    profiles = [_profile(export, first, stop, horizon) for first, stop in spans]
    rows, words = (starts[-1] for starts in _starts(profiles))
    flat = empty_arrays(rows, words, line_bytes(snapshot.vectors.shape[1]), horizon.nights)
    id_starts = np.zeros(rows + len(profiles), np.int64)
    flat = flat._replace(bits=flat.bits.ravel(), id_starts=id_starts)
    parts: dict[str, Part] = {name: getattr(flat, name) for name in _FLAT} | {
        "export_id_starts": ids.ids.starts,
        "id_bytes": ids.ids.data,
        "id_slots": ids.slots,
        "export_rows": export_rows,
        "snapshot_rows": snapshot_rows,
        # Writing a market reads none.
        "amenities": invert(listings["amenities"][:0]),
    }
    facts = {"horizon": list(horizon), "markets": [asdict(profile) for profile in profiles]}
    joined = Joined(Bundle(parts, facts), export, clock)
    blocks = _block_starts(export, starts)
    for number, profile in enumerate(joined.profiles):
        market = joined.market(number)
        profile.today = clock.local_day(profile.timezone)[0]
        _write_nights(market, export, horizon, blocks[number], blocks[number + 1])
        _write_listings(market, export, snapshot, snapshot_rows, ids.ids)
    return Bundle(parts, facts | {"markets": [asdict(profile) for profile in joined.profiles]})


def _starts(profiles: list[Profile]) -> tuple[list[int], list[int]]:
    rows = [room_for(profile.exported) for profile in profiles]
    return np.cumsum([0, *rows]).tolist(), np.cumsum([0, *map(words_for, rows)]).tolist()


def _commonest_first(column: pa.ChunkedArray) -> list[str | None]:
    counts = [(-entry["counts"], entry["values"] or "") for entry in column.value_counts().tolist()]
    return [value or None for _, value in sorted(counts)]


def _profile(export: Export, first: int, stop: int, horizon: Horizon) -> Profile:
    listings = export.listings.slice(first, stop - first)
    name = listings["market"][0].as_py()
    end = export.calendar_end(name)
    if end is None and export.has_blocks(name):
        end = horizon.end_day
    return Profile(
        name=name,
        first=first,
        exported=stop - first,
        timezone=next(filter(None, _commonest_first(listings["timezone"])), None),
        currencies=_commonest_first(listings["currency"].filter(listings["price"].is_valid())),
        has_capacities=listings["capacity"].null_count < len(listings),
        has_amenities=bool(pc.max(pc.list_value_length(listings["amenities"])).as_py()),
        calendar_end=end,
        has_calendar=end is not None,
    )


def _block_starts(export: Export, starts: list[int]) -> Array:
    """Where each market's blocks start. Chunk by chunk, so that the column is never copied."""
    chunks = export.blocks["row"].chunks if export.blocks is not None else []
    rows = np.array(starts, np.int32)
    before = (np.searchsorted(np.asarray(chunk), rows) for chunk in chunks)
    return sum(before, np.zeros(len(starts), np.int64))


def _write_nights(market: Market, export: Export, horizon: Horizon, first: int, stop: int) -> None:
    profile, arrays = market.profile, market.arrays
    rows = slice(profile.first, profile.first + profile.exported)
    if export.calendar is not None and export.calendar_end(market.name) is not None:
        shift = horizon.first_day - export.calendar.span.first_day
        open_from_calendar(arrays.bits, export.calendar.open[rows], shift)
    elif profile.has_calendar:
        exported = np.arange(arrays.bits.shape[1] * 64) < profile.exported
        arrays.bits[NIGHTS:] = np.packbits(exported, bitorder="little").view(np.uint64)
    if export.blocks is not None and stop > first:
        blocks = export.blocks.slice(first, stop - first)
        live = ~np.asarray(blocks["cancelled"])
        check_in, check_out = (
            np.asarray(blocks[name].cast(pa.int32()))[live] - np.int32(horizon.first_day)
            for name in ("check_in", "check_out")
        )
        closed = np.asarray(blocks["row"])[live] - np.int32(profile.first)
        close_blocks(arrays.bits, closed, check_in, check_out)
    rule_starts = export.rules.starts[rows.start : rows.stop + 1]
    arrays.stays["rule_start"][: profile.exported] = rule_starts[:-1] - rule_starts[0]
    arrays.stays["rule_count"][: profile.exported] = np.diff(rule_starts)


def _write_listings(
    market: Market, export: Export, snapshot: Snapshot, snapshot_rows: Array, ids: Texts
) -> None:
    first, count = market.profile.first, market.profile.exported
    listings = export.listings.slice(first, count)
    id_starts = ids.starts[first : first + count + 1]
    market.arrays.id_starts[: count + 1] = id_starts - id_starts[0]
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
    entries["cold"] = True
    entries["cold"][known] = snapshot.sessions[rows] < COLD_SESSIONS
    if not known.all():
        unseen = listings.filter(pa.array(~known)) if known.any() else listings
        vectors[~known], facts["term"][~known] = place(snapshot, unseen)
    return vectors
