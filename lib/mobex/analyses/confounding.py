"""How much an unmeasured confounder U could move an estimate (appendix G).

U has SD one, adds delta to the exposures T = (W, G) and gamma to the outcome. Its strength is
benchmarked on a measured covariate, after Cinelli and Hazlett (2020).
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mobex.errors import InputError
from mobex.estimators.basis.model import BasisModel
from mobex.estimators.basis.ridge import Ridge
from mobex.estimators.linear import Regression, varies, whitening
from mobex.fitting import Fit
from mobex.policies import Policy


class Bound(NamedTuple):
    """The partial R^2 of U with the exposures and with the outcome."""

    with_exposures: float
    with_outcome: float
    plain: bool  # the formal bound is undefined, so these are the covariate's own values

    @classmethod
    def like(cls, a: float, y: float, k_exposures: float = 1.0, k_outcome: float = 1.0) -> "Bound":
        """For U that is k times as strong as a covariate: a = d' Sigma^-1 d, y its partial R^2."""
        if not (k_exposures >= 0 and k_outcome >= 0):
            raise InputError("A confounder's strength must be zero or more.")
        scaled = k_exposures * a
        if scaled >= 1:
            return cls(scaled / (1 + scaled), min(1.0, k_outcome * y), True)
        z = scaled * a / (1 + a - scaled)
        inflation = (np.sqrt(k_outcome) + np.sqrt(z)) ** 2 / (1 - z)
        return cls(scaled, min(1.0, inflation * y / (1 - y)), False)

    def gamma(self, residual_sd: float) -> float:
        """The most that U can add to the outcome."""
        return residual_sd * np.sqrt(self.with_outcome / (1 - self.with_exposures))

    def worst_bias(self, residual_sd: float, distance: float) -> float:
        return self.gamma(residual_sd) * np.sqrt(self.with_exposures) * distance


def robustness_value(estimate: float, residual_sd: float, distance: float) -> float:
    """The partial R^2, with exposures and outcome alike, that could explain the estimate away."""
    f = abs(estimate) / (residual_sd * distance)
    return (np.sqrt(f**4 + 4 * f**2) - f**2) / 2


def bias_draws(
    rng: np.random.Generator,
    d: np.ndarray,
    step: np.ndarray,
    bound: Bound,
    gamma: float,
    n: int,
    size: tuple[int, ...],
) -> np.ndarray:
    """gamma delta' Sigma^-1 step under the paper's priors; d and step are whitened."""
    scale = np.sqrt(bound.with_exposures / (d @ d)) if d.any() else 0.0
    along = scale * rng.normal(d @ step, np.linalg.norm(step) / np.sqrt(n), size)
    return rng.uniform(-gamma, gamma, size) * along


class Benchmarks:
    """What each measured covariate would have done, had it been the unmeasured one."""

    def __init__(self, basis: Fit, policy: Policy) -> None:
        assert isinstance(basis.model, BasisModel)
        design, contrast = basis.design, basis.contrast(policy)
        spread = np.tile(design.observed.home.std(axis=0), 1 + design.has_away)
        exposures, n = design.observed.stacked() / spread, len(design.outcome)
        regression = Regression(design.covariates)
        residuals = regression.weighted_residuals(exposures)
        whiten = whitening(residuals.T @ residuals / (n - regression.rank))

        ridge = Ridge(basis.model, basis.trace)
        self.outcome_weights = ridge.outcome_weights(contrast)
        # All in whitened coordinates, where Sigma is the identity.
        self.mean_step = contrast.shares @ (contrast.after.stacked() / spread - exposures) @ whiten
        self.basis_step = self.outcome_weights @ residuals @ whiten
        self.d: dict[str, np.ndarray] = {}
        rows = []
        for name, own in _columns_by_covariate(basis).items():
            others = design.covariates[:, ~own]
            score, y = _score(
                design.outcome, design.covariates[:, own], np.hstack([exposures, others])
            )
            alone = Regression(others).weighted_residuals(score)
            varying = alone.std() > 1e-7 * score.std()
            self.d[name] = (
                alone @ exposures @ whiten / (n * alone.std()) if varying else 0 * self.mean_step
            )
            moved = (
                ridge.outcome_weights(contrast, others) - self.outcome_weights
            ) @ design.outcome
            rows.append((name, self.d[name] @ self.d[name], y, moved))
        self.table = pd.DataFrame(rows, columns=["covariate", "a", "y", "moves_estimate"])
        self.table = self.table.sort_values(
            "moves_estimate", key=abs, ascending=False, ignore_index=True
        )

    def step(self, fit: Fit) -> np.ndarray:
        """The mean shift of T as the estimator sees it, whitened; its length is D."""
        return self.basis_step if fit.estimator == "basis" else self.mean_step


def _columns_by_covariate(fit: Fit) -> dict[str, np.ndarray]:
    """Which columns of X belong to each covariate that varies: a text one has several."""
    names, covariates = pd.Index(fit.design.covariate_names), fit.data.covariates
    varying, columns = varies(fit.design.covariates), {}
    for name in covariates:
        own = names.isin(pd.get_dummies(covariates[[name]], prefix_sep=": ").columns)
        if (own & varying).any():
            columns[name] = own
    return columns


def _score(outcome: np.ndarray, own: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, float]:
    """A covariate as one column (for categories, their fitted levels), and its partial R^2."""
    regression = Regression(others)
    scaled = own / np.where(varies(own), own.std(axis=0), 1)
    left, outcome_left = (
        regression.weighted_residuals(scaled),
        regression.weighted_residuals(outcome),
    )
    rotation = whitening(left.T @ left, at_least=len(left))
    explained = outcome_left @ left @ rotation
    score = scaled[:, 0] if own.shape[1] == 1 else scaled @ rotation @ explained
    return score, float(explained @ explained / (outcome_left @ outcome_left))
