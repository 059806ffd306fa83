"""Judge thousands of seeded trips on real cities, and their explanations, with the slow oracle.

    python -m benchmarks.oracle DATA_FOLDER

A city is a subfolder of DATA_FOLDER with Inside Airbnb's listings.csv.gz and calendar.csv.gz. Its
trips are judged on the files, then after made-up events, after a restart and after a reconcile.
"""

import argparse
import contextlib
import json
import random
import sys
import tempfile
from collections import Counter
from datetime import date
from pathlib import Path

from coview.cli.main import main as coview
from coview.cli.output import print_table
from coview.indexer.inputs.read import read_inputs
from coview.indexer.inputs.settings import InputSettings
from tests.support import made_up
from tests.support.event_trials import trials_through_events
from tests.support.explanations import FATES
from tests.support.oracle import Oracle
from tests.support.trials import questions

COLUMNS = ("strips", "slots", "undated", "shifted", "explored", "short", "capped", "explained")
ATTRIBUTES = {
    "superhost": {"type": "flag", "column": "host_is_superhost"},
    "district": {"type": "category", "column": "neighbourhood_cleansed"},
    "beds": {"type": "number"},
}
_EVENTS, _STAGES = 3000, 4


def try_city(city, trips, seed):
    files = {name: city / f"{name}.csv.gz" for name in ("listings", "calendar")}
    with read_inputs(InputSettings(**files, market=city.name)) as inputs:
        today = date.fromisoformat(inputs.report.calendar["first_night"])
    oracle = Oracle(today, **files, market=city.name, attributes=ATTRIBUTES)
    values = {name: made_up.ATTRIBUTE_VALUES[name] for name in ATTRIBUTES}
    events = list(made_up.events(random.Random(seed), oracle, _EVENTS, attributes=values))

    def ask(stage):
        return questions(oracle, trips // _STAGES, seed + stage, 300, stays=True, conditions=True)

    with tempfile.TemporaryDirectory() as name, contextlib.redirect_stdout(sys.stderr):
        store = Path(name, "store")
        settings = files | {
            "market": city.name,
            "today": today,
            "attributes": json.dumps(ATTRIBUTES),
        }
        flags = [f"--{name}={value}" for name, value in settings.items()]
        if coview(["build", *flags, f"--store={store}"]):
            sys.exit(1)
        stages = list(trials_through_events(oracle, store, events, ask, flags))
    failures = [(stage, *failure) for stage, _, own in stages for failure in own]
    return sum((tally for _, tally, _ in stages), Counter()), failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cities", default="*", help="a pattern for the subfolders' names")
    parser.add_argument("--trips", type=int, default=2000, help="for each city")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cities = sorted(x.parent for x in options.data.glob(f"{options.cities}/calendar.csv.gz"))
    if not cities:
        parser.error(f"{options.data} has no subfolder with a calendar.csv.gz")
    rows, tallies = [], []
    for city in cities:
        tally, failures = try_city(city, options.trips, options.seed)
        rows.append([city.name, *(tally[name] for name in COLUMNS), len(failures)])
        tallies.append(tally)
        for stage, question, faults in failures[:5]:
            print(f"{city.name}, after {stage}", question, *faults, sep="\n  ")
    print_table(["city", *COLUMNS, "wrong"], rows)
    fates = [[fate, *(tally[fate] for tally in tallies)] for fate in FATES]
    print_table(["explained as", *(city.name for city in cities)], fates)
    return any(row[-1] for row in rows)


if __name__ == "__main__":
    sys.exit(main())
