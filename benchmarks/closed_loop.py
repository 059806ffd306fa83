"""What `coview report` makes of planted faults and of the explore slot, on three fresh seeds.

python -m benchmarks.closed_loop [--seeds N ...] [--listings N] [--daily-sessions N]

The marketplaces are simulated. Their strips come from the real Recommender and strip log. The
explore slot's effects are small, so telling them from chance takes more --daily-sessions.
"""

import argparse
import contextlib
import io
import json
import secrets
import shutil
import tempfile
from datetime import date, timedelta
from pathlib import Path

from benchmarks.support.report import report
from coview.cli.main import main as coview
from coview.cli.output import progress
from tests.support.closed_loop import Site

HISTORY = 60


def report_on(site, until=None):
    files = ["--reviews", site.folder / "reviews.parquet", "--html", site.folder / "report.html"]
    flags = [*site.write(), *files, *(["--until", until] if until else [])]
    with (
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()),
    ):
        coview(["report", "--json", *map(str, flags)])
    return json.loads(out.getvalue())


def open_site(folder, end, days, seed, options):
    sessions = days * options.daily_sessions
    site = Site(folder, end, listings=options.listings, sessions=sessions, days=days, seed=seed)
    site.browse(HISTORY)
    return site


def faults(folder, seed, options):
    """A snapshot built at the start of January, a fault a week, and the same snapshot in June."""
    site = open_site(folder, date(2027, 6, 28), HISTORY + 28 + 147 + 7, seed, options)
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


def exploration(folder, seed, options):
    """The same travellers with the explore slot and without, beside the report's estimate."""
    on, off = (
        open_site(folder / name, date(2027, 3, 1), HISTORY + 35, seed, options) for name in "ab"
    )
    on.build()
    shutil.copytree(on.store, off.store)
    off.use(off.store)
    bookings = [
        site.serve(35, explore_slots=slots)["kind"].to_pylist().count("book")
        for site, slots in ((on, 1), (off, 0))
    ]
    reports = report_on(on), report_on(off)
    days = [each["guardrails"]["new_host_days_to_first_booking"]["value"] for each in reports]
    cost, gain = (reports[0]["exploration"][part] for part in ("cost", "gain"))
    chance = 1.96 * sum(1 / count for count in bookings) ** 0.5
    return [
        *(seed, f"{bookings[0]:,} / {bookings[1]:,}"),
        *(f"{1 - bookings[0] / bookings[1]:+.1%} ± {chance:.1%}", f"{cost['lost_share']:+.1%}"),
        *(gain["hosts"], f"{days[0]:.1f} / {days[1]:.1f}"),
        *(f"{days[1] - days[0]:+.1f}", f"{gain['days_saved']:+.1f}"),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seeds", type=int, nargs="+", default=[secrets.randbelow(10**6) for _ in range(3)]
    )
    parser.add_argument("--listings", type=int, default=2000)
    parser.add_argument("--daily-sessions", type=int, default=200)
    options = parser.parse_args()
    flagged, priced = [], []
    for seed in options.seeds:
        progress(f"Seed {seed}")
        with tempfile.TemporaryDirectory() as folder:
            flagged += faults(Path(folder, "faults"), seed, options)
            priced.append(exploration(Path(folder), seed, options))
    report(
        "Planted faults (simulated), and the guardrails that broke",
        ["Seed", "Planted", "Slots booked", "Top 1%", "Stability", "Broken"],
        flagged,
    )
    report(
        "The explore slot (simulated): with / without, the difference, and the report's estimate",
        ["Seed", "Bookings", "Lost", "Report", "New hosts", "Days waited", "Saved", "Report"],
        priced,
    )


if __name__ == "__main__":
    main()
