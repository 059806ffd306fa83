"""Reads the user's tables, for every command that takes them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import get_args

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter, ValidationError

from coview.core.catalogue.amenities import canonical_aliases
from coview.core.catalogue.export import Export, StayRules
from coview.core.catalogue.twins import founders
from coview.core.days import CLOCK_ERROR
from coview.core.errors import InputError
from coview.core.parts import Array
from coview.indexer.inputs.blocks import read_blocks
from coview.indexer.inputs.calendar import read_calendar
from coview.indexer.inputs.database import run_queries
from coview.indexer.inputs.interactions import Interactions, read_log
from coview.indexer.inputs.known_nights import with_known_nights
from coview.indexer.inputs.listings import Listings, read_listings
from coview.indexer.inputs.parsing.files import find_files, local_copy
from coview.indexer.inputs.parsing.staging import Progress, Stager
from coview.indexer.inputs.report import InputReport, report_on
from coview.indexer.inputs.reviews import Reviews, read_reviews
from coview.indexer.inputs.settings import (
    EXPORT_TABLES,
    CatalogueSettings,
    InputSettings,
    Moment,
    ReadingSettings,
    TableName,
    sources_of,
)
from coview.indexer.inputs.workspace import Workspace, open_workspace
from coview.storage.maps import give_back_memory


@dataclass(frozen=True)
class Inputs:
    """`interactions` and `reviews` lie in the workspace, and go with it."""

    export: Export
    interactions: Interactions | None
    reviews: Reviews | None
    # The user's own vectors by column: float32[listings, width], with NaN rows for none.
    embeddings: dict[str, Array]
    report: InputReport
    # Laid out as the export's calendar: the nights that have a row, whether open or closed.
    given_nights: Array | None


def _no_progress(_: str) -> None:
    pass


@contextmanager
def read_inputs(settings: CatalogueSettings, progress: Progress = _no_progress) -> Iterator[Inputs]:
    """With `InputSettings`, every table. With `CatalogueSettings`, only those of the export."""
    everything = isinstance(settings, InputSettings)
    with open_workspace(settings) as workspace:
        stager, as_of = _open_tables(settings, workspace, progress)
        with stager.db:
            listings = read_listings(stager, settings, getattr(settings, "embedding_columns", ()))
            progress("Finding twins")
            export = _listings_export(listings, settings, as_of)
            give_back_memory()
            export, calendar = read_calendar(stager, listings, export)
            blocks, blocks_report = read_blocks(stager) or (None, None)
            export = replace(export, blocks=blocks, read_at=datetime.now(UTC))
            export = with_known_nights(export, stager, listings.staged)
            log = read_log(stager, with_ids=False) if everything else None
            reviews = read_reviews(stager) if everything else None
        report = report_on(export, listings, calendar, blocks_report, log, reviews, settings.clock)
        give_back_memory()
        log = log if log and log.count else None
        given = calendar.given if calendar else None
        yield Inputs(export, log, reviews, listings.embeddings, report, given)


@contextmanager
def read_interactions(
    files: Sequence[str],
    listing_ids: pa.Array | pa.ChunkedArray,
    settings: ReadingSettings,
    progress: Progress = _no_progress,
) -> Iterator[Interactions]:
    """A log alone, with its sessions' and visitors' ids too. `row` is a place in `listing_ids`."""
    source = sources_of(settings)[0].model_copy(update={"interactions": list(map(str, files))})
    with open_workspace(settings) as workspace:
        stager = Stager(workspace, [source], progress)
        with stager.db:
            stager.know_listings(listing_ids)
            log = read_log(stager, with_ids=True)
        if log is None:
            raise InputError("No interactions to read. Pass --interactions.")
        yield log


def _open_tables(
    settings: CatalogueSettings, workspace: Workspace, progress: Progress
) -> tuple[Stager, datetime | None]:
    """A stager of the files and the queries' results, and the moment that the export is of."""
    # Before the tables: if a newer export lands meanwhile, too early a time loses nothing.
    as_of = _read_as_of(settings.as_of_file, workspace) if settings.as_of_file else settings.as_of
    _refuse_future(as_of, settings.as_of_file or "--as-of")
    sources = sources_of(settings)
    wanted = settings.queries.keys() & type(settings).model_fields.keys()
    queries = {table: query for table, query in settings.queries.items() if table in wanted}
    if not (settings.database and queries):
        return Stager(workspace, sources, progress), as_of

    files, began = run_queries(settings.database.get_secret_value(), queries, workspace, progress)
    if queries.keys() & EXPORT_TABLES and (as_of or settings.is_all_queried):
        if not (as_of or began):
            raise InputError(
                "database: this standby has replayed no commit since it started, so the age of its "
                "data is unknown. Try again after the next write, or pass --as-of."
            )
        as_of = min(moment for moment in (as_of, began) if moment)
        _refuse_future(as_of, "The database's clock")
    names = {name: [files[name].name] if name in files else [] for name in get_args(TableName)}
    sources.append(sources[0].replace(**names, decimal_mark="point", transforms={}))
    return Stager(workspace, sources, progress, results=list(files.values())), as_of


def _read_as_of(url: str, workspace: Workspace) -> datetime:
    file = find_files(url)[0]
    with (
        local_copy(file, "utf-8", workspace.folder) as path,
        path.open(encoding="utf-8-sig") as text,
    ):
        try:
            return TypeAdapter(Moment).validate_python(text.read(100).strip())
        except ValidationError:
            raise InputError(
                f"{file.name}: must hold only the time when the export began, with its UTC offset, "
                "like 2027-07-04T03:00:00Z."
            ) from None


def _refuse_future(as_of: datetime | None, origin: str) -> None:
    """An export with such a time would retire the bookings that were made while it ran."""
    now = datetime.now(UTC).replace(microsecond=0)
    if as_of and as_of > now + CLOCK_ERROR:
        raise InputError(
            f"{origin}: {as_of.isoformat()} is in the future; it is now {now.isoformat()}. Give "
            "the time when the export began. If that is a local time, write its own UTC offset, "
            "such as +09:00, in place of Z."
        )


def _listings_export(
    listings: Listings, settings: CatalogueSettings, as_of: datetime | None
) -> Export:
    """An export that has no calendar and no blocks yet."""
    table = listings.table
    unhashed = pc.and_(pc.starts_with(table["photo"], "/"), table["photo_hash"].is_null())
    if pc.any(unhashed).as_py():
        from coview.indexer.inputs.photos import photo_hashes

        found = photo_hashes(pc.if_else(unhashed, table["photo"], None).to_pylist())
        hashes = pc.coalesce(table["photo_hash"], pa.array(found, pa.string()))
        table = table.set_column(table.column_names.index("photo_hash"), "photo_hash", hashes)
    return Export(
        table,
        founders(table),
        calendar=None,
        rules=StayRules.none(len(table)),
        blocks=None,
        as_of=as_of,
        amenity_aliases=canonical_aliases(settings.amenity_aliases),
        attributes=listings.attributes,
        unread_rules=listings.unread_rules,
        carried=listings.carried,
        fee_rate=settings.fee_rate,
    )
