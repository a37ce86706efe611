"""How simulated mortality truly depends on pollution."""

import numpy as np
import pandas as pd

# For each component, in µg/m³: a typical level, and the deaths per 100 that one more unit adds
# there. The slopes are steeper than real ones, so that a few thousand ZIPs can show them.
COMPONENTS = pd.DataFrame(
    {"level": [0.7, 0.9, 1.0, 3.0, 2.2], "slope": [0.40, 0.20, 0.10, 0.08, 0.40]},
    index=["bc", "nh4", "no3", "om", "so4"],
)
TOTAL = "pm25"
SUSCEPTIBILITY = ["pct_dual", "mean_age"]
# The columns that the truth needs, whether or not a study uses them.
TRUE_CAUSES = [*COMPONENTS.index, *SUSCEPTIBILITY, TOTAL]
# People are outdoors more when they are away from home.
AWAY_FACTOR = 1.3


def _harm(exposure: np.ndarray) -> np.ndarray:
    """Zero at the typical levels, and slightly concave, as pollution's effects tend to be."""
    level, slope = COMPONENTS.to_numpy().T
    return (3 * level * np.log((2 + exposure / level) / 3)) @ slope


def excess_deaths(
    home: np.ndarray, away: np.ndarray, time_at_home: np.ndarray, covariates: pd.DataFrame
) -> np.ndarray:
    """Deaths per 100 from pollution, which is worse for poorer and older populations."""
    dual, age = covariates[SUSCEPTIBILITY].to_numpy().T
    poorer, older = np.tanh((dual - 13) / 8), np.tanh((age - 75.5) / 1.5)
    susceptibility = 1 + 0.3 * poorer + 0.2 * older
    time_away = 1 - time_at_home
    return susceptibility * (time_at_home * _harm(home) + time_away * AWAY_FACTOR * _harm(away))
