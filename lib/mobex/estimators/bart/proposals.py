"""Proposing a new shape for part of a tree. The proposal is laid out in the DRAFT tree."""

import numpy as np

from mobex.estimators.bart import masks
from mobex.estimators.bart.nodes import END, is_leaf, is_twig, list_leaves, next_node, open_cuts
from mobex.estimators.bart.state import DRAFT, LEAF, ROOT, Data, Prior, Trees
from mobex.estimators.compiled import helper

# How often each move is tried; the rest are nudges, which do most for the mixing.
GROW, PRUNE, REDRAW, SWAP = 0.2, 0.2, 0.1, 0.05
NUDGE_BINS = 8


@helper
def _pick(rng: np.random.Generator, choices: int) -> int:
    return int(rng.random() * choices)


@helper
def _pick_split(rng: np.random.Generator, trees: Trees, tree: int) -> int:
    """Any node with a rule: one lies between each two neighbouring leaves."""
    node = trees.leaves[tree, 1 + _pick(rng, trees.leaf_count[tree] - 1)]
    while node % 2 == 0:
        node //= 2
    return node // 2


@helper
def _twigs(trees: Trees, tree: int, wanted: int) -> tuple[int, int]:
    """How many twigs there are, and which is the `wanted`-th."""
    count, found, node = 0, END, ROOT
    while node != END:
        if is_twig(trees, tree, node):
            found = node if count == wanted else found
            count += 1
        node = next_node(trees, tree, node, ROOT)
    return count, found


@helper
def rule_probability(data: Data, trees: Trees, tree: int, node: int) -> float:
    """The prior: uniform over the predictors, and then over the cuts that are open."""
    low, high = open_cuts(data, trees, tree, node, trees.predictor[tree, node])
    return 1 / (len(data.bins) * (high - low)) if low <= trees.cut[tree, node] < high else 0.0


@helper
def _draw_rule(rng: np.random.Generator, data: Data, trees: Trees, node: int) -> float:
    """Give a node of the draft a rule from the prior, and return its probability."""
    trees.predictor[DRAFT, node] = predictor = _pick(rng, len(data.bins))
    low, high = open_cuts(data, trees, DRAFT, node, predictor)
    trees.cut[DRAFT, node] = low + _pick(rng, high - low)
    return rule_probability(data, trees, DRAFT, node)


@helper
def _grow_probability(leaves: int) -> float:
    """Of choosing to grow one particular leaf; a stump can do nothing else."""
    return 1.0 if leaves == 1 else GROW / leaves


@helper
def _grow(
    rng: np.random.Generator, data: Data, prior: Prior, trees: Trees, tree: int
) -> tuple[int, float]:
    leaves = trees.leaf_count[tree]
    node = trees.leaves[tree, _pick(rng, leaves)]
    if prior.split_probability[node] == 0:
        return END, 0.0
    trees.predictor[DRAFT, 2 * node] = trees.predictor[DRAFT, 2 * node + 1] = LEAF
    forward = _grow_probability(leaves) * _draw_rule(rng, data, trees, node)
    return node, PRUNE / _twigs(trees, DRAFT, 0)[0] / forward


@helper
def _prune(rng: np.random.Generator, data: Data, trees: Trees, tree: int) -> tuple[int, float]:
    twigs, node = _twigs(trees, tree, _pick(rng, _twigs(trees, tree, 0)[0]))
    trees.predictor[DRAFT, node] = LEAF
    backward = _grow_probability(trees.leaf_count[tree] - 1)
    return node, backward * rule_probability(data, trees, tree, node) / (PRUNE / twigs)


@helper
def _redraw(rng: np.random.Generator, data: Data, trees: Trees, tree: int) -> tuple[int, float]:
    node = _pick_split(rng, trees, tree)
    return node, rule_probability(data, trees, tree, node) / _draw_rule(rng, data, trees, node)


@helper
def _swap(rng: np.random.Generator, trees: Trees, tree: int) -> tuple[int, float]:
    """Exchange the rules of a node and its parent."""
    node = _pick_split(rng, trees, tree)
    if node == ROOT:
        return END, 0.0
    for one, other in ((node, node // 2), (node // 2, node)):
        trees.predictor[DRAFT, one] = trees.predictor[tree, other]
        trees.cut[DRAFT, one] = trees.cut[tree, other]
    return node // 2, 1.0


@helper
def _nudge(rng: np.random.Generator, trees: Trees, tree: int) -> tuple[int, float]:
    node, step = _pick_split(rng, trees, tree), _pick(rng, 2 * NUDGE_BINS) - NUDGE_BINS
    trees.cut[DRAFT, node] += step if step < 0 else step + 1
    return node, 1.0


@helper
def _send_rows_down(data: Data, trees: Trees, tree: int, top: int) -> bool:
    """Fill in the draft's masks under `top`, unless a rule would leave a leaf empty."""
    node = top
    while node != END:
        if not is_leaf(trees, DRAFT, node):
            if rule_probability(data, trees, DRAFT, node) == 0:
                return False
            source, left = tree if node == top else DRAFT, 2 * node
            trees.size[DRAFT, left] = going_left = masks.divide(
                trees.members[node, DRAFT if node == ROOT else source],
                data.bins[trees.predictor[DRAFT, node]],
                trees.cut[DRAFT, node],
                trees.members[left, DRAFT],
                trees.members[left + 1, DRAFT],
            )
            trees.size[DRAFT, left + 1] = trees.size[source, node] - going_left
            if going_left == 0 or going_left == trees.size[source, node]:
                return False
        node = next_node(trees, DRAFT, node, top)
    return True


@helper
def propose(
    rng: np.random.Generator, data: Data, prior: Prior, trees: Trees, tree: int
) -> tuple[int, float]:
    """Draft a change to a tree.

    Returns the topmost node that changes, or END if the prior rules the change out; and the
    probability of proposing the reverse change over that of proposing this one.
    """
    node = ROOT
    while node != END:
        trees.predictor[DRAFT, node] = trees.predictor[tree, node]
        trees.cut[DRAFT, node] = trees.cut[tree, node]
        node = next_node(trees, tree, node, ROOT)

    choice = rng.random()
    if choice < GROW or trees.leaf_count[tree] == 1:
        top, odds = _grow(rng, data, prior, trees, tree)
    elif choice < GROW + PRUNE:
        top, odds = _prune(rng, data, trees, tree)
    elif choice < GROW + PRUNE + REDRAW:
        top, odds = _redraw(rng, data, trees, tree)
    elif choice < GROW + PRUNE + REDRAW + SWAP:
        top, odds = _swap(rng, trees, tree)
    else:
        top, odds = _nudge(rng, trees, tree)

    if top == END or not _send_rows_down(data, trees, tree, top):
        trees.leaf_count[DRAFT] = 0
        return END, 0.0
    list_leaves(trees, DRAFT, top)
    return top, odds
