"""A catalogue of planted tastes, and a feed over it with a clock that the test moves."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from coview.core.days import Clock
from coview.core.feed.feeds import Feeds
from coview.core.feed.state import DAY
from coview.core.feed.updates import impressions_update, interactions_update
from coview.core.filters.money import Rates
from coview.core.index.index import Index
from coview.storage.erasures import visitor_key
from coview.storage.visitors.sqlite import SqliteVisitors
from coview.v1 import feed_pb2
from tests.support.catalogue import TODAY, export_of, home, snapshot_of

TASTES = {
    "ski": {"market": "Verbier", "property_type": "Chalet", "amenities": ["wifi", "ski storage"]},
    "beach": {"market": "Lagos", "property_type": "Flat", "amenities": ["wifi", "beachfront"]},
    "between": {"market": "Lyon", "property_type": "House", "amenities": ["wifi"]},
    "farm": {"market": "Evora", "property_type": "Farm stay", "amenities": ["wifi", "barn"]},
}


def tastes_export(each=60, blocks=(), **fields):
    listings = [
        home(f"{taste}-{number}", **own | {"capacity": 2 + number % 4} | fields)
        for taste, own in TASTES.items()
        for number in range(each)
    ]
    return export_of(listings, blocks)


def tastes_snapshot(export, seed=0):
    """Each taste is a cloud of its own. `between` is the mean of `ski` and `beach`, and popular."""
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(32, 3)))[0].T
    centres = dict(zip(("ski", "beach", "farm"), axes, strict=True))
    centres["between"] = (axes[0] + axes[1]) / np.sqrt(2)
    tastes = [taste_of(one) for one in export.listings["listing_id"].to_pylist()]
    vectors = np.array([centres[x] for x in tastes]) + rng.normal(0, 0.05, (len(tastes), 32))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    sessions = rng.integers(50, 500, len(tastes)) * [1 + 20 * (x == "between") for x in tastes]
    return replace(
        snapshot_of(export), vectors=vectors.astype(np.float16), sessions=sessions.astype(np.int32)
    )


def taste_of(listing_id):
    return listing_id.partition("-")[0]


def interactions(visitor_id, kind, *listing_ids, at=None, **fields):
    moment = None if at is None else {"seconds": at // 1000, "nanos": at % 1000 * 10**6}
    each = [{"listing_id": str(x), "kind": kind, "occurred_at": moment} for x in listing_ids]
    return feed_pb2.RecordInteractionsRequest(visitor_id=visitor_id, interactions=each, **fields)


def impressions(visitor_id, generation, *listing_ids):
    return feed_pb2.RecordImpressionsRequest(
        visitor_id=visitor_id, generation=generation, listing_ids=listing_ids
    )


def all_pages(ask, between=lambda page: None):
    """`ask` takes a page token."""
    pages = [ask("")]
    while token := pages[-1].next_page_token:
        between(pages[-1])
        pages.append(ask(token))
    return pages


class Site:
    """Feeds with no server. Every call is a millisecond after the last."""

    def __init__(self, folder, export=None, snapshot=None):
        export = export or tastes_export()
        self.index = Index.of(export, snapshot or tastes_snapshot(export), Clock(TODAY))
        self.visitors = SqliteVisitors(Path(tempfile.mkdtemp(dir=folder)), 10**9)
        self.feeds = Feeds(self.visitors, Rates({}))
        self.now = int(time.time() // 86_400) * DAY + 1000

    def wait(self, days=0.0):
        self.now += 1 + int(days * DAY)
        return self.now

    def record(self, kind, *listing_ids, visitor_id="v", **fields):
        request = interactions(visitor_id, kind, *listing_ids, **fields)
        self.visitors.record(visitor_key(visitor_id), interactions_update(request, self.wait()))

    def see(self, generation, *listing_ids, visitor_id="v"):
        request = impressions(visitor_id, generation, *listing_ids)
        self.visitors.record(visitor_key(visitor_id), impressions_update(request, self.wait()))

    def feed(self, count=20, visitor_id="v", **fields):
        request = feed_pb2.GetFeedRequest(visitor_id=visitor_id, count=count, **fields)
        return self.feeds.feed(self.index, request, self.wait()).response

    def group(self, *visitor_ids, count=20, **fields):
        request = feed_pb2.GetGroupFeedRequest(visitor_ids=visitor_ids, count=count, **fields)
        return self.feeds.group_feed(self.index, request, self.wait()).response

    def popular(self, count=10, **fields):
        request = feed_pb2.GetPopularRequest(count=count, **fields)
        return self.feeds.popular(self.index, request, self.wait()).response
