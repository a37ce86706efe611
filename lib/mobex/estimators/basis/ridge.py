"""A fitted basis model with its penalties held fixed, which makes it linear in the outcome."""

from functools import cached_property

import numpy as np
import xarray as xr

from mobex.estimators.basis.adjustment import Adjustment
from mobex.estimators.basis.errors import IndependentErrors, Setting, errors_of
from mobex.estimators.basis.model import BasisModel, Reduced
from mobex.estimators.basis.prior import first_estimate
from mobex.estimators.basis.terms import Terms
from mobex.estimators.design import Contrast
from mobex.estimators.linear import standardised, varies, whitening


class Ridge:
    """Penalties, precision weights and the spatial variance stay at their typical fitted values."""

    def __init__(
        self,
        terms: Terms,
        errors: IndependentErrors,
        setting: Setting,
        penalty: np.ndarray,
        sigma: float,
    ) -> None:
        self.design, self.terms, self.penalty, self.sigma = terms.design, terms, penalty, sigma
        self.errors, self.setting = errors, setting

    @classmethod
    def of(cls, model: BasisModel, trace: xr.DataTree) -> Ridge:
        weights, typical = trace["units"]["weight"].to_numpy(), trace["typical"]
        return cls(
            model.terms,
            errors_of(model.terms.adjusting, weights, model.options.spatial_model),
            Setting(*(int(typical.attrs[name]) for name in Setting._fields)),
            typical["penalty"].to_numpy(),
            float(trace["posterior"]["sigma"].mean()),
        )

    @classmethod
    def unsampled(cls, model: BasisModel, reduced: Reduced) -> Ridge:
        """With no draws: a normal prior of half of beta's size stands in for the horseshoe."""
        errors, settings, data, scale = reduced
        beta, sigma = first_estimate(data, len(model.terms.exposure))
        of_zeta = 4 * sigma**2 / max(np.mean(beta**2), 1e-12 * sigma**2)
        penalty = model.prior(data).precision(np.where(model.groups >= 0, of_zeta, 1.0))
        return cls(model.terms, errors, settings[0], penalty, scale * sigma)

    def adjustment(self, covariates: np.ndarray) -> Adjustment:
        return self.errors.adjustment(self.terms.of_covariates(covariates), self.setting)

    def estimate(self, adjustment: Adjustment, values: np.ndarray, change: np.ndarray) -> float:
        """From other columns Z, any further ones without a penalty, and last the outcome."""
        products, extra = adjustment.products(values), (0, values.shape[1] - 1 - len(change))
        gram = products[:-1, :-1] + np.pad(self.penalty, extra)
        return float(np.pad(change, extra) @ np.linalg.lstsq(gram, products[:-1, -1])[0])

    def outcome_weights(
        self, contrast: Contrast, covariates: np.ndarray | None = None
    ) -> np.ndarray:
        """a, such that a'Y is the estimate: from the fit's own data, or with other covariates."""
        change = self.terms.change(contrast)
        if covariates is None:
            return self.adjusted @ np.linalg.lstsq(self.gram, change)[0]
        adjusted = self.adjustment(covariates)(self.columns)
        return adjusted @ np.linalg.lstsq(self.columns.T @ adjusted + self.penalty, change)[0]

    @cached_property
    def own(self) -> Adjustment:
        return self.errors.adjustment(self.terms.adjusting.covariates, self.setting)

    @cached_property
    def columns(self) -> np.ndarray:
        return self.terms.fitted()

    @cached_property
    def adjusted(self) -> np.ndarray:
        return self.own(self.columns)

    @cached_property
    def gram(self) -> np.ndarray:
        return self.columns.T @ self.adjusted + self.penalty

    def weights_of_added(self, columns: np.ndarray, change: np.ndarray) -> np.ndarray | None:
        """The same for a change in further columns, with no penalty; None if it is confounded."""
        kept = varies(columns)
        added, change = standardised(columns), change[kept] / columns.std(axis=0)[kept]
        adjusted = np.hstack([self.adjusted, self.own(added)])
        gram = np.hstack([self.columns, added]).T @ adjusted
        root, change = whitening(gram), np.pad(change, (len(self.penalty), 0))
        solution = root @ (root.T @ change)
        is_estimable = change.any() and np.allclose(
            gram @ solution, change, atol=1e-4 * abs(change).max()
        )
        return adjusted @ solution if is_estimable else None

    def variance(self, outcome_weights: np.ndarray) -> float:
        """Of a weighted sum of the outcomes, under the fitted errors and spatial effects."""
        return self.sigma**2 * self.errors.variance(outcome_weights, self.setting)

    def noise_variance(self, outcome_weights: np.ndarray) -> float:
        """The part of that which is independent between units."""
        return self.sigma**2 * self.errors.noise_variance(outcome_weights)

    def replicated_residuals(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """What the model would leave of data that it had simulated itself: (count, units)."""
        errors = self.errors.simulate(rng, count, self.setting)
        return self.sigma * self.unexplained(errors).T / self.errors.weights

    def coefficients(self, values: np.ndarray) -> np.ndarray:
        """For an outcome, or for each column of a matrix."""
        return np.linalg.lstsq(self.gram, self.adjusted.T @ values)[0]

    def unexplained(self, values: np.ndarray) -> np.ndarray:
        """M (values - Z b), which is the estimated errors times their precision weights."""
        return self.own(values) - self.adjusted @ self.coefficients(values)
