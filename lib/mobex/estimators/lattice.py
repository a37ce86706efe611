"""Finding where a log posterior is high, on a lattice whose every point is costly to try.

Each `height` is asked for the same point again, and so should remember its answers.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence

Point = tuple[int, ...]
# The search goes on from points this near the best, until it has tried so many.
WORTH_FOLLOWING, MOST_POINTS = 2.5, 40


def _beside(point: Point, shape: Sequence[int], axis: int, step: int) -> Iterator[Point]:
    for moved in (point[axis] - step, point[axis] + step):
        if step and 0 <= moved < shape[axis]:
            yield (*point[:axis], moved, *point[axis + 1 :])


def climb(
    height: Callable[[Point], float], start: Point, shape: Sequence[int], steps: Sequence[int]
) -> Point:
    """Along one axis after another, by its own step, until no step leads higher."""
    best, before = start, None
    while best != before:
        before = best
        for axis, step in enumerate(steps):
            while (higher := max([best, *_beside(best, shape, axis, step)], key=height)) != best:
                best = higher
    return best


def around_peak(
    height: Callable[[Point], float], start: Point, shape: Sequence[int]
) -> list[Point]:
    """The points that were tried, the best first."""
    found, waiting = {start: height(start)}, [(-height(start), start)]
    while waiting:
        depth, point = heapq.heappop(waiting)
        if max(found.values()) + depth > (WORTH_FOLLOWING if len(found) < MOST_POINTS else 0):
            break
        for axis in range(len(shape)):
            for other in set(_beside(point, shape, axis, 1)) - found.keys():
                found[other] = height(other)
                heapq.heappush(waiting, (-found[other], other))
    return sorted(found, key=height, reverse=True)
