from dataclasses import replace

import numpy as np
import pytest

from coview.core.errors import InputError
from coview.core.feed.groups import discount, group_scores
from coview.core.feed.state import DAY
from tests.support.catalogue import export_of, homes, ids_of, july, snapshot_of
from tests.support.feed import taste_of


@pytest.fixture
def scores_of(site_of):
    """Of homes that the build saw equally often, and so have a prior of one view."""

    def make(blocks=()):
        export = export_of(homes(5), blocks)
        site = site_of(export, snapshot_of(export))
        return site, lambda: {card.listing_id: card.score for card in site.popular().listings}

    return make


def test_the_rate_is_engagement_for_each_impression_over_ten_decayed_days(scores_of):
    site, scores = scores_of()
    assert list(scores().values()) == pytest.approx([0.3] * 5, 0.02)
    unit = scores()["4"] / 0.3
    for visitor_id in "abab":
        site.record("view", "0", "1", visitor_id=visitor_id)
        site.record("save", "0", visitor_id=visitor_id)
        site.see("g", "1", visitor_id=visitor_id)
    site.record("book", "2", at=site.now - 2 * DAY)
    site.record("book", "3", at=site.now - 10 * DAY)
    rates = [3.5 / 5, 2.1 / 7, (0.85**2 + 1.5) / 5, 0.3, 0.3]
    assert [scores()[str(n)] / unit for n in range(5)] == pytest.approx(rates, 1e-4)
    site.wait(10)
    assert list(scores().values()) == pytest.approx([0.3 * unit] * 5)


def test_a_late_first_night_lowers_a_score_and_few_nights_lift_it(scores_of):
    _, scores = scores_of([("0", "b", july(1), july(31)), ("1", "b", july(4), july(300))])
    found = scores()
    assert found["0"] / found["4"] == pytest.approx(0.6 + 0.4 / 2)
    assert found["1"] / found["4"] == pytest.approx(1 + 0.3 * (1 - 3 / 15))


def test_ten_are_drawn_from_the_top_thirty_of_all_markets_by_visitor_and_day(site_of):
    export = export_of([one for n in range(60) for one in homes(20, f"m{n}", f"{n}-")])
    sessions = np.random.default_rng(0).permutation(1200).astype(np.int32)
    site = site_of(export, replace(snapshot_of(export), sessions=sessions))
    top = set(export.listings["listing_id"].take(np.argsort(-sessions)[:30]).to_pylist())
    draws = [ids_of(site.popular(visitor_id=f"v{number}")) for number in range(30)]
    assert {one for draw in draws for one in draw} == top
    assert ids_of(site.popular(visitor_id="v0")) == draws[0] == ids_of(site.feed(10, "v0"))
    site.wait(1)
    assert ids_of(site.popular(visitor_id="v0")) != draws[0]


def test_the_discount_falls_with_the_size_of_a_group():
    assert [discount(2), discount(20)] == pytest.approx([0.75, 0.35], abs=0.025)


def test_a_group_ranks_by_percentile_and_prefers_breadth_to_its_leader():
    affinities = np.array([[0.9, 0.8, 0.2, 0.1], [0.01, 0.03, 0.04, 0.02]])
    scores, fans = group_scores(affinities)
    assert fans.tolist() == [1, 2, 1, 0]
    assert scores[1] == pytest.approx((0.75 + 0.75 * 0.75) * 1.25)
    assert scores[0] == pytest.approx((1 + 0.75 * 0.25) * 1.125 * 0.7)


def test_a_group_gets_what_its_members_share_and_nothing_one_has_ruled_out(site):
    site.record("save", "ski-1", "farm-1", visitor_id="a")
    site.record("save", "beach-1", "farm-2", visitor_id="b")
    shown = site.group("a", "b", "newcomer", count=10)
    assert set(map(taste_of, ids_of(shown))) == {"farm"}
    assert shown.listings[0].reason == "Suits all of you"
    assert ids_of(site.group("b", "a", "a", count=10)) == ids_of(shown)
    site.record("dislike", ids_of(shown)[0], visitor_id="newcomer")
    assert ids_of(shown)[0] not in ids_of(site.group("a", "b", "newcomer", count=100))


def test_a_group_of_strangers_gets_popular_homes(site):
    assert {card.lane for card in site.group("a", "b").listings} == {"popular"}
    for members in [], map(str, range(21)):
        with pytest.raises(InputError, match="from 1 to 20"):
            site.group(*members)
