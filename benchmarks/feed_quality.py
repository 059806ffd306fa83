"""Visitors' histories replayed in time order: interests against averaged vectors and popularity.

python -m benchmarks.feed_quality [--retail FOLDER] [--seeds N ...]

FOLDER has Online Retail (Daqing Chen, UCI) as listings.csv.gz and interactions.csv.gz.
"""

import argparse
import secrets
import tempfile
from datetime import date
from pathlib import Path

import numpy as np

from benchmarks.support.report import report
from coview.indexer.evaluation.feed import outcome_table, replay_visits
from coview.indexer.evaluation.settings import EvaluationSettings
from coview.indexer.evaluation.visits import held_out_visits
from coview.indexer.inputs.interactions import InteractionKind
from coview.indexer.inputs.read import read_inputs
from coview.indexer.inputs.settings import InputSettings
from coview.indexer.sessions.preparation import prepare_sessions
from coview.indexer.settings import TrainingSettings
from coview.indexer.training.train import train
from coview.lab.simulator.files import write_files
from coview.lab.simulator.settings import SimulationSettings
from coview.lab.simulator.simulation import Simulation

TODAY = date(2027, 1, 1)
# Some thousands of feeds each: a simulated visit opens about six listings, and a purchase is one.
SIMULATED_CASES, RETAIL_CASES = 60_000, 6_000


def trial(listings, interactions, cases):
    """A model of the early sessions, and the visits among the late ones."""
    recipe = TrainingSettings()
    settings = InputSettings(listings=str(listings), interactions=str(interactions), today=TODAY)
    with read_inputs(settings) as inputs:
        sessions, _ = prepare_sessions(inputs.interactions, recipe)
        early, late = sessions.split(EvaluationSettings().test_share)
        visits = held_out_visits(inputs.interactions, late, recipe.idle_minutes, cases)
        return inputs.export, train(inputs.export, early, recipe), visits


def simulated(seed, cases):
    with tempfile.TemporaryDirectory() as folder:
        settings = SimulationSettings(listings=5_000, sessions=100_000, seed=seed, world="simple")
        write_files(Simulation(settings, TODAY), Path(folder))
        return trial(f"{folder}/listings.parquet", f"{folder}/interactions.parquet", cases)


def as_bookings(visits):
    return [
        visit._replace(kinds=np.full_like(visit.kinds, InteractionKind.BOOK)) for visit in visits
    ]


def show(title, export, snapshot, visits):
    table = outcome_table(replay_visits(export, snapshot, visits))
    cases = sum(len(visit.targets) for visit in visits)
    report(f"{title}: {cases:,} cases in {len(visits):,} feeds", table.headers, table.rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--retail", type=Path)
    parser.add_argument("--seeds", type=int, nargs="*", default=[secrets.randbelow(10**6)])
    options = parser.parse_args()
    for seed in options.seeds:
        show(f"Simulated, seed {seed}", *simulated(seed, SIMULATED_CASES))
    if folder := options.retail:
        files = folder / "listings.csv.gz", folder / "interactions.csv.gz"
        export, snapshot, visits = trial(*files, RETAIL_CASES)
        show("Online Retail, purchases as bookings", export, snapshot, as_bookings(visits))


if __name__ == "__main__":
    main()
