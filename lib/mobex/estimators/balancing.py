"""Weights that make the observed units resemble the shifted ones."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from mobex.estimators.linear import whitening

# In SDs of each feature.
TOLERANCE = 1e-6


def balance(features: np.ndarray, target: np.ndarray, shares: np.ndarray) -> np.ndarray | None:
    """w proportional to exp(features' lambda), with the means on target.

    shares @ w is 1. None when no positive weights reach the target. Features have an SD near one.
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


def logistic_odds(observed: np.ndarray, shifted: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The paper's weights: the odds of "shifted" by logistic regression, with shares @ w = 1."""
    from sklearn.linear_model import LogisticRegression

    copies = np.vstack([observed, shifted])
    copies = copies @ whitening(np.atleast_2d(np.cov(copies, rowvar=False)))
    regression = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8)
    regression.fit(copies, np.repeat([0, 1], len(shares)), np.tile(shares * len(shares), 2))
    log_odds = regression.decision_function(copies[: len(shares)])
    odds = np.exp(log_odds - log_odds.max())
    return odds / (shares @ odds)
