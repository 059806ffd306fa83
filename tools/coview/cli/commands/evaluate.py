"""Measure the model on held-out sessions, beside simpler ones.

Give it sessions that the model never saw, or the log that it was built from. That is split by
time, and a model with the same settings learns from the early part. The store is not changed.

Example:
  coview evaluate --store store --interactions 'events/*.parquet' --html report.html
"""

from pathlib import Path

from pydantic import Field

from coview.cli.options import CommandOptions
from coview.cli.output import progress
from coview.core.errors import InputError
from coview.indexer.evaluation.settings import EvaluationSettings
from coview.indexer.inputs.settings import Files, ReadingSettings
from coview.storage.settings import StoreUrl


class EvaluateOptions(CommandOptions):
    everyday = ("store", "interactions", "html", "protocol", "recent_views")

    store: StoreUrl
    reading: ReadingSettings
    evaluation: EvaluationSettings
    interactions: Files = Field(min_length=1)
    """What visitors did: listing_id, and session_id or visitor_id with timestamp."""
    html: Path | None = None
    """Also write the report, with plots, to this self-contained file."""


def run(options: EvaluateOptions, as_json: bool) -> None:
    from coview.cli.reports import show_report
    from coview.indexer.evaluation.holdout import Evaluation
    from coview.indexer.evaluation.protocols import evaluate
    from coview.indexer.inputs.read import read_interactions
    from coview.storage.releases import Store

    if options.html and options.html.is_dir():
        raise InputError(f"--html: {options.html} is a folder; name a file, such as report.html.")
    store = Store(options.store)
    export_version, snapshot_version = store.current()
    export, snapshot = store.export(export_version), store.snapshot(snapshot_version)
    ids = export.listings["listing_id"]
    with read_interactions(options.interactions, ids, options.reading, progress) as log:
        results, report = evaluate(Evaluation(export, snapshot, log, progress), options.evaluation)
    results = {"snapshot_version": snapshot_version} | results
    show_report(report, results if as_json else None, options.html)
