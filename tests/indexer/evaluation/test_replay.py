"""Cases, and their eligible sets, on catalogues small enough to work out by hand."""

from datetime import UTC, datetime, time

import numpy as np
import pytest

from coview.core.catalogue.export import Calendar
from coview.core.days import Horizon, day_of
from coview.core.errors import MissingDataError
from coview.core.strip.settings import StripSettings
from coview.indexer.evaluation.baselines import by_counts, count_near
from coview.indexer.evaluation.measures import measure
from coview.indexer.evaluation.replay import replay
from coview.indexer.evaluation.targets import choose_targets
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import Sessions
from tests.support.catalogue import export_of, home, july, snapshot_of

STRIPS = {"coview": StripSettings(explore_slots=0)}


def noon(day):
    return datetime.combine(july(day), time(12), UTC)


def homes(count, **fields):
    """Their ids are their rows."""
    return [home(row, price=100 + row, **fields) for row in range(count)]


def bookings(*visits, stay=(20, 23), guests=0):
    """Each visit is (day, anchor, booked)."""
    return Sessions.of(
        [visit[1:] for visit in visits],
        timed=True,
        times=[noon(day).timestamp() for day, *_ in visits],
        booked=[booked for *_, booked in visits],
        check_ins=day_of(july(stay[0])),
        nights=stay[1] - stay[0],
        guests=guests,
    )


def play(export, sessions, snapshot=None, targets="bookings", **others):
    cases = choose_targets(sessions, np.array([0, len(export.listings)]), targets, 1000).cases
    return replay(export, snapshot or snapshot_of(export), sessions, cases, STRIPS, others)


def block(row, made, **more):
    return row, f"b{made}", july(21), july(22), {"created_at": noon(made)} | more


def shown(played):
    return [sorted(set(slots) - {-1}) for slots in played.answers["coview"].slots.tolist()]


def test_the_anchor_is_the_last_different_listing_before_the_booking():
    sessions = Sessions.of([[1, 2, 3, 2], [4], [0, 1, 4], [7, 1], [1, 2]], booked=[2, 4, 1, 1, -1])
    _, cases, left_out = choose_targets(sessions, np.array([0, 5, 9]), "bookings", 100)
    assert np.array([cases.anchors, cases.targets, cases.sessions]).tolist() == [
        [3, 0],
        [2, 1],
        [0, 2],
    ]
    assert left_out == {
        "no other listing was viewed first": 1,
        "the target is in another market": 1,
        "not in the sample": 0,
    }
    views = choose_targets(sessions, np.array([0, 5, 9]), "auto", 4)
    assert (views.kind, len(views.cases), views.left_out["not in the sample"]) == ("views", 4, 2)
    with pytest.raises(MissingDataError, match="nothing to measure"):
        choose_targets(Sessions.of([[1], [2]]), np.array([0, 5]), "auto", 100)


def test_each_case_meets_the_calendar_of_its_own_moment():
    blocks = [
        block(2, made=4),
        block(3, made=1, cancelled=True, cancelled_at=noon(6)),
        block(4, made=4, kind="hold", expires_at=noon(6)),
        block(5, made=1, cancelled=True),
        block(6, made=1),
    ]
    sessions = bookings((3, 0, 1), (5, 0, 1), (7, 0, 1), (8, 0, 6), (25, 0, 1))
    played = play(export_of(homes(7), blocks), sessions)
    assert shown(played) == [[1, 2, 4, 5], [1, 5], [1, 3, 4, 5]]
    assert played.eligible.tolist() == [4, 2, 4]
    assert played.left_out == {
        "the target was not eligible at the time": 1,
        "the trip would have been refused": 1,
    }


def test_each_case_meets_the_units_and_stay_rules_of_its_dates():
    rules = [{}, {}, {"identical_units": 2}, {"preparation_nights": 1}, {"advance_notice_days": 16}]
    listings = [home(row, price=100 + row, **own) for row, own in enumerate(rules)]
    listings.append(home(5, price=200, check_in_days=1 << july(21).weekday()))
    after = (3, "after", july(23), july(25), {"created_at": noon(4)})
    export = export_of(listings, [block(2, made=4), block(2, made=6), after])
    played = play(export, bookings((3, 0, 1), (5, 0, 1), (7, 0, 1)))
    assert shown(played) == [[1, 2, 3, 4], [1, 2], [1]]


def test_a_target_is_new_unless_the_session_had_viewed_it():
    cases = Cases.next_views(Sessions.of([[1, 2, 1, 3], [2, 3, 4, 2]]))
    assert cases.are_new().tolist() == [True, False, True, True, True, False]


def test_a_booking_does_not_hide_its_own_listing():
    own = (1, "own", july(20), july(23), {"created_at": noon(3).replace(hour=11)})
    played = play(export_of(homes(3), [own]), bookings((3, 0, 1), (4, 0, 2)))
    assert shown(played) == [[1, 2], [2]]


def test_a_calendar_closes_only_the_nights_that_no_block_explains():
    nights = np.ones((4, 64), bool)
    nights[[2, 3], 20] = False
    calendar = Calendar(Horizon(day_of(july(1)), 64), np.packbits(nights, 1, bitorder="little"))
    export = export_of(homes(4), [block(2, made=9)], calendar=calendar)
    assert shown(play(export, bookings((3, 0, 1), (10, 0, 1)))) == [[1, 2], [1]]


def test_with_no_times_of_blocks_only_the_party_filters():
    listings = [*homes(3, capacity=4), home(3, price=200, capacity=2)]
    export = export_of(listings, [(1, "b", july(20), july(23))])
    assert shown(play(export, bookings((3, 0, 1), guests=3))) == [[1, 2]]


def test_figures_agree_with_planted_ranks():
    export = export_of(homes(150), None)
    snapshot = snapshot_of(export, angles={str(row): row / 50 for row in range(150)})
    sessions = Sessions.of([[0, 1], [0, 4], [0, 50], [0, 140]])
    played = play(export, sessions, snapshot, "views", dearest=lambda _, rows: rows)
    assert played.answers["dearest"].ranks.tolist() == [101, 101, 100, 10]
    group = measure(played)
    ours, dearest = group.models["coview"], group.models["dearest"]
    assert (ours.recall_at_10.value, ours.recall_at_100.value) == (0.5, 0.75)
    assert dearest.mrr.value == pytest.approx((1 / 100 + 1 / 10) / 4)
    assert dearest.coverage.value == pytest.approx(10 / 149)
    assert dearest.top_share.value == pytest.approx(0.1)
    assert dearest.coview_lead.value == 0.25
    assert (group.at_100.cases, group.at_100.median_eligible) == (4, 149)


def test_recall_leaves_out_cases_that_a_full_strip_could_not_miss():
    sessions = Sessions.of([[0, 1], [0, 2]])
    ten, eleven = (measure(play(export_of(homes(n)), sessions, targets="views")) for n in (11, 12))
    assert (ten.at_10.left_out, ten.models["coview"].recall_at_10) == (2, None)
    assert (eleven.at_10.cases, eleven.at_100.left_out) == (2, 2)


def test_counting_weighs_coviews_by_distance_and_falls_back_on_popularity():
    counts = count_near(Sessions.of([range(13), [3, 0], [12, 5]]), np.array([0]), 13)
    expected = [0, *(distance**-0.5 for distance in range(1, 11)), 0, 0]
    expected[3] += 1
    assert counts.toarray()[0] == pytest.approx(expected)
    scores = by_counts(counts, np.arange(13))(0, np.array([1, 3, 10, 11, 12]))
    assert np.argsort(-scores).tolist() == [1, 0, 2, 4, 3]


def test_a_booking_is_asked_for_from_every_other_view_that_led_to_it():
    sessions = Sessions.of([[5, 6], [1, 2, 3, 4, 2], [7, 8]], booked=[-1, 2, 8])
    cases = Cases.bookings(sessions).within_markets(np.array([0, 9]))
    assert (cases.anchors.tolist(), cases.targets.tolist()) == ([1, 3, 4, 7], [2, 2, 2, 8])


def test_the_past_counts_rooms_and_preparation_nights():
    listings = [*homes(1), home(1, price=101, identical_units=2), home(2, price=102)]
    listings += [home(3, price=103, preparation_nights=1)]
    next_guest = 3, "next", july(23), july(25), {"created_at": noon(4)}
    export = export_of(listings, [block(1, 1), block(1, 4), next_guest])
    assert shown(play(export, bookings((2, 0, 2), (6, 0, 2)))) == [[1, 2, 3], [2]]
