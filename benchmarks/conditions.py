"""What conditions, an area, rules and card fields cost, on made-up listings.

    python -m benchmarks.conditions [--only search|wire|memory]

`search` adds three conditions and an area to the trips of `benchmarks.search`. `wire` loads one
server core with and without ten rules and five card fields. `memory` adds one attribute at a time,
and counts its column of the export and its part of the index.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.search import beside_faiss
from benchmarks.support.load import compare, coview_server
from benchmarks.support.reference import (
    index_bytes,
    open_reference,
    reference_store,
    requests_for,
    with_columns,
)
from benchmarks.support.report import report, run_parts
from coview.core.catalogue.attributes import Attribute

MARKET = 15_000
WHERE = [
    {"attribute": "bedrooms", "min": 2},
    {"attribute": "instant_bookable", "any_of": ["true"]},
    {"attribute": "rating", "min": 4.5},
]
FIELDS = ["name", "photo", "url", "rating", "district"]
DECLARED = {"superhost": "flag", "district": "category", "margin": "number", "views": "set"}
RULES = """rules = [
  { name = "sponsored", where = [{ attribute = "margin", min = 0.28 }], pin = 3 },
  { name = "sea", where = [{ attribute = "views", any_of = ["view 0"] }], pin = 7 },
  { name = "poor", where = [{ attribute = "rating", max = 4 }], hide = true },
  { name = "closed", where = [{ attribute = "district", any_of = ["District 7"] }], hide = true },
  { name = "superhost", where = [{ attribute = "superhost", any_of = ["true"] }], boost = 0.05 },
  { name = "now", where = [{ attribute = "instant_bookable", any_of = ["true"] }], boost = 0.02 },
  { name = "thin", where = [{ attribute = "margin", max = 0.08 }], boost = -0.1 },
  { name = "loved", where = [{ attribute = "rating", min = 4.9 }], boost = 0.03 },
  { name = "local", where = [{ attribute = "district", same_as_anchor = true }], boost = 0.05 },
  { name = "big", where = [{ attribute = "bedrooms", min = 3 }], boost = 0.1, when = [
    { attribute = "bedrooms", min = 3 },
  ] },
]"""


def with_attributes(export, rng, declared=DECLARED):
    count, ids = len(export.listings), export.listings["listing_id"].to_pylist()
    views = pa.array([f"view {number}" for number in range(30)]).take(
        rng.integers(30, size=3 * count)
    )
    districts = pa.array([f"District {number}" for number in range(100)])
    values = {
        "superhost": rng.random(count) < 0.3,
        "district": districts.take(rng.integers(100, size=count)),
        "margin": rng.uniform(0.05, 0.3, count).round(3),
        "views": pa.ListArray.from_arrays(np.arange(0, 3 * count + 1, 3), views),
    }
    attributes = {name: Attribute(name, kind) for name, kind in declared.items()}
    columns = {
        "bedrooms": rng.choice([1, 2, 3, 4], count, p=[0.4, 0.3, 0.2, 0.1]),
        "instant_bookable": rng.random(count) < 0.6,
        "rating": (5 - rng.exponential(0.35, count)).clip(1).round(2),
        "name": [f"Bright flat with a balcony, number {id}" for id in ids],
        "photo": [f"https://example.com/photos/{id}.jpg" for id in ids],
        "url": [f"https://example.com/homes/{id}" for id in ids],
    } | {each.column: values[name] for name, each in attributes.items()}
    listings = with_columns(export.listings, columns)
    return replace(export, listings=listings, attributes=export.attributes | attributes)


def narrowed(index, size, count):
    """The usual trips, with the conditions, in an area around the anchor."""
    requests, reach = requests_for(index, size, count), 0.05 * np.sqrt(size / MARKET)
    for request in requests:
        home = index.listing(request.anchor_id)
        area = {
            "south": home.latitude - reach,
            "west": home.longitude - reach,
            "north": home.latitude + reach,
            "east": home.longitude + reach,
        }
        request.trip.MergeFrom(type(request.trip)(where=WHERE, area=area))
    return requests


def search():
    store = reference_store((MARKET,) * 40 + (380_000,) * 2, change=with_attributes)
    beside_faiss(open_reference(store), narrowed)


def wire():
    store = reference_store((MARKET,) * 20, change=with_attributes)
    index = open_reference(store)
    plain, carded = (requests_for(index, MARKET, 1000, fields=x) for x in ([], FIELDS))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "rules.toml").write_text(RULES)
        with (
            coview_server(folder, store, plain) as without,
            coview_server(folder, store, carded, "--config", folder / "rules.toml") as both,
        ):
            loads = compare({"Neither": without, "Both": both}, plain[0], seconds=2)
    base = loads["Neither"].rate
    rows = [[name, f"{x.rate:,.0f}", f"{x.rate / base:.0%}"] for name, x in loads.items()]
    report("Strips a second over gRPC", ["Ten rules and five fields", "Rate", "Share"], rows)


def memory():
    markets, sizes = (MARKET,) * 4, {}
    for name in None, *DECLARED:

        def change(export, rng, name=name):
            return with_attributes(export, rng, {name: DECLARED[name]} if name else {})

        change.__name__ = f"with_{name}"
        store = reference_store(markets, change=change)
        exported = open_reference(store).export.listings.nbytes
        sizes[name] = (exported + index_bytes(store)) / sum(markets)
    added = {kind: sizes[name] - sizes[None] for name, kind in DECLARED.items()}
    rows = [[kind, f"{size:.1f}", f"{5 * size:.0f} MB"] for kind, size in added.items()]
    report("One more attribute", ["Type", "Bytes a listing", "Scaled to five million"], rows)


if __name__ == "__main__":
    run_parts(__doc__, search, wire, memory)
