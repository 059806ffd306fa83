"""Events in a few words. Days count from the first of July, as in `catalogue.july`."""

import numpy as np

from coview.core.catalogue.export import Calendar, Runs
from coview.core.days import Horizon, day_of
from coview.v1.inventory_pb2 import Event
from tests.support.catalogue import TODAY, july


def event(listing_id, revision=1, occurred_at=None, **change):
    return Event(listing_id=str(listing_id), revision=revision, occurred_at=occurred_at, **change)


def dates(check_in, check_out):
    return {"check_in": str(july(check_in)), "check_out": str(july(check_out))}


def book(listing_id, block_id, check_in, check_out, revision=1, occurred_at=None, **fields):
    block = {"block_id": block_id, **dates(check_in, check_out), **fields}
    return event(listing_id, revision, occurred_at, block=block)


def cancel(listing_id, block_id, revision=2, occurred_at=None):
    return event(listing_id, revision, occurred_at, block={"block_id": block_id, "cancelled": True})


def nights(listing_id, check_in, check_out, revision=1, **fields):
    return event(listing_id, revision, nights=dates(check_in, check_out) | fields)


def create(listing_id, market="Lisbon", revision=1, **columns):
    return event(listing_id, revision, listing={"market": market, **columns})


def delist(listing_id, revision=1):
    return event(listing_id, revision, delist={})


def calendar_of(listings, closed=None, length=90):
    """A calendar from the first of July, open but for `closed`: days by row."""
    shown_open = np.ones((listings, length), bool)
    for row, days in (closed or {}).items():
        shown_open[row, [day - 1 for day in days]] = False
    packed = np.packbits(shown_open, axis=1, bitorder="little")
    return Calendar(Horizon(day_of(TODAY), length), packed)


def prices(listing_id, check_in, check_out, *nightly, revision=1):
    given = {"nightly": map(str, nightly)}
    return event(listing_id, revision, prices=dates(check_in, check_out) | given)


def restrict(listing_id, check_in, check_out, revision=1, **fields):
    return event(listing_id, revision, restrictions=dates(check_in, check_out) | fields)


def update(listing_id, revision=1, clear=(), **columns):
    return event(listing_id, revision, listing_update={"set": columns, "clear": clear})


def runs_of(listings, by_row, blank):
    """The export's prices or units left. `by_row` gives each row's value by day."""
    starts, days, values = [0], [], []
    for row in range(listings):
        own = by_row.get(row, {})
        for day in sorted({*own, *(day + 1 for day in own)}):
            days.append(day_of(july(day)))
            values.append(own.get(day, blank))
        starts.append(len(days))
    kind = np.int32 if isinstance(blank, int) else np.float64
    return Runs(np.array(starts), np.array(days, np.int32), np.array(values, kind))
