"""Stored forests, evaluated on whole masks of rows at a time."""

from typing import NamedTuple

import numpy as np

from mobex.estimators.bart import masks, simd
from mobex.estimators.bart.state import LEAF, MAX_DEPTH
from mobex.estimators.compiled import entry_point, helper


class Forests(NamedTuple):
    """The nodes of many forests, end to end, each as `Chain.forest` gives it."""

    predictor: np.ndarray
    value: np.ndarray
    node_count: np.ndarray  # (forests,)


def mean_change(
    forests: Forests,
    before: np.ndarray,
    after: np.ndarray,
    weights: np.ndarray,
    by_row: bool = False,
) -> np.ndarray:
    """For each forest, the weighted mean over rows of forest(after) - forest(before).

    `before` and `after` are (predictors, rows) bins. With `by_row`, it is instead the mean over the
    forests of each row's change, and of its square.
    """
    root = masks.packed(masks.padded(np.ones(len(weights)), np.uint8))
    # Walking a tree, the stack holds the node in hand and at most one right child a level.
    stack = masks.aligned_zeros((MAX_DEPTH + 2, 2, root.size), np.uint64)
    bins = masks.padded(np.stack([before, after]), np.uint8)
    moved = (before != after).any(axis=1)
    equal = bool((weights == weights[0]).all())
    relative = np.ones(0) if equal and not by_row else weights / weights.mean()
    moments = np.zeros((2, len(weights) * by_row))
    sums = _sum_changes(*forests, bins, moved, relative, moments, root, stack)
    return moments / len(sums) if by_row else sums / len(weights)


@helper
def _leaf_change(
    value: float, before: np.ndarray, after: np.ndarray, weights: np.ndarray, totals: np.ndarray
) -> float:
    """Its value for the rows that entered a leaf, less that for those that left.

    No `weights` means that all are 1. Each row's own change goes to `totals`, if there are any.
    """
    if weights.size == 0:
        rows = 0
        for word in range(before.size):
            rows += simd.count_bits(after[word]) - simd.count_bits(before[word])
        return value * rows
    gained = 0.0
    for word in range(before.size):
        changed = before[word] ^ after[word]
        while changed:
            bit = simd.lowest_bit(changed)
            sign = 2.0 * ((after[word] >> np.uint64(bit)) & np.uint64(1)) - 1.0
            gained += sign * weights[word * simd.WORD + bit]
            if totals.size:
                totals[word * simd.WORD + bit] += sign * value
            changed &= changed - np.uint64(1)
    return value * gained


@helper
def _tree_change(
    predictor: np.ndarray,
    value: np.ndarray,
    bins: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
    root: np.ndarray,
    stack: np.ndarray,
) -> float:
    change, top = 0.0, 0
    for state in range(2):
        masks.copy(root, stack[top, state])
    for node in range(predictor.size):
        if predictor[node] == LEAF:
            change += _leaf_change(
                float(value[node]), stack[top, 0], stack[top, 1], weights, totals
            )
            top -= 1
            continue
        for state in range(2):
            rows, left = stack[top, state], stack[top + 1, state]
            masks.divide(rows, bins[state, predictor[node]], int(value[node]), left, rows)
        top += 1
    return change


@entry_point
def _sum_changes(
    predictor: np.ndarray,
    value: np.ndarray,
    node_counts: np.ndarray,
    bins: np.ndarray,
    moved: np.ndarray,
    weights: np.ndarray,
    moments: np.ndarray,
    root: np.ndarray,
    stack: np.ndarray,
) -> np.ndarray:
    sums, totals, end = np.zeros(node_counts.size), np.zeros(moments.shape[1]), 0
    for forest in range(node_counts.size):
        forest_end = end + node_counts[forest]
        while end < forest_end:
            start, unvisited, affected = end, 1, False
            while unvisited:
                is_leaf = predictor[end] == LEAF
                affected = affected or (not is_leaf and moved[predictor[end]])
                unvisited += -1 if is_leaf else 1
                end += 1
            if affected:
                tree = slice(start, end)
                sums[forest] += _tree_change(
                    predictor[tree], value[tree], bins, weights, totals, root, stack
                )
        for row in range(totals.size):
            moments[0, row] += totals[row]
            moments[1, row] += totals[row] ** 2
            totals[row] = 0
    return sums
