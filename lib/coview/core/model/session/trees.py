"""Gradient-boosted trees, scored for a whole shortlist at once with no branch.

Every node is tested. One that sends a candidate right rules out the leaves on its left, and the
first leaf that remains is the candidate's (QuickScorer). That is a few vector instructions a node.
"""

from typing import NamedTuple

import numpy as np

from coview.core.kernels.compile import kernel
from coview.core.kernels.machine import lowest_bit
from coview.core.parts import Array

MAX_LEAVES = 32


class Forest(NamedTuple):
    """Leaves are numbered from the left. A node that a tree lacks rules out nothing."""

    features: Array  # int32[trees, nodes]
    thresholds: Array  # float32[trees, nodes]: a greater value goes right
    lefts: Array  # uint32[trees, nodes]: a bit for each leaf on the node's left
    leaves: Array  # float32[trees, nodes + 1]

    @classmethod
    def blank(cls, trees: int = 0, leaves: int = MAX_LEAVES) -> "Forest":
        nodes = (np.zeros((trees, leaves - 1), kind) for kind in (np.int32, np.float32, np.uint32))
        return cls._make([*nodes, np.zeros((trees, leaves), np.float32)])


@kernel()
def predict(forest: Forest, features: Array) -> Array:
    """`features` is float32[any, candidates], with no NaN."""
    count = features.shape[1]
    totals, out = np.zeros(count, np.float32), np.zeros(count, np.uint32)
    for tree in range(len(forest.leaves)):
        for node in range(forest.features.shape[1]):
            feature = np.uint32(forest.features[tree, node])
            threshold, left = forest.thresholds[tree, node], forest.lefts[tree, node]
            for place in range(count):
                out[place] |= left if features[feature, place] > threshold else np.uint32(0)
        for place in range(count):
            totals[place] += forest.leaves[tree, np.uint32(lowest_bit(~np.uint64(out[place])))]
            out[place] = 0
    return totals
