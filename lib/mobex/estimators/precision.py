"""Precision weights: a small area's rate is noisier than a large one's."""

import numpy as np
from scipy.optimize import nnls

from mobex.estimators.broad_patterns import patterns
from mobex.estimators.design import Design
from mobex.estimators.linear import Regression

MEAN_ROUNDS = 3
VARIANCE_ROUNDS = 8


def precision_weights(design: Design, columns: np.ndarray, wanted: bool = True) -> np.ndarray:
    """Weights of mean one, proportional to 1 / (a + b noise).

    a and b are fitted to the squared residuals of the outcome on `columns`. The weights are all
    one when they are not wanted or the noise is not known.
    """
    weights = np.ones(len(design.outcome))
    if not wanted or design.noise is None:
        return weights
    if design.graph is not None:
        # Variation that spatial effects will explain is no part of the errors.
        columns = np.hstack([columns, patterns(design.graph.edges, len(weights))[1]])
    terms = np.column_stack([weights, design.noise / np.median(design.noise)])
    outcome = (design.outcome - design.outcome.mean()) / design.outcome.std()
    for _ in range(MEAN_ROUNDS):
        squares = Regression(columns, weights, design.levels).adjusted_residuals(outcome) ** 2
        if squares.mean() < 1e-20:
            break
        for _ in range(VARIANCE_ROUNDS):
            # The SD of a squared residual is proportional to its mean, hence these row weights.
            weights = 1 / (terms @ nnls(terms * weights[:, None], squares * weights)[0])
        weights /= weights.mean()
    return weights
