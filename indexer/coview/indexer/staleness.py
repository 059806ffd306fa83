"""Signs that an export is older than it claims, and so would open booked nights."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import filterfalse
from typing import NamedTuple

from coview.core.catalogue.export import Export
from coview.core.errors import InputError, UnavailableError
from coview.core.index.ids import MISSING, IdTable, Texts
from coview.core.ledger.baseline import Baseline
from coview.core.ledger.catalogue import Catalogue
from coview.indexer.drift import measure_drift
from coview.indexer.inputs.parsing.staging import files_of
from coview.indexer.inputs.settings import CatalogueSettings, sources_of
from coview.indexer.losses import MAX_LOST_SHARE
from coview.storage.ledger.current import read_catalogue
from coview.storage.ledger.settings import CurrentSettings
from coview.storage.releases import Store

# One or two may be cancellations that no event told of, which a new export is there to mend.
_FEWEST_REOPENED = 3
# Some image builders and archives give every file a time near 1970 or 1980.
_EARLIEST_REAL_TIME = datetime(2001, 1, 1, tzinfo=UTC)


class ExportChange(NamedTuple):
    """The served export and a new one, each with the ledger applied."""

    before: Catalogue
    after: Catalogue
    # Why the ledger is not applied, if it is not.
    ledger_fault: str | None


def compare_exports(settings: CurrentSettings, old: Export, new: Export) -> ExportChange:
    store, horizon = Store(settings.store), settings.clock.horizon(settings.horizon_nights)
    sides = [(export, horizon, row_finder(export)) for export in (old, new)]
    try:
        before, after = (read_catalogue(settings, store, *side) for side in sides)
    except (UnavailableError, InputError) as error:
        # A region that refuses to serve may be waiting for this very export, so it goes ahead.
        before, after = (Catalogue(Baseline(*side)) for side in sides)
        return ExportChange(before, after, str(error))
    return ExportChange(before, after, None)


def row_finder(export: Export) -> Callable[[str], int | None]:
    ids = IdTable(Texts.of(export.listings["listing_id"]))
    return lambda listing_id: None if (row := ids.row(listing_id)) == MISSING else row


def signs_of_age(change: ExportChange, files: CatalogueSettings) -> Iterator[str]:
    written, now = dict(_written_at(files)), files.clock.now()
    old, new = change.before.baseline.export, change.after.baseline.export
    if doubts := [*_claims_too_much(new, written), *_may_be_older(old, new, written)]:
        # Old files do no harm if they offer nothing that is closed now.
        drift = measure_drift(change.before, change.after, now)
        opened = [*drift.examples["nights_opened"], *drift.examples["dates_unrestricted"]]
        opened += [
            listing_id
            for listing_id in change.before.changed_ids
            if change.after.is_offered(listing_id) and not change.before.is_offered(listing_id)
        ]
        if opened:
            yield f"{', '.join(doubts)}, and offers what is closed now, such as {opened[0]}"
        elif change.ledger_fault and new.cut:
            yield f"{', '.join(doubts)}, and the ledger cannot be read to see what it would open"
    yield from _forgets_events(change, now)


def _written_at(files: CatalogueSettings) -> Iterator[tuple[str, datetime]]:
    """Each table that closes nights, with the time of its newest file if that is known."""
    for table in "calendar", "blocks":
        with suppress(NotImplementedError, OSError):
            found = files_of(sources_of(files), table)
            times = [file.system.modified(file.path).astimezone(UTC) for _, file in found]
            if times and max(times) > _EARLIEST_REAL_TIME:
                yield table, max(times)


def _claims_too_much(export: Export, written: dict[str, datetime]) -> Iterator[str]:
    for table, moment in written.items():
        if export.cut and moment < export.cut:
            yield f"has --{table} written at {moment:%F %R} UTC, over an hour before its --as-of"


def _may_be_older(old: Export, new: Export, written: dict[str, datetime]) -> Iterator[str]:
    """A served export with no --as-of is known only to be older than the moment it was read."""
    moment = new.as_of or min(written.values(), default=new.read_at)
    if not old.as_of and moment < max(map(old.moment_of, ("calendar", "blocks"))):
        yield f"dates from {moment.astimezone(UTC):%F %R} UTC, before the served one was read"


def _forgets_events(change: ExportChange, now: float) -> Iterator[str]:
    """A true export shows the nights that events closed before its cut as closed too."""
    before, after, _ = change
    old_export, new_export = Catalogue(before.baseline), Catalogue(after.baseline)

    def open_nights(side: Catalogue, listing_id: str) -> int:
        return side.availability(listing_id, now).open_nights

    confirmed, reopened = 0, []
    for listing_id in filterfalse(before.is_only_repriced, before.changed_ids):
        closed_by_events = open_nights(old_export, listing_id) & ~open_nights(before, listing_id)
        if not (closed_by_events and after.is_offered(listing_id)):
            continue
        if closed_by_events & open_nights(after, listing_id):
            reopened.append(listing_id)
        elif closed_by_events & ~open_nights(new_export, listing_id):
            confirmed += 1
    total = confirmed + len(reopened)
    if len(reopened) >= _FEWEST_REOPENED and len(reopened) > MAX_LOST_SHARE * total:
        yield (
            f"opens nights that events closed, for {len(reopened):,} of {total:,} listings, "
            f"such as {', '.join(sorted(reopened)[:3])}"
        )
