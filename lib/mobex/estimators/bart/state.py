"""The arrays that one BART chain works on.

Nodes are numbered as a heap: the root is 1, and node k has children 2k and 2k + 1.
"""

from typing import NamedTuple

import numpy as np

from mobex.estimators.bart import masks, simd

MAX_DEPTH = 6
NODES = 2 ** (MAX_DEPTH + 1)
MAX_LEAVES = NODES // 2
ROOT = 1
LEAF = -1
# The first tree is no part of the forest: proposals are laid out there.
DRAFT = 0


class Prior(NamedTuple):
    """Leaves are N(0, leaf_variance); sigma^2 is sigma_df * sigma_scale / chi^2(sigma_df)."""

    leaf_variance: float
    sigma_df: float
    sigma_scale: float
    split_probability: np.ndarray  # (NODES,)

    @staticmethod
    def split_probabilities(base: float = 0.95, power: float = 2.0) -> np.ndarray:
        depth = np.floor(np.log2(np.maximum(np.arange(NODES), ROOT)))
        return np.where(depth < MAX_DEPTH, base / (1 + depth) ** power, 0.0)


class Data(NamedTuple):
    """What every chain shares. Rows are padded to whole tiles."""

    rows: int
    outcome: np.ndarray  # (padded,) float32
    weights: np.ndarray  # (padded,) float32: each row's error variance is sigma^2 / weight
    weighted: bool
    bins: np.ndarray  # (predictors, padded) uint8, in the order of a mask's bits
    cut_counts: np.ndarray  # (predictors,)

    @classmethod
    def of(
        cls, outcome: np.ndarray, weights: np.ndarray, bins: np.ndarray, cut_counts: np.ndarray
    ) -> Data:
        return cls(
            rows=len(outcome),
            outcome=masks.padded(outcome, np.float32),
            weights=masks.padded(weights, np.float32),
            weighted=bool((weights != 1).any()),
            bins=masks.in_lanes(bins),
            cut_counts=np.array(cut_counts, np.int64),
        )

    def with_own_outcome(self) -> Data:
        """A copy whose outcome one chain may change."""
        return self._replace(outcome=masks.padded(self.outcome, np.float32))


class Trees(NamedTuple):
    """The current forest; the first six arrays are (trees, NODES)."""

    predictor: np.ndarray  # LEAF at a leaf
    cut: np.ndarray  # rows whose bin is at most this go left
    value: np.ndarray
    size: np.ndarray  # rows in the node
    weight: np.ndarray  # their total weight, at leaves and the root
    partial: np.ndarray  # their weighted sum of what the other trees leave unexplained
    leaves: np.ndarray  # (trees, MAX_LEAVES): each tree's leaves, left to right
    leaf_count: np.ndarray  # (trees,)
    scores: np.ndarray  # (MAX_LEAVES,): of the tree in hand, its values in SDs from their means
    members: np.ndarray  # (NODES, trees, words): node first, so deep nodes touch no memory

    @classmethod
    def stumps(cls, trees: int, data: Data) -> Trees:
        trees, root = trees + 1, masks.packed(masks.in_lanes(np.ones(data.rows)))
        members = masks.seldom_touched((NODES, trees, root.size))
        members[ROOT, DRAFT] = root  # which serves every tree
        return cls(
            predictor=np.full((trees, NODES), LEAF, np.int16),
            cut=np.zeros((trees, NODES), np.int16),
            value=np.zeros((trees, NODES)),
            size=np.full((trees, NODES), data.rows, np.int32),
            weight=np.full((trees, NODES), data.weights.sum(dtype=np.float64)),
            partial=np.zeros((trees, NODES)),
            leaves=np.full((trees, MAX_LEAVES), ROOT, np.int64),
            leaf_count=np.ones(trees, np.int64),
            scores=np.zeros(MAX_LEAVES),
            members=members,
        )


class Residuals(NamedTuple):
    """Outcome minus forest. One tree's changes wait here for the next tree's pass over the rows."""

    values: np.ndarray  # (padded,) float32
    total: np.ndarray  # (1,): the weighted sum, waiting changes included
    waiting: np.ndarray  # (1,): how many changes wait
    waiting_masks: np.ndarray  # (NODES,): the first word of each one's mask
    waiting_amounts: np.ndarray  # (NODES, 2) float32, over each of simd.SCALES
    waiting_everywhere: np.ndarray  # (1,) float32
    summed_masks: np.ndarray  # (NODES,): likewise, of the leaves that a pass sums over
    sums: np.ndarray  # (NODES, LANES) float32: their running sums
    weight_sums: np.ndarray  # and those of their weights

    @classmethod
    def empty(cls, data: Data) -> Residuals:
        return cls(
            values=masks.aligned_zeros(data.outcome.shape, np.float32),
            total=np.zeros(1),
            waiting=np.zeros(1, np.int64),
            waiting_masks=np.zeros(NODES, np.int64),
            waiting_amounts=np.zeros((NODES, 2), np.float32),
            waiting_everywhere=np.zeros(1, np.float32),
            summed_masks=np.zeros(NODES, np.int64),
            sums=masks.aligned_zeros((NODES, simd.LANES), np.float32),
            weight_sums=masks.aligned_zeros((NODES, simd.LANES), np.float32),
        )
