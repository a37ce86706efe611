"""The BART Gibbs sampler of Chipman, George and McCulloch (2010), with precision weights."""

import math

import numpy as np

from mobex.estimators.bart import moves
from mobex.estimators.bart.residuals import add_later, recompute, settle, sum_leaves
from mobex.estimators.bart.state import LEAF, NODES, ROOT, Data, Prior, Residuals, Trees
from mobex.estimators.compiled import entry_point, helper

SWEEPS_BETWEEN_RECOMPUTES = 100


@helper
def _draw_leaves(
    rng: np.random.Generator,
    prior: Prior,
    trees: Trees,
    residuals: Residuals,
    tree: int,
    noise: float,
) -> None:
    # The first leaf's change is applied to every row, which saves reading its mask.
    shared_change = 0.0
    for k in range(trees.leaf_count[tree]):
        leaf = trees.leaves[tree, k]
        weight = trees.weight[tree, leaf] + noise / prior.leaf_variance
        value = residuals.partial[leaf] / weight + math.sqrt(noise / weight) * rng.standard_normal()
        change = trees.value[tree, leaf] - value
        trees.value[tree, leaf] = value
        add_later(trees, residuals, tree, ROOT if k == 0 else leaf, change - shared_change)
        if k == 0:
            shared_change = change


@helper
def _update_tree(
    rng: np.random.Generator,
    data: Data,
    prior: Prior,
    trees: Trees,
    residuals: Residuals,
    tree: int,
    noise: float,
) -> None:
    move = moves.propose(rng, data, prior, trees, tree)
    if move.kind == moves.CHANGE:
        moves.level_twig(trees, residuals, tree, move.node)
    has_rule = move.kind in (moves.GROW, moves.CHANGE)
    spare_sum, spare_weight = sum_leaves(data, trees, residuals, tree, has_rule)
    if move.kind != moves.STAY:
        moves.decide(rng, prior, trees, residuals, tree, move, spare_sum, spare_weight, noise)
    _draw_leaves(rng, prior, trees, residuals, tree, noise)


@entry_point
def _sweep(
    rng: np.random.Generator,
    data: Data,
    prior: Prior,
    trees: Trees,
    residuals: Residuals,
    noise: float,
    first: int,
    last: int,
) -> float:
    for sweep in range(first, last):
        if sweep % SWEEPS_BETWEEN_RECOMPUTES == 0:
            recompute(data, trees, residuals)
        for tree in range(trees.leaf_count.size):
            _update_tree(rng, data, prior, trees, residuals, tree, noise)
        squares = prior.sigma_df * prior.sigma_scale + settle(data, trees, residuals)
        noise = squares / (2 * rng.standard_gamma((prior.sigma_df + data.rows) / 2))
    return noise


@entry_point
def _preorder(trees: Trees) -> tuple[np.ndarray, np.ndarray]:
    size = 2 * trees.leaf_count.sum() - trees.leaf_count.size
    predictor, value = np.empty(size, np.int16), np.empty(size, np.float32)
    pending, position = np.empty(NODES, np.int64), 0
    for tree in range(trees.leaf_count.size):
        pending[0], height = ROOT, 1
        while height:
            height -= 1
            node = pending[height]
            predictor[position] = trees.predictor[tree, node]
            if predictor[position] == LEAF:
                value[position] = trees.value[tree, node]
            else:
                value[position] = trees.cut[tree, node]
                pending[height], pending[height + 1] = 2 * node + 1, 2 * node
                height += 2
            position += 1
    return predictor, value


class Chain:
    """One Markov chain, which starts from a forest of stumps and can always run on."""

    def __init__(self, data: Data, prior: Prior, trees: int, rng: np.random.Generator) -> None:
        self.data, self.prior, self.rng = data, prior, rng
        self.trees = Trees.stumps(trees, data)
        self.residuals = Residuals.empty(data)
        self.noise = prior.sigma_scale
        self.sweeps = 0

    def run_to(self, sweeps: int) -> None:
        """Update every tree and then sigma, until that has been done `sweeps` times in all."""
        state = (self.rng, self.data, self.prior, self.trees, self.residuals)
        while self.sweeps < sweeps:
            # Short calls let Ctrl-C through.
            last = min(sweeps, self.sweeps + SWEEPS_BETWEEN_RECOMPUTES)
            self.noise = _sweep(*state, self.noise, self.sweeps, last)
            self.sweeps = last

    def forest(self) -> tuple[np.ndarray, np.ndarray]:
        """Every node, parents first and left before right: its predictor, and its cut or value."""
        return _preorder(self.trees)
