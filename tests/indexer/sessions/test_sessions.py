import numpy as np

from coview.indexer.sessions.sessions import NO_ROW, Sessions
from tests.support.sessions import as_lists


def test_repeats_collapse_within_a_session_and_not_across_two():
    sessions = Sessions.of([[1, 1, 1, 2, 1], [], [1, 3], [4] * 300])

    assert as_lists(sessions) == [[1, 2, 1], [1, 3], [4]]
    assert sessions.repeats.tolist() == [3, 1, 1, 1, 1, 255]
    assert sessions.tally(5).tolist() == [0, 2, 1, 1, 1]


def test_slices_masks_and_places_keep_each_session_with_its_fields():
    sessions = Sessions.of([[0], [1, 2], [3, 4, 5], [6]], guests=[1, 2, 3, 4])

    for chosen in (slice(1, 3), np.array([1, 2]), np.array([False, True, True, False])):
        assert as_lists(sessions[chosen]) == [[1, 2], [3, 4, 5]]
        assert sessions[chosen].guests.tolist() == [2, 3]
    assert [as_lists(part) for part in sessions.split(0.25)] == [[[0], [1, 2], [3, 4, 5]], [[6]]]
    assert len(sessions[4:]) == len(sessions[3:1]) == 0


def test_a_withheld_listing_leaves_no_view_and_no_booking():
    sessions = Sessions.of([[1, 9, 1, 2], [9], [3, 9]], booked=[2, 9, 9]).without(np.array([9]))

    assert as_lists(sessions) == [[1, 2], [3]]
    assert sessions.booked.tolist() == [2, NO_ROW]
