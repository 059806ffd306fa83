"""What each design decision adds, on simulated marketplaces from three fresh seeds.

python -m benchmarks.ladder [--seeds N ...] [--listings N] [--sessions N]
"""

import argparse
import secrets
import statistics
import tempfile
from datetime import date
from pathlib import Path

from benchmarks.support.report import report
from coview.cli.output import progress
from coview.indexer.evaluation.ladder import climb
from coview.indexer.evaluation.settings import EvaluationSettings
from coview.indexer.evaluation.strip_report import ladder_section, purposes_section
from coview.indexer.inputs.read import read_inputs
from coview.indexer.inputs.settings import InputSettings
from coview.indexer.sessions.preparation import prepare_sessions
from coview.indexer.settings import TrainingSettings
from coview.lab.simulator.files import write_files
from coview.lab.simulator.settings import SimulationSettings
from coview.lab.simulator.simulation import Simulation

TODAY = date(2027, 1, 1)


def ladder_of(simulation):
    recipe, settings = TrainingSettings(), EvaluationSettings()
    with tempfile.TemporaryDirectory() as folder:
        write_files(Simulation(simulation, TODAY), Path(folder))
        files = {
            name: f"{folder}/{name}.parquet" for name in ("listings", "blocks", "interactions")
        }
        with read_inputs(InputSettings(**files, today=TODAY)) as inputs:
            export, (sessions, _) = inputs.export, prepare_sessions(inputs.interactions, recipe)
    return climb(export, *sessions.split(settings.test_share), recipe, settings, progress)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    fresh = [secrets.randbelow(10**6) for _ in range(3)]
    parser.add_argument("--seeds", type=int, nargs="+", default=fresh)
    parser.add_argument("--listings", type=int, default=5_000)
    parser.add_argument("--sessions", type=int, default=100_000)
    options = parser.parse_args()
    ladders = []
    for seed in options.seeds:
        sizes = {"listings": options.listings, "sessions": options.sessions}
        ladders.append(ladder := ladder_of(SimulationSettings(**sizes, seed=seed, world="simple")))
        table, basis = ladder_section(ladder).table, ladder.at_10
        title = (
            f"Simulated, seed {seed}: {basis.cases:,} {ladder.targets}, "
            f"a median of {basis.median_eligible:,} eligible"
        )
        report(title, table.headers, table.rows)
        table = purposes_section(ladder).table
        report("What each decision is for", table.headers, table.rows)
    rows = [
        (
            rungs[0].name,
            f"{statistics.mean(100 * rung.figures.recall_at_10.value for rung in rungs):.1f}",
            ", ".join(f"{100 * rung.gain.value:+.1f}" for rung in rungs if rung.gain),
            f"{statistics.mean(100 * rung.figures.top_share.value for rung in rungs):.1f}",
            f"{statistics.mean(rung.market_cosine for rung in rungs):.2f}",
        )
        for rungs in zip(*(ladder.rungs for ladder in ladders), strict=True)
    ]
    headers = ("Adding", "Recall at 10", "Gain in each seed", "Top 1%", "Market cosine")
    report(f"Simulated, the mean of {len(ladders)} seeds", headers, rows)


if __name__ == "__main__":
    main()
