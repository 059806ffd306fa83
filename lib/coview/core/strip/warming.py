"""Running every kernel that serving needs before a request or an event has to wait for it."""

from dataclasses import replace
from functools import cache

import numpy as np

from coview.core.catalogue.export import Export, StayRules
from coview.core.catalogue.listing import Listing, listings_table
from coview.core.days import Clock, date_of
from coview.core.index.index import Index
from coview.core.index.stays import find_soonest
from coview.core.model.placement import place
from coview.core.model.session.model import SessionModel, SessionModels
from coview.core.model.snapshot import Coviews, Snapshot
from coview.core.pauses import pause
from coview.core.strip.explain.answer import explain
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.v1.similar_pb2 import ExplainRequest, GetSimilarListingsRequest, Surface

_OPENED_MARKETS = 3000


def warm(index: Index) -> None:
    compile_strip(reads_sessions=any(index.session_models))
    place(index.snapshot, index.export.listings.slice(0, 1))
    for name in index.market_names()[:_OPENED_MARKETS]:
        index.market(name).today()
        pause()
    if len(index.market_names()) <= _OPENED_MARKETS:
        _ = index.atlas


@cache
def compile_strip(reads_sessions: bool) -> None:
    """On an index of its own, since it must write, and real data may refuse any given trip."""
    first, second, nearby, far = (
        Listing(name, market, north, 0.0, capacity=2, amenities=["tv"], unit_id=market)
        for name, market, north in (
            ("a", "here", 0),
            ("b", "here", 0),
            ("n", "n", 1),
            ("f", "f", 9),
        )
    )
    listings = listings_table([first])
    export = Export(listings, np.zeros(1, np.int32), None, StayRules.none(1), None)
    vectors, zeros = np.eye(1, 32, dtype=np.float16), np.zeros(1, np.int32)
    snapshot = Snapshot(listings, vectors, zeros.astype(np.float32), zeros, Coviews.none(1))
    index = Index.of(export, snapshot, Clock(date_of(1)))
    index.set_listings([second, nearby, far])
    if reads_sessions:
        index.session_models = SessionModels(SessionModel.usual(snapshot))
    index.set_offered("b", True)
    for name in "bnf":
        index.set_calendar(name, 1 << 9, np.zeros((0, 3), np.int32))
    find_soonest(index.market("here").columns, 0, 2)
    index.set_prices("b", np.array([9, 10], np.int32), np.array([1.0, 0.0]))
    # What later events need: prices that move with their listing, and the search for twins.
    index.market("here").prices(1)
    index.set_listings([replace(far, listing_id=x, unit_id=None, room_type="flat") for x in "xy"])

    trip = {"check_in": "1970-01-11", "check_out": "1970-01-12", "amenities": ["tv"]}
    request = GetSimilarListingsRequest(anchor_id="a", trip=trip, exclude_ids=["c"])  # type: ignore[arg-type]
    request.trip.flexible_days = 1
    request.candidate_ids.extend("bnf")
    recommender = Recommender(StripSettings())
    recommender.strip(index, request)
    explain(recommender, index, ExplainRequest(request=request, candidate_id="b"))
    request.recent_listing_ids.append("b")
    for request.surface, candidate_id in zip(Surface.values(), "bbnf", strict=True):
        explain(recommender, index, ExplainRequest(request=request, candidate_id=candidate_id))
