"""What a visitor should not be shown, or not so readily."""

from collections import Counter
from typing import NamedTuple

from coview.core.feed.state import DAY, entries_of
from coview.v1.visitors_pb2 import VisitorState

REST = 2 * DAY
LONG_REST = 30 * DAY
SHOWINGS_FOR_LONG_REST = 5
# What is left of the score of a listing that has been shown, once it has rested.
SHOWN_BEFORE = 0.7


class Fatigue(NamedTuple):
    """A generation is ranked from what was known when it began, so that its pages fit together."""

    # Saved, booked, disliked or resting then.
    out: list[str]
    # So only since: these keep their places in the ranking, and are passed over.
    out_since: list[str]
    shown_before: list[str]
    blocked_tags: list[str]


def fatigue_of(state: VisitorState, started_at: int, generation: int) -> Fatigue:
    tags = [tag for tag, _, blocked in entries_of(state.tags) if blocked]
    fatigue = Fatigue([], [], [], tags)
    for column in state.save, state.book, state.dislike:
        for listing_id, time, _ in entries_of(column):
            (fatigue.out if time <= started_at else fatigue.out_since).append(listing_id)

    showings = []
    for listing_id, time, shown_in in entries_of(state.impressions):
        if time <= started_at and shown_in != generation:
            showings.append((time, listing_id))
        else:
            fatigue.out_since.append(listing_id)
    counts = Counter(listing_id for _, listing_id in showings)
    for listing_id, last in {name: time for time, name in sorted(showings)}.items():
        rest = LONG_REST if counts[listing_id] >= SHOWINGS_FOR_LONG_REST else REST
        (fatigue.out if started_at < last + rest else fatigue.shown_before).append(listing_id)
    return fatigue
