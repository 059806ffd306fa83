"""Judge thousands of seeded trips on real cities, and their explanations, with the slow oracle.

    python -m benchmarks.oracle DATA_FOLDER

A city is a subfolder of DATA_FOLDER with Inside Airbnb's listings.csv.gz and calendar.csv.gz.
"""

import argparse
import contextlib
import sys
import tempfile
from datetime import date
from pathlib import Path

from coview.cli.main import main as coview
from coview.cli.output import print_table
from coview.indexer.inputs.read import read_inputs
from coview.indexer.inputs.settings import InputSettings
from coview.storage.ledger.current import open_current
from coview.storage.ledger.settings import CurrentSettings
from tests.support.explanations import FATES
from tests.support.oracle import Oracle
from tests.support.trials import questions, run_trials

COLUMNS = ("strips", "slots", "undated", "explored", "short", "capped", "explained")


def try_city(folder, trips, seed):
    files = {name: folder / f"{name}.csv.gz" for name in ("listings", "calendar")}
    with read_inputs(InputSettings(**files)) as inputs:
        today = date.fromisoformat(inputs.report.calendar["first_night"])
    oracle = Oracle(today, **files, market=folder.name)
    with tempfile.TemporaryDirectory() as store, contextlib.redirect_stdout(sys.stderr):
        flags = files | {"market": folder.name, "store": store, "today": today}
        if coview(["build", *(f"--{name}={value}" for name, value in flags.items())]):
            sys.exit(1)
        index = open_current(CurrentSettings(store=store, today=today))
        return run_trials(oracle, index, questions(oracle, trips, seed, days_ahead=300))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trips", type=int, default=2000, help="for each city")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cities = sorted(path.parent for path in options.data.glob("*/calendar.csv.gz"))
    if not cities:
        parser.error(f"{options.data} has no subfolder with a calendar.csv.gz")
    rows, tallies = [], []
    for city in cities:
        tally, failures = try_city(city, options.trips, options.seed)
        rows.append([city.name, *(tally[name] for name in COLUMNS), len(failures)])
        tallies.append(tally)
        for question, faults in failures[:5]:
            print(city.name, question, *faults, sep="\n  ")
    print_table(["city", *COLUMNS, "wrong"], rows)
    fates = [[fate, *(tally[fate] for tally in tallies)] for fate in FATES]
    print_table(["explained as", *(city.name for city in cities)], fates)
    return any(row[-1] for row in rows)


if __name__ == "__main__":
    sys.exit(main())
