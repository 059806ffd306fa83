import random
from collections import Counter

import pytest

from coview.core.errors import CorruptReleaseError, InputError
from coview.core.feed import state as states
from coview.core.feed.state import (
    DAY,
    NOBODY,
    count_changes,
    erasure_at,
    merge,
    read_state,
    strongest,
    update_of,
)
from coview.core.feed.updates import impressions_update, interactions_update
from coview.internal.visitors_pb2 import VisitorState
from tests.support.feed import impressions, interactions


def merged(updates):
    state, totals = NOBODY, Counter()
    for update in updates:
        before, state = state, merge(state, update)
        for listing_id, day, tenths, shown in count_changes(before, state):
            totals.update({(listing_id, day, "tenths"): tenths, (listing_id, day, "shown"): shown})
    return state, {key: total for key, total in totals.items() if total}


@pytest.mark.parametrize("seed", range(20))
def test_any_order_and_repetition_gives_one_state_and_count_also_past_the_bounds(seed, monkeypatch):
    monkeypatch.setattr(states, "LIMITS", dict.fromkeys(states.LIMITS, 4))
    rng = random.Random(seed)

    def update():
        name = rng.choice(list(states.LIMITS))
        details = 2 if name in ("tags", "impressions") else 1
        times = [rng.randrange(3) * DAY + rng.randrange(3) for _ in range(3)]
        entries = [(rng.choice("abcdefg"), time, rng.randrange(details)) for time in times]
        return update_of(rng.randrange(1, 9), **{name: entries})

    updates = [update() for _ in range(30)]
    state, counts = merged(updates)
    assert counts
    assert max(len(getattr(state, name).names) for name in states.LIMITS) == 4
    for _ in range(5):
        assert merged(rng.sample(updates * 2, 60)) == (state, counts)


def test_the_strongest_interaction_stands_whenever_it_came():
    lists = {"view": [("a", 9, 0), ("b", 9, 0)], "save": [("a", 5, 0), ("c", 9, 0)]}
    state, counts = merged([update_of(1, **lists), update_of(1, dislike=[("c", 1, 0)])])
    assert strongest(state) == {"a": (5, "save"), "b": (9, "view"), "c": (1, "dislike")}
    assert counts == {("a", 0, "tenths"): 10, ("b", 0, "tenths"): 3}


def test_a_retry_with_no_time_changes_nothing_but_another_day_renews():
    first, retry, later = (
        interactions_update(interactions("v", "view", "a"), now) for now in (5, 900, DAY + 7)
    )
    assert merge(first, retry) == merge(first)
    assert strongest(merge(first, later)) == {"a": (DAY + 7, "view")}


def test_a_time_in_the_future_is_now():
    update = interactions_update(interactions("v", " Save", " 007 ", at=99 * DAY), 5)
    assert strongest(update) == {"007": (5, "save")}


def test_an_erasure_outlasts_a_replay_and_lets_the_visitor_begin_again():
    old, new = update_of(5, save=[("a", 5, 0)]), update_of(11, save=[("b", 2, 0)])
    state, counts = merged([old, erasure_at(10), new, old, erasure_at(10)])
    assert strongest(state) == {"b": (2, "save")}
    assert counts == {("b", 0, "tenths"): 10}


def test_a_newer_format_is_refused():
    with pytest.raises(CorruptReleaseError, match="newer coview"):
        read_state(VisitorState(format=states.FORMAT + 1).SerializeToString())


@pytest.mark.parametrize(
    ("read", "report", "message"),
    [
        (interactions_update, interactions("v", "like", "a"), r"interactions\[0\].kind"),
        (interactions_update, interactions("v", "save", "a", " "), r"\[1\].listing_id"),
        (interactions_update, interactions("v", "save", "é" * 129), "256 bytes"),
        (interactions_update, interactions("v", "save", *range(10_001)), "10,000"),
        (interactions_update, interactions("v", "", block_tags=["a"] * 101), "100"),
        (impressions_update, impressions("v", "", "a"), "generation is required"),
        (impressions_update, impressions("v", "g", *["a"] * 10_001), "10,000"),
    ],
)
def test_a_malformed_report_is_refused(read, report, message):
    with pytest.raises(InputError, match=message):
        read(report, 1)
