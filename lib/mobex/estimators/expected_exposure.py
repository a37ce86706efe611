"""The exposure that an area's covariates would lead one to expect: a propensity score.

A curve for each covariate misses their interactions. Those confound only as far as they predict
exposure, so one more column takes up much of them (Hahn, Murray and Carvalho, 2020).
"""

import numpy as np
from cachetools import LRUCache, cached

from mobex.base.digests import digest
from mobex.estimators import boosting
from mobex.estimators.design import TIME_AT_HOME, Design
from mobex.estimators.linear import standardised, varies

# With fewer areas, trees find little that the curves have not.
FEWEST_AREAS = 1000
FOLDS = 3
BOOSTING = {"max_depth": 5, "max_iter": 40, "learning_rate": 0.2, "early_stopping": False}


def is_worthwhile(areas: int, covariates: int) -> bool:
    return areas >= FEWEST_AREAS and covariates > 1


def expected_exposure(design: Design) -> np.ndarray:
    """One column, for the mean of the standardised exposures at home; or none, in a small study.

    Time at home plays no part, so that the models with and without mobility share it.
    """
    covariates = design.covariates[:, [name != TIME_AT_HOME for name in design.covariate_names]]
    covariates, order = covariates[:, varies(covariates)], design.order
    if not is_worthwhile(*covariates.shape):
        return np.zeros((len(order), 0))
    exposure = standardised(design.observed.home).mean(axis=1)
    return _cross_fitted(covariates[order], exposure[order])[design.rank, None]


@cached(LRUCache(48), key=digest)
def _cross_fitted(covariates: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """No area's own exposure is in its prediction, or else that would hold a part of the effect."""
    bins = boosting.Bins(covariates)(covariates)
    predicted = np.empty(len(exposure))
    for fold in range(FOLDS):
        held = np.arange(len(exposure)) % FOLDS == fold
        predicted[held] = boosting.Trees(BOOSTING, bins[~held], exposure[~held])(bins[held])
    return predicted
