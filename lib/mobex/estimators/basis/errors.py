"""The basis model's errors, independent or spatial, reduced to sums of squares."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache, partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from mobex.estimators.basis import gibbs
from mobex.estimators.basis.adjustment import Adjustment
from mobex.estimators.broad_patterns import BroadPatterns
from mobex.estimators.design import Design
from mobex.estimators.icar import Icar

# Spatial variances whose log posterior lies this far below the best are left out.
NEGLIGIBLE = 9.0
# Six cells over that range lie about 1.5 posterior SDs apart, which integrates a bell curve well.
COARSE_CELLS, FEWEST_CELLS = 32, 6


class Setting(NamedTuple):
    """One value of the spatial variances: the ICAR effect's cell, and the smooth effect's prior."""

    cell: int = 0
    smoothness: int = 0


class IndependentErrors:
    def __init__(self, design: Design, weights: np.ndarray) -> None:
        self.design, self.weights = design, weights

    def adjustment(self, covariates: np.ndarray, setting: Setting) -> Adjustment:
        return Adjustment(covariates, self.weights, self.design.levels)

    def statistics(self, values: np.ndarray) -> tuple[list[Setting], gibbs.Statistics]:
        """The settings that matter, and the sums of squares of `values`, (Z, y), under each."""
        adjustment = self.adjustment(self.design.covariates, Setting())
        products = values.T @ adjustment(values)
        return [Setting()], gibbs.Statistics.of(products[None], [0], [0], [1], adjustment.freedom)

    def noise_variance(self, outcome_weights: np.ndarray) -> float:
        """Of a weighted sum of the errors, over sigma^2."""
        return float(outcome_weights**2 @ (1 / self.weights))

    def variance(self, outcome_weights: np.ndarray, setting: Setting) -> float:
        """The same with any spatial effects."""
        return self.noise_variance(outcome_weights)

    def simulate(self, rng: np.random.Generator, count: int, setting: Setting) -> np.ndarray:
        """Errors and any spatial effects, over sigma: (units, count)."""
        return rng.standard_normal((len(self.weights), count)) / np.sqrt(self.weights)[:, None]


class _Cell(NamedTuple):
    """The arrays have a row for each smoothness."""

    products: np.ndarray
    log_weight: np.ndarray
    rough_log_posterior: np.ndarray
    ratio: float
    freedom: int


def _likely_cells(height: Callable[[int], float], count: int) -> list[int]:
    """Evenly spaced cells that span the posterior, the best first.

    Each costs a factorisation, so they are only as close together as the posterior's width needs.
    """
    stride, low, high = 1 << max(0, (count // COARSE_CELLS).bit_length() - 1), 0, count
    while True:
        tried = range(low, high, stride)
        peak = bisect_left(tried[:-1], True, key=partial(_falls, height, stride))
        best, floor = tried[peak], height(tried[peak]) - NEGLIGIBLE
        sides = (range(best, count, stride), range(best - stride, -1, -stride))
        cells = [cell for side in sides for cell in takewhile(partial(_above, height, floor), side)]
        if stride == 1 or len(cells) >= FEWEST_CELLS:
            return cells
        stride //= 2
        low, high = max(best - stride, best % stride), min(best + stride + 1, count)


def _falls(height: Callable[[int], float], stride: int, cell: int) -> bool:
    return height(cell) >= height(cell + stride)


def _above(height: Callable[[int], float], floor: float, cell: int) -> bool:
    return height(cell) > floor


class SpatialErrors(IndependentErrors):
    def __init__(self, design: Design, weights: np.ndarray) -> None:
        super().__init__(design, weights)
        assert design.graph is not None
        self.icar = Icar(design.graph.edges, weights, factors_kept=1)
        self.broad = BroadPatterns(design.graph.edges, len(weights))

    def adjustment(self, covariates: np.ndarray, setting: Setting) -> Adjustment:
        smooth = (
            self.broad.columns * self.broad.sds[setting.smoothness] if setting.smoothness else None
        )
        return Adjustment(
            covariates, self.weights, self.icar.level, self.icar.at(setting.cell), smooth
        )

    def variance(self, outcome_weights: np.ndarray, setting: Setting) -> float:
        local = outcome_weights @ self.icar.prior.covariance_times(outcome_weights)
        smooth = (outcome_weights @ self.broad.columns * self.broad.sds[setting.smoothness]) ** 2
        ratio = self.icar.at(setting.cell).ratio
        return float(self.noise_variance(outcome_weights) + ratio * local + smooth.sum())

    def simulate(self, rng: np.random.Generator, count: int, setting: Setting) -> np.ndarray:
        root, sds = self.icar.root, self.broad.sds[setting.smoothness]
        local = self.icar.prior.covariance_times(root @ rng.standard_normal((root.shape[1], count)))
        smooth = (self.broad.columns * sds) @ rng.standard_normal((len(sds), count))
        return (
            super().simulate(rng, count, setting)
            + self.icar.at(setting.cell).ratio ** 0.5 * local
            + smooth
        )

    def _cell(self, cell: int, columns: np.ndarray) -> _Cell:
        adjustment = self.adjustment(self.design.covariates, Setting(cell))
        products, log_weight = self.broad.integrate_out(columns.T @ adjustment(columns))
        log_weight += adjustment.log_weight
        # With a unit penalty on every coefficient, in place of the unknown ones.
        gram, cross = products[:, :-1, :-1] + np.eye(products.shape[1] - 1), products[:, :-1, -1:]
        squares = products[:, -1, -1] - (cross.mT @ np.linalg.solve(gram, cross))[:, 0, 0]
        spread = np.linalg.slogdet(gram)[1] + (adjustment.freedom - 1) * np.log(squares)
        rough = log_weight - (spread + adjustment.ratio * squares / adjustment.freedom) / 2
        return _Cell(products, log_weight, rough, adjustment.ratio, adjustment.freedom)

    def statistics(self, values: np.ndarray) -> tuple[list[Setting], gibbs.Statistics]:
        columns = np.hstack([self.broad.columns, values])
        at = cache(lambda cell: self._cell(cell, columns))

        def height(cell: int) -> float:
            return logsumexp(at(cell).rough_log_posterior)

        cells = _likely_cells(height, self.icar.cell_count)
        floor = height(cells[0]) - NEGLIGIBLE
        settings = [
            Setting(cell, int(smoothness))
            for cell in cells
            for smoothness in np.flatnonzero(at(cell).rough_log_posterior > floor)
        ]
        rows = [
            (at(c).products[s], at(c).log_weight[s], at(c).rough_log_posterior[s])
            for c, s in settings
        ]
        products, log_weight, rough = map(np.array, zip(*rows, strict=True))
        ratio = [at(setting.cell).ratio for setting in settings]
        # Flattened a little, since the true penalties may favour other settings.
        proposal = np.exp(0.8 * (rough - rough.max()))
        return settings, gibbs.Statistics.of(
            products, ratio, log_weight, proposal, at(cells[0]).freedom
        )


def errors_of(design: Design, weights: np.ndarray) -> IndependentErrors:
    return (IndependentErrors if design.graph is None else SpatialErrors)(design, weights)
