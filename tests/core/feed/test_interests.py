import numpy as np
import pytest

from coview.core.feed.interests import WEIGHTS, History, attention, cluster
from coview.core.feed.space import Space, measure
from coview.core.model.snapshot import Snapshot
from coview.v1.feed_pb2 import ListArchetypesRequest
from tests.support.catalogue import export_of, home, homes, ids_of, snapshot_of
from tests.support.feed import TASTES, taste_of

SPACE = Space(0.05, 0.3, 30, *[np.zeros(0)] * 3)


def axis(number, turn=0.0):
    """Along one axis, turned towards the last."""
    vector = np.zeros(32, np.float32)
    vector[number], vector[-1] = np.cos(turn), np.sin(turn)
    return vector


def history(*steps):
    """Each step is a kind, a vector and an age in days."""
    kinds, vectors, ages = zip(*steps, strict=True)
    weights, names = np.array([WEIGHTS[kind] for kind in kinds]), [""] * len(steps)
    return History(names, names, np.array(vectors), weights, np.array(ages))


def replay(*steps):
    return cluster(history(*steps), SPACE)


def test_a_near_interaction_moves_the_centroid_by_weighted_mean():
    found = replay(("save", axis(0), 0), ("view", axis(0, 0.2), 0))
    mean = axis(0) + 0.3 * axis(0, 0.2)
    assert found.centroids == pytest.approx(mean[None] / np.linalg.norm(mean), abs=1e-6)
    assert found.weights == pytest.approx([1.3])


def test_a_far_save_opens_an_interest_and_a_far_view_does_not():
    found = replay(("save", axis(0), 0), ("view", axis(1), 0), ("book", axis(2), 0))
    assert sorted(found.members) == [[0], [2]]


def test_two_views_together_are_an_interest():
    found = replay(("save", axis(0), 0), ("view", axis(1), 0), ("view", axis(1, 0.1), 0))
    assert found.weights == pytest.approx([1, 0.6])


def test_one_view_opens_an_interest_when_nothing_else_has():
    assert replay(("save", axis(0), 200), ("view", axis(1), 0)).members == [[1]]


def test_a_dislike_lowers_weight_and_moves_nothing():
    save, dislike = ("save", axis(0), 0), ("dislike", axis(0, 0.2), 0)
    found = replay(save, dislike, ("dislike", axis(1), 0))
    assert found.weights == pytest.approx([0.5])
    assert found.centroids == pytest.approx(axis(0)[None])
    assert not len(replay(save, dislike, dislike).weights)


def test_weights_decay_daily_and_vanish():
    found = replay(("save", axis(0), 99), ("save", axis(1), 98), ("save", axis(2), 10))
    assert found.weights == pytest.approx([0.97**10, 0.97**98])


@pytest.mark.parametrize(("age", "kept"), [(0, [0, 1, 2, 3, 4, 5]), (1, [1, 2, 3, 4, 5, 6])])
def test_a_seventh_taste_evicts_the_weakest_only_if_stronger(age, kept):
    found = replay(("save", axis(0), age), *[("save", axis(n), 0) for n in range(1, 7)])
    assert sorted(found.centroids.argmax(1)) == kept


@pytest.mark.parametrize(("days", "doublings"), [(0, 8), (5, 4), (50, 0)])
def test_attention_to_what_was_browsed_fades(days, doublings):
    past = history(("save", axis(0), days + 5), *[("view", axis(1), days)] * 2)
    assert np.log2(attention(past, cluster(past, SPACE))) == pytest.approx(
        [-doublings, 0], abs=0.01
    )


def test_six_shades_of_one_taste_make_room_for_another():
    shades = [("save", axis(0, 0.4 * number), 0) for number in range(6)]
    found = replay(*shades, ("save", axis(1), 0))
    assert [6] in found.members
    assert sorted(place for members in found.members for place in members) == list(range(7))


@pytest.mark.parametrize("width", [4, 32])
def test_thresholds_are_measured_in_each_space_and_kept_in_its_snapshot(width):
    export = export_of(homes(1500))
    snapshot = snapshot_of(export, width=width)
    space, vectors = measure(snapshot), snapshot.vectors.astype(np.float32)
    distances = (1 - vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
    assert (distances < space.merge).mean() == pytest.approx(0.04, abs=0.01)
    assert space.merge < space.ceiling < np.median(distances)

    apart = 1 - vectors[space.archetypes] @ vectors[space.archetypes].T
    assert apart[np.triu_indices(len(apart), 1)].min() > space.merge
    assert space.shares.sum() == pytest.approx(1)

    stored = snapshot_of(export, models={"feed": space._replace(merge=0.123).to_bundle()})
    assert Space.of(Snapshot.from_bundle(stored.to_bundle())).merge == 0.123


def test_the_ceiling_of_a_tiny_catalogue_stays_short_of_the_next_kind():
    angles = {f"{kind}-{n}": 1.5 * kind + 0.03 * n for kind in range(4) for n in range(8)}
    space = measure(snapshot_of(export_of([home(one) for one in angles]), angles))
    assert 1 - np.cos(0.03 * 7) < space.ceiling < 1 - np.cos(1.5 - 0.03 * 7)


def test_an_archetype_is_not_described_by_what_it_alone_has(site_of):
    flats = [
        home(f"h{n}", property_type="Flat", amenities=["wifi", f"oven {n}"]) for n in range(60)
    ]
    export = export_of(flats)
    site = site_of(export, snapshot_of(export))
    (first,) = site.feeds.archetypes(site.index, ListArchetypesRequest(count=1)).archetypes
    assert first.tags == ["flat", "wifi"]


def test_a_few_archetypes_cover_the_catalogue_and_a_pick_is_a_save(site):
    def listed(count):
        return site.feeds.archetypes(site.index, ListArchetypesRequest(count=count)).archetypes

    picks = {taste_of(one.listing_id): one for one in listed(4)}
    assert set(picks) == set(TASTES)
    assert set(picks["farm"].tags[:2]) == {"barn", "farm stay"}
    site.record("save", picks["farm"].listing_id)
    assert set(map(taste_of, ids_of(site.feed(10)))) == {"farm"}
    site.index.set_offered(picks["farm"].listing_id, False)
    assert picks["farm"] not in listed(24)
