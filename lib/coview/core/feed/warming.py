"""Running every kernel of the feed before a request has to wait for it."""

from functools import cache

import numpy as np

from coview.core.catalogue.export import Export, StayRules
from coview.core.catalogue.listing import Listing, listings_table
from coview.core.days import Clock
from coview.core.feed.feeds import Feeds, FixedRecords
from coview.core.feed.state import update_of
from coview.core.filters.money import Rates
from coview.core.index.index import Index
from coview.core.model.snapshot import Coviews, Snapshot
from coview.v1.feed_pb2 import GetFeedRequest


@cache
def compile_feed() -> None:
    listings, zeros = listings_table([Listing("a", "here")]), np.zeros(1, np.int32)
    export = Export(listings, zeros, None, StayRules.none(1), None)
    vectors = np.eye(1, 32, dtype=np.float16)
    snapshot = Snapshot(listings, vectors, zeros.astype(np.float32), zeros, Coviews.none(1))
    index = Index.of(export, snapshot, Clock())
    for state in update_of(1, view=[("a", 1, 0)]), update_of(1):
        Feeds(FixedRecords(state), Rates({})).feed(index, GetFeedRequest(visitor_id="v"), 1)
