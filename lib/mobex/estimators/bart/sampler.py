"""The BART sampler of Chipman, George and McCulloch (2010), with precision weights.

Each tree in turn takes a Metropolis-Hastings step on its shape, with its leaf values integrated
out, and then draws those values. A tree with an empty leaf has prior probability zero.
"""

import math

import numpy as np

from mobex.estimators.bart import masks
from mobex.estimators.bart.nodes import END, is_leaf, list_leaves, next_node
from mobex.estimators.bart.proposals import propose, rule_probability
from mobex.estimators.bart.residuals import add_later, recompute, settle, sum_leaves
from mobex.estimators.bart.state import DRAFT, ROOT, Data, Prior, Residuals, Trees
from mobex.estimators.compiled import entry_point, helper

SWEEPS_BETWEEN_RECOMPUTES = 100
# Adler's (1981): a leaf lands on the far side of its mean. Trees with like rules then trade
# values in one direction for many sweeps, and not to and fro.
OVER_RELAXATION = -0.9


@helper
def _level(trees: Trees, residuals: Residuals, tree: int, top: int) -> None:
    """Give every leaf under `top` one value, so that its rules no longer show in the residuals."""
    node = top
    while not is_leaf(trees, tree, node):
        node = 2 * node + 1
    trees.value[tree, top] = value = trees.value[tree, node]
    last, node = node, top
    while node != last:
        if is_leaf(trees, tree, node):
            add_later(trees, residuals, tree, node, trees.value[tree, node] - value)
            trees.value[tree, node] = value
        node = next_node(trees, tree, node, top)


@helper
def _log_posterior(
    data: Data, prior: Prior, trees: Trees, tree: int, top: int, noise: float
) -> float:
    """Of the shape at and under `top`, up to a constant; `noise` is sigma^2."""
    shrink = noise / prior.leaf_variance
    probability, explained, node = 1.0, 0.0, top
    log_probability = 0.0
    while node != END:
        if is_leaf(trees, tree, node):
            weight = trees.weight[tree, node] + shrink
            probability *= (1 - prior.split_probability[node]) * math.sqrt(shrink / weight)
            explained += trees.partial[tree, node] ** 2 / weight
        else:
            probability *= prior.split_probability[node] * rule_probability(data, trees, tree, node)
        if probability < 1e-200:
            log_probability, probability = log_probability + math.log(probability), 1.0
        node = next_node(trees, tree, node, top)
    return log_probability + math.log(probability) + explained / (2 * noise)


@helper
def _adopt_draft(trees: Trees, tree: int, top: int) -> None:
    node = top
    while node != END:
        trees.predictor[tree, node] = trees.predictor[DRAFT, node]
        trees.cut[tree, node] = trees.cut[DRAFT, node]
        trees.value[tree, node] = trees.value[tree, top]
        trees.weight[tree, node] = trees.weight[DRAFT, node]
        trees.partial[tree, node] = trees.partial[DRAFT, node]
        if node != top:
            trees.size[tree, node] = trees.size[DRAFT, node]
            masks.copy(trees.members[node, DRAFT], trees.members[node, tree])
        node = next_node(trees, DRAFT, node, top)
    list_leaves(trees, tree, ROOT)


@helper
def _conditional(
    prior: Prior, trees: Trees, tree: int, leaf: int, noise: float
) -> tuple[float, float]:
    """The mean and SD of a leaf's value, given the other trees."""
    share = 1 / (trees.weight[tree, leaf] + noise / prior.leaf_variance)
    return trees.partial[tree, leaf] * share, math.sqrt(noise * share)


@helper
def _draw_leaves(
    rng: np.random.Generator,
    prior: Prior,
    trees: Trees,
    residuals: Residuals,
    tree: int,
    noise: float,
    carried: float,
) -> None:
    """Each leaf's score is `carried` times its last, plus what keeps it standard normal."""
    # The last leaf's change is applied to every row, so that no pass reads its mask.
    shared_change, last = 0.0, trees.leaf_count[tree] - 1
    for k in range(last, -1, -1):
        leaf = trees.leaves[tree, k]
        mean, sd = _conditional(prior, trees, tree, leaf, noise)
        score = carried * trees.scores[k] + math.sqrt(1 - carried**2) * rng.standard_normal()
        value = mean + sd * score
        change = trees.value[tree, leaf] - value
        trees.value[tree, leaf] = value
        add_later(trees, residuals, tree, ROOT if k == last else leaf, change - shared_change)
        if k == last:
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
    leaves = trees.leaf_count[tree]
    for k in range(leaves):
        trees.scores[k] = trees.value[tree, trees.leaves[tree, k]]
    top, odds = propose(rng, data, prior, trees, tree)
    # A pruned draft needs no sums of its own, and so can wait until it is accepted.
    if trees.leaf_count[DRAFT] > 1:
        _level(trees, residuals, tree, top)
    sum_leaves(data, trees, residuals, tree, top)
    for k in range(leaves):
        mean, sd = _conditional(prior, trees, tree, trees.leaves[tree, k], noise)
        trees.scores[k] = (trees.scores[k] - mean) / sd
    if top != END:
        proposed = _log_posterior(data, prior, trees, DRAFT, top, noise)
        current = _log_posterior(data, prior, trees, tree, top, noise)
        if rng.random() < odds * math.exp(proposed - current):
            if trees.leaf_count[DRAFT] == 1:
                _level(trees, residuals, tree, top)
            _adopt_draft(trees, tree, top)
    carried = OVER_RELAXATION if trees.leaf_count[tree] == leaves else 0.0
    _draw_leaves(rng, prior, trees, residuals, tree, noise, carried)


@entry_point
def _sweep(
    rng: np.random.Generator,
    data: Data,
    prior: Prior,
    trees: Trees,
    residuals: Residuals,
    noise: float,
    draws_noise: bool,
    first: int,
    last: int,
) -> float:
    settle(data, trees, residuals)
    for sweep in range(first, last):
        if sweep % SWEEPS_BETWEEN_RECOMPUTES == 0:
            recompute(data, trees, residuals)
        for tree in range(DRAFT + 1, trees.leaf_count.size):
            _update_tree(rng, data, prior, trees, residuals, tree, noise)
        squares = prior.sigma_df * prior.sigma_scale + settle(data, trees, residuals)
        if draws_noise:
            noise = squares / (2 * rng.standard_gamma((prior.sigma_df + data.rows) / 2))
    return noise


@entry_point
def _flatten(trees: Trees, predictor: np.ndarray, value: np.ndarray) -> None:
    position = 0
    for tree in range(DRAFT + 1, trees.leaf_count.size):
        node = ROOT
        while node != END:
            predictor[position] = trees.predictor[tree, node]
            at_leaf = is_leaf(trees, tree, node)
            value[position] = trees.value[tree, node] if at_leaf else trees.cut[tree, node]
            position += 1
            node = next_node(trees, tree, node, ROOT)


class Chain:
    """One Markov chain, which starts from a forest of stumps and can always run on."""

    draws_noise = True

    def __init__(self, data: Data, prior: Prior, trees: int, rng: np.random.Generator) -> None:
        self.data, self.prior, self.rng = data, prior, rng
        self.trees = Trees.stumps(trees, data)
        self.residuals = Residuals.empty(data)
        self.noise = prior.sigma_scale
        self.spatial_effects = np.zeros(data.rows)
        self.sweeps = 0

    @property
    def spatial_sd(self) -> float:
        return 0.0

    def run_to(self, sweeps: int) -> None:
        """Update every tree and then sigma, until that has been done `sweeps` times in all."""
        state = (self.rng, self.data, self.prior, self.trees, self.residuals)
        if self.sweeps < sweeps:
            self.noise = _sweep(*state, self.noise, self.draws_noise, self.sweeps, sweeps)
            self.sweeps = sweeps

    def forest(self) -> tuple[np.ndarray, np.ndarray]:
        """Every node, parents first and left before right: its predictor, and its cut or value."""
        size = (2 * self.trees.leaf_count[DRAFT + 1 :] - 1).sum()
        predictor, value = np.empty(size, np.int16), np.empty(size, np.float32)
        _flatten(self.trees, predictor, value)
        return predictor, value
