"""Homes as their hosts advertise them: the listings table."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coview.core.catalogue.listing import LISTINGS
from coview.core.parts import Array
from coview.lab.simulator.homes import AMENITIES, SHOWN_TRAITS, Homes
from coview.lab.simulator.markets import KM_IN_DEGREE, LANDS, Markets

FIRST_ID = 10_000_000
_FEE_RATE = 0.12
# By how detached a home is, then by how rustic.
_TYPES = ("Apartment", "Loft", "Townhouse", "Cottage", "Villa", "Chalet")
# Two words for a low value of each shown trait, and two for a high one.
_ADJECTIVES = (
    ("Central", "Compact", "Secluded", "Private"),
    ("Modern", "Sleek", "Rustic", "Timbered"),
    ("Romantic", "Quiet", "Family", "Roomy"),
    ("Simple", "Homely", "Luxury", "Elegant"),
    ("Laid-back", "Charming", "Well-equipped", "Smart"),
)
_LANDMARKS = (
    ("the old town", "the station", "the market", "the museums", "the river", "the park"),
    ("the beach", "the harbour", "the dunes", "the lighthouse", "the pier", "the cove"),
    ("the lifts", "the slopes", "the trails", "the glacier", "the village", "the spa"),
    ("the lake", "the vineyards", "the woods", "the abbey", "the orchards", "the mill"),
)
_CLOSINGS = (
    "Linen and towels are provided.",
    "A bakery is round the corner.",
    "We live nearby and are glad to help.",
    "Arrive at any time after three.",
    "The bus stops at the end of the road.",
    "No parties, please.",
    "Ask us where to eat.",
)


def listing_ids(homes: Homes, rows: Array) -> pa.Array:
    return pa.array(FIRST_ID + homes.numbers[rows]).cast(pa.string())


def advertise(markets: Markets, homes: Homes, rows: Array) -> pa.Table:
    """The LISTINGS table of some homes. Twins share their words and their photo."""
    facts, market = homes.facts[rows], homes.market[rows]
    shown = homes.traits[rows, : len(SHOWN_TRAITS)]
    # Whatever is arbitrary about a listing comes from this, so any batch of rows agrees.
    salt = homes.numbers[homes.original[rows]] * 2_654_435_761 % 2**32
    private_room = (facts["capacity"] <= 2) & (shown[:, 3] < 0) & (salt % 5 < 3)
    bedrooms = (facts["capacity"] + 1) // 2
    kind = 2 * np.digitize(shown[:, 0], [-0.2, 0.8]) + (shown[:, 1] > 0.3)
    noun = _words([*map(str.lower, _TYPES), "room"], np.where(private_room, len(_TYPES), kind))
    strongest = np.argsort(-np.abs(shown), axis=1)
    first, second = (_adjective(shown, strongest[:, place], salt // 7) for place in (0, 1))
    # Homes in one district are near the same thing.
    spot = (facts["x"].astype(np.int64) + 2 * facts["y"].astype(np.int64) + salt % 2) % 6
    landmark = _words(np.ravel(_LANDMARKS).tolist(), 6 * markets.scenery[market] + spot)
    town = _words(markets.names, market)
    has = (facts["amenities"][:, None] >> np.arange(len(AMENITIES), dtype=np.uint32)) & 1 == 1
    rarest = _words(list(AMENITIES), len(AMENITIES) - 1 - has[:, ::-1].argmax(axis=1))
    middle = homes.maps["side"][market] / 2
    latitude = markets.latitude[market] + (facts["y"] - middle) / KM_IN_DEGREE
    east = (facts["x"] - middle) / KM_IN_DEGREE / np.cos(np.radians(latitude))
    columns = {
        "listing_id": listing_ids(homes, rows),
        "market": town,
        "latitude": latitude.round(5),
        "longitude": (markets.longitude[market] + east).round(5),
        "currency": _words([land[1] for land in LANDS], markets.land[market]),
        "timezone": _words([land[0] for land in LANDS], markets.land[market]),
        "host_id": _join("h", homes.host[rows]),
        "host_since": homes.host_since[homes.host[rows]],
        "bedrooms": bedrooms,
        "bathrooms": np.maximum(1, (bedrooms + (shown[:, 3] > 0.5) + 1) // 2),
        "property_type": _words(_TYPES, kind),
        "room_type": _words(["Entire home/apt", "Private room"], private_room.astype(np.int8)),
        "amenities": pa.ListArray.from_arrays(
            np.append(0, has.sum(axis=1).cumsum()), _words(list(AMENITIES), has.nonzero()[1])
        ),
        "instant_bookable": shown[:, 4] + salt % 3 > 1.3,
        "name": _join(first, " ", noun, " near ", landmark),
        "description": _join(
            *(first, ", ", pc.utf8_lower(second), " ", noun, " for ", facts["capacity"]),
            *(" in ", town, ", ", 2 + salt // 11 % 17, " minutes from ", landmark, ". "),
            *(14 * bedrooms + 10 + salt // 13 % 29, " square metres, with ", rarest, ". "),
            _words(_CLOSINGS, salt // 17 % len(_CLOSINGS)),
        ),
        "photo": pa.nulls(len(rows)),
        "photo_hash": _join("p", salt),
        "unit_id": pa.nulls(len(rows)),
        "active": np.ones(len(rows), bool),
    }
    for name in ("price", "capacity", "minimum_nights", "maximum_nights"):
        columns[name] = np.ascontiguousarray(facts[name])
    schema = pa.schema([field for field in LISTINGS if field.name in columns])
    return pa.table(columns).select(schema.names).cast(schema)


def with_terms(listings: pa.Table, homes: Homes, rows: Array) -> pa.Table:
    """The table of those rows, with their fees, changeover days and rooms."""
    facts = homes.facts[rows]
    changeover = pa.array(["sat"] * len(rows), mask=~facts["saturdays_only"])
    columns = {
        "cleaning_fee": facts["cleaning_fee"].astype(np.float64),
        "weekly_discount": facts["weekly_discount"].astype(np.float64).round(2),
        "fee_rate": np.full(len(rows), _FEE_RATE),
        "check_in_days": changeover,
        "check_out_days": changeover,
        "identical_units": np.maximum(facts["rooms"], 1).astype(np.int32),
    }
    for name, values in columns.items():
        listings = listings.append_column(name, pa.array(values))
    return listings


def _adjective(shown: Array, trait: Array, salt: Array) -> pa.Array:
    high = shown[np.arange(len(shown)), trait] > 0
    return _words(np.ravel(_ADJECTIVES).tolist(), 4 * trait + 2 * high + salt % 2)


def _words(words: Sequence[str], choices: Array) -> pa.Array:
    return pa.array(words, pa.string()).take(choices)


def _join(*pieces: "str | Array | pa.Array") -> pa.Array:
    return pc.binary_join_element_wise(*(pc.cast(piece, pa.string()) for piece in pieces), "")
