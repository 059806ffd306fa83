"""How well listings are found when all of their sessions are withheld.

A random tenth of the listings is taken out of the training sessions. Held-out cases that lead to
them, or start from them, go through the served strip with no explore slot, under three models:
warm (nothing withheld), the content tower, and the mean of attribute neighbours. The last has
the tower's other vectors and terms, and its own hubness and term for new listings. Beside them,
the same eligible set is ranked by the likeness of attributes alone.

    python -m benchmarks.cold_start [--retail FOLDER] [--text-encoder NAME]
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
from coview.core.intervals import gain_of, ratio_of
from coview.core.model.hubness import market_hubness
from coview.core.model.snapshot import market_starts
from coview.core.strip.settings import StripSettings
from coview.indexer.content.attributes import attribute_vectors
from coview.indexer.content.embeddings import embed_listings
from coview.indexer.content.neighbours import attribute_neighbours
from coview.indexer.content.vectors import NewcomerSample
from coview.indexer.evaluation.baselines import by_cosine
from coview.indexer.evaluation.replay import COVIEW, replay
from coview.indexer.evaluation.targets import choose_targets
from coview.indexer.inputs.read import read_inputs
from coview.indexer.inputs.settings import InputSettings
from coview.indexer.score.newcomers import lift_newcomers
from coview.indexer.sessions.preparation import prepare_sessions
from coview.indexer.settings import EncoderSettings, TrainingSettings
from coview.indexer.training.train import train
from coview.lab.simulator.files import write_files
from coview.lab.simulator.settings import SimulationSettings
from coview.lab.simulator.simulation import Simulation
from coview.reporting.report import percent

TODAY = date(2027, 1, 1)
ONE_IN, TEST_SHARE, MOST_CASES = 10, 0.2, 2500
SERVED = {COVIEW: StripSettings(explore_slots=0)}
HEADERS = (
    *("cases", "count", "median eligible", "warm", "tower", "neighbours", "attributes"),
    *("tower / warm", "tower - neighbours", "tower - attributes"),
    "withheld's slots: warm, tower, neighbours",
)


def with_neighbours(snapshot, listings, withheld):
    unseen = snapshot.sessions == 0
    vectors = attribute_neighbours(listings, snapshot.vectors, snapshot.sessions)
    markets = list(pairwise(market_starts(listings)))
    before, after = (
        np.concatenate([market_hubness(table[first:stop]) for first, stop in markets])
        for table in (snapshot.vectors, vectors)
    )
    terms = (snapshot.terms + snapshot.hubness_weight * (after - before)).astype("f4")
    plain = replace(snapshot, vectors=vectors.astype("f2"), terms=terms)
    newcomer_sample = NewcomerSample(
        np.flatnonzero(withheld), vectors[withheld], (~unseen).sum() / withheld.sum()
    )
    lifted = lift_newcomers(plain, newcomer_sample, snapshot.hubness_weight * after)
    return replace(lifted, terms=np.where(unseen, lifted.terms, terms))


def row_for(name, export, models, late, cases, withheld):
    alike = {"attributes": by_cosine(attribute_vectors(export.listings, TrainingSettings().width))}
    played = [
        replay(export, each, late, cases.at_most(MOST_CASES), SERVED, alike) for each in models
    ]
    # With ten or fewer eligible, any strip holds the target.
    kept = played[0].eligible > 10
    warm, tower, neighbours = (each.hits(COVIEW)[kept] for each in played)
    attributes, sessions = played[0].hits("attributes")[kept], played[0].cases.sessions[kept]
    slots = (each.answers[COVIEW].slots[kept] for each in played)
    return (
        *(name, len(sessions), int(np.median(played[0].eligible[kept]))),
        *(f"{hits.mean():.1%}" for hits in (warm, tower, neighbours, attributes)),
        percent(ratio_of(tower, warm, sessions)),
        *(percent(gain_of(tower, other, sessions), "+") for other in (neighbours, attributes)),
        ", ".join(f"{withheld[rows[rows >= 0]].mean():.1%}" for rows in slots),
    )


def measure(title, files, seed, text_encoder=None):
    recipe = TrainingSettings()
    with read_inputs(files) as inputs:
        export, listings = inputs.export, inputs.export.listings
        sessions, _ = prepare_sessions(inputs.interactions, recipe)
    embeddings = embed_listings(listings, None, {}, EncoderSettings(text_encoder=text_encoder))
    early, late = sessions.split(TEST_SHARE)
    withheld = np.random.default_rng(seed).permutation(len(listings)) % ONE_IN == 0
    warm, tower = (
        train(export, seen, recipe, embeddings=embeddings)
        for seen in (early, early.without(np.flatnonzero(withheld)))
    )
    models = warm, tower, with_neighbours(tower, listings, withheld)
    # Only a listing that had sessions has a warm recall to compare with.
    cold, rows = withheld & (warm.sessions > 0), []
    for targets in ("bookings", "views") if (late.booked >= 0).any() else ("views",):
        cases = choose_targets(late, market_starts(listings), targets, len(late.rows)).cases
        anchors, wanted = cases.anchors, cases.targets
        groups = {f"{targets} of withheld": cold[wanted]}
        if targets == "views":
            groups["views from withheld"] = cold[anchors]
            groups["views among the rest"] = ~withheld[anchors] & ~withheld[wanted]
        for name, group in groups.items():
            rows.append(row_for(name, export, models, late, cases.where(group), withheld))
    report(f"{title}: recall at 10", HEADERS, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    fresh = [secrets.randbelow(10**6) for _ in range(3)]
    parser.add_argument("--seeds", type=int, nargs="*", default=fresh)
    parser.add_argument("--listings", type=int, default=5_000)
    parser.add_argument("--sessions", type=int, default=50_000)
    parser.add_argument("--retail", type=Path, help="The folder of Online Retail.")
    parser.add_argument("--text-encoder", help="For the names of Online Retail.")
    options = parser.parse_args()
    for seed in options.seeds:
        sizes = SimulationSettings(
            listings=options.listings, sessions=options.sessions, seed=seed, world="simple"
        )
        with tempfile.TemporaryDirectory() as folder:
            write_files(Simulation(sizes, TODAY), Path(folder))
            names = ("listings", "blocks", "interactions")
            paths = {name: f"{folder}/{name}.parquet" for name in names}
            measure(f"Simulated, seed {seed}", InputSettings(**paths, today=TODAY), seed)
    if options.retail:
        names = ("listings", "interactions")
        files = InputSettings(**{name: options.retail / f"{name}.csv.gz" for name in names})
        measure("Online Retail", files, 0, options.text_encoder)


if __name__ == "__main__":
    main()
