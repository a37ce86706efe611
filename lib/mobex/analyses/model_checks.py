"""Whether the basis model fits."""

import arviz
import numpy as np
import pandas as pd
from scipy import stats

from mobex.analyses.linearised import Linearised
from mobex.analyses.spatial import morans_i
from mobex.core.cross_section import FEWEST_SHOWN
from mobex.core.policies import Policy
from mobex.study.study import Study

AREAS_IN_A_BIN, INFLUENTIAL_SHARE = 30, 0.01
MOST_BINS, REPLICATES = 20, 200


def _standardised(main: Linearised, residuals: np.ndarray) -> np.ndarray:
    """Weighted, and with an SD of one; `residuals` is (..., units)."""
    weighted = residuals * np.sqrt(main.fit.units["weight"].to_numpy())
    return weighted / weighted.std(axis=-1, keepdims=True)


def binned_residuals(study: Study, main: Linearised) -> pd.DataFrame:
    """The mean and SD of the residuals in groups of areas, ordered by each variable `against`."""
    data, units = main.fit.data, main.fit.units
    fitted = study.scale.factor * (data.outcome - units["residual"] - units["spatial_effect"])
    variables = {f"Fitted {study.scale.label}": fitted, "Population": data.population}
    variables |= {study.label(name): values for name, values in data.home.items()}
    residuals, rows = _standardised(main, main.residuals), []
    count = int(np.clip(len(data) // AREAS_IN_A_BIN, 1, MOST_BINS))
    for name, values in variables.items():
        for areas in [] if values is None else np.array_split(np.argsort(values.to_numpy()), count):
            own, place = residuals[areas], {"against": name, "value": values.iloc[areas].mean()}
            summary = {"mean": own.mean(), "error": stats.sem(own), "sd": own.std()}
            rows.append(place | summary | data.behind(areas))
    return pd.DataFrame(rows)


def most_influential(main: Linearised, policy: Policy) -> pd.Series:
    """By how much each of the top areas moves the estimate. Keep this out of a report."""
    values = pd.Series(main.influence(policy), main.fit.data.units)
    count = max(FEWEST_SHOWN, round(INFLUENTIAL_SHARE * len(values)))
    return values.sort_values(key=lambda values: -values.abs()).head(count)


def influence(main: Linearised, policy: Policy) -> pd.DataFrame:
    """One row on those areas together."""
    data, top = main.fit.data, most_influential(main, policy)
    row = {"areas": len(top), "share_of_areas": len(top) / len(data)}
    row["share_of_noise"] = (top**2).sum() / (main.influence(policy) ** 2).sum()
    if data.population is not None:
        row["relative_size"] = data.population[top.index].mean() / data.population.mean()
    return pd.DataFrame([row | data.behind(data.units.get_indexer(top.index))])


def predictive(main: Linearised) -> np.ndarray:
    """Residuals as (data sets, units): first the real ones, then those that the model simulates."""
    replicated = main.ridge.replicated_residuals(np.random.default_rng(main.fit.seed), REPLICATES)
    return _standardised(main, np.vstack([main.residuals, replicated]))


def predictive_checks(main: Linearised, values: np.ndarray) -> pd.DataFrame:
    """Each statistic as observed, and the range that holds 95% of its simulated values."""
    graph = main.fit.data.graph
    statistics = {
        "skewness": stats.skew(values, axis=1),
        "heavy tails (excess kurtosis)": stats.kurtosis(values, axis=1),
    }
    if graph is not None:
        statistics["neighbours alike (Moran's I)"] = np.array(
            [morans_i(row, graph.edges)[0] for row in values]
        )
    rows = []
    for name, found in statistics.items():
        lower, upper = arviz.hdi(found[1:], prob=0.95)
        fits = "yes" if lower <= found[0] <= upper else "no"
        rows.append(
            {
                "statistic": name,
                "observed": found[0],
                "simulated_from": lower,
                "to": upper,
                "fits": fits,
            }
        )
    return pd.DataFrame(rows).assign(**main.fit.data.behind())


def predictive_shape(values: np.ndarray) -> pd.DataFrame:
    """The density of the residuals by bin, as observed and over the simulations."""
    edges = np.linspace(-4, 4, 25)
    counts = np.array([np.histogram(row.clip(-3.9, 3.9), edges)[0] for row in values])
    shares = counts / values.shape[1]
    lower, upper = np.quantile(shares[1:], [0.025, 0.975], axis=0)
    return pd.DataFrame(
        {
            "residual": (edges[1:] + edges[:-1]) / 2,
            "observed": shares[0],
            "contributors": counts[0],
            "lower": lower,
            "upper": upper,
        }
    )
