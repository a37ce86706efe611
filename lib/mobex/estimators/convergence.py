"""Whether chains can be trusted, by ArviZ's rank-normalised diagnostics."""

from typing import NamedTuple

import numpy as np

# The limits of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
LARGEST_R_HAT = 1.01
SMALLEST_ESS = 400


class Diagnostics(NamedTuple):
    """Both are NaN for a quantity that is the same in every draw."""

    ess: float
    r_hat: float

    @classmethod
    def of(cls, draws: np.ndarray) -> Diagnostics:
        """From (chains, draws)."""
        # Here, so that importing mobex does not wait for it.
        import arviz

        if np.ptp(draws) == 0:
            return cls(np.nan, np.nan)
        # R-hat compares chains, so a lone one is cut in two.
        several = draws if len(draws) > 1 else draws[0, draws.size % 2 :].reshape(2, -1)
        return cls(float(arviz.ess(draws)), float(arviz.rhat(several)))

    def converged(self, with_margin: bool = False) -> bool:
        """The margin allows for a similar quantity's diagnostics coming out a little worse."""
        ess, r_hat = (
            (1.3 * SMALLEST_ESS, LARGEST_R_HAT - 0.001)
            if with_margin
            else (SMALLEST_ESS, LARGEST_R_HAT)
        )
        return not (self.ess < ess or self.r_hat > r_hat)
