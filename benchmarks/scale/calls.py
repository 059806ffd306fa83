"""Every RPC, one at a time from a Python client, over gRPC and HTTP, beside an empty handler."""

import http.client
import itertools
import random
import tempfile
import time
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import grpc
import numpy as np
from google.protobuf.json_format import MessageToJson
from google.protobuf.message_factory import GetMessageClass

from benchmarks.support.bookings import bookings, own_ledger
from benchmarks.support.load import GET_SIMILAR, Server, empty_server
from benchmarks.support.reference import TODAY, open_reference
from benchmarks.support.report import report
from coview.cli.output import progress
from coview.core.filters.excluded import MAX_EXCLUDE_IDS
from coview.lab.services.process import free_port
from coview.v1 import admin_pb2, feed_pb2, inventory_pb2, similar_pb2

_METHODS = {
    method.name: method
    for module in (admin_pb2, feed_pb2, inventory_pb2, similar_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}
# Each kind of call is timed so often, or for so long.
_CALLS, _SECONDS = 200, 0.7
_VISITORS = 100


def calls(marketplace):
    index, http_port, rows = open_reference(marketplace.store), free_port(), []
    kinds = _Cases(index, marketplace.requests()).kinds()
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--store", marketplace.store.url, "--today", TODAY, *own_ledger(folder)]
        flags += ["--port", "{port}", "--http-port", http_port]
        with (
            empty_server(Path(folder)) as empty,
            Server(Path(folder), "coview.cli", "serve", *flags) as server,
            grpc.insecure_channel(f"127.0.0.1:{empty.port}") as to_empty,
            grpc.insecure_channel(f"127.0.0.1:{server.port}") as channel,
            closing(http.client.HTTPConnection("127.0.0.1", http_port)) as connection,
        ):
            floor = np.median(_times(to_empty.unary_unary(GET_SIMILAR), itertools.repeat(b"")))
            for name, kind, fields in kinds:
                progress(f"{name} {kind}")
                method = _METHODS[name]
                path = f"/{method.containing_service.full_name}/{name}"
                requests = _requests(GetMessageClass(method.input_type), fields)
                by_grpc = _times(
                    channel.unary_unary(path), (x.SerializeToString() for x in requests)
                )
                by_http = _times(_poster(connection, path), map(MessageToJson, requests))
                medians = np.median(by_grpc), np.median(by_http)
                cells = (f"{taken:,.0f} ({taken / floor:.1f}x)" for taken in medians)
                rows.append((f"{name} {kind}", *cells, f"{max(by_grpc):,.0f}"))
            server.stop()
    assert {name for name, _, _ in kinds} == _METHODS.keys()
    report(
        f"Calls on {len(index):,} simulated listings in {len(index.market_names()):,} markets: "
        f"median microseconds, against {floor:.0f} for an empty gRPC handler",
        ["Call", "gRPC", "HTTP", "Slowest over gRPC"],
        rows,
    )


def _requests(message, fields):
    return (message(**fields()) for _ in itertools.count())


def _times(call, bodies):
    times = []
    while len(times) < _CALLS and sum(times) < _SECONDS * 1e6:
        body, start = next(bodies), time.perf_counter()
        call(body)
        times.append(1e6 * (time.perf_counter() - start))
    return times


def _poster(connection, path):
    def post(body):
        connection.request("POST", path, body.encode(), {"Content-Type": "application/json"})
        response = connection.getresponse()
        said = response.read()
        assert response.status == 200, said

    return post


class _Cases:
    """Each method that draws gives the fields of a fresh request."""

    def __init__(self, index, requests):
        self._index, self._typical, self._rng = index, itertools.cycle(requests), random.Random(0)
        self._largest = max(map(index.market, index.market_names()), key=lambda one: one.size)
        self._visitors = itertools.cycle([f"visitor-{number}" for number in range(_VISITORS)])
        self._numbers = itertools.count()

    def kinds(self):
        strip, feed, largest = self._strip, self._feed, self._largest
        events = bookings([request.anchor_id for request in itertools.islice(self._typical, 5000)])
        strips = {
            "dated": strip,
            "undated": lambda: strip() | {"trip": None},
            "28 nights": lambda: self._stay(28),
            "180 nights": lambda: self._stay(180),
            "two amenities": lambda: strip() | {"trip": {"amenities": ["wifi", "kitchen"]}},
            "flexible by 3 days": lambda: self._with(flexible_days=3),
            "a total": lambda: self._with(max_total="900"),
            "a condition": lambda: self._with(where=[{"attribute": "bedrooms", "min": 2}]),
            "three card fields": lambda: strip() | {"fields": ["name", "bedrooms", "amenities"]},
            "100 slots": lambda: strip() | {"count": 100},
            "20 recent views": lambda: self._naming("recent_listing_ids", 20),
            "a session id": lambda: strip() | {"session_id": next(self._visitors)},
            "1,000 exclusions": lambda: self._naming("exclude_ids", 1000),
            f"{MAX_EXCLUDE_IDS:,} exclusions": lambda: self._naming("exclude_ids", MAX_EXCLUDE_IDS),
            "100 candidates": lambda: self._naming("candidate_ids", 100),
            "1,000 candidates": lambda: self._naming("candidate_ids", 1000),
            "largest market, dated": lambda: (
                self._stay(4) | {"anchor_id": self._ids(largest, 1)[0]}
            ),
            "largest market, undated": lambda: {"anchor_id": self._ids(largest, 1)[0]},
            "sold out": lambda: strip() | {"surface": "SURFACE_SOLD_OUT"},
            "nearby destinations": lambda: strip() | {"surface": "SURFACE_NEARBY_DESTINATIONS"},
            "after booking": lambda: strip() | {"surface": "SURFACE_AFTER_BOOKING", "trip": None},
        }
        return [
            *(("GetSimilarListings", kind, fields) for kind, fields in strips.items()),
            ("BatchGetSimilarListings", "of 100", lambda: {"requests": _many(strip, 100)}),
            ("BatchGetSimilarListings", "of 1,000", lambda: {"requests": _many(strip, 1000)}),
            ("Explain", "", self._explain),
            ("ApplyEvents", "a booking", lambda: {"events": [next(events)]}),
            ("ApplyEvents", "100 bookings", lambda: {"events": _many(events.__next__, 100)}),
            ("ApplyEvents", "1,000 bookings", lambda: {"events": _many(events.__next__, 1000)}),
            ("ApplyEvents", "a new listing", self._new_listing),
            ("GetStatus", "", dict),
            ("RecordInteractions", "of 5", self._interactions),
            ("RecordImpressions", "of 10", self._impressions),
            ("GetFeed", "dated, one market", lambda: feed() | self._dated_market()),
            ("GetFeed", "anywhere", feed),
            ("GetFeed", "a stranger", lambda: {"visitor_id": f"new-{next(self._numbers)}"}),
            ("GetGroupFeed", "of 3", lambda: {"visitor_ids": _many(self._visitors.__next__, 3)}),
            ("GetGroupFeed", "of 20", lambda: {"visitor_ids": _many(self._visitors.__next__, 20)}),
            ("GetPopular", "dated, one market", self._dated_market),
            ("GetPopular", "anywhere", dict),
            ("ListArchetypes", "", dict),
            ("EraseVisitor", "", self._visitor),
            ("EraseVisitor", "deferring the log", lambda: self._visitor() | {"defer_log": True}),
        ]

    def _strip(self):
        request = next(self._typical)
        return {"anchor_id": request.anchor_id, "trip": request.trip}

    def _market_of(self, strip):
        return self._index.find(strip["anchor_id"])[0]

    def _ids(self, market, count):
        return [market.listing_id(self._rng.randrange(market.size)) for _ in range(count)]

    def _stay(self, nights):
        strip = self._strip()
        check_in = date.fromisoformat(strip["trip"].check_in)
        trip = {"check_in": str(check_in), "check_out": str(check_in + timedelta(days=nights))}
        return strip | {"trip": trip}

    def _with(self, **filters):
        strip = self._strip()
        trip = similar_pb2.Trip(**filters)
        trip.MergeFrom(strip["trip"])
        return strip | {"trip": trip}

    def _naming(self, field, count):
        strip = self._strip()
        return strip | {field: self._ids(self._market_of(strip), count)}

    def _explain(self):
        strip = self._strip()
        return {"request": strip, "candidate_id": self._ids(self._market_of(strip), 1)[0]}

    def _new_listing(self):
        like = self._index.listing(self._strip()["anchor_id"])
        names = "market", "latitude", "longitude", "capacity", "amenities"
        listing = {name: getattr(like, name) for name in names}
        event = {"listing_id": f"new-{next(self._numbers)}", "revision": 1, "listing": listing}
        return {"events": [event]}

    def _visitor(self):
        return {"visitor_id": next(self._visitors)}

    def _feed(self):
        return self._visitor() | {"count": 20}

    def _dated_market(self):
        strip = self._strip()
        return {"market": self._market_of(strip).name, "trip": strip["trip"]}

    def _interactions(self):
        ids = self._ids(self._market_of(self._strip()), 5)
        kinds = zip(ids, ["save", *["view"] * 4], strict=True)
        did = [{"listing_id": listing_id, "kind": kind} for listing_id, kind in kinds]
        return {"visitor_id": next(self._visitors), "interactions": did}

    def _impressions(self):
        ids, generation = self._ids(self._market_of(self._strip()), 10), str(next(self._numbers))
        return {"visitor_id": next(self._visitors), "generation": generation, "listing_ids": ids}


def _many(draw, count):
    return [draw() for _ in range(count)]
