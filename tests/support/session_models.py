"""Session models with random weights, which exercise every stage and need no training."""

from dataclasses import replace

import numpy as np

from coview.core.model.session.features import FEATURES, HISTORY
from coview.core.model.session.model import MODEL, SessionModel, SessionModels
from coview.core.model.session.tower import QueryTower
from coview.core.model.session.trees import Forest


def made_up_model(snapshot, trees=5, seed=0):
    random = np.random.default_rng(seed)
    blank = SessionModel.usual(snapshot).tower
    tower = QueryTower(*(random.normal(0, 0.1, part.shape).astype(np.float32) for part in blank))
    forest = Forest.blank(trees)
    forest.features[:] = random.integers(len(FEATURES), size=forest.features.shape)
    forest.thresholds[:] = random.normal(0, 0.3, forest.thresholds.shape)
    # Each node has one leaf on its left, and the rest of the tree on its right.
    forest.lefts[:] = 1 << np.arange(forest.lefts.shape[1])
    forest.leaves[:] = random.normal(0, 0.02, forest.leaves.shape)
    history = random.integers(-20, 60, (len(snapshot.vectors), len(HISTORY)), np.int8)
    return SessionModel(tower, np.array([0.6, 1.2, 0.2, 0.05, 0.3], np.float32), forest, history)


def reading(snapshot, listing_page, sold_out=None):
    bundle = SessionModels(listing_page, sold_out).to_bundle()
    return replace(snapshot, models=snapshot.models | {MODEL: bundle})
