"""Integrating out the covariates' coefficients, any group levels and any spatial effects."""

import numpy as np

from mobex.estimators.field import Whitener
from mobex.estimators.icar import Smoother
from mobex.estimators.linear import Regression


def flat_columns(regression: Regression, covariates: np.ndarray) -> np.ndarray:
    """Those with a flat prior, beside a smoother that already frees every level but the first."""
    return np.column_stack([regression.levels == 0, regression.independent(covariates)])


class Adjustment:
    """The matrix M for which r'Mr is the sum of squares that those terms leave of r.

    With a `smoother`, `smooth` may hold more spatial columns, whose coefficients are N(0, sigma^2).
    """

    def __init__(
        self,
        covariates: np.ndarray,
        weights: np.ndarray,
        levels: np.ndarray | None = None,
        smoother: Smoother | Whitener | None = None,
        smooth: np.ndarray | None = None,
    ) -> None:
        self.regression, self.smoother = Regression(covariates, weights, levels), smoother
        self.degrees_of_freedom = self.regression.degrees_of_freedom
        if smoother is None:
            return
        flat = flat_columns(self.regression, covariates)
        columns = flat if smooth is None else np.hstack([flat, smooth])
        product, penalised = (
            smoother.precision_times(columns),
            np.arange(columns.shape[1]) >= flat.shape[1],
        )
        factor = np.linalg.cholesky(columns.T @ product + np.diag(penalised.astype(float)))
        self._flat, self._inverse_root = flat, np.linalg.inv(factor).T
        self._explained = product @ self._inverse_root

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """M values"""
        if self.smoother is None:
            return (self.regression.weighted_residuals(values).T * self.regression.root_weights).T
        return self.smoother.precision_times(values) - self._explained @ (
            self._explained.T @ values
        )

    def products(self, values: np.ndarray) -> np.ndarray:
        """values' M values"""
        if self.smoother is None:
            residuals = self.regression.weighted_residuals(values)
            return residuals.T @ residuals
        explained = self._explained.T @ values
        return self.smoother.products(values) - explained.T @ explained

    def split(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior means of the errors and of the spatial effects in a vector."""
        errors = self(values) / self.regression.root_weights**2
        if self.smoother is None:
            return errors, np.zeros(len(values))
        slopes = self._inverse_root @ (self._explained.T @ values)
        rest = values - errors - self._flat[:, 1:] @ slopes[1 : self._flat.shape[1]]
        return errors, rest - rest[self.smoother.main].mean()
