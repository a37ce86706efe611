"""Predictors as bytes: each value's quantile bin, so that a rule is one byte comparison."""

import numpy as np

BINS = 256


class Binning:
    """The cuts of one predictor, halfway between neighbouring observed values."""

    def __init__(self, values: np.ndarray) -> None:
        self.centre, self.scale = values.mean(), values.std() or 1.0
        ordered = np.sort(self._snapped(values))
        distinct = np.unique(ordered)
        below = np.arange(len(distinct) - 1)
        if len(distinct) > BINS:
            quantiles = ordered[np.arange(1, BINS) * len(ordered) // BINS]
            below = np.unique(np.searchsorted(distinct, quantiles).clip(max=len(distinct) - 2))
        self.cuts = (distinct[below] + distinct[below + 1]) / 2

    def _snapped(self, values: np.ndarray) -> np.ndarray:
        # Rounding makes ties the same in any units: an average of equal values is not exact.
        return np.rint((values - self.centre) / self.scale * 2**26)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.cuts, self._snapped(values)).astype(np.uint8)
