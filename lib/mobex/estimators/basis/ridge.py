"""A fitted basis model with its penalties held fixed, which makes it linear in the outcome."""

from functools import cached_property

import numpy as np
import xarray as xr

from mobex.estimators.basis.adjustment import Adjustment
from mobex.estimators.basis.errors import Setting, errors_of
from mobex.estimators.basis.model import BasisModel
from mobex.estimators.design import Contrast
from mobex.estimators.linear import standardised, varies, whitening


class Ridge:
    """Penalties, precision weights and the spatial variance stay at their typical fitted values."""

    def __init__(self, model: BasisModel, trace: xr.DataTree) -> None:
        self.design, self.terms = model.design, model.terms
        self.penalty = trace["typical"]["penalty"].to_numpy()
        self._setting = Setting(*(int(trace["typical"].attrs[name]) for name in Setting._fields))
        self.sigma = float(trace["posterior"]["sigma"].mean())
        self._errors = errors_of(model.design, trace["units"]["weight"].to_numpy())

    def adjustment(self, covariates: np.ndarray) -> Adjustment:
        return self._errors.adjustment(covariates, self._setting)

    def solve(self, adjustment: Adjustment, columns: np.ndarray, change: np.ndarray) -> np.ndarray:
        """Weights a such that a'Y is the estimate. Columns beyond Z's are not penalised."""
        extra = (0, columns.shape[1] - len(self.penalty))
        adjusted = adjustment(columns)
        gram = columns.T @ adjusted + np.diag(np.pad(self.penalty, extra))
        return adjusted @ np.linalg.lstsq(gram, np.pad(change, extra))[0]

    def outcome_weights(
        self, contrast: Contrast, covariates: np.ndarray | None = None
    ) -> np.ndarray:
        """`solve` for the fit's own data, or with other covariates."""
        change = self.terms.change(contrast)
        if covariates is not None:
            return self.solve(self.adjustment(covariates), self._columns, change)
        return self._adjusted @ np.linalg.lstsq(self._gram, change)[0]

    @cached_property
    def _own(self) -> Adjustment:
        return self.adjustment(self.design.covariates)

    @cached_property
    def _columns(self) -> np.ndarray:
        return self.terms.fitted()

    @cached_property
    def _adjusted(self) -> np.ndarray:
        return self._own(self._columns)

    @cached_property
    def _gram(self) -> np.ndarray:
        return self._columns.T @ self._adjusted + np.diag(self.penalty)

    def weights_of_added(self, columns: np.ndarray, change: np.ndarray) -> np.ndarray | None:
        """The same for a change in further columns, with no penalty; None if it is confounded."""
        kept = varies(columns)
        added, change = standardised(columns), change[kept] / columns.std(axis=0)[kept]
        adjusted = np.hstack([self._adjusted, self._own(added)])
        gram = np.hstack([self._columns, added]).T @ adjusted
        root, change = whitening(gram), np.pad(change, (len(self.penalty), 0))
        solution = root @ (root.T @ change)
        is_estimable = change.any() and np.allclose(
            gram @ solution, change, atol=1e-4 * abs(change).max()
        )
        return adjusted @ solution if is_estimable else None

    def variance(self, outcome_weights: np.ndarray) -> float:
        """Of a weighted sum of the outcomes, under the fitted errors and spatial effects."""
        return self.sigma**2 * self._errors.variance(outcome_weights, self._setting)

    def noise_variance(self, outcome_weights: np.ndarray) -> float:
        """The part of that which is independent between units."""
        return self.sigma**2 * self._errors.noise_variance(outcome_weights)

    def replicated_residuals(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """What the model would leave of data that it had simulated itself: (count, units)."""
        errors = self._errors.simulate(rng, count, self._setting)
        fitted = self._adjusted @ np.linalg.lstsq(self._gram, self._adjusted.T @ errors)[0]
        return self.sigma * (self._own(errors) - fitted).T / self._errors.weights
