"""What a visitor should not be shown, or not so readily."""

from itertools import compress
from typing import NamedTuple

from coview.core.feed.state import DAY, entries_of
from coview.internal.visitors_pb2 import VisitorState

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
    tags = list(compress(state.tags.names, state.tags.details))
    fatigue = Fatigue([], [], [], tags)
    for column in state.save, state.book, state.dislike:
        for listing_id, time, _ in entries_of(column):
            (fatigue.out if time <= started_at else fatigue.out_since).append(listing_id)

    showings: dict[str, tuple[int, int]] = {}
    for listing_id, time, shown_in in entries_of(state.impressions):
        if time > started_at or shown_in == generation:
            fatigue.out_since.append(listing_id)
        elif listing_id in showings:
            count, last = showings[listing_id]
            showings[listing_id] = count + 1, max(last, time)
        else:
            showings[listing_id] = 1, time
    for listing_id, (count, last) in showings.items():
        rest = LONG_REST if count >= SHOWINGS_FOR_LONG_REST else REST
        (fatigue.out if started_at < last + rest else fatigue.shown_before).append(listing_id)
    return fatigue
