"""From made-up files to strips, which an independent oracle judges."""

import random
from dataclasses import replace
from datetime import timedelta

import pytest

from coview.core.strip.explain.answer import explain
from coview.core.strip.recommender import Recommender
from coview.core.strip.settings import StripSettings
from coview.indexer.inputs.read import read_inputs
from coview.indexer.inputs.settings import InputSettings
from coview.storage.ledger.current import open_current
from coview.storage.ledger.settings import CurrentSettings
from coview.v1.similar_pb2 import ExplainRequest
from tests.support.catalogue import TODAY, request, snapshot_of, store_of
from tests.support.explanations import FATES, Judge
from tests.support.made_up import blocks, calendar, listings, write
from tests.support.oracle import Oracle, Question
from tests.support.trials import questions, run_trials


def prepare(folder, seed, tables):
    rng = random.Random(seed)
    homes = listings(rng)
    made = {"listings": homes, "calendar": calendar(rng, homes), "blocks": blocks(rng, homes)}
    files = write(folder, rng, {name: made[name] for name in ("listings", *tables)})
    with read_inputs(InputSettings(**files, currency="EUR")) as inputs:
        export = inputs.export
    snapshot = snapshot_of(export, cold=[home["listing_id"] for home in homes[::4]])
    store = store_of(folder / "store", export, snapshot)
    return Oracle(TODAY, **files), open_current(CurrentSettings(store=store.url, today=TODAY))


@pytest.mark.parametrize("tables", [["calendar"], ["blocks"], ["calendar", "blocks"]], ids="+".join)
def test_strips_and_explanations_agree_with_the_oracle(tmp_path, tables):
    oracle, index = prepare(tmp_path, str(tables), tables)
    tally, failures = run_trials(oracle, index, questions(oracle, 400, seed=1, days_ahead=100))
    assert failures[:3] == []
    assert min(tally[kind] for kind in ("undated", "explored", "short", "capped")) > 20
    assert min(tally[fate] for fate in FATES) > 0


def test_the_oracle_finds_each_kind_of_fault(tmp_path):
    oracle, _ = prepare(tmp_path, 0, ["blocks"])
    question = Question(next(iter(oracle.homes)), count=400)
    eligible = [home.id for home in oracle.eligible(question)]
    everything = " ".join(oracle.faults(question, eligible, len(eligible)))
    for fault in ("breaks twin", "breaks host_cap", "breaks nearby_cap"):
        assert fault in everything
    assert "could have joined" in oracle.faults(question, [], len(eligible))[0]
    assert "eligible_count" in oracle.faults(question, [], 0)[0]
    excluding = replace(question, exclude=(eligible[0],))
    assert "not eligible" in oracle.faults(excluding, eligible[:1], len(eligible) - 1)[0]


def test_the_judge_faults_an_explanation_of_another_home_or_trip(tmp_path):
    oracle, index = prepare(tmp_path, 0, ["blocks"])
    recommender, anchor = Recommender(StripSettings()), next(iter(oracle.homes))
    stay = TODAY + timedelta(days=9), TODAY + timedelta(days=12)
    wish = request(anchor, *stay, count=30, session_id="s")
    served = recommender.strip(index, wish).response
    judge = Judge(oracle, Question(anchor, *stay, count=30), served)
    homes = judge.candidates(random.Random(0))

    def faults(home, about, asked=wish):
        answer = explain(recommender, index, ExplainRequest(request=asked, candidate_id=about.id))
        return list(judge.faults(home, answer))

    assert not any(faults(home, home) for home in homes)
    mistaken = {
        fault.split()[0] for one in homes for other in homes for fault in faults(one, other)
    }
    assert mistaken >= {"fate", "removed_by", "score", "skipped_by"}
    later = request(anchor, stay[1], stay[1] + timedelta(days=3), count=30, session_id="s")
    assert {fault.split()[0] for fault in faults(homes[0], homes[0], later)} >= {"strip", "funnel"}
