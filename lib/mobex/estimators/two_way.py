"""The field's usual model for a panel: a regression with a level for each area and each year."""

from typing import NamedTuple

import numpy as np

from mobex.base.errors import InputError
from mobex.estimators.linear import Regression

MOST_STEPS, TOLERANCE = 50, 1e-7


class TwoWay(NamedTuple):
    slopes: np.ndarray
    influence: np.ndarray  # (rows, slopes): what each row adds to their error
    parameters: int  # but for the areas' levels

    def clustered(self, clusters: np.ndarray) -> np.ndarray:
        """The slopes' covariance, for clusters of whole areas, numbered from 0."""
        sums = np.transpose([np.bincount(clusters, column) for column in self.influence.T])
        count, rows = len(np.unique(clusters)), len(clusters)
        return sums.T @ sums * count / (count - 1) * (rows - 1) / (rows - self.parameters)


def least_squares(
    outcome: np.ndarray,
    columns: np.ndarray,
    area: np.ndarray,
    period: np.ndarray,
    weights: np.ndarray | None = None,
) -> tuple[TwoWay, np.ndarray]:
    """The fit, and its residuals."""
    levels = Regression(np.equal.outer(period, np.unique(period)[1:]).astype(float), weights, area)
    within = levels.weighted_residuals(np.column_stack([columns, outcome]))
    scaled = within[:, :-1] / np.linalg.norm(columns - columns.mean(axis=0), axis=0)
    if np.linalg.svd(scaled, compute_uv=False).min() < 1e-7:
        raise InputError("exposure does not change within areas, apart from the years' levels")
    solver = np.linalg.pinv(within[:, :-1])
    slopes = solver @ within[:, -1]
    residuals = within[:, -1] - within[:, :-1] @ slopes
    found = TwoWay(slopes, (solver * residuals).T, columns.shape[1] + len(np.unique(period)))
    return found, residuals / levels.root_weights


def poisson(
    events: np.ndarray,
    offset: np.ndarray,
    columns: np.ndarray,
    area: np.ndarray,
    period: np.ndarray,
) -> TwoWay:
    """By iteratively reweighted least squares. Every area and year must have some event."""
    rates = np.bincount(area, events) / np.bincount(area, np.exp(offset))
    expected, slopes = rates[area] * np.exp(offset), np.zeros(columns.shape[1])
    for _ in range(MOST_STEPS):
        working = np.log(expected) - offset + events / expected - 1
        found, residuals = least_squares(working, columns, area, period, expected / expected.mean())
        expected = np.exp(working - residuals + offset)
        if np.abs((found.slopes - slopes) * columns.std(axis=0)).max() < TOLERANCE:
            return found
        slopes = found.slopes
    raise InputError("the Poisson regression did not converge")
