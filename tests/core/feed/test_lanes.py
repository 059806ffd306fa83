from collections import Counter

import numpy as np
import pytest

from coview.core.feed.candidates import CANDIDATE
from coview.core.feed.lanes import BEST, DISCOVER, GEM, SLOTS, LaneInputs, deal
from tests.support.catalogue import export_of, home, homes, ids_of, snapshot_of
from tests.support.feed import taste_of, tastes_export, tastes_snapshot


def offers(count, interests=1):
    """Each interest's candidates, nearest first, with random prominence."""
    found = np.zeros(count * interests, CANDIDATE)
    found["cluster"] = found["mark"] = np.arange(len(found))
    found["interest"] = np.arange(len(found)) // count
    found["cosine"] = np.tile(np.linspace(0.9, 0.5, count), interests)
    found["prominence"] = np.tile(np.random.default_rng(0).integers(0, 101, count), interests)
    return found


def dealt(candidates, count=40, weights=(1,), shown=(), saved=(), seed=1):
    clusters = (np.array(given, np.int32) for given in ((), shown, saved))
    return deal(candidates, np.array(weights, float), LaneInputs(*clusters, seed), count)


def scaled(values):
    return (values - values.min()) / np.ptp(values)


def test_each_lane_scores_as_it_should():
    candidates = offers(700)
    places, lanes, scores = dealt(candidates, weights=[2])
    assert lanes.tolist() == list(SLOTS) * 4
    near, ring = scaled(candidates["cosine"][:300]), scaled(candidates["cosine"][300:600])
    prominence = scaled(candidates["prominence"][:300].astype(float))

    best = places[lanes == BEST]
    merits = (2 * near + prominence) / 3
    assert scores[lanes == BEST] == pytest.approx(2 * merits[best] * 0.5 ** np.arange(28), 1e-4)
    assert set(np.argsort(-merits)[:28]) <= set(places)

    gems = places[lanes == GEM]
    assert candidates["prominence"][gems].max() <= 65
    plain = 2 * (2 * near + 1 - prominence)[gems] / 3 * 0.75 ** np.arange(8)
    assert 0.05 < np.abs(scores[lanes == GEM] / plain - 1).max() <= 0.15

    discovered = places[lanes == DISCOVER] - 300
    assert discovered.min() >= 0
    assert 0.15 < np.abs(scores[lanes == DISCOVER] / (2 * ring[discovered]) - 1).max() <= 0.3


def test_the_seed_moves_only_gems_and_discoveries():
    (one, lanes, _), (other, _, _) = (dealt(offers(700), 10, seed=seed) for seed in (1, 2))
    assert (one == other)[lanes == BEST].all()
    assert (one != other).any()


def test_a_showing_lowers_a_score_and_companions_lift_it():
    candidates = offers(700)
    places, lanes, scores = dealt(candidates)
    first, discovered = places[0], places[lanes == DISCOVER][0]
    assert first not in dealt(candidates, 10, shown=[first])[0]
    assert dealt(candidates, shown=range(700))[2] == pytest.approx(0.7 * scores)
    lifted = dealt(candidates, saved=[first, first, discovered])[2] / scores
    assert lifted[0] == pytest.approx(1 + 0.5 * np.log(3))
    assert lifted[SLOTS.index(DISCOVER)] == pytest.approx(1 + 0.7 * np.log(2))


def test_a_weightier_interest_leads_and_the_other_still_gets_slots():
    candidates = offers(200, interests=2)
    interests = candidates["interest"][dealt(candidates, 20, weights=(5, 1))[0]].tolist()
    assert interests[:2] == [0, 0]
    assert 5 <= interests.count(1) < 10


@pytest.mark.parametrize("market", [None, "Everywhere"])
@pytest.mark.parametrize("saves", [1, 3, 8])
def test_ski_chalets_and_beach_flats_give_both_and_nothing_in_between(site_of, saves, market):
    site = site_of(tastes_export(market=market) if market else None)
    site.record("save", *(f"{taste}-{n}" for taste in ("ski", "beach") for n in range(saves)))
    cards = site.feed(20).listings
    tastes = Counter(taste_of(card.listing_id) for card in cards)
    assert set(tastes) == {"ski", "beach"}
    assert min(tastes.values()) >= 4
    assert all(taste_of(card.because_of) == taste_of(card.listing_id) for card in cards)
    assert {card.reason for card in cards if card.lane == "best"} == {
        "Like a home you liked: chalet",
        "Like a home you liked: beachfront",
    }


@pytest.mark.parametrize("interests", range(2, 7))
def test_every_interest_has_a_card_among_the_first_ten(interests):
    candidates = offers(400, interests)
    places, lanes, _ = dealt(candidates, 10, weights=[10**6] + [1] * (interests - 1))
    owners = candidates["interest"][places].tolist()
    assert lanes.tolist() == list(SLOTS)
    assert owners[:2] == [0, 0]
    assert Counter(owners) == dict.fromkeys(range(interests), 1) | {0: 11 - interests}


def test_what_is_being_browsed_leads_but_saves_alone_shift_nothing(site):
    def beach_cards():
        return [*map(taste_of, ids_of(site.feed(10)))].count("beach")

    site.record("save", "ski-1", "ski-2")
    site.wait(10)
    site.record("save", "beach-1")
    assert beach_cards() <= 5
    site.record("view", "beach-2")
    assert 8 <= beach_cards() < 10
    site.record("save", "ski-3")
    assert beach_cards() <= 5


def test_reasons_follow_a_change_to_the_saved_home(site):
    site.record("save", "beach-1")
    assert site.feed(1).listings[0].tag == "beachfront"
    site.index.set_listings([home("beach-1", "Lagos", amenities=["wifi"])])
    assert site.feed(1).listings[0].tag == "wifi"


def test_a_model_swap_keeps_every_taste(site, site_of):
    site.record("save", "ski-1", "farm-1")
    site.index = site_of(site.index.export, tastes_snapshot(site.index.export, seed=7)).index
    assert set(map(taste_of, ids_of(site.feed()))) == {"ski", "farm"}


def test_views_alone_shape_a_feed(site):
    site.record("view", "farm-1", "farm-2", "gone")
    cards = site.feed(10).listings
    assert {taste_of(card.listing_id) for card in cards} == {"farm"}
    assert all("you viewed" in card.reason for card in cards)


def test_a_companions_save_rises(site):
    site.record("save", "ski-1")
    late = site.feed(6).listings[-1].listing_id
    site.record("save", late, visitor_id="friend")
    assert late in ids_of(site.feed(3, companion_ids=["friend"]))
    assert late not in ids_of(site.feed(3, companion_ids=["stranger"]))


def test_among_many_markets_an_interest_scans_only_those_like_it(site_of):
    export = export_of([one for n in range(100) for one in homes(5, f"m{n}", f"{n}-")])
    ids = export.listings["listing_id"].to_pylist()
    angles = {one: int(taste_of(one)) * 0.06 + int(one[-1]) * 0.001 for one in ids}
    site = site_of(export, snapshot_of(export, angles))
    site.record("save", "50-0")
    markets = {int(card.market[1:]) for card in site.feed(30).listings}
    assert {49, 50, 51} < markets < set(range(46, 55))
    assert len(site.index._markets) == 8


def test_kept_interests_follow_the_history_the_day_and_the_catalogue(site):
    def lanes():
        return {card.lane for card in site.feed(3).listings}

    site.record("save", "new")
    assert lanes() == {"popular"}
    site.index.set_listings([home("new", "Lyon"), home("other", "Lyon")])
    site.index.set_calendar("other", 2**30 - 1, np.zeros((0, 3), np.int32))
    assert site.feed(1).listings[0].because_of == "new"
    site.wait(99)
    assert lanes() == {"popular"}
    site.record("save", "ski-1")
    assert lanes() == {"best"}
