"""Metropolis-Hastings moves on the shape of one tree, with its leaf values integrated out.

A *twig* is a node whose children are both leaves. A move grows a leaf into a twig, prunes a twig
into a leaf, or changes a twig's rule. The prior on a rule is uniform over the predictors, then over
the cuts that its ancestors leave open; trees with an empty leaf have prior probability zero.
"""

import math
from typing import NamedTuple

import numpy as np

from mobex.estimators.bart import masks
from mobex.estimators.bart.residuals import add_later
from mobex.estimators.bart.state import LEAF, ROOT, SPARE, Data, Prior, Residuals, Trees
from mobex.estimators.compiled import helper

STAY, GROW, PRUNE, CHANGE = range(4)
# Growing and pruning alone mix slowly; most of the gain comes from moving cuts.
GROW_SHARE = 0.2
PRUNE_SHARE = 0.2
# A change either draws a new rule or nudges the cut by up to this many bins.
NUDGE_SHARE = 0.8
NUDGE_BINS = 8


class Move(NamedTuple):
    """For GROW and CHANGE, the tree's spare mask holds the rows that would go left."""

    kind: int
    node: int
    predictor: int
    cut: int


@helper
def _pick(rng: np.random.Generator, choices: int) -> int:
    return int(rng.random() * choices)


@helper
def _is_first_of_two_leaves(trees: Trees, tree: int, leaf: int) -> bool:
    return leaf % 2 == 0 and trees.predictor[tree, leaf + 1] == LEAF


@helper
def _count_twigs(trees: Trees, tree: int) -> int:
    twigs = 0
    for k in range(trees.leaf_count[tree]):
        twigs += _is_first_of_two_leaves(trees, tree, trees.leaves[tree, k])
    return twigs


@helper
def _pick_twig(rng: np.random.Generator, trees: Trees, tree: int) -> int:
    to_skip = _pick(rng, _count_twigs(trees, tree))
    for k in range(trees.leaf_count[tree]):
        leaf = trees.leaves[tree, k]
        to_skip -= _is_first_of_two_leaves(trees, tree, leaf)
        if to_skip < 0:
            break
    return leaf // 2


@helper
def _open_cuts(data: Data, trees: Trees, tree: int, node: int, predictor: int) -> tuple[int, int]:
    """The half-open range of cuts that can still divide a node."""
    low, high = 0, data.cut_counts[predictor]
    while node > ROOT:
        parent = node // 2
        if trees.predictor[tree, parent] == predictor:
            if node % 2 == 0:
                high = min(high, int(trees.cut[tree, parent]))
            else:
                low = max(low, trees.cut[tree, parent] + 1)
        node = parent
    return low, high


@helper
def propose(rng: np.random.Generator, data: Data, prior: Prior, trees: Trees, tree: int) -> Move:
    """Draw a move; one that the prior forbids becomes STAY."""
    leaves = trees.leaf_count[tree]
    choice = rng.random()
    if leaves == 1 or choice < GROW_SHARE:
        kind, node = GROW, np.int64(trees.leaves[tree, _pick(rng, leaves)])
    else:
        kind, node = CHANGE, np.int64(_pick_twig(rng, trees, tree))
        if choice < GROW_SHARE + PRUNE_SHARE:
            return Move(PRUNE, int(node), 0, 0)

    nudge = kind == CHANGE and rng.random() < NUDGE_SHARE
    predictor = np.int64(trees.predictor[tree, node] if nudge else _pick(rng, len(data.bins)))
    low, high = _open_cuts(data, trees, tree, int(node), int(predictor))
    cut = low + _pick(rng, high - low)
    if nudge:
        cut = trees.cut[tree, node] - NUDGE_BINS + _pick(rng, 2 * NUDGE_BINS + 1)
    if not low <= cut < high or prior.split_probability[node] == 0:
        return Move(STAY, 0, 0, 0)
    rows, spare = trees.members[node, tree], trees.members[SPARE, tree]
    trees.count[tree, SPARE] = masks.select_left(rows, data.bins[predictor], cut, spare)
    if not 0 < trees.count[tree, SPARE] < trees.count[tree, node]:
        return Move(STAY, 0, 0, 0)
    return Move(kind, int(node), int(predictor), cut)


@helper
def level_twig(trees: Trees, residuals: Residuals, tree: int, twig: int) -> None:
    """Give both leaves of a twig one value, so that its rule no longer shows in the residuals."""
    left, value = 2 * twig, trees.value[tree, 2 * twig + 1]
    add_later(trees, residuals, tree, left, trees.value[tree, left] - value)
    trees.value[tree, left] = trees.value[tree, twig] = value


@helper
def _log_gain(
    left_sum: float, left_weight: float, total: float, weight: float, noise: float, prior: Prior
) -> float:
    """The log marginal likelihood of a node's rows in two leaves, over that in one."""
    shrink = noise / prior.leaf_variance
    left, right, both = left_weight + shrink, weight - left_weight + shrink, weight + shrink
    explained = left_sum**2 / left + (total - left_sum) ** 2 / right - total**2 / both
    return 0.5 * (math.log(shrink * both / (left * right)) + explained / noise)


@helper
def _log_growth_odds(prior: Prior, node: int, leaves_before: int, twigs_after: int) -> float:
    """The prior and proposal terms of growing a node; a prune has their inverse."""
    split, child_split = prior.split_probability[node], prior.split_probability[2 * node]
    forward = (1.0 if node == ROOT else GROW_SHARE) / leaves_before
    backward = PRUNE_SHARE / twigs_after
    return math.log(split * (1 - child_split) ** 2 / (1 - split) * backward / forward)


@helper
def _remove_leaf(trees: Trees, tree: int, leaf: int) -> None:
    trees.leaf_count[tree] -= 1
    for k in range(trees.leaf_count[tree]):
        if trees.leaves[tree, k] == leaf:
            trees.leaves[tree, k] = trees.leaves[tree, trees.leaf_count[tree]]


@helper
def _add_leaf(trees: Trees, tree: int, leaf: int) -> None:
    trees.predictor[tree, leaf] = LEAF
    trees.leaves[tree, trees.leaf_count[tree]] = leaf
    trees.leaf_count[tree] += 1


@helper
def _split(
    trees: Trees, residuals: Residuals, tree: int, move: Move, left_sum: float, left_weight: float
) -> None:
    node, left, right = move.node, 2 * move.node, 2 * move.node + 1
    trees.predictor[tree, node], trees.cut[tree, node] = move.predictor, move.cut
    masks.copy(trees.members[SPARE, tree], trees.members[left, tree])
    masks.copy(trees.members[node, tree], trees.members[right, tree])
    masks.remove(trees.members[right, tree], trees.members[left, tree])
    trees.count[tree, left] = trees.count[tree, SPARE]
    trees.count[tree, right] = trees.count[tree, node] - trees.count[tree, SPARE]
    trees.weight[tree, left] = left_weight
    trees.weight[tree, right] = trees.weight[tree, node] - left_weight
    trees.value[tree, left] = trees.value[tree, right] = trees.value[tree, node]
    residuals.partial[left] = left_sum
    residuals.partial[right] = residuals.partial[node] - left_sum


@helper
def decide(
    rng: np.random.Generator,
    prior: Prior,
    trees: Trees,
    residuals: Residuals,
    tree: int,
    move: Move,
    spare_sum: float,
    spare_weight: float,
    noise: float,
) -> None:
    """Accept or reject a move, given the sums of the pass over the rows; `noise` is sigma^2."""
    node, left, right = move.node, 2 * move.node, 2 * move.node + 1
    partial, weight = residuals.partial, trees.weight[tree, node]
    leaves, twigs = trees.leaf_count[tree], _count_twigs(trees, tree)
    left_sum = spare_sum + spare_weight * trees.value[tree, node]

    if move.kind == GROW:
        parent_was_twig = node != ROOT and trees.predictor[tree, node ^ 1] == LEAF
        log_ratio = _log_growth_odds(prior, node, leaves, twigs + 1 - parent_was_twig)
    else:
        partial[node] = partial[left] + partial[right]
        left_weight = trees.weight[tree, left]
        log_ratio = -_log_gain(partial[left], left_weight, partial[node], weight, noise, prior)
    if move.kind == PRUNE:
        log_ratio -= _log_growth_odds(prior, node, leaves - 1, twigs)
    else:
        log_ratio += _log_gain(left_sum, spare_weight, partial[node], weight, noise, prior)
    if rng.standard_exponential() < -log_ratio:
        return

    if move.kind == PRUNE:
        level_twig(trees, residuals, tree, node)
        _remove_leaf(trees, tree, left)
        _remove_leaf(trees, tree, right)
        _add_leaf(trees, tree, node)
        return
    _split(trees, residuals, tree, move, left_sum, spare_weight)
    if move.kind == GROW:
        _remove_leaf(trees, tree, node)
        _add_leaf(trees, tree, left)
        _add_leaf(trees, tree, right)
