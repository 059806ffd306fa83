"""Small sites beside counting co-views: real hotel sessions, and simulated rental sites.

    python -m benchmarks.small_sites [DATA_FOLDER] [--seeds N ...] [--listings N ...]

The folder holds trivago-rio/{listings,views,shown}.csv.gz. Its sessions are split by time in
several places. A default model learns from those before a split, and is judged on those up to
the next. The usual weights were fitted partly on the first 75% of these sessions, so only later
ones are a clean test. Each simulated site has ten sessions for a listing, and its newest fifth is
held out.

Every strip comes from the serving code with its caps. Counting has no caps, and knows the anchor
alone. Figures are the share of cases in which a strip of ten held the wanted listing.
"""

import argparse
import secrets
import tempfile
from dataclasses import replace
from datetime import date
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.support.report import report
from coview.core.intervals import ratio_of
from coview.core.model.snapshot import market_starts
from coview.core.strip.settings import StripSettings
from coview.indexer.evaluation.baselines import by_counts, count_near
from coview.indexer.evaluation.replay import COVIEW, replay
from coview.indexer.evaluation.targets import choose_targets
from coview.indexer.inputs.read import read_inputs
from coview.indexer.inputs.settings import InputSettings
from coview.indexer.sessions.preparation import prepare_log
from coview.indexer.settings import TrainingSettings
from coview.indexer.training.train import train
from coview.lab.simulator.files import write_files
from coview.lab.simulator.settings import SimulationSettings
from coview.lab.simulator.simulation import Simulation

TODAY = date(2027, 1, 1)
RECIPE = TrainingSettings()
RANKED, EXPLORING = {COVIEW: StripSettings(explore_slots=0)}, {COVIEW: StripSettings()}
MOST_CASES = 4000


def read(**files):
    with read_inputs(InputSettings(**files)) as inputs:
        sessions, pages, _ = prepare_log(inputs.interactions, RECIPE)
        return inputs.export, sessions, pages


def split(sessions, first, stop=1.0):
    """The sessions before one share of the log, weighed as a build would, and those to another."""
    first, stop = (round(share * len(sessions)) for share in (first, stop))
    early = sessions[:first]
    return replace(early, weights=early.weights / early.weights.max()), sessions[first:stop]


def outcomes(export, snapshot, early, late, targets, served):
    """For each case with over ten eligible listings: who found its target, and what that was."""
    listings, starts = len(export.listings), market_starts(export.listings)
    cases = choose_targets(late, starts, targets, MOST_CASES).cases
    counting = by_counts(count_near(early, cases.anchors, listings), early.tally(listings))
    alone = replay(export, snapshot, late, cases, served, {"counting": counting})
    with_session = replay(export, snapshot, late, cases, served, {}, recent_views=20)
    cases = alone.cases
    found = {
        "counting": alone.hits("counting"),
        "anchor": alone.hits(COVIEW),
        "session": with_session.hits(COVIEW),
        "new": cases.are_new(),
        "cold": snapshot.sessions[cases.targets] < snapshot.cold_sessions,
        "sessions": cases.sessions,
    }
    return {name: values[alone.eligible > 10] for name, values in found.items()}


def pooled(parts):
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    owners = [part["sessions"] * len(parts) + number for number, part in enumerate(parts)]
    return joined | {"sessions": np.concatenate(owners)}


def cells(found):
    def beside_counting(name, chosen=slice(None)):
        ours, theirs = found[name][chosen], found["counting"][chosen]
        ratio = ratio_of(ours, theirs, found["sessions"][chosen])
        return "{:.1f}, {:.2f}x ({:.2f} to {:.2f})".format(100 * ours.mean(), *ratio)

    def shares(names, chosen):
        return ", ".join(f"{100 * found[name][chosen].mean():.1f}" for name in names)

    return (
        len(found["new"]),
        shares(["counting"], slice(None)),
        *map(beside_counting, ("anchor", "session")),
        shares(("counting", "anchor", "session"), found["new"]),
        shares(("counting", "anchor"), found["cold"]) if found["cold"].any() else "",
    )


HEADERS = (
    *("Cases", "Counting", "From the anchor", "With the session"),
    *("New to the session: counting, anchor, session", "Cold: counting, anchor"),
)


def rio(folder, splits):
    logs = [str(folder / f"{name}.csv.gz") for name in ("views", "shown")]
    export, sessions, pages = read(listings=folder / "listings.csv.gz", interactions=logs)
    rows = []
    for log, with_pages in ("views", False), ("views and search results", True):
        parts = {"off": [], "on": []}
        for first, stop in pairwise(splits):
            early, late = split(sessions, first, stop)
            weighed = replace(pages, weights=pages.weights / sessions.weights[len(early) - 1])
            snapshot = train(export, early, RECIPE, pages=weighed if with_pages else None)
            for exploring, served in ("off", RANKED), ("on", EXPLORING):
                parts[exploring].append(outcomes(export, snapshot, early, late, "views", served))
            rows.append((log, "off", f"{first:.0%} to {stop:.0%}", *cells(parts["off"][-1])))
        rows += [(log, exploring, "all", *cells(pooled(own))) for exploring, own in parts.items()]
    report("Hotels in Rio: the next one viewed", ("Log", "Exploring", "Judged on", *HEADERS), rows)


def simulated(listings, seeds):
    rows, parts = [], {"views": [], "bookings": []}
    for seed in seeds:
        sizes = SimulationSettings(listings=listings, sessions=10 * listings, seed=seed)
        with tempfile.TemporaryDirectory() as folder:
            write_files(Simulation(sizes, TODAY), Path(folder))
            names = ("listings", "calendar", "blocks", "interactions")
            export, sessions, _ = read(**{x: f"{folder}/{x}.parquet" for x in names}, today=TODAY)
        early, late = split(sessions, 0.8)
        snapshot = train(export, early, RECIPE)
        for targets, own in parts.items():
            own.append(outcomes(export, snapshot, early, late, targets, RANKED))
            rows.append((targets, seed, *cells(own[-1])))
    rows += [(targets, "all", *cells(pooled(own))) for targets, own in parts.items()]
    title = f"A simulated site of {listings:,} listings, exploring off"
    report(title, ("Target", "Seed", *HEADERS), sorted(rows, key=lambda row: row[0]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--splits", type=float, nargs="+", default=[0.75, 1.0])
    fresh = [secrets.randbelow(10**6) for _ in range(3)]
    parser.add_argument("--seeds", type=int, nargs="+", default=fresh)
    parser.add_argument("--listings", type=int, nargs="*", default=[500, 2000, 20_000])
    options = parser.parse_args()
    if options.data:
        rio(options.data / "trivago-rio", options.splits)
    for listings in options.listings:
        simulated(listings, options.seeds)


if __name__ == "__main__":
    main()
