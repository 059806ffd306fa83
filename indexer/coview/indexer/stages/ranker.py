"""Fits the ranker's trees with LightGBM, on a softmax over each shortlist.

They start from the score that made the shortlist, so they learn only what that misses.
"""

from typing import Any

import lightgbm
import numpy as np

from coview.core.model.session.features import FEATURES, F
from coview.core.model.session.trees import MAX_LEAVES, Forest
from coview.core.parts import Array
from coview.indexer.stages.choices import Choices

MOST_TREES = 120
_PARAMETERS = {
    "num_leaves": MAX_LEAVES,
    "learning_rate": 0.18,
    "max_bin": 63,
    "bin_construct_sample_cnt": 20_000,
    "feature_fraction": 0.25,
    "min_sum_hessian_in_leaf": 10,
    "lambda_l2": 50,
    "use_missing": False,
    "force_col_wise": True,
    "deterministic": True,
    "metric": "none",
    "verbosity": -1,
}


def fit_trees(choices: Choices, scale: float, threads: int, seed: int) -> lightgbm.Booster:
    """Its predictions are in logits. The newest twentieth of the sessions say when to stop."""
    parameters = _PARAMETERS | {"num_threads": threads, "seed": seed}
    starts = scale * choices.features[..., F.SCORE] + choices.offsets

    def dataset(part: slice) -> lightgbm.Dataset:
        features = choices.features[part].reshape(-1, len(FEATURES))
        return lightgbm.Dataset(features, np.zeros(len(features)), init_score=starts[part].ravel())

    def chances(logits: Array) -> Array:
        """float32[candidates, cases]: numpy sums along a short last axis slowly."""
        logits = np.ascontiguousarray(logits.reshape(-1, starts.shape[1]).T, np.float32)
        odds = np.exp((logits - logits.max(axis=0)).clip(min=-30))
        return np.asarray(odds / odds.sum(axis=0))

    def objective(logits: Array, _: Any) -> tuple[Array, Array]:
        slopes = chances(logits)
        curves = slopes * (1 - slopes)
        slopes[0] -= 1
        return slopes.T.ravel(), curves.T.ravel()

    parameters["objective"] = objective
    firsts = np.unique(choices.sessions, return_index=True)[1]
    cut = firsts[len(firsts) * 19 // 20]
    return lightgbm.train(
        parameters,
        dataset(slice(cut)),
        MOST_TREES,
        valid_sets=[dataset(slice(cut, None))],
        feval=lambda logits, _: ("loss", -np.log(chances(logits)[0]).mean(), False),
        callbacks=[lightgbm.early_stopping(20, verbose=False)],
    )


def forest_of(booster: lightgbm.Booster, scale: float) -> Forest:
    """The same trees as arrays, with their leaves in cosines."""
    trees = booster.dump_model()["tree_info"]
    forest = Forest.blank(len(trees))

    def walk(tree: int, node: dict[str, Any], first_leaf: int) -> int:
        """Returns the number of the next leaf after this node's."""
        if "leaf_value" in node:
            forest.leaves[tree, first_leaf] = node["leaf_value"] / scale
            return first_leaf + 1
        middle = walk(tree, node["left_child"], first_leaf)
        place, threshold = (tree, node["split_index"]), np.float32(node["threshold"])
        if float(threshold) > node["threshold"]:
            threshold = np.nextafter(threshold, np.float32(-np.inf))
        forest.features[place], forest.thresholds[place] = node["split_feature"], threshold
        forest.lefts[place] = (1 << middle) - (1 << first_leaf)
        return walk(tree, node["right_child"], middle)

    for number, tree in enumerate(trees):
        walk(number, tree["tree_structure"], 0)
    return forest
