"""Whether chains can be trusted, by ArviZ's rank-normalised diagnostics."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

# The limits of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
LARGEST_R_HAT = 1.01
SMALLEST_ESS = 400


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """The normal quantile of (rank - 3/8) / (count + 1/4). Ties share their mean rank."""
    _, position, ties = np.unique(values, return_inverse=True, return_counts=True)
    ranks = ties.cumsum() - (ties - 1) / 2
    return ndtri((ranks - 3 / 8) / (values.size + 1 / 4))[position]


class Diagnostics(NamedTuple):
    """Both are NaN for a quantity that is the same in every draw."""

    ess: float
    r_hat: float

    @classmethod
    def of(cls, draws: np.ndarray) -> Diagnostics:
        """From (chains, draws)."""
        # Here, so that importing mobex does not wait for it.
        import arviz

        if not np.ptp(draws) > 0:
            return cls(np.nan, np.nan)
        if len(draws) == 1:
            # R-hat compares chains, so a lone one is cut in two.
            two = draws[0, draws.size % 2 :].reshape(2, -1)
            return cls(float(arviz.ess(draws)), float(arviz.rhat(two)))
        # ArviZ's defaults give the same numbers, but spend most of their time on ranking.
        half = draws.shape[1] // 2
        halves = np.vstack([draws[:, :half], draws[:, draws.shape[1] - half :]])
        bulk, tails = _normal_scores(halves), _normal_scores(abs(halves - np.median(halves)))
        r_hat = max(float(arviz.rhat(scores, method="identity")) for scores in (bulk, tails))
        return cls(float(arviz.ess(bulk, method="identity")), r_hat)

    def converged(self, with_margin: bool = False) -> bool:
        """The margin allows for a similar quantity's diagnostics coming out a little worse."""
        ess, r_hat = (
            (1.3 * SMALLEST_ESS, LARGEST_R_HAT - 0.001)
            if with_margin
            else (SMALLEST_ESS, LARGEST_R_HAT)
        )
        return not (self.ess < ess or self.r_hat > r_hat)
