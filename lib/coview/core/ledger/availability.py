"""When one listing can be booked, given the export and what events have changed."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from coview.core.catalogue.export import NO_COUNT
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.blocks import Booked, Occupancy
from coview.core.ledger.changes import Changes
from coview.core.ledger.runs import ListingRuns, mask_of, nights_in
from coview.core.ledger.stay_rules import stay_rules
from coview.core.parts import Array


class Availability(NamedTuple):
    # Here and below, bit i is the horizon's first day + i.
    open_nights: int
    # Runs, as in StayRules.
    rules: Array
    # When the next hold expires, and this must be derived again.
    until: float
    closed_to_arrival: int
    closed_to_departure: int


def column_value(name: str, baseline: Baseline, row: int | None, changes: Changes) -> Any:
    columns = changes.columns
    return columns[name] if columns and name in columns else baseline.value(name, row)


def availability(baseline: Baseline, row: int | None, changes: Changes, now: float) -> Availability:
    rooms = Occupancy(
        baseline.horizon,
        column_value("identical_units", baseline, row, changes) or 1,
        column_value("preparation_nights", baseline, row, changes) or 0,
    )
    # Each block's versions: those that count now, and those that the export's calendar knew.
    blocks: dict[bytes, Sequence[Booked]] = {
        block_id: (block,)
        for block_id, block in baseline.blocks(row, rooms.preparation_nights).items()
    }
    at_export = blocks.copy()
    for block_id, change in changes.blocks.items():
        exported = blocks.get(block_id, ())
        blocks[block_id] = (
            change.versions if change.replaces_export else (*exported, *change.versions)
        )
        if change.at_export:
            at_export[block_id] = (*exported, *change.at_export)

    open_nights, shown_closed = baseline.nights(row)
    if shown_closed and at_export:
        # A night that the export closed belongs to the blocks that filled it, and opens with them.
        own_nights = rooms._replace(preparation_nights=0)
        open_nights |= shown_closed & own_nights.full(at_export.values(), baseline.calendar_moment)
    open_nights = open_nights & ~changes.set_nights | changes.opened_nights
    open_nights &= ~rooms.full(blocks.values(), now)

    counted = 0
    if (left := _units_left(baseline, row, changes)) is not None:
        recent = (change.versions for change in changes.blocks.values() if change.is_since_cut)
        counted = mask_of(left != NO_COUNT)
        open_nights &= ~(counted & mask_of(left <= rooms.taken(recent, now)))
    if rooms.units > 1 and not baseline.has_blocks(row):
        # Nothing tells how many rooms were booked before the export.
        open_nights &= counted | ~rooms._replace(units=1).full(blocks.values(), now)

    expiries = [b.expires_at for each in blocks.values() for b in each if b.expires_at > now]
    return Availability(
        open_nights,
        stay_rules(baseline.export.rules, row, changes.rules),
        min(expiries, default=math.inf),
        _closed_dates("closed_to_arrival", baseline, row, changes),
        _closed_dates("closed_to_departure", baseline, row, changes),
    )


def _units_left(baseline: Baseline, row: int | None, changes: Changes) -> Array | None:
    """For each night, or None if no night has a count."""
    exported, horizon = ListingRuns.of(baseline.export.units_left, row), baseline.horizon
    counts = [one for one in changes.restrictions if one.name == "units_left"]
    if not counts and not len(exported.days):
        return None
    left = exported.by_night(horizon, NO_COUNT)
    for count in counts:
        nights = nights_in(count.dates, horizon)
        if not count.replaces_export:
            nights = nights & np.logical_or(left == NO_COUNT, left > count.value)
        left[nights] = count.value
    return left


def _closed_dates(name: str, baseline: Baseline, row: int | None, changes: Changes) -> int:
    exported = getattr(baseline.export, name)
    closed: int = exported.open_nights(row, baseline.horizon) if exported and row is not None else 0
    for change in changes.restrictions:
        if change.name == name and change.value:
            closed |= change.dates
        elif change.name == name and change.replaces_export:
            closed &= ~change.dates
    return closed
