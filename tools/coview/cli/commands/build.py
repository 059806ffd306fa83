r"""Learn from your files, and publish an export and a snapshot.

Exits with 1 if either is not published, unless the served export is known to be newer. A refused
model does not hold back the export, nor the other way round.

Examples:
  coview build --listings listings.csv --calendar calendar.csv --store store
  coview build --listings listings.csv --blocks blocks.csv --interactions 'events/*.parquet' \
    --as-of 2027-07-04T03:00:00Z --store store
"""

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from coview.cli.options import CommandOptions
from coview.cli.output import print_json, progress, say
from coview.core.days import date_of
from coview.core.errors import CoviewError
from coview.indexer.settings import BuildSettings
from coview.storage.releases import ExportOrder

if TYPE_CHECKING:
    from coview.core.model.snapshot import Snapshot
    from coview.indexer.build import Built


class BuildOptions(CommandOptions):
    everyday = (
        *("listings", "calendar", "blocks", "interactions", "reviews", "database"),
        *("store", "market", "currency", "timezone", "as_of"),
    )

    build: BuildSettings


def run(options: BuildOptions, as_json: bool) -> None:
    from coview.indexer.build import build

    built = build(options.build, progress)
    commands = _next_commands(built, built.snapshot, options.build) if built.snapshot else []
    if as_json:
        print_json(_as_json(built) | {"next": commands})
    else:
        say("\n".join([*built.report.lines(), "", *_learned(built), *_published(built)]))
        if commands:
            say("\n  ".join(["\nNext:", *commands]))
    if refusals := built.refusals():
        raise CoviewError("\n".join(refusals))


def _as_json(built: "Built") -> dict[str, Any]:
    facts = built.snapshot.facts if built.snapshot else {}
    return {
        "export_version": built.export_version,
        "snapshot_version": built.snapshot_version,
        "identity": built.snapshot.identity if built.snapshot else None,
        "gate": asdict(built.gate),
        "inputs": built.report.as_json(),
        "preparation": built.session_counts,
        **{name: facts.get(name) for name in ("training", "metrics", "weights", "session")},
    }


def _learned(built: "Built") -> list[str]:
    lines, counts = [], built.session_counts
    if crawled := counts["crawler_interactions"]:
        share = crawled / counts["interactions"]
        lines.append(
            f"Dropped {counts['crawler_sessions']:,} crawlers, {share:.1%} of the interactions."
        )
    if outside := counts["sessions_outside_window"]:
        lines.append(f"Left out {outside:,} sessions from outside the --training-weeks.")
    if built.snapshot is None:
        return lines
    training, metrics = built.snapshot.facts["training"], built.snapshot.facts["metrics"]
    if not training["sessions"]:
        return [
            *lines,
            "Learned from attributes alone. Add --interactions for better strips.",
        ]
    seen, warm = (training[f"{name}_listings"] / training["listings"] for name in ("seen", "warm"))
    lines.append(
        f"Learned from {training['sessions']:,} sessions, with {training['views']:,} views and "
        f"{training['bookings']:,} bookings. "
        f"They saw {seen:.0%} of the listings, and {warm:.0%} are warm."
    )
    if "shown" in built.report.interaction_kinds:
        lines.append(f"Also learned from {training['pages']:,} pages of search results.")
    if not metrics:
        return [
            *lines,
            "Too few sessions to measure the model: its weights stay near the usual ones.",
        ]
    return [
        *lines,
        f"Held out: the next listing viewed was among the market's top ten in "
        f"{metrics['hit_rate_at_10']:.1%} of {metrics['cases']:,} cases, before any filter.",
        *_stages(built.snapshot.facts["session"]),
    ]


def _stages(stages: dict[str, dict[str, Any]]) -> Iterator[str]:
    if not stages:
        yield "Recent views are used. There are too few sessions to try a query tower or a ranker."
    for name, stage in stages.items():
        title = name.replace("sold_out", "sold-out").replace("_", " ").capitalize()
        if "fault" in stage:
            yield f"{title}: not tried: {stage['fault']}."
            continue
        yield (
            f"{title}: {'kept' if stage['kept'] else 'dropped, for no clear gain'}. Held-out hit "
            f"rate at 10 is {stage['hit_rate_at_10']:.1%} with it and "
            f"{stage['hit_rate_without']:.1%} without, on {stage['cases']:,} cases."
        )


def _published(built: "Built") -> list[str]:
    lines = [f"Gate: {built.gate.outcome}: {built.gate.reason}."]
    if built.export_version:
        lines.append(f"Published export {built.export_version}")
    elif built.export_order is ExportOrder.OLDER:
        lines.append("The export was not published, because the served one is newer.")
    if built.snapshot_version:
        lines.append(f"Published snapshot {built.snapshot_version}")
    return lines


def _next_commands(built: "Built", snapshot: "Snapshot", options: BuildSettings) -> list[str]:
    anchor = snapshot.listings.slice(int(snapshot.sessions.argmax()), 1).to_pylist()[0]
    flags, today = ["--store", options.store], options.today
    end = built.export.calendar_end(anchor["market"])
    if end and end <= options.clock.local_day(None)[0]:
        today = date_of(built.export.day_to_try(anchor["market"]))
    if today is not None:
        flags += ["--today", str(today)]
    return [
        shlex.join(["coview", "similar", anchor["listing_id"], *flags]),
        shlex.join(["coview", "serve", *flags, "--http-port", "8080"]),
    ]
