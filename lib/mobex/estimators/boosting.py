"""Boosted trees from scikit-learn, which come out the very same after a change of units."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from mobex.estimators.bart.binning import Binning

MOST_BINS = 255


class Bins:
    """Quantile bins of each column, fitted once and then applied to any values."""

    def __init__(self, columns: np.ndarray) -> None:
        self._binnings = [Binning(column) for column in columns.T]

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        pairs = zip(self._binnings, columns.T, strict=True)
        return np.transpose([binning(column).clip(max=MOST_BINS - 1) for binning, column in pairs])


class Trees:
    """Fitted in single precision, where the rounding errors of a change of units vanish."""

    def __init__(
        self, options: Mapping[str, object], *data: np.ndarray, **validation: np.ndarray
    ) -> None:
        """`data` is the bins, the target and any weights; `validation` is as scikit-learn's."""
        from sklearn.ensemble import HistGradientBoostingRegressor

        self._trees = HistGradientBoostingRegressor(**options, max_bins=MOST_BINS, random_state=0)
        single = {name: values.astype(np.float32) for name, values in validation.items()}
        with _one_thread():
            self._trees.fit(*(values.astype(np.float32) for values in data), **single)

    def __call__(self, bins: np.ndarray) -> np.ndarray:
        with _one_thread():
            return self._trees.predict(bins)


_thread_pools = cache(ThreadpoolController)


def _one_thread() -> AbstractContextManager[object]:
    """Trees this small lose more to OpenMP's threads than they gain."""
    return _thread_pools().limit(limits=1, user_api="openmp")
