"""Intrinsic conditional autoregressive (ICAR) effects u on a graph of neighbours; appendix H.

u sums to zero over the largest connected component. Each other component has a free level, and an
island has an independent effect. With errors of SD sigma, the spatial SD is sigma tan(angle). The
angle is kept to a fine lattice of *cells*, so that each sparse factorisation serves many draws.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from itertools import takewhile

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mobex.estimators.cholesky import Factor

EXACT_SCALING_UP_TO = 1000
SCALING_SAMPLE = 100
# Spatial variances whose log posterior lies this far below the best are left out.
NEGLIGIBLE = 9.0
# Six cells over that range lie about 1.5 posterior SDs apart, which integrates a bell curve well.
COARSE_CELLS, FEWEST_CELLS = 32, 6


def typical_variance(structure: sparse.sparray) -> float:
    """The geometric mean of u's variances under a connected graph's Q, given a sum of zero."""
    size = structure.shape[0]
    count = size if size <= EXACT_SCALING_UP_TO else SCALING_SAMPLE
    centred = np.full((size, count), -1 / size)
    centred[np.arange(count) * size // count, np.arange(count)] += 1
    # Pinning one node makes Q invertible, and changes no contrast.
    solved = Factor(structure[1:, 1:]).solve(centred[1:])
    return float(np.exp(np.log((centred[1:] * solved).sum(axis=0)).mean()))


class Prior:
    """Q, scaled to a typical variance of one in each component."""

    def __init__(self, edges: np.ndarray, size: int) -> None:
        count = len(edges)
        signs, rows = np.tile([1.0, -1.0], count), np.arange(count).repeat(2)
        differences = sparse.csr_array((signs, (rows, edges.ravel())), (count, size))
        unscaled = (differences.T @ differences).tocsr()
        _, component = connected_components(unscaled)
        sizes = np.bincount(component)
        scale = np.ones(len(sizes))
        for label in np.flatnonzero(sizes > 1):
            members = np.flatnonzero(component == label)
            scale[label] = typical_variance(unscaled[members][:, members])
        islands = sizes[component] == 1
        scaled = sparse.diags_array(np.sqrt(scale[component[edges[:, 0]]])) @ differences
        self.root = sparse.vstack([scaled, sparse.eye_array(size).tocsr()[islands]]).T.tocsr()
        self.structure = self.root @ self.root.T
        self.main, self.rank = component == sizes.argmax(), size - int((sizes > 1).sum())
        # Level 0 is the model's own intercept.
        self.level = np.unique(np.where(self.main | islands, -1, component), return_inverse=True)[1]
        self._averaging = sparse.csr_array(
            (~islands / sizes[component], (component, np.arange(size)))
        )
        self._component = component

    @cached_property
    def _factor(self) -> Factor:
        return Factor(self.structure + 1e-9 * sparse.eye_array(len(self.main)))

    def _centred(self, values: np.ndarray) -> np.ndarray:
        return values - (self._averaging @ values)[self._component]

    def covariance_times(self, values: np.ndarray) -> np.ndarray:
        """Var(u) values, given a sum of zero in each component."""
        return self._centred(self._factor.solve(self._centred(values)))


def prior_on(edges: np.ndarray, size: int) -> Prior:
    return _prior(edges.astype(np.int64).tobytes(), size)


# The fits of one year share their graph.
@lru_cache(2)
def _prior(edge_bytes: bytes, size: int) -> Prior:
    return Prior(np.frombuffer(edge_bytes, np.int64).reshape(-1, 2), size)


class Icar:
    """The prior on u, and the precision weights of the errors."""

    def __init__(self, edges: np.ndarray, weights: np.ndarray, factors_kept: int = 24) -> None:
        self.prior, self.weights = prior_on(edges, len(weights)), weights
        self.level, self.main, self.root = self.prior.level, self.prior.main, self.prior.root
        self.degrees_of_freedom = len(weights) - int(self.level.max())
        # The posterior SD of the angle shrinks like 1 / sqrt(n), and so do the cells.
        self.cell_count = max(30, math.isqrt(len(weights)))
        # Not a method, whose cycle would keep the factors until the garbage collector came by.
        self.at = lru_cache(factors_kept)(partial(Smoother, self.prior, weights, self.cell_count))

    def likely_cells(self, height: Callable[[int], float]) -> list[int]:
        """Evenly spaced cells that span a log posterior, the best first.

        Each costs a factorisation, so they are only as close together as its width needs.
        """
        count = self.cell_count
        stride, low, high = 1 << max(0, (count // COARSE_CELLS).bit_length() - 1), 0, count
        while True:
            tried = range(low, high, stride)
            peak = bisect_left(tried[:-1], True, key=partial(_falls, height, stride))
            best = tried[peak]
            is_likely = partial(_above, height, height(best) - NEGLIGIBLE)
            sides = (range(best, count, stride), range(best - stride, -1, -stride))
            cells = [cell for side in sides for cell in takewhile(is_likely, side)]
            if stride == 1 or len(cells) >= FEWEST_CELLS:
                return cells
            stride //= 2
            low, high = max(best - stride, best % stride), min(best + stride + 1, count)


def _falls(height: Callable[[int], float], stride: int, cell: int) -> bool:
    return height(cell) >= height(cell + stride)


def _above(height: Callable[[int], float], floor: float, cell: int) -> bool:
    return height(cell) > floor


class Smoother:
    """The model u + error in one cell, whose spatial variance is `ratio` times sigma^2."""

    def __init__(self, prior: Prior, weights: np.ndarray, cell_count: int, cell: int) -> None:
        self.weights, self.prior, self.root, self.main = weights, prior, prior.root, prior.main
        self.ratio = ratio = math.tan((cell + 0.5) / cell_count * math.pi / 2) ** 2
        self.factor = Factor(sparse.diags_array(weights) + prior.structure / ratio)
        pull = self.factor.solve(prior.main.astype(float))
        self.recentre = pull / pull[prior.main].sum()
        log_det = self.factor.log_determinant + math.log(pull[prior.main].sum())
        # What the cell's log posterior holds that involves neither the data nor sigma.
        self.log_weight = math.log1p(ratio) - (log_det + prior.rank * math.log(ratio)) / 2

    def _solve(self, values: np.ndarray) -> np.ndarray:
        free = self.factor.solve(values)
        return free - np.multiply.outer(self.recentre, self.main @ free)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """E(u | u + error = values), for a vector or for each column of a matrix."""
        return self._solve((values.T * self.weights).T)

    def precision_times(self, values: np.ndarray) -> np.ndarray:
        """V^-1 values, where sigma^2 V is the covariance of u + error."""
        return ((values - self.mean(values)).T * self.weights).T

    def products(self, columns: np.ndarray) -> np.ndarray:
        """columns' V^-1 columns"""
        return columns.T @ self.precision_times(columns)

    def variance(self, outcome_weights: np.ndarray) -> float:
        """a'Va"""
        spatial = outcome_weights @ self.prior.covariance_times(outcome_weights)
        return float(outcome_weights**2 @ (1 / self.weights) + self.ratio * spatial)

    def _prior_draws(self, rng: np.random.Generator, count: int) -> np.ndarray:
        steps = rng.standard_normal((self.root.shape[1], count))
        return math.sqrt(self.ratio) * self.prior.covariance_times(self.root @ steps)

    def simulate(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draws of (u + error) / sigma: (units, count)."""
        noise = rng.standard_normal((len(self.weights), count)) / np.sqrt(self.weights)[:, None]
        return noise + self._prior_draws(rng, count)

    def resembling(self, rng: np.random.Generator, count: int, values: np.ndarray) -> np.ndarray:
        """The same with the errors in some real values of it, given random signs."""
        errors = values - self.mean(values)
        errors /= math.sqrt(np.mean(self.weights * errors**2))
        signs = rng.choice([-1.0, 1.0], (len(values), count))
        return signs * errors[:, None] + self._prior_draws(rng, count)

    def draw(self, rng: np.random.Generator, values: np.ndarray, sigma: float) -> np.ndarray:
        """A draw of u, given u + error."""
        noise = np.sqrt(self.weights) * rng.standard_normal(len(values))
        noise += self.root @ rng.standard_normal(self.root.shape[1]) / math.sqrt(self.ratio)
        return self._solve(self.weights * values + sigma * noise)
