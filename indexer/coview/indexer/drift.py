"""Drift: what a new export changes in the catalogue that was being served.

Both sides have the ledger applied, so a change that events had already brought is no drift.
What remains is what events missed.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.export import BASE_PRICE, HOST, RESTRICTIONS, Export
from coview.core.chunked import rows_in
from coview.core.days import Horizon, date_of
from coview.core.ledger.catalogue import Catalogue
from coview.core.ledger.runs import hashes_of, mask_of, mixed
from coview.core.parts import Array
from coview.indexer.losses import unpacked

EXAMPLES = 3
# The columns that decide whether a stay is allowed, and what it costs.
_COMPARED = (
    *("market", "price", "currency", "capacity", "minimum_nights", "maximum_nights"),
    *("cleaning_fee", "extra_guest_fee", "guests_included", "fee_rate"),
    *("weekly_discount", "monthly_discount", "check_in_days", "check_out_days"),
    *("advance_notice_days", "booking_window_days", "preparation_nights", "identical_units"),
)
_ROWS_AT_ONCE = 50_000
_KINDS = {
    "listings_added": "Listings newly offered",
    "listings_removed": "Listings no longer offered",
    "listings_changed": "Listings with another market, price, fee, capacity or stay rule",
    "nights_closed": "Nights that were offered and are closed",
    "nights_opened": "Nights that were closed and are open",
    "nights_repriced": "Nights with another price",
    "dates_restricted": "Dates newly closed to arrival or departure",
    "dates_unrestricted": "Dates newly open to arrival or departure",
}


@dataclass
class Drift:
    counts: Counter[str] = field(default_factory=Counter)
    examples: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def note(self, kind: str, example: str, count: int = 1) -> None:
        self.counts[kind] += count
        if len(self.examples[kind]) < EXAMPLES:
            self.examples[kind].append(example)

    def as_json(self) -> dict[str, object]:
        return {kind: self.counts[kind] for kind in _KINDS} | {"examples": dict(self.examples)}

    def lines(self) -> list[str]:
        found = [
            f"  {label}: {self.counts[kind]:,}, such as {', '.join(self.examples[kind])}"
            for kind, label in _KINDS.items()
            if self.counts[kind]
        ]
        return ["Drift:", *found] if found else ["Drift: none."]


def measure_drift(old: Catalogue, new: Catalogue, now: float, past_calendar: bool = False) -> Drift:
    """Each export reaches further ahead than the last. That is drift only with `past_calendar`."""
    drift = Drift()
    for listing_id, columns_differ in _suspects(old, new, past_calendar):
        was_offered, is_offered = old.is_offered(listing_id), new.is_offered(listing_id)
        if was_offered != is_offered:
            drift.note("listings_added" if is_offered else "listings_removed", listing_id)
        elif is_offered:
            if columns_differ:
                _compare_columns(old, new, listing_id, drift)
            _compare_dates(old, new, listing_id, now, drift, past_calendar)
    return drift


def _compare_columns(old: Catalogue, new: Catalogue, listing_id: str, drift: Drift) -> None:
    for name in _COMPARED:
        was, became = old.value(name, listing_id), new.value(name, listing_id)
        # As text, in which an unreadable amount equals itself.
        if was != became and str(was).lower() != str(became).lower():
            drift.note("listings_changed", f"{listing_id} ({name} {was} to {became})")
            return


def _compare_dates(
    old: Catalogue, new: Catalogue, listing_id: str, now: float, drift: Drift, past_calendar: bool
) -> None:
    horizon = old.baseline.horizon
    before, after = (side.availability(listing_id, now) for side in (old, new))
    end = None if past_calendar else old.baseline.calendar_end(old.baseline.row_of(listing_id))
    known = horizon.mask(horizon.first_day, end or horizon.end_day)
    closed = [(getattr(before, name), getattr(after, name)) for name in RESTRICTIONS]
    found = {
        "nights_closed": before.open_nights & ~after.open_nights,
        "nights_opened": after.open_nights & ~before.open_nights & known,
        "nights_repriced": _repriced(old, new, listing_id) & known & after.open_nights,
        "dates_restricted": reduce(or_, (became & ~was for was, became in closed)) & known,
        "dates_unrestricted": reduce(or_, (was & ~became for was, became in closed)) & known,
    }
    for kind, dates in found.items():
        if dates:
            first = date_of(horizon.first_day + (dates & -dates).bit_length() - 1)
            drift.note(kind, f"{listing_id} on {first}", dates.bit_count())


def _repriced(old: Catalogue, new: Catalogue, listing_id: str) -> int:
    """A change of the base price alone counts as a changed listing."""
    runs = [side.prices(listing_id) for side in (old, new)]
    if not any(len(each.days) for each in runs):
        return 0
    base = new.value("price", listing_id) or BASE_PRICE
    was, became = (each.by_night(old.baseline.horizon, BASE_PRICE) for each in runs)
    was[was == BASE_PRICE], became[became == BASE_PRICE] = base, base
    return mask_of(was.view(np.int64) != became.view(np.int64))


def _suspects(old: Catalogue, new: Catalogue, past_calendar: bool) -> Iterator[tuple[str, bool]]:
    """The listings that may have drifted, and whether their columns may have.

    Deriving one listing's nights is slow, so those that the exports tell alike are passed over.
    """
    before, after, horizon = old.baseline.export, new.baseline.export, old.baseline.horizon
    old_ids, new_ids = before.listings["listing_id"], after.listings["listing_id"]
    places = rows_in(old_ids, new_ids)
    old_rows = np.flatnonzero(places >= 0)
    new_rows = places[old_rows]

    columns = np.zeros(len(old_rows), np.bool_)
    for name in {*_COMPARED, "active"} & {*old.baseline.filled, *new.baseline.filled}:
        was, became = before.listings[name].take(old_rows), after.listings[name].take(new_rows)
        same = pc.coalesce(pc.equal(was, became), pc.and_(was.is_null(), became.is_null()))
        columns |= ~same.to_numpy()
    old_ends, new_ends = _calendar_ends(before)[old_rows], _calendar_ends(after)[new_rows]
    nights = _block_hashes(before, horizon)[old_rows] != _block_hashes(after, horizon)[new_rows]
    nights |= ((old_ends > 0) != (new_ends > 0)) | (
        (before.blocks is None) != (after.blocks is None)
    )
    days = np.arange(horizon.first_day, horizon.end_day)
    for start in range(0, len(old_rows) if before.calendar else 0, _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        for name in ("calendar", *RESTRICTIONS):
            was, became = getattr(before, name), getattr(after, name)
            if was or became:
                differ = unpacked(was, old_rows[some], horizon)
                differ = differ != unpacked(became, new_rows[some], horizon)
                differ &= past_calendar | (days < old_ends[some, None])
                nights[some] |= differ.any(axis=1)

    known = horizon
    if before.calendar and not past_calendar:
        known = horizon._replace(nights=before.calendar.span.end_day - horizon.first_day)
    for name in ("prices", "units_left"):
        hashes = [
            hashes_of(getattr(side, name), len(side.listings), known) for side in (before, after)
        ]
        nights |= hashes[0][old_rows] != hashes[1][new_rows]

    in_ledger = {*old.changed_ids, *new.changed_ids}
    other_columns = set(old_ids.take(old_rows[columns]).to_pylist()) if in_ledger else set()
    for listing_id in sorted(in_ledger):
        is_described = old.columns(listing_id) or new.columns(listing_id)
        yield listing_id, bool(is_described) or listing_id in other_columns
    for ids, columns_differ in (
        (old_ids.filter(places < 0), False),
        (new_ids.filter(np.bincount(new_rows, minlength=len(new_ids)) == 0), False),
        (old_ids.take(old_rows[columns]), True),
        (old_ids.take(old_rows[nights & ~columns]), False),
    ):
        yield from ((each, columns_differ) for each in ids.to_pylist() if each not in in_ledger)


def _calendar_ends(export: Export) -> Array:
    """By row, with 0 for no calendar."""
    markets = export.listings["market"].combine_chunks().dictionary_encode()
    ends = [export.calendar_end(market) or 0 for market in markets.dictionary.to_pylist()]
    return np.asarray(pa.array(ends, pa.int32()).take(markets.indices))


def _block_hashes(export: Export, horizon: Horizon) -> Array:
    """By row, a number that differs if the standing blocks' nights, units or expiries do."""
    hashes = np.zeros(export.listings.num_rows, np.uint64)
    preparation = export.listings["preparation_nights"].fill_null(0).to_numpy()
    for blocks in export.blocks.to_batches(1 << 20) if export.blocks else ():
        check_in, check_out = (
            blocks[name].view(pa.int32()).to_numpy() for name in ("check_in", "check_out")
        )
        standing = ~np.asarray(blocks["cancelled"])
        standing &= check_out + preparation[blocks["row"].to_numpy()] > horizon.first_day
        units = blocks["units"].fill_null(0).to_numpy()
        is_hosts = np.asarray(pc.equal(blocks["kind"], HOST).fill_null(False))
        hashed = blocks["expires_at"].view(pa.uint64()).fill_null(0).to_numpy()
        for part in (check_in, check_out, 2 * units + is_hosts):
            hashed = mixed(hashed + part.astype(np.uint64))
        np.add.at(hashes, blocks["row"].to_numpy()[standing], hashed[standing])
    return hashes
