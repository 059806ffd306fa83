"""Reads the strip log and the user's interactions, for the commands that judge the strip."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pydantic import Field

from coview.cli.output import progress
from coview.indexer.inputs.settings import Files, ReadingSettings, Source, sources_of
from coview.storage.strips.settings import StripLogSettings

if TYPE_CHECKING:
    from coview.lab.logs.logs import LogDatabase


class ActivitySettings(ReadingSettings):
    interactions: Files = Field(default_factory=list)
    """What visitors did, with timestamps. A click carries its strip's request_id."""
    sources: list[Source] = Field(default_factory=list)
    """Several sets of files, as for `build`."""


@contextmanager
def open_logs(where: StripLogSettings, activity: ActivitySettings) -> Iterator["LogDatabase"]:
    from coview.indexer.inputs.interactions import InteractionKind, read_log
    from coview.indexer.inputs.parsing.staging import Stager
    from coview.indexer.inputs.reviews import read_reviews
    from coview.indexer.inputs.workspace import literals, open_workspace
    from coview.lab.logs.activity import add_activity
    from coview.lab.logs.logs import LogDatabase
    from coview.lab.logs.strips import add_listings, add_strips
    from coview.storage.releases import Store
    from coview.storage.strips.files import log_place

    export = Store(where.store).export()
    with open_workspace(activity) as workspace, workspace.connect() as db:
        logs = LogDatabase(db)
        add_strips(logs, log_place(where), workspace.folder)
        stager = Stager(workspace, sources_of(activity), progress)
        with stager.db:
            stager.know_listings(add_listings(logs, export.listings))
            log = read_log(stager, with_ids=True, with_shown=False)
            reviews = read_reviews(stager)
        for report in (table.report for table in (log, reviews) if table):
            if skipped := report.rows - report.kept:
                progress(f"Skipped {skipped:,} rows of {report.name}; see `coview check`.")
        kinds = literals(kind.name.lower() for kind in InteractionKind)
        named = log and f"(SELECT * REPLACE ({kinds}[kind + 1] AS kind) FROM {log.rows})"
        add_activity(logs, named or None, reviews.rows if reviews else None)
        yield logs
