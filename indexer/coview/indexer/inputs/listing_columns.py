"""The columns of the listings table, as they apply to one file."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from coview.core.catalogue.listing import COLUMNS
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
_ACTIVE = replace(
    values.flag(yes=("active", "listed", "live"), no=("inactive", "delisted", "unlisted")),
    expected="true or false, so the listing is not offered",
)
_COLUMNS = (
    *(
        Column(name, _ACTIVE if name == "active" else values.of(of.type), of.required, of.aliases)
        for name, of in COLUMNS.items()
    ),
    Column("bathrooms_text", values.ROOMS),
)
# 0, 0 is in the Atlantic, and is what a failed geocoder writes.
_PLACED = "(latitude <> 0 OR longitude <> 0) AND latitude + longitude IS NOT NULL"
_OTHER_CURRENCY = "price > 0 AND code_in(price_cell::VARCHAR) <> currency"
_CLEANED = {name: f"nullif({name}, 0)" for name, of in COLUMNS.items() if of.zero_is_unknown} | {
    "latitude": f"CASE WHEN {_PLACED} THEN latitude END",
    "longitude": f"CASE WHEN {_PLACED} THEN longitude END",
    "price": f"CASE WHEN {_OTHER_CURRENCY} THEN NULL ELSE nullif(price, 0) END",
    # A code beside the price, unlike a symbol, names one currency.
    "currency": "coalesce(currency, CASE WHEN price > 0 THEN code_in(price_cell::VARCHAR) END)",
    "bathrooms": "coalesce(bathrooms, bathrooms_text)",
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
        select = {name: _CLEANED.get(name, name) for name in COLUMNS}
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
