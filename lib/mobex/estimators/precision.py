"""Precision weights: a small area's rate is noisier than a large one's."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from mobex.base.errors import InputError
from mobex.estimators.broad_patterns import patterns
from mobex.estimators.design import Design
from mobex.estimators.linear import Regression

MOST_ROUNDS = 40
# The fit has converged once a round moves no weight by more than this share of itself.
TOLERANCE = 0.02
# Values of log(b / a) to search among, for noise with a median of one.
LOG_RATIOS = np.arange(-21.0, 22.0, 3.0)


def _variances(log_ratio: float, noise: np.ndarray) -> np.ndarray:
    return expit(-log_ratio) + expit(log_ratio) * noise


def _likeliest_log_ratio(squares: np.ndarray, noise: np.ndarray) -> float:
    """log(b / a), for normal errors of variance a + b noise whose squares are given.

    With the overall scale at its best, the deviance is mean(log v) + log mean(squares / v). Its
    minimum is where reweighted least squares on the squares would end, if that did not oscillate.
    """

    def deviance(log_ratio: float) -> float:
        variances = _variances(log_ratio, noise)
        return np.log(variances).mean() + np.log((squares / variances).mean())

    def slope(log_ratio: float) -> float:
        variances = _variances(log_ratio, noise)
        scaled = squares / variances
        return ((noise - 1) / variances) @ (1 - scaled / scaled.mean())

    best = int(np.argmin([deviance(value) for value in LOG_RATIOS]))
    low, high = LOG_RATIOS[np.clip([best - 1, best + 1], 0, len(LOG_RATIOS) - 1)]
    return brentq(slope, low, high) if slope(low) < 0 < slope(high) else LOG_RATIOS[best]


def precision_weights(design: Design, columns: np.ndarray, wanted: bool = True) -> np.ndarray:
    """Weights of mean one, proportional to 1 / (a + b noise).

    a and b are fitted to the squared residuals of the outcome on `columns`. The weights are all
    one when they are not wanted or the noise is not known.
    """
    equal = np.ones(len(design.outcome))
    if not wanted or design.noise is None or np.ptp(design.noise) == 0:
        return equal
    if design.graph is not None:
        # Variation that spatial effects will explain is no part of the errors.
        columns = np.hstack([columns, patterns(design.graph.edges, len(equal))[1]])
    noise = design.noise / np.median(design.noise)
    outcome = (design.outcome - design.outcome.mean()) / design.outcome.std()
    # Equal weights would be a poor start: one tiny area's rate could bend the whole first fit.
    log_ratio, damping, last_step = 0.0, 1.0, 0.0
    for _ in range(MOST_ROUNDS):
        weights = _weights(log_ratio, noise)
        regression = Regression(columns, weights, design.levels)
        # A row that has a column to itself is fitted exactly, and says nothing of the variance.
        free = regression.leverage() < 1 - 1e-7
        squares = regression.adjusted_residuals(outcome)[free] ** 2
        if squares.sum() < 1e-20 * len(outcome):
            return equal
        likeliest = _likeliest_log_ratio(squares, noise[free])
        step = likeliest - log_ratio
        if step * last_step < 0:
            damping /= 2
        log_ratio, last_step = log_ratio + damping * step, step
        if np.abs(np.log(_weights(log_ratio, noise) / weights)).max() < TOLERANCE:
            return _weights(log_ratio, noise)
    raise InputError(
        "The fit of each area's variance to its population did not converge. Leave out the "
        "smallest areas with `restrict.min_population`, or set `precision_weights` to false."
    )


def _weights(log_ratio: float, noise: np.ndarray) -> np.ndarray:
    precisions = 1 / _variances(log_ratio, noise)
    return precisions / precisions.mean()
