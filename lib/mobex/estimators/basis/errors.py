"""The basis model's errors, independent or spatial, reduced to sums of squares."""

from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import logsumexp

from mobex.estimators.basis import gibbs
from mobex.estimators.basis.adjustment import Adjustment, flat_columns
from mobex.estimators.broad_patterns import Patterns
from mobex.estimators.design import Design
from mobex.estimators.field import Field, layout_of
from mobex.estimators.icar import NEGLIGIBLE, Icar
from mobex.estimators.linear import Regression

# "distance" is a field on the map, or ICAR without one, and a level for each region.
SpatialModel = Literal["distance", "icar"]


class Setting(NamedTuple):
    """One value of the spatial variances: the local effect's cell, and the patterns' prior."""

    cell: int = 0
    smoothness: int = 0


class IndependentErrors:
    def __init__(self, design: Design, weights: np.ndarray) -> None:
        self.design, self.weights = design, weights

    def adjustment(self, covariates: np.ndarray, setting: Setting) -> Adjustment:
        return Adjustment(covariates, self.weights, self.design.levels)

    def statistics(self, values: np.ndarray) -> tuple[list[Setting], gibbs.Statistics]:
        """The settings that matter, the best first, and the sums of squares of (Z, y) in each."""
        adjustment = self.adjustment(self.design.covariates, Setting())
        products = adjustment.products(values)
        return [Setting()], gibbs.Statistics.of(
            products[None], [0], [0], [1], adjustment.degrees_of_freedom
        )

    def noise_variance(self, outcome_weights: np.ndarray) -> float:
        """Of a weighted sum of the errors, over sigma^2."""
        return float(outcome_weights**2 @ (1 / self.weights))

    def variance(self, outcome_weights: np.ndarray, setting: Setting) -> float:
        """The same with any spatial effects."""
        return self.noise_variance(outcome_weights)

    def simulate(self, rng: np.random.Generator, count: int, setting: Setting) -> np.ndarray:
        """Errors and any spatial effects, over sigma: (units, count)."""
        return rng.standard_normal((len(self.weights), count)) / np.sqrt(self.weights)[:, None]

    def resembling(
        self, rng: np.random.Generator, count: int, setting: Setting, residuals: np.ndarray
    ) -> np.ndarray:
        """The same from real ones, so that each area's is as large as it really was."""
        return rng.choice([-1.0, 1.0], (len(residuals), count)) * residuals[:, None]


class _Cell(NamedTuple):
    """The arrays have a row for each smoothness."""

    products: np.ndarray
    log_weight: np.ndarray
    rough_log_posterior: np.ndarray
    ratio: float


def _eliminated(products: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """With flat coefficients on the first columns integrated out; and the log weight of that."""
    factor = np.linalg.cholesky(products[:count, :count])
    explained = np.linalg.solve(factor, products[:count, count:])
    return products[count:, count:] - explained.T @ explained, -np.log(np.diag(factor)).sum()


class SpatialErrors(IndependentErrors):
    def __init__(self, design: Design, weights: np.ndarray, model: SpatialModel) -> None:
        super().__init__(design, weights)
        graph, size = design.graph, len(weights)
        assert graph is not None
        self.local: Field | Icar
        self.patterns = Patterns.regional(design.regions if model == "distance" else None, size)
        if model == "distance" and graph.mapped.any():
            self.local = Field(layout_of(graph, design.rank, design.noise), weights)
        else:
            self.local = Icar(graph.edges, weights, factors_kept=1)
            self.patterns = Patterns.broad(graph.edges, size).beside(self.patterns)

    def _scaled_patterns(self, setting: Setting) -> np.ndarray:
        sds = self.patterns.sds[setting.smoothness]
        return self.patterns.columns[:, sds > 0] * sds[sds > 0]

    def adjustment(self, covariates: np.ndarray, setting: Setting) -> Adjustment:
        smoother, patterns = self.local.at(setting.cell), self._scaled_patterns(setting)
        return Adjustment(covariates, self.weights, self.local.level, smoother, patterns)

    def variance(self, outcome_weights: np.ndarray, setting: Setting) -> float:
        broad = outcome_weights @ self._scaled_patterns(setting)
        return self.local.at(setting.cell).variance(outcome_weights) + float(broad @ broad)

    def simulate(self, rng: np.random.Generator, count: int, setting: Setting) -> np.ndarray:
        patterns = self._scaled_patterns(setting)
        broad = patterns @ rng.standard_normal((patterns.shape[1], count))
        return self.local.at(setting.cell).simulate(rng, count) + broad

    def resembling(
        self, rng: np.random.Generator, count: int, setting: Setting, residuals: np.ndarray
    ) -> np.ndarray:
        patterns, nothing = self._scaled_patterns(setting), np.zeros((len(residuals), 0))
        local = residuals - patterns @ (patterns.T @ self.adjustment(nothing, setting)(residuals))
        broad = patterns @ rng.standard_normal((patterns.shape[1], count))
        return self.local.at(setting.cell).resembling(rng, count, local) + broad

    def _cell(self, cell: int, columns: np.ndarray, flat: int, degrees_of_freedom: int) -> _Cell:
        smoother = self.local.at(cell)
        products, of_flat = _eliminated(smoother.products(columns), flat)
        products, log_weight = self.patterns.integrate_out(products)
        log_weight += smoother.log_weight + of_flat
        # With a unit penalty on every coefficient, in place of the unknown ones.
        gram, cross = products[:, :-1, :-1] + np.eye(products.shape[1] - 1), products[:, :-1, -1:]
        squares = products[:, -1, -1] - (cross.mT @ np.linalg.solve(gram, cross))[:, 0, 0]
        spread = np.linalg.slogdet(gram)[1] + (degrees_of_freedom - 1) * np.log(squares)
        rough = log_weight - (spread + smoother.ratio * squares / degrees_of_freedom) / 2
        return _Cell(products, log_weight, rough, smoother.ratio)

    def statistics(self, values: np.ndarray) -> tuple[list[Setting], gibbs.Statistics]:
        regression = Regression(self.design.covariates, self.weights, self.local.level)
        flat = flat_columns(regression, self.design.covariates)
        columns, degrees_of_freedom = (
            np.hstack([flat, self.patterns.columns, values]),
            regression.degrees_of_freedom,
        )
        at = cache(lambda cell: self._cell(cell, columns, flat.shape[1], degrees_of_freedom))
        height = cache(lambda cell: logsumexp(at(cell).rough_log_posterior))
        cells = self.local.likely_cells(height)
        floor = height(cells[0]) - NEGLIGIBLE
        settings = [
            Setting(cell, int(smoothness))
            for cell in cells
            for smoothness in np.argsort(-at(cell).rough_log_posterior, kind="stable")
            if at(cell).rough_log_posterior[smoothness] > floor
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
            products, ratio, log_weight, proposal, degrees_of_freedom
        )


def errors_of(design: Design, weights: np.ndarray, model: SpatialModel) -> IndependentErrors:
    if design.graph is None:
        return IndependentErrors(design, weights)
    return SpatialErrors(design, weights, model)
