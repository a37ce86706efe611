"""Effects as journals quote them: a rate ratio, or else a difference, for a round amount."""

import pandas as pd

from mobex.core.fitting import Fit
from mobex.core.policies import Slope


def quoted(fit: Fit, slope: Slope) -> pd.DataFrame:
    """One row, in the columns of effects.csv."""
    is_rate = fit.data.rate_per is not None and fit.data.outcome.min() >= 0
    return fit.rate_ratios(slope) if is_rate else fit.effects(slope)
