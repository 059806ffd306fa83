"""The columns of the listings table, as they apply to one file."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from coview.core.catalogue.listing import LISTINGS
from coview.core.errors import InputError
from coview.indexer.inputs.findings import Effect
from coview.indexer.inputs.parsing import values
from coview.indexer.inputs.parsing.files import File
from coview.indexer.inputs.parsing.layouts import Layout, header_key
from coview.indexer.inputs.parsing.tables import Check, Column, Table
from coview.indexer.inputs.settings import Source
from coview.indexer.inputs.workspace import literal

MAX_LISTINGS = 50_000_000
MAX_EMBEDDING_COLUMNS = 8
_INSIDE_AIRBNB = {"scrapeid", "calculatedhostlistingscount"}
# "1.5 shared baths", "Half-bath", "Studio".
_ROOMS = values.decimal(
    0,
    1000,
    r"""coalesce(read_decimal($v), CASE WHEN $v ILIKE '%half%bath%' THEN 0.5
        WHEN $v ILIKE 'studio' THEN 0
        ELSE read_decimal(regexp_extract($v, '^([\d.,]+) [\pL ]+$', 1)) END)""",
)
_ACTIVE = replace(
    values.flag(yes=("active", "listed", "live"), no=("inactive", "delisted", "unlisted")),
    expected="true or false, so the listing is not offered",
)
_COLUMNS = (
    Column("listing_id", values.ID, required=True, aliases=("id",)),
    Column("market", values.LABEL, required=True),
    Column("latitude", values.decimal(-90, 90), aliases=("lat",)),
    Column("longitude", values.decimal(-180, 180), aliases=("lon", "lng")),
    Column("price", values.PRICE),
    Column("currency", values.CURRENCY),
    Column("capacity", values.whole(0, 10_000), aliases=("accommodates", "max_guests")),
    Column("host_id", values.ID),
    Column("bedrooms", _ROOMS),
    Column("bathrooms", _ROOMS),
    Column("bathrooms_text", _ROOMS),
    Column("property_type", values.LABEL),
    Column("room_type", values.LABEL),
    Column("amenities", values.NAMES),
    Column("minimum_nights", values.NIGHTS, aliases=("min_nights",)),
    Column("maximum_nights", values.NIGHTS, aliases=("max_nights",)),
    Column("timezone", values.TEXT),
    Column("instant_bookable", values.flag()),
    Column("host_since", values.DAY),
    Column("name", values.TEXT),
    Column("description", values.TEXT),
    Column("photo", values.TEXT, aliases=("picture_url", "photo_url")),
    Column("photo_hash", values.ID),
    Column("unit_id", values.ID),
    Column("active", _ACTIVE, aliases=("is_active",)),
)
# 0, 0 is in the Atlantic, and is what a failed geocoder writes.
_PLACED = "(latitude <> 0 OR longitude <> 0) AND latitude + longitude IS NOT NULL"
_OTHER_CURRENCY = "price > 0 AND code_in(price_cell::VARCHAR) <> currency"
_CLEANED = {
    "latitude": f"CASE WHEN {_PLACED} THEN latitude END",
    "longitude": f"CASE WHEN {_PLACED} THEN longitude END",
    "price": f"CASE WHEN {_OTHER_CURRENCY} THEN NULL ELSE nullif(price, 0) END",
    # A code beside the price, unlike a symbol, names one currency.
    "currency": "coalesce(currency, CASE WHEN price > 0 THEN code_in(price_cell::VARCHAR) END)",
    "capacity": "nullif(capacity, 0)",
    "bathrooms": "coalesce(bathrooms, bathrooms_text)",
    "minimum_nights": "nullif(minimum_nights, 0)",
    "maximum_nights": "nullif(maximum_nights, 0)",
    "active": "coalesce(active, active_cell IS NULL)",
}
_CHECKS = (
    Check(
        Effect.UNREADABLE,
        "latitude",
        "(latitude_cell IS NULL) <> (longitude_cell IS NULL)",
        "is half a place: latitude and longitude come together",
    ),
    Check(Effect.UNREADABLE, "price", _OTHER_CURRENCY, "is not in the currency of its row"),
)
LISTINGS_TABLE = Table("listings", _COLUMNS, "", Effect.REFUSED, _CHECKS, MAX_LISTINGS)


class ListingColumns:
    """Adapts the table to each file, and remembers what the files had in common."""

    def __init__(self, embedding_headers: Collection[str]) -> None:
        self._embedding_headers = embedding_headers
        # The staged name of each embedding column, by the key of its header, with that header.
        self.embeddings: dict[str, tuple[str, str]] = {}
        # The markets that were named after a file, with that file.
        self.named_markets: dict[str, str] = {}

    def adapt(self, source: Source, file: File, layout: Layout) -> Table:
        keys = {header_key(cell.header) for cell in layout.cells}
        columns = {column.name: column for column in _COLUMNS}
        select = {name: _CLEANED.get(name, name) for name in LISTINGS.names}
        if "timezone" in keys or "timezone" in source.columns.get("listings", {}):
            columns["timezone"] = Column("timezone", values.zone())
        if keys & _INSIDE_AIRBNB and not source.market:
            # Such a file is one city. Its old layout has a market column, with gaps.
            columns["market"] = Column("market", values.LABEL)
            if "market" in keys or "market" in source.columns.get("listings", {}):
                others = f"mode(market ORDER BY market) OVER (), {literal(_city_of(file))}"
            else:
                others = literal(self._own_city(file))
            select["market"] = f"coalesce(market, {others})"
        for name in ("market", "currency", "timezone"):
            if given := getattr(source, name):
                columns[name] = Column(name, values.TEXT, given=given)
                select[name] = name
        if file.is_local:
            folder = literal(f"{Path(file.path).parent}/")
            elsewhere = "regexp_matches(photo, '^(/|[a-zA-Z][a-zA-Z0-9+.-]*:)')"
            select["photo"] = f"CASE WHEN {elsewhere} THEN photo ELSE {folder} || photo END"
        for name, header in self._embeddings_in(layout, file):
            columns[name], select[name] = Column(name, values.VECTOR, aliases=(header,)), name
        return replace(
            LISTINGS_TABLE,
            columns=list(columns.values()),
            select=", ".join(f"{sql} AS {name}" for name, sql in select.items()),
        )

    def _own_city(self, file: File) -> str:
        market = _city_of(file)
        if (other := self.named_markets.setdefault(market, file.name)) != file.name:
            raise InputError(
                f"{other} and {file.name} have no market column, and would both be {market!r}. "
                "Pass --market, or give each its own under [[sources]] in coview.toml."
            )
        return market

    def _embeddings_in(self, layout: Layout, file: File) -> list[tuple[str, str]]:
        asked = {header_key(header) for header in self._embedding_headers}
        found = []
        for cell in layout.cells:
            key = header_key(cell.header)
            if key in asked or re.fullmatch(".*embeddings?(text|photo|image)?", key):
                name = f"embedding_{len(self.embeddings)}_"
                found.append((self.embeddings.setdefault(key, (name, cell.header))[0], cell.header))
        if len(self.embeddings) > MAX_EMBEDDING_COLUMNS:
            raise InputError(f"{file.name}: over {MAX_EMBEDDING_COLUMNS} embedding columns.")
        return found


def _city_of(file: File) -> str:
    """boston/listings.csv.gz and boston.csv are both of boston."""
    path = Path(file.path)
    stem = re.sub(r"(?i)[-_ ]*listings[-_ ]*", "", path.name.partition(".")[0])
    return stem or path.parent.name or path.name
