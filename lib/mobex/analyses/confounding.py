"""How much an unmeasured confounder U could move an estimate (appendix G).

U has SD one, adds delta to the exposures T = (W, G) and gamma to the outcome. Its strength is
benchmarked on a measured covariate, after Cinelli and Hazlett (2020).
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from mobex.base.errors import InputError
from mobex.core.effects import TAIL
from mobex.core.fitting import Fit
from mobex.core.policies import Policy
from mobex.estimators.basis.model import BasisModel
from mobex.estimators.basis.ridge import Ridge
from mobex.estimators.linear import Regression, varies, whitening

# kT and kY: with the exposures and with the outcome, in multiples of a covariate's.
Strength = tuple[float, float]


class Confounder(NamedTuple):
    """The partial R^2 of U with the exposures (RT) and with the outcome (RY).

    Both constructors are for U that is kT and kY times as strong as a covariate, which has
    a = d' Sigma^-1 d with the exposures, and the partial R^2 y with the outcome.
    """

    with_exposures: float
    with_outcome: float

    @classmethod
    def benchmark(cls, a: float, y: float, strength: Strength = (1.0, 1.0)) -> Confounder:
        """The covariate's own values, scaled up: RT = kT a / (1 + kT a), and RY = kY y."""
        k_exposures, k_outcome = _checked(strength)
        return cls(k_exposures * a / (1 + k_exposures * a), min(1.0, k_outcome * y))

    @classmethod
    def bound(cls, a: float, y: float, strength: Strength = (1.0, 1.0)) -> Confounder:
        """Cinelli and Hazlett's: RT = kT a, and RY = (sqrt kY + sqrt z)^2 / (1 - z) y / (1 - y).

        Here z = kT a^2 / (1 + a - kT a). From kT a = 1 on there is no bound, and both are one.
        """
        k_exposures, k_outcome = _checked(strength)
        if (with_exposures := k_exposures * a) >= 1:
            return cls(1.0, 1.0)
        z = with_exposures * a / (1 + a - with_exposures)
        inflation = (np.sqrt(k_outcome) + np.sqrt(z)) ** 2 / (1 - z)
        return cls(with_exposures, min(1.0, inflation * y / (1 - y)))

    def gamma(self, residual_sd: float) -> float:
        """The most that U can add to the outcome: s sqrt(RY / (1 - RT))."""
        if self.with_exposures == 1:
            return np.inf
        return residual_sd * np.sqrt(self.with_outcome / (1 - self.with_exposures))

    def largest_bias(self, residual_sd: float, distance: float) -> float:
        return self.gamma(residual_sd) * np.sqrt(self.with_exposures) * distance


def _checked(strength: Strength) -> Strength:
    if not all(0 <= value < np.inf for value in strength):
        raise InputError("A confounder's strength must be a number from zero up.")
    return strength


def robustness_value(estimate: float, residual_sd: float, distance: float) -> float:
    """The partial R^2, with exposures and outcome alike, that could explain the estimate away."""
    f = abs(estimate) / (residual_sd * distance)
    return (np.sqrt(f**4 + 4 * f**2) - f**2) / 2


def bias_draws(
    rng: np.random.Generator,
    d: np.ndarray,
    step: np.ndarray,
    confounder: Confounder,
    gamma: float,
    n: int,
    size: tuple[int, ...],
) -> np.ndarray:
    """gamma delta' Sigma^-1 step under the paper's priors; d and step are whitened."""
    scale = np.sqrt(confounder.with_exposures / (d @ d)) if d.any() else 0.0
    along = scale * rng.normal(d @ step, np.linalg.norm(step) / np.sqrt(n), size)
    return rng.uniform(-gamma, gamma, size) * along


def widening(sd: float, biases: np.ndarray) -> float:
    """How far each end of a normal 95% interval moves out, when a bias of either sign is added.

    Solved, where the quantiles of simulated sums could by chance narrow as the bias grows.
    """

    def tail(margin: float) -> float:
        return (ndtr((biases - margin) / sd) + ndtr((-biases - margin) / sd)).mean() - 2 * TAIL

    plain = -ndtri(TAIL) * sd
    return max(0.0, brentq(tail, 0, 2 * plain + np.abs(biases).max()) - plain) if sd else 0.0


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

        ridge = Ridge.of(basis.model, basis.trace)
        self.outcome_weights = ridge.outcome_weights(contrast)
        # All in whitened coordinates, where Sigma is the identity.
        self.mean_step = contrast.shares @ (contrast.after.stacked() / spread - exposures) @ whiten
        self.basis_step = self.outcome_weights @ residuals @ whiten
        # Without the propensity score, which would stand in for a covariate that is left out.
        with_all = ridge.outcome_weights(contrast, design.covariates)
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
            moved = (ridge.outcome_weights(contrast, others) - with_all) @ design.outcome
            rows.append((name, self.d[name] @ self.d[name], y, moved))
        self.table = pd.DataFrame(rows, columns=["covariate", "a", "y", "moves_estimate"])
        self.table = self.table.sort_values(
            "moves_estimate", key=abs, ascending=False, ignore_index=True
        )

    def step(self, fit: Fit) -> np.ndarray:
        """The mean shift of T as the estimator sees it, whitened; its length is D."""
        return self.basis_step if isinstance(fit.model, BasisModel) else self.mean_step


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
