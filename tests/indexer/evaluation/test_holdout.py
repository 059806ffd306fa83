"""Telling a held-out log from the one that the model learned from, with no times to go by."""

from dataclasses import replace

import numpy as np
import pytest

from coview.indexer.evaluation import holdout
from coview.indexer.evaluation.settings import EvaluationSettings
from coview.indexer.inputs.read import read_interactions
from coview.indexer.inputs.settings import ReadingSettings
from coview.indexer.sessions.sessions import Sessions
from coview.indexer.settings import TrainingSettings
from coview.indexer.training.train import train
from tests.support.catalogue import export_of, home

EXPORT = export_of([home(str(row), "Zermatt") for row in range(7)])
# So few homes that a fifth of new sessions begin like an old one.
LOG = np.random.default_rng(0).permuted(np.tile(np.arange(7), (400, 1)), axis=1)[:, :4].tolist()
TRAINING, OTHERS = LOG[:200], LOG[200:]


@pytest.fixture(scope="module")
def snapshot():
    return train(EXPORT, Sessions.of(TRAINING), TrainingSettings(objective="none", ranker=False))


@pytest.mark.parametrize(
    ("log", "held_out", "method"),
    [
        (OTHERS, None, "held-out file"),
        (TRAINING, None, "retrained"),
        (TRAINING[-60:] + OTHERS, None, "retrained"),
        (TRAINING, True, "held-out file"),
        (OTHERS, False, "retrained"),
    ],
)
def test_chance_likeness_is_not_taken_for_the_training_log(
    snapshot, tmp_path, monkeypatch, log, held_out, method
):
    monkeypatch.setattr(holdout, "train", lambda *_, **__: replace(snapshot))
    lines = [f"s{number},{row}" for number, views in enumerate(log) for row in views]
    (tmp_path / "log.csv").write_text("\n".join(["session_id,listing_id", *lines]))
    ids = EXPORT.listings["listing_id"]
    with read_interactions([tmp_path / "log.csv"], ids, ReadingSettings()) as interactions:
        evaluation = holdout.Evaluation(EXPORT, snapshot, interactions)
        assert evaluation.holdout(EvaluationSettings(held_out=held_out)).method == method
