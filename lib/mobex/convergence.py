"""Whether chains can be trusted, by ArviZ's rank-normalised diagnostics."""

import warnings
from functools import cache
from types import ModuleType
from typing import NamedTuple

import numpy as np

# The limits of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
LARGEST_R_HAT = 1.01
SMALLEST_ESS = 400


@cache
def arviz() -> ModuleType:
    """ArviZ, on first use: it takes seconds to import, and 0.x announces its successor."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        import arviz
    return arviz


class Diagnostics(NamedTuple):
    """Both are NaN for a quantity that is the same in every draw."""

    ess: float
    r_hat: float

    @classmethod
    def of(cls, draws: np.ndarray) -> "Diagnostics":
        """From (chains, draws)."""
        if np.ptp(draws) == 0:
            return cls(np.nan, np.nan)
        # R-hat compares chains, so a lone one is cut in two.
        several = draws if len(draws) > 1 else draws[0, draws.size % 2 :].reshape(2, -1)
        return cls(float(arviz().ess(draws)), float(arviz().rhat(several)))

    def converged(self, margin: float = 1.0) -> bool:
        """With a `margin` above one, the limits are that much stricter."""
        return not (
            self.ess < SMALLEST_ESS * margin or self.r_hat > 1 + (LARGEST_R_HAT - 1) / margin
        )

    @property
    def warning(self) -> str:
        return (
            ""
            if self.converged()
            else f"not converged (R-hat {self.r_hat:.3f}, ESS {self.ess:.0f})"
        )
