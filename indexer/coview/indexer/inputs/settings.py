"""Where the user's tables are, and how they are written."""

import codecs
import re
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BeforeValidator,
    DirectoryPath,
    Field,
    SecretStr,
    StringConstraints,
    model_validator,
)

from coview.core.catalogue.column_types import Fraction
from coview.core.settings import Settings
from coview.indexer.inputs.attribute_settings import Declarations
from coview.indexer.inputs.database_url import checked_url
from coview.storage.ledger.settings import CurrentSettings
from coview.storage.settings import ClockSettings

TableName = Literal["listings", "calendar", "blocks", "interactions", "reviews"]
EXPORT_TABLES: tuple[TableName, ...] = ("listings", "calendar", "blocks")
KindName = Literal["view", "save", "dislike", "book", "cancel", "shown", "ignore"]


def _as_list(value: Any) -> Any:
    return [str(item) for item in (value if isinstance(value, list | tuple) else [value])]


def known_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError("must be an IANA time zone, like Europe/Lisbon") from None


def _currency_code(code: str) -> str:
    if not re.fullmatch("[A-Za-z]{3}", code):
        raise ValueError("must be a code like EUR")
    return code.upper()


def _fraction(given: Any) -> float:
    kind = Fraction()
    with suppress(ValueError):
        if kind.allows(fraction := kind.parse(str(given))):
            return fraction
    raise ValueError(f"must be {kind.expected}")


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)  # Some codecs are not of text.
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError("must be an encoding, like cp1252 or utf-16") from None


def _iso_time(given: Any) -> Any:
    """Pydantic alone refuses PostgreSQL's offset of hours, as in 2027-01-02 16:41:25+00."""
    with suppress(TypeError, ValueError):
        return datetime.fromisoformat(given)
    return given


Moment = Annotated[AwareDatetime, BeforeValidator(_iso_time)]
Files = Annotated[list[str], BeforeValidator(_as_list)]
Market = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=256)]


class FormatSettings(Settings):
    """How tables are written, where that cannot be told from the files."""

    columns: dict[TableName, dict[str, str]] = Field(default_factory=dict)
    """Your names for columns, by table: {"listings": {"listing_id": "Property no"}}."""
    kinds: dict[str, KindName] = Field(default_factory=dict)
    """Your names for kinds of interaction: {"pdp_open": "view", "scroll": "ignore"}."""
    date_order: Literal["day-first", "month-first"] | None = None
    """How to read 01/07/2027: day-first or month-first. Needed only if no date settles it."""
    decimal_mark: Literal["point", "comma"] | None = None
    """How to read a price of 1.250: point or comma. Needed only if no number settles it."""
    encoding: Annotated[str, AfterValidator(_known_encoding)] = "utf-8"
    """The encoding of text files."""
    transforms: dict[TableName, str] = Field(default_factory=dict)
    """DuckDB SQL to run over a table's files first: {"blocks": "select ... from input"}."""


class CatalogueSource(FormatSettings):
    listings: Files = Field(default_factory=list)
    """The listings: files, globs or fsspec URLs of CSV, TSV, JSON Lines or Parquet."""
    calendar: Files = Field(default_factory=list)
    """Open and closed nights: listing_id, date, available."""
    blocks: Files = Field(default_factory=list)
    """Bookings, holds and host blocks: listing_id, block_id, check_in, check_out."""
    market: Market | None = None
    """The market of every listing, whatever the file says."""
    currency: Annotated[str, AfterValidator(_currency_code)] | None = None
    """The currency of every price, like EUR."""
    timezone: Annotated[str, AfterValidator(known_zone)] | None = None
    """The time zone of every listing, like Europe/Lisbon."""
    fee_rate: Annotated[float, BeforeValidator(_fraction)] | None = None
    """Service fees and taxes on every listing, as a fraction of the rest, like 0.15."""


class Source(CatalogueSource):
    """Files that are written alike. What it leaves unset comes from the top level."""

    interactions: Files = Field(default_factory=list)
    """What visitors did: listing_id, and session_id or visitor_id with timestamp."""
    reviews: Files = Field(default_factory=list)
    """Guests' reviews: listing_id, and any of date, text and score."""


class ReadingSettings(FormatSettings):
    memory_limit_mb: int = Field(default=2000, ge=200)
    """The memory that reading and sorting may use before they spill to disk."""
    scratch: DirectoryPath | None = None
    """The folder for temporary files. [the system's]"""


class CatalogueSettings(CatalogueSource, ReadingSettings, ClockSettings):
    sources: list[Source] = Field(default_factory=list)
    """Several sets of files, each with its own market, currency, timezone and formats."""
    database: Annotated[SecretStr, AfterValidator(checked_url)] | None = None
    """The database for --queries: postgresql://reader@host/shop or sqlite:///shop.db."""
    queries: dict[TableName, str] = Field(default_factory=dict)
    """The SQL for each table that is in the database: {"listings": "select ... from homes"}."""
    as_of: Moment | None = None
    """When the export began, with its UTC offset, like 2027-07-04T03:00:00Z."""
    as_of_file: str | None = None
    """A file or fsspec URL that holds that time, for a scheduled job. Write it after the tables."""
    amenity_aliases: dict[str, str] = Field(default_factory=dict)
    """Your names for amenities: {"WLAN": "wifi"}."""
    attributes: Declarations = Field(default_factory=dict)
    """Your own columns to filter on: {"beds": {"type": "number"}}. Or flag, category, set."""

    @model_validator(mode="after")
    def _has_one_moment_at_most(self) -> Self:
        if self.as_of and self.as_of_file:
            raise ValueError("give --as-of or --as-of-file, not both")
        return self

    @model_validator(mode="after")
    def _has_a_database_to_query(self) -> Self:
        if self.queries and not self.database:
            raise ValueError("queries need --database, or COVIEW_DATABASE")
        return self

    @property
    def is_all_queried(self) -> bool:
        """Whether the database gives the whole export, so that its snapshot dates it."""
        files = (getattr(each, name) for each in (self, *self.sources) for name in EXPORT_TABLES)
        return "listings" in self.queries and not any(files)


class InputSettings(CatalogueSettings, Source):
    embedding_columns: list[str] = Field(default_factory=list)
    """Listings columns that hold your own vectors, besides those ending in "embedding"."""


class ReconcileSettings(CurrentSettings):
    inputs: CatalogueSettings
    force: bool = False
    """Publish an export that looks like a mistake, such as a stale or an incomplete one."""
    new_ledger: bool = False
    """After the SQLite ledger was lost: publish this export, and start an empty ledger."""

    @model_validator(mode="after")
    def _has_a_moment(self) -> Self:
        if not (self.inputs.as_of or self.inputs.as_of_file or self.inputs.is_all_queried):
            raise ValueError(
                "--as-of is required: when the export began, like 2027-07-04T03:00:00Z"
            )
        return self


def sources_of(settings: FormatSettings) -> list[Source]:
    """The files named at the top level, then each of `sources`, with its settings filled in."""
    top = {name: value for name, value in settings if name in Source.model_fields}
    shared = {name: value for name, value in top.items() if not isinstance(value, list)}
    return [
        Source(**top),
        *(
            Source(**shared | source.model_dump(exclude_unset=True))
            for source in getattr(settings, "sources", [])
        ),
    ]
