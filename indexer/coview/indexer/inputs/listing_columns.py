"""The columns of the listings table, as they apply to one file."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from coview.core.catalogue import column_types as types
from coview.core.catalogue.attributes import BUILT_IN, Attribute, AttributeType
from coview.core.catalogue.listing import COLUMNS
from coview.core.errors import InputError
from coview.indexer.inputs.attribute_settings import Declaration, attributes_of
from coview.indexer.inputs.findings import Effect
from coview.indexer.inputs.parsing import money, values
from coview.indexer.inputs.parsing.files import File
from coview.indexer.inputs.parsing.layouts import FileLayout, header_key, sample_cells
from coview.indexer.inputs.parsing.tables import InputColumn, InputTable, RowCheck, are_read
from coview.indexer.inputs.settings import Source
from coview.indexer.inputs.workspace import Connection, literal

MAX_LISTINGS = 50_000_000
MAX_EMBEDDING_COLUMNS = 8
_INSIDE_AIRBNB = {"scrapeid", "calculatedhostlistingscount"}
_DATE = re.compile(
    r"(?i)(?<![a-z])(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    r"|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?|am|pm|utc|[qvw](?=\d))(?![a-z])"
    r"|\d+(T(?=\d)|(Z|st|nd|rd|th)(?![a-z]))?"
)
_NOT_A_PLACE = re.compile(
    r"(?i)listings|.*=.*|^part[-_ ].*|(?<![a-z])(data|exports?|dumps?|latest|final|copy)(?![a-z])"
)
_ABSOLUTE = "^(/|[a-zA-Z][a-zA-Z0-9+.-]*:)"
_ACTIVE = replace(
    values.flag(yes=("active", "listed", "live"), no=("inactive", "delisted", "unlisted")),
    expected="true or false, so the listing is not offered",
)
# Many sites have a status for other ends, so only these words delist.
_DELISTING_STATUS = """regexp_full_match(lower($v),
    '(un|de)(listed|published|activated)|inactive|deleted|removed|archived|suspended|disabled'
        || '|draft|hidden|snoozed|paused|offline|banned|blocked|closed|rejected|terminated'
        || '|withdrawn|(pending|awaiting|in|under).?(review|approval)')"""
_OWN_SPELLINGS = {
    "active": _ACTIVE,
    "minimum_nights": values.NIGHTS,
    "maximum_nights": values.NIGHTS,
    "market": replace(
        values.LABEL,
        expected=f"the name of a market, in at most {types.MAX_ID_BYTES} bytes",
        valid=f"{values.LABEL.valid} AND NOT is_no_market($v)",
    ),
    # Here an id of 0 or 9999 would make twins of homes that have nothing in common.
    **dict.fromkeys(
        ("unit_id", "photo_hash"),
        replace(values.ID, placeholder="is_no_id($v) OR regexp_full_match($v, '0+|9{4,}')"),
    ),
}
# Inside Airbnb's old files give this market to whatever lies outside a city.
_AIRBNB_MARKET = replace(values.LABEL, placeholder="$v LIKE 'Other (%)' OR is_no_market($v)")
_FEES = ("cleaning_fee", "extra_guest_fee")
_FRACTIONS = ("weekly_discount", "monthly_discount", "fee_rate")
_STAY_RULES = (
    *("check_in_days", "check_out_days", "advance_notice_days", "booking_window_days"),
    *("preparation_nights", "identical_units", "minimum_nights", "maximum_nights"),
)
# Many databases keep a listing that is gone, and mark it with a flag or a time.
_WITHDRAWALS = ("deleted", "archived", "suspended")
_WITHDRAWN = values.flag_or_time(
    "true, false or a time, so the listing is not offered", values.flag()
)
_IF_UNREADABLE = dict.fromkeys(_STAY_RULES, "the listing is not offered") | dict.fromkeys(
    (*_FEES, *_FRACTIONS), "the stays that it applies to have no known total"
)
_COLUMNS = (
    *(
        InputColumn(
            name,
            _OWN_SPELLINGS.get(name) or values.of(of.type),
            of.required,
            of.aliases + (money.in_cents(name) if isinstance(of.type, types.Money) else ()),
            if_unreadable=_IF_UNREADABLE.get(name, ""),
        )
        for name, of in COLUMNS.items()
    ),
    *(InputColumn(name, _WITHDRAWN, aliases=(f"is_{name}", f"{name}_at")) for name in _WITHDRAWALS),
    InputColumn("bathrooms_text", values.ROOMS),
    InputColumn(
        "status",
        values.ValueReader("BOOLEAN", None, _DELISTING_STATUS),
        aliases=("listing_status",),
    ),
)
# 0, 0 is in the Atlantic, and is what a failed geocoder writes.
_PLACED = "(latitude <> 0 OR longitude <> 0) AND latitude + longitude IS NOT NULL"
# A code beside the price, unlike a symbol, names one currency.
_CURRENCY = "coalesce(currency, CASE WHEN price > 0 THEN code_in(price_cell::VARCHAR) END)"
_OFFERED = " AND ".join(
    [
        "coalesce(active, active_cell IS NULL AND status IS NOT true)",
        *(
            f"coalesce({name} IN (-2, 0), {name}_cell IS NULL OR is_no_time({name}_cell::VARCHAR))"
            for name in _WITHDRAWALS
        ),
    ]
)
_CLEANED = {name: f"nullif({name}, 0)" for name, of in COLUMNS.items() if of.zero_is_unknown} | {
    "latitude": f"CASE WHEN {_PLACED} THEN latitude END",
    "longitude": f"CASE WHEN {_PLACED} THEN longitude END",
    "price": f"""CASE WHEN {money.in_other_currency("price", "currency")} THEN NULL
        ELSE nullif(price, 0) END""",
    "currency": _CURRENCY,
    **{name: money.or_unreadable(name, _CURRENCY) for name in _FEES},
    **{name: money.or_unreadable(name) for name in _FRACTIONS},
    "bathrooms": "coalesce(bathrooms, bathrooms_text)",
    "active": f"{_OFFERED} AND {are_read(_STAY_RULES)}",
}
_UNREAD = ", ".join(f"CASE WHEN NOT {are_read([name])} THEN '{name}' END" for name in _STAY_RULES)
_CHECKS = (
    RowCheck(
        Effect.UNREADABLE,
        "latitude",
        "(latitude_cell IS NULL) <> (longitude_cell IS NULL)",
        "is half a place: latitude and longitude come together",
    ),
)
_LISTINGS = InputTable(
    "listings", _COLUMNS, "", Effect.REFUSED, _CHECKS, MAX_LISTINGS, currency=_CURRENCY
)


class ListingColumns:
    """Adapts the table to each file, and remembers what the files had in common."""

    def __init__(
        self,
        db: Connection,
        declared: Mapping[str, Declaration],
        embedding_headers: Collection[str],
    ) -> None:
        self._db = db
        # The site's own attributes, each with its column as it is staged.
        self.attributes = {
            attribute: _attribute_column(attribute, declared[name].column or name)
            for name, attribute in attributes_of(dict(declared)).items()
            if name not in BUILT_IN
        }
        self.table = replace(_LISTINGS, columns=[*_COLUMNS, *self.attributes.values()])
        self._embedding_headers = embedding_headers
        # The staged name of each embedding column, by the key of its header, with that header.
        self.embeddings: dict[str, tuple[str, str]] = {}
        # The markets that were named after a file, with that file.
        self.named_markets: dict[str, str] = {}
        self.are_inside_airbnb = False
        # For each attribute, the column of coview's own that is read from the same header, if any.
        self.follows: dict[str, str | None] = {}

    def adapt(self, source: Source, file: File, layout: FileLayout) -> InputTable:
        keys = {header_key(cell.header) for cell in layout.cells}
        columns = {column.name: column for column in self.table.columns}
        select = {name: _CLEANED.get(name, name) for name in COLUMNS}
        select |= {column.name: column.name for column in self.attributes.values()}
        select |= {"unread_rules_": f"concat_ws(' ', {_UNREAD})", "said_active_": _OFFERED}
        self.are_inside_airbnb |= bool(keys & _INSIDE_AIRBNB)
        if keys & _INSIDE_AIRBNB and not source.market:
            # Such a file is one city. Its old layout has a market column, with gaps.
            columns["market"] = InputColumn("market", _AIRBNB_MARKET)
            if "market" in keys or "market" in source.columns.get("listings", {}):
                others = f"mode(market ORDER BY market) OVER (), {literal(_city_of(file))}"
            else:
                others = literal(self._own_city(file))
            select["market"] = f"coalesce(market, {others})"
        for name in ("market", "currency", "timezone", "fee_rate"):
            if (given := getattr(source, name)) is not None:
                # Whatever the file has in that column is no fault.
                value = replace(columns[name].value, expected=None, valid=None, placeholder=None)
                columns[name], select[name] = InputColumn(name, value, given=str(given)), name
        if self.attributes:
            self._note_followers(source, file, layout, columns)
        if self._has_local_photos(source, file, layout):
            folder = literal(f"{Path(file.path).parent}/")
            absolute = f"regexp_matches(photo, '{_ABSOLUTE}')"
            select["photo"] = f"CASE WHEN {absolute} THEN photo ELSE {folder} || photo END"
        for name, header in self._embeddings_in(layout, file):
            columns[name], select[name] = InputColumn(name, values.VECTOR, aliases=(header,)), name
        return replace(
            self.table,
            columns=list(columns.values()),
            select=", ".join(f"{sql} AS {name}" for name, sql in select.items()),
        )

    def _note_followers(
        self, source: Source, file: File, layout: FileLayout, columns: Mapping[str, InputColumn]
    ) -> None:
        read = [name for name in COLUMNS if name != "active" and columns[name].given is None]
        owners = {self.table.find(name, layout, source, file): name for name in read}
        for attribute, column in self.attributes.items():
            if cell := self.table.find(column.name, layout, source, file):
                owner = owners.get(cell)
                fault = f"attributes.{attribute.name}: in {file.name}, {cell.header!r} is"
                if self.follows.setdefault(attribute.name, owner) != owner:
                    raise InputError(f"{fault} not read as in the other files. Rename it there.")
                if owner and (kind := _attribute_type(COLUMNS[owner].type)) != attribute.type:
                    remedy = f'Write type = "{kind}"' if kind else "No attribute can hold that"
                    raise InputError(f"{fault} coview's own column {owner}. {remedy}.")

    def _has_local_photos(self, source: Source, file: File, layout: FileLayout) -> bool:
        """Whether relative paths lead to files here. If not they are the site's, for its cards."""
        cell = self.table.find("photo", layout, source, file)
        if cell is None or not file.is_local:
            return False
        (paths,) = sample_cells(self._db, layout, [cell])
        folder = Path(file.path).parent
        relative = [path for path in paths if not re.match(_ABSOLUTE, path)]
        return not paths or any(os.path.isfile(folder / path) for path in relative)  # noqa: PTH113

    def _own_city(self, file: File) -> str:
        market = _city_of(file)
        if (other := self.named_markets.setdefault(market, file.name)) != file.name:
            raise InputError(
                f"{other} and {file.name} have no market column, and would both be {market!r}. "
                "Pass --market, or give each its own under [[sources]] in coview.toml."
            )
        return market

    def _embeddings_in(self, layout: FileLayout, file: File) -> list[tuple[str, str]]:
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


def _attribute_type(kind: types.ColumnType) -> AttributeType | None:
    match kind:
        case types.Number():
            return "number"
        case types.Flag():
            return "flag"
        case types.Names():
            return "set"
        case types.Date() | types.Weekdays():
            return None
    return "category"


def _attribute_column(attribute: Attribute, header: str) -> InputColumn:
    own = {"number": values.QUANTITY, "category": values.CATEGORY}
    value = own.get(attribute.type) or values.of(attribute.value_type)
    return InputColumn(f"attribute_{attribute.name}_", value, header=header)


def _city_of(file: File) -> str:
    """boston.csv and boston/2027-07-01/data/listings.csv.gz are both of boston.

    Dates and version numbers are left out, or each new export would move every listing.
    """
    path = Path(file.path)
    for name in path.name.partition(".")[0], *reversed(path.parent.parts):
        if re.search(r"\d", name):
            name = _DATE.sub(" ", name)
        if city := _NOT_A_PLACE.sub(" ", name).strip("-_ .()/"):
            return city
    raise InputError(f"{file.name}: has no market column, and its path names none. Pass --market.")
