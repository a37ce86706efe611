"""Finding one's way in a tree whose nodes are numbered as a heap."""

from mobex.estimators.bart.state import LEAF, ROOT, Data, Trees
from mobex.estimators.compiled import helper

END = 0


@helper
def is_leaf(trees: Trees, tree: int, node: int) -> bool:
    return trees.predictor[tree, node] == LEAF


@helper
def is_twig(trees: Trees, tree: int, node: int) -> bool:
    """Whether the node's children are both leaves."""
    if is_leaf(trees, tree, node):
        return False
    return is_leaf(trees, tree, 2 * node) and is_leaf(trees, tree, 2 * node + 1)


@helper
def next_node(trees: Trees, tree: int, node: int, top: int) -> int:
    """The next node at or under `top`, parents first and left before right; END after the last."""
    if not is_leaf(trees, tree, node):
        return 2 * node
    while node != top and node % 2 == 1:
        node //= 2
    return END if node == top else node + 1


@helper
def list_leaves(trees: Trees, tree: int, top: int) -> None:
    """Refresh `trees.leaves` with the leaves at or under `top`."""
    count, node = 0, top
    while node != END:
        if is_leaf(trees, tree, node):
            trees.leaves[tree, count] = node
            count += 1
        node = next_node(trees, tree, node, top)
    trees.leaf_count[tree] = count


@helper
def open_cuts(data: Data, trees: Trees, tree: int, node: int, predictor: int) -> tuple[int, int]:
    """The half-open range of a predictor's cuts that the node's ancestors leave open."""
    low, high = 0, data.cut_counts[predictor]
    while node > ROOT:
        parent = node // 2
        if trees.predictor[tree, parent] == predictor:
            if node % 2 == 0:
                high = min(high, trees.cut[tree, parent])
            else:
                low = max(low, trees.cut[tree, parent] + 1)
        node = parent
    return low, high
