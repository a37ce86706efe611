"""The passes over all rows, where the sampler spends its time: one for each tree."""

import numpy as np

from mobex.estimators.bart import simd
from mobex.estimators.bart.nodes import END, is_leaf, next_node
from mobex.estimators.bart.state import DRAFT, ROOT, Data, Residuals, Trees
from mobex.estimators.compiled import helper

# The sets of running sums.
_OWN, _DRAFTED, _DRAFTED_WEIGHT = range(3)


@helper
def add_later(trees: Trees, residuals: Residuals, tree: int, node: int, amount: float) -> None:
    """Have the next pass add `amount` to the residuals of a node's rows."""
    residuals.total[0] += amount * trees.weight[tree, node]
    if node == ROOT:
        residuals.waiting_everywhere[0] += amount
        return
    position = residuals.waiting[0]
    residuals.waiting_masks[position, 0] = node
    residuals.waiting_masks[position, 1] = tree
    residuals.waiting_amounts[position] = amount
    residuals.waiting[0] += 1


@helper
def _updated_tile(trees: Trees, residuals: Residuals, waiting: int, start: int) -> object:
    tile = simd.add(simd.load(residuals.values, start), residuals.waiting_everywhere[0])
    for k in range(waiting):
        mask = trees.members[residuals.waiting_masks[k, 0], residuals.waiting_masks[k, 1]]
        tile = simd.add_where(tile, residuals.waiting_amounts[k], mask, start)
    simd.store(residuals.values, start, tile)
    return tile


@helper
def _forget_waiting(residuals: Residuals) -> None:
    residuals.waiting[0] = 0
    residuals.waiting_everywhere[0] = 0


@helper
def _take_sum(lanes: np.ndarray) -> float:
    total = 0.0
    for lane in range(simd.LANES):
        total += lanes[lane]
        lanes[lane] = 0
    return total


@helper
def sum_leaves(data: Data, trees: Trees, residuals: Residuals, tree: int, top: int) -> None:
    """Apply the waiting changes, and fill in `partial` for a tree's leaves and for the draft's.

    The draft replaces the tree under `top`, where the leaves must have one value. Each last leaf
    needs no pass, since it has what the others leave of a known total.
    """
    own, drafted = trees.leaf_count[tree] - 1, trees.leaf_count[DRAFT] - 1
    waiting, lanes = residuals.waiting[0], residuals.lanes
    for start in range(0, residuals.values.size, simd.TILE):
        tile = _updated_tile(trees, residuals, waiting, start)
        if data.weighted:
            weights = simd.load(data.weights, start)
            tile = simd.multiply(tile, weights)
            for k in range(drafted):
                mask = trees.members[np.uint64(trees.leaves[DRAFT, k]), DRAFT]
                simd.sum_where(lanes[_DRAFTED_WEIGHT, k], weights, mask, start)
        for k in range(drafted):
            mask = trees.members[np.uint64(trees.leaves[DRAFT, k]), DRAFT]
            simd.sum_where(lanes[_DRAFTED, k], tile, mask, start)
        for k in range(own):
            mask = trees.members[np.uint64(trees.leaves[tree, k]), tree]
            simd.sum_where(lanes[_OWN, k], tile, mask, start)
    _forget_waiting(residuals)

    rest = residuals.total[0]
    for k in range(own + 1):
        leaf = trees.leaves[tree, k]
        leaf_sum = _take_sum(lanes[_OWN, k]) if k < own else rest
        rest -= leaf_sum
        trees.partial[tree, leaf] = leaf_sum + trees.weight[tree, leaf] * trees.value[tree, leaf]
    if top != END:
        _share_out_to_draft(data, trees, lanes, tree, top)


@helper
def _share_out_to_draft(data: Data, trees: Trees, lanes: np.ndarray, tree: int, top: int) -> None:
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
            _take_sum(lanes[_DRAFTED_WEIGHT, k]) if data.weighted else trees.size[DRAFT, leaf]
        )
        its_partial = _take_sum(lanes[_DRAFTED, k]) + its_weight * trees.value[tree, top]
        trees.weight[DRAFT, leaf], trees.partial[DRAFT, leaf] = its_weight, its_partial
        weight -= its_weight
        partial -= its_partial
    leaf = trees.leaves[DRAFT, last]
    trees.weight[DRAFT, leaf], trees.partial[DRAFT, leaf] = weight, partial


@helper
def settle(data: Data, trees: Trees, residuals: Residuals) -> float:
    """Apply the waiting changes, total the residuals afresh, and return their sum of squares."""
    rows = trees.members[ROOT, DRAFT]
    waiting = residuals.waiting[0]
    for start in range(0, residuals.values.size, simd.TILE):
        tile = _updated_tile(trees, residuals, waiting, start)
        weighted = simd.multiply(tile, simd.load(data.weights, start))
        simd.sum_where(residuals.lanes[_OWN, 0], weighted, rows, start)
        simd.sum_where(residuals.lanes[_OWN, 1], simd.multiply(weighted, tile), rows, start)
    _forget_waiting(residuals)
    residuals.total[0] = _take_sum(residuals.lanes[_OWN, 0])
    return _take_sum(residuals.lanes[_OWN, 1])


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
