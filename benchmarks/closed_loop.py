"""What `coview report` makes of planted faults and of the explore slot, on three fresh seeds.

python -m benchmarks.closed_loop [faults] [exploration] [--seeds N ...] [--explore-slots N]

The marketplaces are simulated. Their strips come from the real Recommender and strip log.
"""

import argparse
import contextlib
import io
import json
import secrets
import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from benchmarks.support.report import report
from coview.cli.main import main as coview
from coview.cli.output import progress
from tests.support.closed_loop import Site
from tests.support.twin_days import bookings_lost, days_saved, days_waited, live_twice

# New hosts join in a simulation's last 45 days.
EXPLORED = 45


def report_on(site, until=None):
    files = ["--reviews", site.folder / "reviews.parquet", "--html", site.folder / "report.html"]
    flags = [*site.write(), *files, *(["--until", until] if until else [])]
    with (
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()),
    ):
        coview(["report", "--json", *map(str, flags)])
    return json.loads(out.getvalue())


def open_site(folder, end, history, days, daily_sessions, **settings):
    days += history
    site = Site(folder, end, sessions=days * daily_sessions, days=days, **settings)
    site.browse(history)
    return site


def plant_faults(folder, seed):
    """A snapshot built at the start of January, a fault a week, and the same snapshot in June."""
    site = open_site(folder, date(2027, 6, 28), 60, 28 + 147 + 7, 200, listings=2000, seed=seed)
    site.build()
    weeks = {
        "nothing, first week": {},
        "nothing, second week": {},
        "stale calendar": {"hears_bookings": False},
        "popularity collapse": {"snapshot": site.collapsed()},
        "change of season": {},
    }
    for planted, fault in weeks.items():
        if planted == "change of season":
            site.browse(147)
        site.serve(7, **fault)
        found = report_on(site, site.simulation.today - timedelta(1))
        value = {name: each["value"] for name, each in found["guardrails"].items()}
        yield [
            *(seed, planted, f"{value['booked_homes_shown']:.2%}"),
            *(f"{value['top_1_percent_share']:.1%}", f"{value['population_stability']:.2f}"),
            ", ".join(found["broken"]) or "none",
        ]


def faults(folder, options):
    report(
        "Planted faults (simulated), and the guardrails that broke",
        ["Seed", "Planted", "Slots booked", "Top 1%", "Stability", "Broken"],
        [row for seed in options.seeds for row in plant_faults(folder / str(seed), seed)],
    )


def exploration(folder, options):
    """Most visits mean to book, since the others cost as much to simulate and tell nothing. The
    history is long, so that established homes are warm and the slot goes to the others."""
    runs, rows = [], []
    for seed in options.seeds:
        world = {"listings": 2000, "booking_rate": 0.4, "seed": seed}
        site = open_site(folder / str(seed), date(2027, 3, 1), 150, EXPLORED, 300, **world)
        site.build(query_tower=False, ranker=False)  # They take most of a build.
        runs.append(live_twice(site, EXPLORED, options.explore_slots))
        found = report_on(site)["exploration"]
        cost = interval(found["cost"]["lost_share"].values(), "+.1%")
        gain = interval(found["gain"]["days_saved"].values(), "+.2f")
        rows += [[seed, *truth(*runs[-1])], ["  its report", "", cost, "", "", gain]]
    report(
        "The explore slot (simulated): each day with / without it, with 95% intervals",
        ["Seed", "Bookings", "Lost", "New hosts", "Days waited", "Saved"],
        [*rows, ["all", *truth(*map(np.concatenate, zip(*runs, strict=True)))]],
    )


def truth(bookings, hosts):
    return [
        *("{:,} / {:,}".format(*bookings.sum(axis=0)), interval(bookings_lost(bookings), "+.2%")),
        *(len(hosts), "{:.1f} / {:.1f}".format(*days_waited(hosts))),
        interval(days_saved(hosts), "+.2f"),
    ]


def interval(estimate, style):
    return "{} ({} to {})".format(*(format(part, style) for part in estimate))


def main():
    parts = {"faults": faults, "exploration": exploration}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help="by default, both")
    parser.add_argument(
        "--seeds", type=int, nargs="+", default=[secrets.randbelow(10**6) for _ in range(3)]
    )
    parser.add_argument("--explore-slots", type=int, default=1)
    options = parser.parse_args()
    for part in options.parts:
        progress(f"Simulating {part}")
        with tempfile.TemporaryDirectory() as folder:
            parts[part](Path(folder), options)


if __name__ == "__main__":
    main()
