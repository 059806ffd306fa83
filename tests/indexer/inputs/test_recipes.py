"""The recipes of the manual, taken from its pages."""

import gzip
import json
import re
import tomllib
from datetime import UTC, date, datetime
from pathlib import Path

import pyarrow as pa
import pytest

from coview.indexer.sessions.preparation import prepare_log
from coview.indexer.settings import SessionSettings
from tests.support.sessions import as_lists
from tests.support.tables import column

ROOT = Path(__file__).parents[3]
LISTINGS = "id,market\n" + "\n".join(f"{number},Faro" for number in range(6))
TRIP = {"check_in": "2027-07-15", "check_out": "2027-07-18", "guests": 3}
# What one visitor did, a minute apart: the event in GA4 and in Segment, its listings and its list.
VISIT = [
    ("page_view", "Page Scrolled", [], None),
    ("view_item_list", "Product List Viewed", [3, 1, 2], "search_results"),
    ("view_item_list", "Product List Viewed", [], "search_results"),
    ("view_item", "Product Viewed", [1], None),
    ("view_item_list", "Product List Viewed", [4, 5], "similar_listings"),
    ("select_item", "Product Clicked", [4], "similar_listings"),
    ("view_item", "Product Viewed", [4], None),
    ("add_to_wishlist", "Product Added to Wishlist", [4], None),
    ("purchase", "Order Completed", [4], None),
    ("refund", "Order Cancelled", [4], None),
]


def settings_in(page):
    blocks = re.findall(r"(?s)```toml\n(.*?)```", (ROOT / "docs" / page).read_text())
    return [tomllib.loads(block) for block in blocks]


def ga4(number_type):
    """BigQuery writes whole numbers as strings in JSON."""
    params = [
        {
            "key": key,
            "value": {"int_value": number_type(x)} if key == "guests" else {"string_value": x},
        }
        for key, x in TRIP.items()
    ]
    return [
        {
            "event_name": name,
            "event_timestamp": number_type((1_800_000_000 + 60 * minute) * 10**6),
            "user_pseudo_id": visitor,
            "event_params": params,
            "items": [{"item_id": str(x), "item_list_id": list_id or "(not set)"} for x in ids],
        }
        for minute, (name, _, ids, list_id) in enumerate(VISIT)
        for visitor in ("1234567.1800000000", None)
    ]


def segment():
    events = [{"type": "identify", "anonymousId": "v", "userId": 7, "traits": {}}]
    for minute, (_, name, ids, list_id) in enumerate(VISIT):
        properties = {"product_id": ids[0]} if len(ids) == 1 and "Order" not in name else {}
        properties = properties or {"products": [{"product_id": str(x)} for x in ids]}
        moment = datetime.fromtimestamp(1_800_000_000 + 60 * minute, UTC)
        events.append(
            {
                "type": "track",
                "event": name,
                "messageId": f"ajs-{minute}",
                "anonymousId": "v",
                "timestamp": f"{moment:%Y-%m-%dT%H:%M:%S}.000Z",
                "properties": properties | TRIP | {"list_id": list_id},
            }
        )
    return events


def json_lines(events):
    return gzip.compress("\n".join(map(json.dumps, events)).encode())


@pytest.mark.parametrize(
    ("recipe", "export"),
    [
        (0, json_lines(ga4(str))),
        (0, pa.Table.from_pylist(ga4(int)).to_pydict()),
        (1, json_lines(segment())),
    ],
    ids=["GA4 as JSON", "GA4 as Parquet", "Segment"],
)
def test_an_analytics_export_gives_sessions_and_search_results(read, recipe, export):
    log = read(LISTINGS, interactions=export, **settings_in("analytics.md")[recipe]).interactions
    assert log.kind_counts == {"view": 2, "save": 1, "book": 1, "cancel": 1, "shown": 3}
    assert not log.report.findings
    sessions, pages, _ = prepare_log(log, SessionSettings())
    assert (as_lists(sessions), as_lists(pages)) == ([[1, 4]], [[3, 1, 2]])
    assert (sessions.booked[0], sessions.nights[0], sessions.guests[0]) == (4, 3, 3)
    assert sessions.check_ins[0] == (date(2027, 7, 15) - date(1970, 1, 1)).days


def test_the_example_of_a_transform(read):
    homes = "id,name,city,country,price\n1,Loft,Faro,PT,90\n2,TEST 1,Faro,PT,1"
    assert column(read(homes, **settings_in("analytics.md")[2]), "market") == {"1": "Faro, PT"}
