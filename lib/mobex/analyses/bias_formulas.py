"""The closed forms of sections 3 and 4, at a study's own time at home and correlations."""

import pandas as pd

from mobex.analyses import exposures
from mobex.simulate.bias_formulas import (
    Moments,
    attenuation,
    home_only,
    noisy_tau_bias,
    scaled_tau_bias,
    time_weighted,
)
from mobex.study.study import Study

__all__ = ["Moments", "attenuation", "for_study", "home_only", "scaled_tau_bias", "time_weighted"]


def for_study(study: Study, year: int | None) -> pd.DataFrame:
    """Each bias, in percent of an effect that is equal at home and away."""
    at_home = study.cross_section(year).time_at_home
    tau = Moments(at_home.mean(), at_home.var(ddof=0))
    rows = [
        {
            "exposure": row.exposure,
            "correlation": row.correlation,
            "ignoring mobility": 100 * (home_only(tau.mean, row.correlation, 1, 1) - 1),
            "true τ is half as large": 100 * scaled_tau_bias(tau, row.correlation, 0.5),
            "true τ is 1.5 times as large": 100 * scaled_tau_bias(tau, row.correlation, 1.5),
            "noise of SD 0.1 in τ, at worst": 100 * noisy_tau_bias(tau, 0.01),
        }
        for row in exposures.compare(exposures.by_area(study, year)).itertuples()
    ]
    return pd.DataFrame(rows)
