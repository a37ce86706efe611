"""The cross-fitted doubly robust estimator: mean[m(shifted) - m + (w - 1)(Y - m)].

It is right if either the outcome model m or the weights w are. Each unit's m and w come from fits
to the other folds, and a unit's observed and shifted copies share a fold.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import Field

from mobex.base.errors import UnsupportedShiftError
from mobex.estimators import boosting
from mobex.estimators.design import Contrast, Exposures
from mobex.estimators.ipw import Features, Ipw, IpwOptions
from mobex.estimators.linear import Regression, standardised, weighted_gram, whitening
from mobex.estimators.precision import precision_weights
from mobex.estimators.protocols import Weighted
from mobex.estimators.splines import COVARIATE_KNOTS, Basis, expand

# Few and shallow: they only mend what the splines miss, and their steps add noise to a small shift.
BOOSTING = {"max_depth": 3, "learning_rate": 0.1, "min_samples_leaf": 20}
BOOSTING |= {"max_iter": 200, "early_stopping": True, "n_iter_no_change": 5}


class DoublyRobustOptions(IpwOptions):
    outcome_model: Literal["boosted", "splines", "linear"] = "boosted"
    folds: int = Field(default=5, ge=2, le=20)


def _least_squares(columns: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The intercept and then the slopes.

    All is centred first, or a column that is constant in a fold would share in the intercept.
    """
    centres, level = (np.average(x, axis=0, weights=weights) for x in (columns, values))
    centred = columns - centres
    root = whitening(weighted_gram(centred, weights), at_least=weights.sum())
    slopes = root @ (root.T @ (centred.T @ (weights * (values - level))))
    return np.append(level - centres @ slopes, slopes)


class DoublyRobust(Ipw):
    options_class = DoublyRobustOptions
    options: DoublyRobustOptions

    @classmethod
    def description(cls, options: Any) -> str:
        return f"a doubly robust estimator with {options.folds}-fold cross-fitting"

    @cached_property
    def _fold(self) -> np.ndarray:
        order = np.random.default_rng(self.seed).permutation(len(self.design.outcome))
        return order[self.design.rank] % self.options.folds

    @cached_property
    def _outcome_bases(self) -> tuple[list[Basis], np.ndarray]:
        degree = 1 if self.options.outcome_model == "linear" else None
        covariates = [Basis(column, degree, COVARIATE_KNOTS) for column in self.covariates.T]
        exposures = [Basis(column, degree) for column in self.design.observed.home.T]
        columns = expand(covariates, self.covariates)
        return exposures, columns if degree else np.hstack([columns, standardised(self.score)])

    def _columns(self, state: Exposures) -> np.ndarray:
        bases, covariates = self._outcome_bases
        return np.hstack([*(expand(bases, values) for values in state), covariates])

    @cached_property
    def _bins(self) -> boosting.Bins:
        return boosting.Bins(self.design.predictors(self.design.observed))

    def _predictors(self, state: Exposures) -> np.ndarray:
        """In bins, once for all folds."""
        return self._bins(self.design.predictors(state))

    def _boosted(
        self, predictors: np.ndarray, residuals: np.ndarray, weights: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Trees for what the splines leave, for as many rounds as help on a held-out fifth."""
        scale, held = residuals.std() or 1.0, np.arange(len(residuals)) % 5 == 0
        x, y = predictors, residuals / scale
        validation = {"X_val": x[held], "y_val": y[held], "sample_weight_val": weights[held]}
        trees = boosting.Trees(BOOSTING, x[~held], y[~held], weights[~held], **validation)
        return lambda others: float(scale) * trees(others)

    @cached_property
    def _outcome_models(self) -> list[tuple[np.ndarray, Callable[[np.ndarray], np.ndarray] | None]]:
        """For each fold: the regression's coefficients, and any trees."""
        design, columns, models = self.design, self._columns(self.design.observed), []
        weights = (
            self._spatial.ridge.errors.weights
            if self._spatial
            else precision_weights(design, columns)
        )
        predictors = self._predictors(design.observed)
        for fold in range(self.options.folds):
            rows = np.flatnonzero(self._fold != fold)
            rows = rows[np.argsort(design.rank[rows])]
            slopes = _least_squares(columns[rows], self.outcome[rows], weights[rows])
            residuals = self.outcome[rows] - slopes[0] - columns[rows] @ slopes[1:]
            boosts = self.options.outcome_model == "boosted"
            models.append(
                (
                    slopes,
                    self._boosted(predictors[rows], residuals, weights[rows]) if boosts else None,
                )
            )
        return models

    def _predict(self, state: Exposures) -> np.ndarray:
        columns, predictors = self._columns(state), self._predictors(state)
        predicted = np.empty(len(columns))
        for fold, (slopes, trees) in enumerate(self._outcome_models):
            rows = self._fold == fold
            predicted[rows] = slopes[0] + columns[rows] @ slopes[1:]
            predicted[rows] += trees(predictors[rows]) if trees else 0.0
        return predicted

    @cached_property
    def _predicted(self) -> np.ndarray:
        return self._predict(self.design.observed)

    def _held_out_tilt(self, features: Features, contrast: Contrast) -> np.ndarray:
        """w after less w before, for each unit, from weights that were fitted without it."""
        folds, tilt = self._fold[contrast.rows], np.zeros(len(contrast.rows))
        for fold in np.unique(folds):
            others = folds != fold
            shares = contrast.shares[others] / contrast.shares[others].sum()
            weights = self._weigh(features.rows(others), shares)
            if weights is None:
                raise UnsupportedShiftError("The shift is too large to be balanced in every fold.")
            for sign, own in zip((-1, 1), weights, strict=True):
                # The log weights are linear in the features, so this recovers their formula.
                slopes = _least_squares(features.observed[others], np.log(own.clip(1e-300)), own)
                formula = slopes[0] + features.observed[~others] @ slopes[1:]
                # No larger than any seen, lest one unusual unit decide the answer.
                tilt[~others] += sign * np.exp(formula.clip(max=np.log(own.max())))
        return tilt

    def contrast(self, contrast: Contrast) -> Weighted:
        rows, shares = contrast.rows, contrast.shares
        features, weights = self._balance(contrast)
        tilt = self._held_out_tilt(features, contrast)
        observed = self._predicted[rows]
        before, after = (self._predict(state)[rows] for state in contrast[:2])
        residuals = self.outcome[rows] - observed
        estimate = float(shares @ (after - before + tilt * residuals))
        if self._spatial:
            balanced = shares * (weights[1] - weights[0])
            sd = self._spatial.sd(self._of_all_units(balanced, rows))
            # What cross-fitting and the outcome model add is independent between units.
            own = shares * (after - before - estimate) + (shares * tilt - balanced) * residuals
            return self._weighted(estimate, np.append(own, sd), features, weights)
        blocks = self._blocks(rows)
        if self.design.graph is None:
            influence = shares * (after - before - estimate + tilt * residuals)
        else:
            residuals = Regression(features.observed, shares).held_out_residuals(residuals, blocks)
            # Summed over a block, the effect's own smooth variation would pass for error.
            modelled = np.sqrt(np.bincount(blocks, (shares * (after - before - estimate)) ** 2))
            influence = np.hypot(np.bincount(blocks, shares * tilt * residuals), modelled)
        return self._weighted(estimate, influence, features, weights, blocks)
