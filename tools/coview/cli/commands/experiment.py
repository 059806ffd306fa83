"""Size an experiment, or analyze one.

`size` gives the visitors that each arm needs. `analyze` compares the arms' bookings per visitor,
from the strip log and your interactions.

Examples:
  coview experiment size --baseline 0.048 --std-dev 0.26 --effect 0.01
  coview experiment analyze --store store --interactions 'events/*.parquet' --html result.html
"""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from coview.cli.logs import ActivitySettings, open_logs
from coview.cli.options import CommandOptions
from coview.cli.output import print_json, say
from coview.core.errors import InputError
from coview.lab.experiments.settings import AnalysisSettings, SizeSettings
from coview.storage.strips.settings import StripLogSettings


class _OptionalStore(StripLogSettings):
    store: str = ""
    """For `analyze`: the folder or fsspec URL that holds exports and snapshots."""


class ExperimentOptions(CommandOptions):
    positional = ("action",)
    everyday = ("baseline", "std_dev", "effect", "store", "interactions", "html")

    action: Literal["size", "analyze"]
    """size or analyze."""
    size: SizeSettings
    analysis: AnalysisSettings
    activity: ActivitySettings
    strips: _OptionalStore
    html: Path | None = None
    """For `analyze`: also write the result to this self-contained file."""


def run(options: ExperimentOptions, as_json: bool) -> None:
    if options.action == "size":
        _size(options.size, as_json)
    else:
        _analyze(options, as_json)


def _size(options: SizeSettings, as_json: bool) -> None:
    from coview.lab.experiments.size import visitors_per_arm

    if not (options.baseline and options.std_dev and options.effect):
        raise InputError(
            "`size` needs --baseline, --std-dev and --effect, such as 0.048, 0.26, 0.01"
        )
    given = options.model_dump(include={"baseline", "std_dev", "effect", "alpha", "power"})
    visitors = visitors_per_arm(**given)
    days = options.daily_visitors and math.ceil(2 * visitors / options.daily_visitors)
    if as_json:
        print_json({"visitors_per_arm": visitors, "days": days, **given})
        return
    say(f"visitors_per_arm: {visitors}")
    say(
        f"With {visitors:,} visitors in each of two arms, a lift of {100 * options.effect:g}% is "
        f"found {options.power:.0%} of the time, and a false one {100 * options.alpha:g}%."
    )
    if days:
        say(f"That takes {days:,} days at 50% each. Run whole weeks, so that every weekday counts.")


def _analyze(options: ExperimentOptions, as_json: bool) -> None:
    from coview.cli.reports import show_report
    from coview.lab.experiments.analysis import analyze
    from coview.lab.experiments.describe import describe

    if not options.strips.store:
        raise InputError("`analyze` needs --store")
    with open_logs(options.strips, options.activity) as logs:
        analysis = analyze(logs, options.analysis)
    report = describe(analysis)
    summary = {"verdict": str(report.headline), "trustworthy": not analysis.faults}
    show_report(report, summary | asdict(analysis) if as_json else None, options.html)
