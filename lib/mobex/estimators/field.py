"""A spatial effect u in real distance, whose correlation is exp(-(distance / range)^power).

ICAR takes all neighbours to be equally alike, although a real map has areas of every size. Here
sigma^2 V is the covariance of u + error, and V^-1 = L'L by Vecchia's approximation: in a fixed
order, each area is predicted from its nearest among those before it. The power, the range and the
variance are kept to a lattice of *cells*.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve_triangular
from scipy.spatial import KDTree

from mobex.estimators.compiled import entry_point, helper
from mobex.estimators.design import Graph
from mobex.estimators.lattice import Point, around_peak, climb

PARENTS = 24  # with the area itself, a multiple of five
POWERS = (0.5, 1.0, 1.5, 1.9)
# As shares of the root mean square distance between areas, which is the unit of distance.
RANGES = (1 / 27, 1 / 9, 1 / 3, 1, 3)
# Of log(u's semivariance between near areas / sigma^2).
LOWEST, USUAL, HIGHEST = -10.0, -1.5, 5.0
# Distances are kept as positions in this table, so that a correlation costs only a look-up.
DISTANCES = np.concatenate([[0], np.geomspace(1e-6, 100, 2**16 - 2), [np.inf]])
# So many areas are worked on side by side.
LANES = 64


class Layout(NamedTuple):
    """Areas in their order of prediction. Each one's family is its parents and then itself."""

    order: np.ndarray
    families: np.ndarray  # (areas, PARENTS + 1): places in the order; -1 where there are too few
    distances: np.ndarray  # (groups of LANES areas, pairs in a family, LANES), in DISTANCES
    spacing: float  # the typical distance between near areas


def _families(points: np.ndarray) -> np.ndarray:
    families = np.full((len(points), PARENTS + 1), -1)
    families[:, -1], start = np.arange(len(points)), 1
    while start < len(points):
        stop = min(len(points), start + max(PARENTS // 2, start // 4))
        _, near = KDTree(points[:stop]).query(points[start:stop], 3 * PARENTS // 2)
        is_earlier = near < np.arange(start, stop)[:, None]
        first = np.argsort(~is_earlier, axis=1, kind="stable")[:, :PARENTS]
        families[start:stop, :-1] = np.take_along_axis(np.where(is_earlier, near, -1), first, 1)
        start = stop
    return families


@entry_point
def _pair_distances(points: np.ndarray, families: np.ndarray, table: np.ndarray) -> np.ndarray:
    size, members = families.shape
    pairs, last = members * (members - 1) // 2, table.size - 1
    found = np.full((-(-size // LANES), pairs, LANES), last, np.uint16)
    steps = 0.5 / math.log(table[2] / table[1])
    for area in range(size):
        pair = 0
        for i in range(members):
            for j in range(i):
                one, other = families[area, i], families[area, j]
                square = (points[one, 0] - points[other, 0]) ** 2
                square += (points[one, 1] - points[other, 1]) ** 2
                if one >= 0 and other >= 0 and not math.isnan(square):
                    place = 1.5 + steps * math.log(max(square, 1e-300) / table[1] ** 2)
                    found[area // LANES, pair, area % LANES] = int(min(max(place, 0), last - 1))
                pair += 1
    return found


def shuffled(graph: Graph, rank: np.ndarray) -> np.ndarray:
    """An order whose first areas are spread over the map, and whose later ones fill it in."""
    by_place = np.lexsort([rank, *_places(graph).T])
    return by_place[np.random.default_rng(0).permutation(len(rank))]


def _places(graph: Graph) -> np.ndarray:
    return np.where(graph.mapped[:, None], graph.coordinates, np.nan)


def layout_of(graph: Graph, rank: np.ndarray, noise: np.ndarray | None = None) -> Layout:
    """The least noisy areas come first: a few noisy parents would say little of the field."""
    order = shuffled(graph, rank)
    if noise is not None:
        order = order[np.argsort(np.log(noise[order]) + np.linspace(0, 1, len(order)))]
    return _layout(_places(graph)[order].tobytes())._replace(order=order)


# The fits of one year share their map.
@lru_cache(3)
def _layout(point_bytes: bytes) -> Layout:
    points = np.frombuffer(point_bytes).reshape(-1, 2)
    points = points - np.nanmean(points, axis=0)
    points /= math.sqrt(2 * np.nanvar(points, axis=0).sum()) or 1.0
    distinct = np.unique(points[~np.isnan(points[:, 0])], axis=0)
    spacing = np.median(KDTree(distinct).query(distinct, [PARENTS // 2])[0])
    # An area without a shape is infinitely far from the rest, so its effect is its own.
    families = _families(np.nan_to_num(points, nan=1e3))
    distances = _pair_distances(points, families, DISTANCES)
    return Layout(np.arange(len(points)), families, distances, min(float(spacing), 1.0))


@helper
def _subtract_products(entry: np.ndarray, one: np.ndarray, other: np.ndarray) -> None:
    """entry -= (one * other).sum(axis=0), four terms at a time, which halves the traffic."""
    count = len(one)
    for k in range(0, count - 3, 4):
        for lane in range(entry.size):
            entry[lane] -= (
                one[k, lane] * other[k, lane]
                + one[k + 1, lane] * other[k + 1, lane]
                + one[k + 2, lane] * other[k + 2, lane]
                + one[k + 3, lane] * other[k + 3, lane]
            )
    for k in range(count - count % 4, count):
        for lane in range(entry.size):
            entry[lane] -= one[k, lane] * other[k, lane]


@entry_point
def _innovations(
    distances: np.ndarray, covariances: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """Each area's row of L: the last row of the inverse of its family's Cholesky factor.

    The areas of a group are in the innermost loop, where they become vector instructions. LLVM
    would unroll a loop of constant length instead, so that comes from the arrays.
    """
    groups, members, lanes = variances.shape
    rows, factor = np.zeros(variances.shape), np.empty((members, members, lanes))
    entry = np.empty(lanes)
    for group in range(groups):
        for i in range(members):
            for j in range(i):
                places = distances[group, i * (i - 1) // 2 + j]
                for lane in range(lanes):
                    entry[lane] = covariances[places[lane]]
                _subtract_products(entry, factor[i, :j], factor[j, :j])
                for lane in range(lanes):
                    factor[i, j, lane] = entry[lane] * factor[j, j, lane]
            for lane in range(lanes):
                entry[lane] = variances[group, i, lane]
            _subtract_products(entry, factor[i, :i], factor[i, :i])
            # The diagonal is kept as its reciprocal.
            for lane in range(lanes):
                factor[i, i, lane] = 1 / math.sqrt(entry[lane])
        row = rows[group]
        row[-1] = 1
        for i in range(members - 1, -1, -1):
            for lane in range(lanes):
                row[i, lane] *= factor[i, i, lane]
            for j in range(i):
                for lane in range(lanes):
                    row[j, lane] -= row[i, lane] * factor[i, j, lane]
    return rows


@entry_point
def _whitened(entries: np.ndarray, members: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """L columns, five of a row's entries at a time. SciPy's product is not vectorised."""
    found = np.zeros(columns.shape)
    for area in range(len(found)):
        total, own, family = found[area], entries[area], members[area]
        for k in range(0, PARENTS + 1, 5):
            a, b, c = columns[family[k]], columns[family[k + 1]], columns[family[k + 2]]
            d, e = columns[family[k + 3]], columns[family[k + 4]]
            p, q, r, s, t = own[k], own[k + 1], own[k + 2], own[k + 3], own[k + 4]
            for j in range(total.size):
                total[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j] + t * e[j]
    return found


@lru_cache(len(POWERS) * len(RANGES))
def _correlations(power: float, reach: float) -> np.ndarray:
    return np.exp(-((DISTANCES / reach) ** power))


class Whitener:
    """The model u + error in one cell, whose spatial variance is `ratio` times sigma^2."""

    def __init__(self, field: Field, point: Point) -> None:
        layout, size = field.layout, len(field.weights)
        self.order, self.main = layout.order, np.ones(size, bool)
        power, reach, level = point
        near = -math.expm1(-((layout.spacing / RANGES[reach]) ** POWERS[power]))
        self.ratio = math.exp(field.levels[level]) / near
        covariances = self.ratio * _correlations(POWERS[power], RANGES[reach])
        rows = _innovations(layout.distances, covariances, field.noise + self.ratio)
        rows = rows.transpose(0, 2, 1).reshape(-1, PARENTS + 1)[:size]
        # A missing parent is independent of all, and so has an entry of zero.
        self.root = sparse.csr_array((rows.ravel(), *field.sparsity), (size, size))
        # What the cell's log posterior holds that involves neither the data nor sigma.
        self.log_weight = float(np.log(rows[:, -1]).sum()) + math.log(self.ratio) / 2

    def products(self, columns: np.ndarray) -> np.ndarray:
        """columns' V^-1 columns"""
        entries, members = (a.reshape(-1, PARENTS + 1) for a in (self.root.data, self.root.indices))
        whitened = _whitened(entries, members, np.ascontiguousarray(columns, float))
        return whitened.T @ whitened

    def precision_times(self, values: np.ndarray) -> np.ndarray:
        """V^-1 values"""
        return self.root.T @ (self.root @ values)

    def _triangle(self) -> sparse.csr_array:
        return self.root[:, self.order]

    def variance(self, outcome_weights: np.ndarray) -> float:
        """a'Va"""
        solved = spsolve_triangular(self._triangle().T, outcome_weights[self.order], lower=False)
        return float(solved @ solved)

    def _coloured(self, innovations: np.ndarray) -> np.ndarray:
        return spsolve_triangular(self._triangle(), innovations)[np.argsort(self.order)]

    def simulate(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draws of (u + error) / sigma: (areas, count)."""
        return self._coloured(rng.standard_normal((len(self.order), count)))

    def resembling(self, rng: np.random.Generator, count: int, values: np.ndarray) -> np.ndarray:
        """The same from some real values of it, whose innovations are given random signs."""
        signs = rng.choice([-1.0, 1.0], (len(values), count))
        return self._coloured(signs * (self.root @ values)[:, None])


class Field:
    """The prior on u, and the precision weights of the errors."""

    def __init__(self, layout: Layout, weights: np.ndarray) -> None:
        self.layout, self.weights = layout, weights
        size, members = len(weights), layout.order[layout.families]
        self.level = np.zeros(size, int)
        # The posterior SD of the log variance shrinks like 1 / sqrt(n), and so do the cells.
        self.levels = np.arange(LOWEST, HIGHEST, np.clip(20 / math.sqrt(size), 0.25, 0.8))
        self.shape = (len(POWERS), len(RANGES), len(self.levels))
        self.usual = (POWERS.index(1), RANGES.index(1 / 3), int((self.levels < USUAL).sum()))
        noise = np.pad(1 / weights[members], ((0, -size % LANES), (0, 0)), constant_values=1)
        self.noise = noise.reshape(-1, LANES, PARENTS + 1).transpose(0, 2, 1).copy()
        own = np.where(layout.families < 0, members[:, -1:], members)
        starts = np.arange(size + 1) * (PARENTS + 1)
        self.sparsity = own.ravel().astype(np.int32), starts.astype(np.int32)

    def at(self, cell: int) -> Whitener:
        return Whitener(self, tuple(map(int, np.unravel_index(cell, self.shape))))

    def likely_cells(self, height: Callable[[int], float]) -> list[int]:
        """The cells around the peak of a log posterior, the best first."""

        def cell_at(point: Point) -> int:
            return int(np.ravel_multi_index(point, self.shape))

        start = climb(lambda point: height(cell_at(point)), self.usual, self.shape, (0, 0, 3))
        points = around_peak(lambda point: height(cell_at(point)), start, self.shape)
        return list(map(cell_at, points))
