"""Experiments on simulated travellers, where the truth is known."""

from collections import Counter
from datetime import date

import numpy as np
import pyarrow as pa

from coview.core.strip.arms import Assignment
from coview.core.strip.settings import ExperimentSettings
from coview.lab.experiments.statistics import Sample, compare
from coview.lab.simulator.settings import SimulationSettings
from coview.lab.simulator.simulation import Simulation
from tests.support.closed_loop import Site, bookings_per_visitor
from tests.support.logs import run_json

END = date(2027, 3, 1)
ARMS = [{"name": "none", "share": 0.5, "strip": False}, {"name": "strip", "share": 0.5}]


def run_experiment(site, capsys):
    site.serve(2, experiment=ExperimentSettings(experiment="x", arms=ARMS))
    result = run_json(capsys, "experiment", "analyze", *site.write())
    assert (result["control"], result["trustworthy"]) == ("none", True)
    return result["arms"][1]["effects"]


def test_one_in_twenty_tests_of_nothing_is_significant():
    simulation = Simulation(SimulationSettings(listings=400, sessions=4000, days=30), END)
    log = pa.concat_tables(simulation.run()).to_pydict()
    booked = Counter(
        x for x, kind in zip(log["visitor_id"], log["kind"], strict=True) if kind == "book"
    )
    visitors = sorted(set(log["visitor_id"]))
    bookings = np.array([booked[visitor] for visitor in visitors])
    significant = 0
    for number in range(1000):
        arm_of = Assignment(ExperimentSettings(experiment=str(number), arms=ARMS)).arm_of
        first = np.array([arm_of(visitor).strip for visitor in visitors])
        halves = bookings[first], bookings[~first]
        significant += compare(
            *(Sample(len(x), x.mean(), x.var(ddof=1)) for x in halves), 0.05
        ).significant
    assert 33 <= significant <= 69  # 99% of runs


def test_a_planted_lift_is_covered_by_its_interval(tmp_path, capsys):
    """The truth is what the same travellers do when all have the strip, and when none has."""
    world = {"listings": 1500, "sessions": 3000, "days": 2, "booking_rate": 0.3}
    everyone, nobody, split = (
        Site(tmp_path / name, END, undecided_share=1, **world) for name in "abc"
    )
    for site in everyone, split:
        site.know_tastes()
    nobody.browse(2)
    everyone.serve(2)
    truth = bookings_per_visitor(everyone.days) / bookings_per_visitor(nobody.days) - 1
    lift = run_experiment(split, capsys)["bookings"]["lift"]
    assert truth > 0.03
    assert lift["low"] < truth < lift["high"]


def test_a_strip_that_only_moves_bookings_gets_clicks_and_no_lift(tmp_path, capsys):
    site = Site(
        tmp_path, END, listings=1500, sessions=3000, days=2, booking_rate=0.4, undecided_share=0
    )
    site.know_tastes()
    effects = run_experiment(site, capsys)
    assert effects["clicks"]["difference"]["low"] > 0.3
    assert not effects["bookings"]["significant"]
    assert effects["bookings"]["lift"]["high"] < 0.2
