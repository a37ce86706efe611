"""The nonlinear design of appendix E.1, for table 1 and for the general bias of section 3.2."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

ROWS = 50_000
TAU = stats.beta(30, 10)
BETWEEN_EXPOSURES, HOME_WITH_AWAY = 0.2, 0.5
# By model: the SDs of the noise in G and tau, and the estimate that the paper prints.
TABLE_1 = {
    "correct W, G and τ": (0, 0, 1.702),
    "W only": (None, None, 0.925),
    "light noise in τ": (0, 0.05, 1.703),
    "light noise in G": (0.2, 0, 1.704),
    "heavy noise in τ": (0, 0.2, 1.705),
    "heavy noise in G": (0.5, 0, 1.630),
    "light noise in both": (0.2, 0.05, 1.704),
    "heavy noise in both": (0.5, 0.2, 1.633),
}


def mean_outcome(home: np.ndarray, away: np.ndarray, tau: np.ndarray) -> np.ndarray:
    (w1, w2), (g1, g2) = home.T, away.T
    at_home = tau * w1 * w2 + np.sin(tau * w1)
    elsewhere = (1 - tau) * g1 * g2 + 0.8 * np.sin((1 - tau) * g1)
    return at_home + elsewhere + 0.1 * tau * (1 - tau) * w1 * g1


def expected_change(home: float, away: float) -> float:
    """The exact mean change in the outcome when every W and every G rises by these amounts."""

    def given(tau: float) -> float:
        products = tau * home**2 + (1 - tau) * away**2 + 0.1 * tau * (1 - tau) * home * away
        waves = [
            np.sin(s * step) * np.exp(-(s**2) / 2) for s, step in ((tau, home), (1 - tau, away))
        ]
        return products + waves[0] + 0.8 * waves[1]

    return float(TAU.expect(given))


class Sample(NamedTuple):
    home: np.ndarray
    away: np.ndarray
    tau: np.ndarray
    outcome: np.ndarray

    @classmethod
    def draw(cls, rng: np.random.Generator, rows: int, rho: float = HOME_WITH_AWAY) -> Sample:
        covariance = [[1, BETWEEN_EXPOSURES], [BETWEEN_EXPOSURES, 1]]
        home = rng.multivariate_normal([0, 0], covariance, rows)
        away = rho * home + np.sqrt(1 - rho**2) * rng.normal(size=home.shape)
        tau = TAU.rvs(rows, random_state=rng)
        return cls(home, away, tau, mean_outcome(home, away, tau) + rng.normal(size=rows))


def _boosted_effect(outcome: np.ndarray, exposures: np.ndarray, *fixed: np.ndarray) -> float:
    """The mean change that gradient boosting predicts when each exposure rises by one."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    model = HistGradientBoostingRegressor(
        max_iter=300, max_depth=4, early_stopping=False, random_state=0
    )
    observed, shifted = (np.column_stack([values, *fixed]) for values in (exposures, exposures + 1))
    model.fit(observed, outcome)
    return float((model.predict(shifted) - model.predict(observed)).mean(dtype=float))


def table_1(rows: int = ROWS, seed: int = 1) -> pd.DataFrame:
    """Our estimates beside the printed ones and the exact truth."""
    rng = np.random.default_rng(seed)
    sample, truth, results = Sample.draw(rng, rows), expected_change(1, 1), []
    for model, (away_noise, tau_noise, printed) in TABLE_1.items():
        if away_noise is None or tau_noise is None:
            estimate = _boosted_effect(sample.outcome, sample.home)
        else:
            away, tau = rng.normal(sample.away, away_noise), rng.normal(sample.tau, tau_noise)
            estimate = _boosted_effect(sample.outcome, np.hstack([sample.home, away]), tau)
        results.append((model, estimate, printed, truth))
    return pd.DataFrame(results, columns=["model", "ours", "printed", "truth"])


def general_bias(rows: int = ROWS, seed: int = 1) -> pd.DataFrame:
    """Section 3.2, by rho. A model of W alone expects G to follow by rho, not all the way."""
    rng, results = np.random.default_rng(seed), []
    for rho in (0.0, 0.25, 0.5, 0.75, 0.95):
        sample = Sample.draw(rng, rows, rho)
        estimate = _boosted_effect(sample.outcome, sample.home)
        oracle = (
            mean_outcome(sample.home + 1, sample.away + 1, sample.tau) - sample.outcome
        ).mean()
        results.append(
            ("home only", rho, expected_change(1, rho) - expected_change(1, 1), estimate - oracle)
        )
    return pd.DataFrame(results, columns=["series", "x", "formula", "simulated"])
