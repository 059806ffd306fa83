import numpy as np
import pytest

from coview.core.days import Clock
from coview.core.errors import CorruptReleaseError
from coview.core.index.index import Index
from coview.core.model.session.model import MODEL, SessionModel
from coview.core.model.snapshot import Coviews, Snapshot
from coview.core.strip.explain.answer import explain
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.v1.similar_pb2 import SURFACE_SOLD_OUT, ExplainRequest
from tests.support.catalogue import (
    TODAY,
    export_of,
    home,
    homes,
    ids_of,
    july,
    request,
    snapshot_of,
)
from tests.support.session_models import made_up_model, reading

RANKED = Recommender(StripSettings(explore_slots=0, diversity=0))
NO_RULES = np.zeros((0, 3), np.int32)


@pytest.fixture
def circle():
    """Lisbon's homes lie along a circle, and Porto's one home is like the last of them."""
    export = export_of([*homes(30), home("porto", "Porto")], [(28, "b", july(10), july(12))])
    angles = {str(number): number / 15 for number in range(30)} | {"porto": 2.0}
    snapshot = snapshot_of(export, angles)
    return Index.of(export, reading(snapshot, SessionModel.usual(snapshot)), Clock(TODAY))


@pytest.fixture(scope="module")
def busy():
    random = np.random.default_rng(0)
    export = export_of(
        home(
            x,
            price=50.0 + x,
            capacity=1 + x % 5,
            host_id=str(x % 40),
            latitude=38 + x / 3e3,
            longitude=-9.0,
        )
        for x in range(300)
    )
    pairs = random.integers(300, size=3000, dtype=np.int32), random.random(3000, np.float32) / 3
    snapshot = snapshot_of(
        export,
        cold=map(str, range(0, 300, 9)),
        terms=random.normal(0, 0.05, 300).astype(np.float32),
        coviews=Coviews(np.arange(301) * 10, *pairs),
        price_weight=0.1,
    )
    model = made_up_model(snapshot)
    sold_out = model._replace(weights=model.weights * 2)
    stored = Snapshot.from_bundle(reading(snapshot, model, sold_out).to_bundle())
    return export, snapshot, Index.of(export, stored, Clock(TODAY))


def first_for(index, anchor, *viewed, **fields):
    asked = request(anchor, recent_listing_ids=viewed, **fields)
    return ids_of(RANKED.strip(index, asked).response)[0]


def test_recent_views_pull_the_strip_their_way_and_the_newest_pulls_most(circle):
    assert first_for(circle, 0) == "1"
    assert 10 < int(first_for(circle, 0, "28")) < 14
    assert int(first_for(circle, 15, "29", "1")) < 15 < int(first_for(circle, 15, "1", "29"))


def test_a_view_in_another_market_counts_and_is_never_shown(circle):
    assert 10 < int(first_for(circle, 0, "porto")) < 15
    asked = request(0, recent_listing_ids=["porto"], count=100)
    assert "porto" not in ids_of(RANKED.strip(circle, asked).response)


def test_unknown_views_change_nothing(circle):
    def listings(*viewed):
        return RANKED.strip(circle, request(0, recent_listing_ids=viewed)).response.listings

    assert listings("nobody", "") == listings()
    assert listings("nobody", "28", "else") == listings("28")


@pytest.mark.parametrize("market", ["Lisbon", "Faro"])
def test_a_listing_that_an_event_created_counts_as_a_view_and_as_the_anchor(circle, market):
    circle.set_listings([home("new", market)])
    circle.set_calendar("new", 2**40 - 1, NO_RULES)
    alone, after = (
        RANKED.strip(circle, request(0, recent_listing_ids=viewed)).response.listings
        for viewed in ([], ["new"])
    )
    assert [x.score for x in alone] != [x.score for x in after]
    strip = RANKED.strip(circle, request("new", recent_listing_ids=["3"]))
    assert len(strip.response.listings) == (10 if market == "Lisbon" else 0)


def test_a_session_id_brings_its_own_views(circle):
    memory = RANKED.strip(circle, request(28, session_id="s")).memory
    remembered = RANKED.strip(circle, request(0, session_id="s"), memory).response
    assert ids_of(remembered)[0] == first_for(circle, 0, "28")


def test_a_viewed_home_says_so_and_still_has_to_be_free(circle):
    def reasons(*dates):
        asked = request(29, *dates, recent_listing_ids=["28"])
        return {x.listing_id: x.reason for x in RANKED.strip(circle, asked).response.listings}

    assert reasons()["28"] == "You viewed this home"
    assert reasons()["27"] == "Similar to homes you viewed"
    assert "28" not in reasons(july(10), july(11))


@pytest.mark.parametrize(("surface", "viewed"), [(SURFACE_SOLD_OUT, ["nobody"]), (0, ["5"])])
def test_no_reason_speaks_of_other_views_when_there_are_none(busy, surface, viewed):
    asked = request(5, recent_listing_ids=viewed, surface=surface, count=100)
    reasons = {x.reason for x in RANKED.strip(busy[2], asked).response.listings}
    assert "Similar to this home" in reasons
    assert not any("viewed" in reason for reason in reasons)


def test_the_anchor_alone_is_served_as_if_there_were_no_session_model(busy):
    export, plain, index = busy
    without = Index.of(export, plain, Clock(TODAY))
    for anchor in range(0, 300, 30):
        one, other = (RANKED.strip(x, request(anchor)).response for x in (index, without))
        assert one.listings == other.listings


def test_the_ranker_reorders_and_can_be_switched_off(busy):
    export, plain, index = busy
    asked = request(5, recent_listing_ids=["7", "200"], count=30)
    off = Recommender(StripSettings(explore_slots=0, diversity=0, ranker=False))
    never = Index.of(export, reading(plain, made_up_model(plain).unranked()), Clock(TODAY))
    assert off.strip(index, asked).response.listings == RANKED.strip(never, asked).response.listings
    assert ids_of(off.strip(index, asked).response) != ids_of(RANKED.strip(index, asked).response)


def test_the_sold_out_page_has_its_own_model_and_no_random_slot(busy):
    recommender = Recommender(StripSettings())
    usual, sold_out = (
        recommender.strip(busy[2], request(5, surface=x)).response.listings
        for x in (0, SURFACE_SOLD_OUT)
    )
    assert usual[-1].explore
    assert not any(slot.explore for slot in sold_out)
    scores = [slot.score for slot in sold_out]
    assert scores == sorted(scores, reverse=True)
    assert scores[0] != usual[0].score


@pytest.mark.parametrize("surface", [0, SURFACE_SOLD_OUT])
def test_explain_agrees_with_a_session_strip(busy, surface):
    recommender, index = Recommender(StripSettings()), busy[2]
    asked = request(5, recent_listing_ids=["7", "200", "7"], session_id="s", surface=surface)
    served = recommender.strip(index, asked).response.listings
    for slot, shown in enumerate(served, 1):
        answer = explain(
            recommender, index, ExplainRequest(request=asked, candidate_id=shown.listing_id)
        )
        terms = {term.name: term.value for term in answer.score.terms}
        assert (answer.slot, answer.strip.listings) == (slot, served)
        assert list(terms) == [
            "cosine",
            "session",
            "listing",
            "coviews",
            "viewed",
            "guesses",
            "ranker",
        ]
        assert sum(terms.values()) == pytest.approx(shown.score, abs=1e-5)
        assert (terms["viewed"] > 0) == (shown.listing_id in asked.recent_listing_ids)
        assert terms["coviews"] > -1e-5


def test_a_ranker_with_other_features_is_refused(busy):
    export, plain, _ = busy
    snapshot = reading(plain, made_up_model(plain))
    snapshot.models[MODEL].facts["features"].append("from a later version")
    with pytest.raises(CorruptReleaseError, match="coview build"):
        Index.of(export, snapshot, Clock(TODAY))
