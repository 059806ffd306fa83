"""Which cases the strip is judged on: bookings where there are enough, or else views."""

from typing import NamedTuple

from coview.core.errors import MissingDataError
from coview.core.parts import Array
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import NO_ROW, Sessions

# With fewer bookings than this, an interval is too wide to tell models apart.
LEAST_BOOKINGS = 100


class Targets(NamedTuple):
    kind: str  # bookings or views
    cases: Cases
    # How many cases were left out, by the reason.
    left_out: dict[str, int]


def choose_targets(sessions: Sessions, starts: Array, kind: str, most: int) -> Targets:
    """`starts` are the markets'. `kind` may be auto."""
    bookings = Cases.bookings(sessions).last_of_each_session()
    if kind == "auto":
        kind = "bookings" if len(bookings) >= LEAST_BOOKINGS else "views"
    every = bookings if kind == "bookings" else Cases.next_views(sessions)
    within = every.within_markets(starts)
    if not len(within):
        raise MissingDataError(
            f"none of the {len(sessions):,} held-out sessions goes from one listing to "
            f"{'book' if kind == 'bookings' else 'view'} another of the same market, so "
            "there is nothing to measure. Pass a longer log."
        )
    chosen, alone = within.at_most(most), int((sessions.booked != NO_ROW).sum()) - len(bookings)
    left_out = {
        "no other listing was viewed first": alone if kind == "bookings" else 0,
        "the target is in another market": len(every) - len(within),
        "not in the sample": len(within) - len(chosen),
    }
    return Targets(kind, chosen, left_out)
