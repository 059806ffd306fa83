from dataclasses import replace

import numpy as np
import pytest

from coview.core.days import Clock
from coview.core.errors import CoviewError
from coview.core.index.index import Index
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.indexer.score import terms as score_terms
from coview.indexer.score.ranks import ranks, score_blocks
from coview.indexer.score.terms import TrainingJob, learn_unweighted
from coview.indexer.score.weights import fit_weights
from coview.indexer.sessions.cases import Cases
from coview.indexer.sessions.sessions import Sessions
from coview.indexer.settings import TrainingSettings
from coview.indexer.training.train import late_cases, train
from tests.support.catalogue import TODAY, export_of, home, ids_of, request
from tests.support.sessions import (
    CIRCLES,
    LISTINGS,
    MARKET_STARTS,
    circle_share,
    planted_export,
    planted_sessions,
    scrambled,
)

SETTINGS = TrainingSettings(threads=1, epochs=4)


@pytest.fixture(scope="module")
def export():
    return planted_export()


@pytest.fixture(scope="module")
def snapshot(export):
    return train(export, planted_sessions(2000), SETTINGS)


def test_served_strips_open_with_the_anchors_circle_as_ranks_foretell(export, snapshot):
    index, recommender = (
        Index.of(export, snapshot, Clock(TODAY)),
        Recommender(StripSettings(explore_slots=0)),
    )
    for anchor in range(0, LISTINGS, 17):
        shown = np.array(ids_of(recommender.strip(index, request(f"{anchor:03}")).response), int)[
            :7
        ]
        assert (CIRCLES[shown] == CIRCLES[anchor]).all()
        assert sorted(ranks(snapshot, Cases.of_pairs(np.full(7, anchor), shown, shown))) == list(
            range(7)
        )


def test_the_reported_hit_rate_is_of_sessions_that_were_not_learned(export, snapshot):
    assert snapshot.facts["metrics"]["hit_rate_at_10"] > 0.98
    noise = train(export, scrambled(planted_sessions(2000)), SETTINGS)
    assert noise.facts["metrics"]["hit_rate_at_10"] < 0.14


def test_the_fit_finds_the_weights_that_travellers_chose_by(export):
    random = np.random.default_rng(0)
    prices = np.exp(random.normal(4.5, 0.5, LISTINGS))
    column = export.listings.column_names.index("price")
    learned = learn_unweighted(TrainingJob(export.listings, SETTINGS), planted_sessions(400))
    learned = replace(learned, listings=export.listings.set_column(column, "price", [prices]))

    rows, markets = (
        np.arange(LISTINGS),
        np.searchsorted(MARKET_STARTS, np.arange(LISTINGS), "right"),
    )
    gaps = abs(np.log(prices[:, None] / prices)).clip(max=1)
    logits = (
        3 * learned.cosines(rows[:, None], rows) - 1.5 * gaps - 0.9 * learned.listing_terms[:, 1]
    )
    logits[(markets[:, None] != markets) | np.eye(LISTINGS, dtype=bool)] = -np.inf
    anchors = random.integers(LISTINGS, size=12_000).astype(np.int32)
    targets = (logits[anchors] + random.gumbel(size=(len(anchors), LISTINGS))).argmax(axis=1)

    settings = TrainingSettings(coviews=False, hubness=False)
    weights = fit_weights(learned, Cases.of_pairs(anchors, targets, anchors), settings)
    assert weights["price_gap"] == pytest.approx(-1.5 / 3, abs=0.04)
    assert weights["popularity"] == pytest.approx(-0.9 / 3, abs=0.04)
    assert learned.snapshot(weights).price_weight == -weights["price_gap"]


def test_a_rising_listing_outscores_an_equally_popular_falling_one():
    random, export = np.random.default_rng(0), export_of([home(f"{n:02}") for n in range(60)])
    views = []
    for progress in np.linspace(0, 1, 4000):
        chances = np.repeat([1.02 - progress, 0.02 + progress], 30)
        views.append(random.choice(60, 3, replace=False, p=chances / chances.sum()))

    terms = train(export, Sessions.of(views), SETTINGS).terms
    assert terms[30:].min() > terms[:30].max()


def test_search_results_teach_the_vectors_but_are_no_views(export):
    pages = planted_sessions(3000, times=0)
    snapshot = train(export, Sessions.of([[0, 1]]), SETTINGS, pages=pages)
    assert circle_share(snapshot.vectors.astype("f4")) > 0.9
    assert (snapshot.sessions.sum(), len(snapshot.coviews.rows)) == (2, 2)


def test_the_search_results_of_held_out_sessions_are_held_out_too(export):
    sessions = planted_sessions(1000)
    job = TrainingJob(export.listings, SETTINGS, pages=sessions)
    assert job.pages_with(sessions[:800]).times.max() == sessions.times[799]


def test_spare_beds_are_fitted_among_the_homes_that_sleep_the_party():
    random = np.random.default_rng(0)
    export = export_of([home(f"{n:02}", capacity=[1, 2, 6][n % 3]) for n in range(60)])
    learned = learn_unweighted(TrainingJob(export.listings, SETTINGS), Sessions.of([]))
    anchors = 3 * random.integers(20, size=3000) + 1
    targets = (anchors + 3 * random.integers(1, 20, 3000) + (random.random(3000) < 0.1)) % 60
    cases = Cases.next_views(Sessions.of(np.column_stack([anchors, targets]), guests=2))
    learned = replace(learned, vectors=np.zeros_like(learned.vectors))
    weights = fit_weights(learned, cases, TrainingSettings(hubness=False))
    assert weights["spare_beds"] * weights["scale"] == pytest.approx(-np.log(9), abs=0.3)


def test_terms_that_are_switched_off_add_nothing(export):
    off = dict.fromkeys(("hubness", "popularity", "coviews"), False)
    snapshot = train(export, planted_sessions(2000), SETTINGS.model_copy(update=off))
    assert not snapshot.terms.any()
    assert not snapshot.coviews.terms.any()


@pytest.mark.parametrize(
    "views", [[], [[0]], [[0], [1]], [[0, 1]], [[0, 2]] * 2000, [[0, 1] * 3000]]
)
def test_very_little_data_still_gives_a_sound_snapshot(views):
    export = export_of([home("a"), home("b"), home("c", "Porto"), home("d", "Rome")])
    snapshot = train(export, Sessions.of(views), SETTINGS)

    np.testing.assert_allclose(np.linalg.norm(snapshot.vectors, axis=1), 1, atol=2e-3)
    assert np.isfinite(snapshot.terms).all()
    assert snapshot.facts["metrics"] == {}


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_zero_or_non_finite_vector_never_reaches_a_snapshot(export, monkeypatch, value):
    def spoiled(*arguments, real=score_terms.content_vectors, **options):
        content = real(*arguments, **options)
        content.vectors[5] = value
        return content

    monkeypatch.setattr(score_terms, "content_vectors", spoiled)
    with pytest.raises(CoviewError, match="non-finite"):
        train(export, Sessions.of([]), SETTINGS)


def test_bookings_weigh_as_much_as_all_other_steps_in_the_fit(export):
    views = [[n % 100, 101, 102, 103, 104] for n in range(4000)]
    sessions = Sessions.of(views, booked=[104 if n % 4 == 0 else -1 for n in range(4000)])

    def booked_share(**settings):
        tuning, _ = late_cases(
            TrainingJob(export.listings, TrainingSettings(**settings)), sessions, 0
        )
        return (tuning.targets == sessions.booked[tuning.sessions]).mean()

    assert booked_share() == pytest.approx(0.5, abs=0.05)
    assert booked_share(booking_context=False) == pytest.approx(1 / 12)


def test_listings_that_nobody_views_do_not_crowd_out_the_rest():
    export = export_of([home(f"{row:03}") for row in range(2 * LISTINGS)])
    snapshot = train(export, scrambled(planted_sessions(2000)), SETTINGS)
    ((_, _, scores),) = score_blocks(snapshot, np.arange(LISTINGS))

    assert (np.argsort(-scores, axis=1)[:, :10] < LISTINGS).all()
    assert snapshot.new_term < 0
