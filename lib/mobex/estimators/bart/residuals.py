"""The passes over all rows, where the sampler spends its time: one for each tree."""

import numpy as np

from mobex.estimators.bart import simd
from mobex.estimators.bart.state import NODES, ROOT, SPARE, Data, Residuals, Trees
from mobex.estimators.compiled import helper

# A tree has at most NODES / 2 leaves, so these running sums are free.
_SPARE_SUM, _SPARE_WEIGHT = NODES - 2, NODES - 1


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
def sum_leaves(
    data: Data, trees: Trees, residuals: Residuals, tree: int, with_spare: bool
) -> tuple[float, float]:
    """Apply the waiting changes and fill `residuals.partial` for the leaves of a tree.

    Returns the spare mask's weighted sum of residuals, and its weight.
    """
    last = trees.leaf_count[tree] - 1
    spare = trees.members[SPARE, tree]
    waiting = residuals.waiting[0]
    for start in range(0, residuals.values.size, simd.TILE):
        tile = _updated_tile(trees, residuals, waiting, start)
        if data.weighted:
            weights = simd.load(data.weights, start)
            tile = simd.multiply(tile, weights)
            if with_spare:
                simd.sum_where(residuals.lanes[_SPARE_WEIGHT], weights, spare, start)
        if with_spare:
            simd.sum_where(residuals.lanes[_SPARE_SUM], tile, spare, start)
        for k in range(last):
            mask = trees.members[trees.leaves[tree, k], tree]
            simd.sum_where(residuals.lanes[k], tile, mask, start)
    _forget_waiting(residuals)

    rest = residuals.total[0]
    for k in range(last + 1):
        leaf = trees.leaves[tree, k]
        leaf_sum = _take_sum(residuals.lanes[k]) if k < last else rest
        rest -= leaf_sum
        residuals.partial[leaf] = leaf_sum + trees.weight[tree, leaf] * trees.value[tree, leaf]
    spare_weight = float(trees.count[tree, SPARE])
    if data.weighted:
        spare_weight = _take_sum(residuals.lanes[_SPARE_WEIGHT])
    return _take_sum(residuals.lanes[_SPARE_SUM]), spare_weight


@helper
def settle(data: Data, trees: Trees, residuals: Residuals) -> float:
    """Apply the waiting changes, total the residuals afresh, and return their sum of squares."""
    rows = trees.members[ROOT, 0]
    waiting = residuals.waiting[0]
    for start in range(0, residuals.values.size, simd.TILE):
        tile = _updated_tile(trees, residuals, waiting, start)
        weighted = simd.multiply(tile, simd.load(data.weights, start))
        simd.sum_where(residuals.lanes[0], weighted, rows, start)
        simd.sum_where(residuals.lanes[1], simd.multiply(weighted, tile), rows, start)
    _forget_waiting(residuals)
    residuals.total[0] = _take_sum(residuals.lanes[0])
    return _take_sum(residuals.lanes[1])


@helper
def recompute(data: Data, trees: Trees, residuals: Residuals) -> None:
    """Rebuild the residuals from the outcome and the forest, undoing any float32 drift."""
    for row in range(residuals.values.size):
        residuals.values[row] = data.outcome[row]
    for tree in range(trees.leaf_count.size):
        for k in range(trees.leaf_count[tree]):
            leaf = trees.leaves[tree, k]
            add_later(trees, residuals, tree, leaf, -trees.value[tree, leaf])
        settle(data, trees, residuals)
