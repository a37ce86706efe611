"""BART for panels: Y = trees(W, G, X) + a level for each unit + one for each period + error.

The levels have flat priors, so whatever stays the same in a unit cannot confound the trees.
"""

import dataclasses

import numpy as np

from mobex.estimators.bart.model import BartModel, BartOptions
from mobex.estimators.bart.sampler import Chain
from mobex.estimators.bart.state import Data, Prior
from mobex.estimators.chains import generators
from mobex.estimators.design import Contrast, Design, Exposures
from mobex.estimators.linear import Regression
from mobex.estimators.precision import precision_weights
from mobex.estimators.splines import COVARIATE_KNOTS, Basis, expand

# The levels stay at a spline model's values until the trees have grown into what that leaves.
SWEEPS_BEFORE_LEVELS = 100


class PanelChain(Chain):
    def __init__(
        self,
        data: Data,
        prior: Prior,
        trees: int,
        rng: np.random.Generator,
        groupings: list[np.ndarray],
    ) -> None:
        super().__init__(data.with_own_outcome(), prior, trees, rng)
        weights = data.weights[: data.rows]
        self.groupings = [(level, np.bincount(level, weights)) for level in groupings]

    def run_to(self, sweeps: int) -> None:
        super().run_to(min(sweeps, SWEEPS_BEFORE_LEVELS))
        rows = self.data.rows
        residuals, weights = self.residuals.values[:rows], self.data.weights[:rows]
        while self.sweeps < sweeps:
            super().run_to(self.sweeps + 1)
            for level, weight in self.groupings:
                # Under a flat prior, only each level's step from its last value is needed.
                step = np.bincount(level, weights * residuals) / weight
                step += np.sqrt(self.noise / weight) * self.rng.standard_normal(len(weight))
                steps = step.astype(np.float32)[level]
                self.data.outcome[:rows] -= steps
                residuals -= steps


class PanelBart(BartModel):
    """`design.levels` numbers each row's unit, and `period` its year."""

    def __init__(self, design: Design, period: np.ndarray, options: BartOptions, seed: int) -> None:
        assert design.levels is not None
        self.groupings, periods = [design.levels, period], np.eye(period.max() + 1)[period, 1:]
        two_way = Regression(periods, levels=design.levels)
        self.is_identified = two_way.leaves_some_of(design.observed.home).all()
        design = dataclasses.replace(
            design, covariates=design.covariates[:, two_way.leaves_some_of(design.covariates)]
        )
        self._bases = [Basis(column) for column in design.observed.home.T]
        bases = [Basis(column, knots=COVARIATE_KNOTS) for column in design.covariates.T]
        columns = np.hstack([self._splines(design.observed), expand(bases, design.covariates)])
        self.weights = precision_weights(
            design, np.hstack([columns, periods]), options.precision_weights
        )

        two_way = Regression(periods, self.weights, design.levels)
        self._within = two_way.weighted_residuals(columns)
        self._inverse = np.linalg.pinv(self._within.T @ self._within, 1e-10, hermitian=True)
        slopes = self._inverse @ (self._within.T @ two_way.weighted_residuals(design.outcome))
        self._errors = two_way.weighted_residuals(design.outcome - columns @ slopes)
        self.degrees_of_freedom = len(self.weights) - two_way.rank - columns.shape[1]
        start = columns @ slopes + self._errors / two_way.root_weights
        super().__init__(dataclasses.replace(design, outcome=start), options, seed)

    def _splines(self, state: Exposures) -> np.ndarray:
        return np.hstack([expand(self._bases, values) for values in state])

    def precision_weights(self, predictors: np.ndarray) -> np.ndarray:
        return self.weights

    def _chains(self, data: Data, prior: Prior) -> list[Chain]:
        return [
            PanelChain(data, prior, self.options.trees, rng, self.groupings)
            for rng in generators(self.seed, self.options.chains)
        ]

    def outcome_weights(self, contrast: Contrast) -> np.ndarray:
        """How the spline model weights each row's scaled outcome, for the same contrast."""
        changes = self._splines(contrast.after) - self._splines(contrast.before)
        change = contrast.shares @ changes[contrast.rows]
        return self._within @ (self._inverse[:, : len(change)] @ change)

    def widening(self, outcome_weights: np.ndarray, cluster: np.ndarray) -> float:
        """How much errors that go together within clusters widen that model's interval."""
        count, sums = cluster.max() + 1, np.bincount(cluster, outcome_weights * self._errors)
        independent = (outcome_weights**2).sum() * (self._errors**2).sum() / self.degrees_of_freedom
        return float(np.sqrt(max(1.0, (sums**2).sum() * count / (count - 1) / independent)))
