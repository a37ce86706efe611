"""Entropy balancing: the weights nearest to even under which some features have given means."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from mobex.estimators.linear import whitening

# In SDs of each feature.
TOLERANCE = 1e-6


def balance(features: np.ndarray, target: np.ndarray, shares: np.ndarray) -> np.ndarray | None:
    """w proportional to exp(features' lambda), with shares @ w = 1 and the means on target.

    None when no positive weights reach the target. The features have an SD near one.
    """
    gaps = features - target
    whitened = gaps @ whitening((gaps.T * shares) @ gaps)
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
        return (whitened.T * tilted) @ whitened - np.outer(mean, mean)

    def stop_if_infeasible(multipliers: np.ndarray) -> None:
        # The dual's minimum is minus the weights' divergence from the shares, which is bounded.
        if tilt(multipliers)[0] < log_shares.min():
            raise StopIteration

    solution = minimize(
        dual,
        np.zeros(whitened.shape[1]),
        jac=True,
        hess=curvature,
        method="trust-exact",
        callback=stop_if_infeasible,
        options={"gtol": 1e-9, "maxiter": 100},
    )
    tilted = tilt(solution.x)[1]
    return tilted / shares if np.abs(tilted @ gaps).max() < TOLERANCE else None
