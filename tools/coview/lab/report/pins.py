"""Slots that a rule pinned. They are no work of the model, so they are reported apart."""

from dataclasses import dataclass

from coview.lab.logs.logs import LogDatabase, Period


@dataclass(frozen=True)
class PinnedSlots:
    slots: int
    # Of all the slots.
    share: float
    clicks: int
    bookings: int


def pinned_slots(logs: LogDatabase, period: Period) -> PinnedSlots | None:
    pinned, slots = logs.row(f"""
        SELECT sum(len(listing_ids) - len(unpinned_ids)), sum(len(listing_ids))
        FROM served WHERE {period.holds()}
    """)
    if not pinned:
        return None
    clicks, bookings = logs.row(f"""
        SELECT count(*), count(*) FILTER (booked) FROM served JOIN clicks USING (request_id)
        WHERE {period.holds()} AND promoted[list_position(listing_ids, listing_id)]
    """)
    return PinnedSlots(pinned, pinned / slots, clicks, bookings)
