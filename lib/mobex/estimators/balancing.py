"""Weights that make the observed units resemble the shifted ones."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp

from mobex.estimators.linear import weighted_gram, whitening

# In SDs of each feature.
TOLERANCE = 1e-6


def _newton(
    value_and_slope: Callable[[np.ndarray], tuple[float, np.ndarray]],
    curvature: Callable[[np.ndarray], np.ndarray],
    size: int,
    callback: Callable[[np.ndarray], None] | None = None,
) -> np.ndarray:
    """Where a convex function is least."""
    return minimize(
        value_and_slope,
        np.zeros(size),
        jac=True,
        hess=curvature,
        method="trust-exact",
        callback=callback,
        options={"gtol": 1e-9, "maxiter": 100},
    ).x


def balance(features: np.ndarray, target: np.ndarray, shares: np.ndarray) -> np.ndarray | None:
    """w proportional to exp(features' lambda), with the means on target.

    shares @ w is 1. None when no positive weights reach the target. Features have an SD near one.
    """
    gaps = features - target
    whitened = gaps @ whitening(weighted_gram(gaps, shares))
    log_shares = np.log(shares)

    def tilt(multipliers: np.ndarray) -> tuple[float, np.ndarray]:
        scores = whitened @ multipliers + log_shares
        total = logsumexp(scores)
        return total, np.exp(scores - total)

    def dual(multipliers: np.ndarray) -> tuple[float, np.ndarray]:
        value, tilted = tilt(multipliers)
        return value, tilted @ whitened

    def curvature(multipliers: np.ndarray) -> np.ndarray:
        tilted = tilt(multipliers)[1]
        mean = tilted @ whitened
        return weighted_gram(whitened, tilted) - np.outer(mean, mean)

    def stop_if_infeasible(multipliers: np.ndarray) -> None:
        # The dual's minimum is minus the weights' divergence from the shares, which is bounded.
        if tilt(multipliers)[0] < log_shares.min():
            raise StopIteration

    tilted = tilt(_newton(dual, curvature, whitened.shape[1], stop_if_infeasible))[1]
    return tilted / shares if np.abs(tilted @ gaps).max() < TOLERANCE else None


def logistic_odds(observed: np.ndarray, shifted: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The paper's weights: the odds of "shifted" by logistic regression, with shares @ w = 1."""
    copies = np.vstack([observed, shifted])
    copies -= copies.mean(axis=0)
    copies = copies @ whitening(copies.T @ copies / len(copies))
    copies = np.column_stack([np.ones(len(copies)), copies])
    signed, weights = copies * np.repeat([-1, 1], len(shares))[:, None], np.tile(shares, 2)

    def loss(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        margins = signed @ slopes
        return -weights @ log_expit(margins), -(weights * expit(-margins)) @ signed

    def curvature(slopes: np.ndarray) -> np.ndarray:
        fitted = expit(signed @ slopes)
        return weighted_gram(signed, weights * fitted * (1 - fitted))

    log_odds = copies[: len(shares)] @ _newton(loss, curvature, copies.shape[1])
    odds = np.exp(log_odds - log_odds.max())
    return odds / (shares @ odds)
