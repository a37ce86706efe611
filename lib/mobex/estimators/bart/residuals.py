"""The passes over all rows, where the sampler spends its time: one for each tree."""

import numpy as np

from mobex.estimators.bart import simd
from mobex.estimators.bart.nodes import END, is_leaf, next_node
from mobex.estimators.bart.state import DRAFT, ROOT, Data, Residuals, Trees
from mobex.estimators.compiled import helper


@helper
def _first_word(trees: Trees, tree: int, node: int) -> int:
    _, count, words = trees.members.shape
    return (node * count + tree) * words


@helper
def add_later(trees: Trees, residuals: Residuals, tree: int, node: int, amount: float) -> None:
    """Have the next pass add `amount` to the residuals of a node's rows."""
    residuals.total[0] += amount * trees.weight[tree, node]
    if node == ROOT:
        residuals.waiting_everywhere[0] += amount
        return
    position = residuals.waiting[0]
    residuals.waiting_masks[position] = _first_word(trees, tree, node)
    for half in range(2):
        residuals.waiting_amounts[position, half] = amount / simd.SCALES[half]
    residuals.waiting[0] += 1


@helper
def _updated_tile(trees: Trees, residuals: Residuals, waiting: int, start: int) -> object:
    tile = simd.add(simd.load(residuals.values, start), residuals.waiting_everywhere[0])
    for k in range(waiting):
        amounts, mask = residuals.waiting_amounts[k], residuals.waiting_masks[k]
        tile = simd.add_where(tile, amounts, trees.members, mask, start)
    simd.store(residuals.values, start, tile)
    return tile


@helper
def _forget_waiting(residuals: Residuals) -> None:
    residuals.waiting[0] = 0
    residuals.waiting_everywhere[0] = 0


@helper
def _take_sum(sums: np.ndarray) -> float:
    total = 0.0
    for lane in range(simd.LANES):
        total += sums[lane]
        sums[lane] = 0
    return total / simd.SCALES[1]


@helper
def _pass_over_rows(
    data: Data, trees: Trees, residuals: Residuals, drafted: int, summed: int, upcoming: int
) -> None:
    """Of the `summed` masks, the first are the `drafted` ones, whose weights are not known yet.

    The `upcoming` mask is fetched meanwhile: a forest's masks are too many to stay in the cache.
    """
    waiting, masks = residuals.waiting[0], residuals.summed_masks
    for start in range(0, residuals.values.size, simd.TILE):
        simd.prefetch(trees.members, upcoming + (start >> 6))
        tile = _updated_tile(trees, residuals, waiting, start)
        if data.weighted:
            tile = simd.multiply(tile, simd.load(data.weights, start))
        for k in range(summed):
            simd.sum_where(residuals.sums[k], tile, trees.members, masks[k], start)
        for k in range(drafted if data.weighted else 0):
            weights = simd.load(data.weights, start)
            simd.sum_where(residuals.weight_sums[k], weights, trees.members, masks[k], start)
    _forget_waiting(residuals)


@helper
def sum_leaves(data: Data, trees: Trees, residuals: Residuals, tree: int, top: int) -> None:
    """Apply the waiting changes, and fill in `partial` for a tree's leaves and for the draft's.

    The draft replaces the tree under `top`, where the leaves must have one value. Each last leaf
    needs no pass, since it has what the others leave of a known total.
    """
    own, drafted = trees.leaf_count[tree] - 1, max(trees.leaf_count[DRAFT] - 1, 0)
    for k in range(drafted):
        residuals.summed_masks[k] = _first_word(trees, DRAFT, trees.leaves[DRAFT, k])
    for k in range(own):
        residuals.summed_masks[drafted + k] = _first_word(trees, tree, trees.leaves[tree, k])
    following = min(tree + 1, trees.leaf_count.size - 1)
    upcoming = _first_word(trees, following, trees.leaves[following, 0])
    _pass_over_rows(data, trees, residuals, drafted, drafted + own, upcoming)

    rest = residuals.total[0]
    for k in range(own + 1):
        leaf = trees.leaves[tree, k]
        leaf_sum = _take_sum(residuals.sums[drafted + k]) if k < own else rest
        rest -= leaf_sum
        trees.partial[tree, leaf] = leaf_sum + trees.weight[tree, leaf] * trees.value[tree, leaf]
    if top != END:
        _share_out_to_draft(data, trees, residuals, tree, top)


@helper
def _share_out_to_draft(
    data: Data, trees: Trees, residuals: Residuals, tree: int, top: int
) -> None:
    partial, weight, node = 0.0, 0.0, top
    while node != END:
        if is_leaf(trees, tree, node):
            partial += trees.partial[tree, node]
            weight += trees.weight[tree, node]
        node = next_node(trees, tree, node, top)
    trees.weight[DRAFT, top] = weight
    last = trees.leaf_count[DRAFT] - 1
    for k in range(last):
        leaf = trees.leaves[DRAFT, k]
        its_weight = (
            _take_sum(residuals.weight_sums[k]) if data.weighted else trees.size[DRAFT, leaf]
        )
        its_partial = _take_sum(residuals.sums[k]) + its_weight * trees.value[tree, top]
        trees.weight[DRAFT, leaf], trees.partial[DRAFT, leaf] = its_weight, its_partial
        weight -= its_weight
        partial -= its_partial
    leaf = trees.leaves[DRAFT, last]
    trees.weight[DRAFT, leaf], trees.partial[DRAFT, leaf] = weight, partial


@helper
def settle(data: Data, trees: Trees, residuals: Residuals) -> float:
    """Apply the waiting changes, total the residuals afresh, and return their sum of squares."""
    waiting, rows = residuals.waiting[0], _first_word(trees, DRAFT, ROOT)
    for start in range(0, residuals.values.size, simd.TILE):
        tile = _updated_tile(trees, residuals, waiting, start)
        weighted = simd.multiply(tile, simd.load(data.weights, start))
        simd.sum_where(residuals.sums[0], weighted, trees.members, rows, start)
        simd.sum_where(residuals.sums[1], simd.multiply(weighted, tile), trees.members, rows, start)
    _forget_waiting(residuals)
    residuals.total[0] = _take_sum(residuals.sums[0])
    return _take_sum(residuals.sums[1])


@helper
def recompute(data: Data, trees: Trees, residuals: Residuals) -> None:
    """Rebuild the residuals from the outcome and the forest, undoing any float32 drift."""
    for row in range(residuals.values.size):
        residuals.values[row] = data.outcome[row]
    for tree in range(DRAFT + 1, trees.leaf_count.size):
        for k in range(trees.leaf_count[tree]):
            leaf = trees.leaves[tree, k]
            add_later(trees, residuals, tree, leaf, -trees.value[tree, leaf])
        settle(data, trees, residuals)
