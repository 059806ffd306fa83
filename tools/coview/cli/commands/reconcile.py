r"""Publish a fresh export with no training, and report the drift.

Example:
  coview reconcile --listings listings.csv --blocks blocks.csv --store store \
    --as-of 2027-07-04T03:00:00Z
"""

from typing import TYPE_CHECKING, Any

from coview.cli.options import CommandOptions
from coview.cli.output import print_json, progress, say
from coview.indexer.inputs.settings import ReconcileSettings

if TYPE_CHECKING:
    from coview.indexer.reconcile import Reconciled


class ReconcileOptions(CommandOptions):
    everyday = (
        *("listings", "calendar", "blocks", "database", "as_of", "store"),
        *("market", "currency", "timezone"),
    )

    reconcile: ReconcileSettings


def run(options: ReconcileOptions, as_json: bool) -> None:
    from coview.indexer.reconcile import reconcile

    done = reconcile(options.reconcile, progress)
    if as_json:
        print_json(_as_json(done))
    else:
        say("\n".join([*done.report.lines(), "", *_lines(done)]))


def _as_json(done: "Reconciled") -> dict[str, Any]:
    return {
        "export_version": done.export_version,
        "cut": done.export.cut and done.export.cut.isoformat(),
        "drift": done.drift and done.drift.as_json(),
        "ledger_fault": done.ledger_fault,
        "inputs": done.report.as_json(),
    }


def _lines(done: "Reconciled") -> list[str]:
    lines = (
        done.drift.lines() if done.drift else ["Drift: not measured, as the old export is damaged."]
    )
    if done.ledger_fault:
        lines.append(f"That compares the two exports alone, without events: {done.ledger_fault}")
    if done.export_version is None:
        return [*lines, "The export was not published, because a newer one got there first."]
    return [*lines, f"Published export {done.export_version}, with its cut at {done.export.cut}"]
