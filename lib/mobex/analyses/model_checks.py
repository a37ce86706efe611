"""Whether the basis model fits (notebook 12). Nothing that is shown is one area's."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from mobex import disclosure, display
from mobex.analyses.linearised import Linearised
from mobex.analyses.spatial import morans_i
from mobex.analyses.specifications import influential_count
from mobex.convergence import arviz
from mobex.study.study import Study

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
    count = int(np.clip(len(data) // disclosure.AREAS_IN_A_POOL, 1, MOST_BINS))
    for name, values in variables.items():
        for areas in [] if values is None else np.array_split(np.argsort(values.to_numpy()), count):
            if disclosure.may_show(data, areas):
                own = residuals[areas]
                rows.append(
                    (name, values.iloc[areas].mean(), own.mean(), stats.sem(own), own.std())
                )
    return pd.DataFrame(rows, columns=["against", "value", "mean", "error", "sd"])


def influence(study: Study, main: Linearised) -> pd.Series:
    """By area, largest first. This tells of single areas' outcomes, so keep it out of a report."""
    values = pd.Series(study.scale.factor * main.influence(study.shift()), main.fit.data.units)
    return values.sort_values(key=lambda values: -values.abs())


def describe_influence(study: Study, main: Linearised) -> display.Shown:
    data, values = main.fit.data, influence(study, main)
    top = values.head(influential_count(data))
    size = ""
    if data.population is not None:
        ratio = data.population[top.index].mean() / data.population.mean()
        size = f" Their mean population is {ratio:.1f} times that of all areas."
    return display.say(
        f"The {len(top):,} most influential areas are {len(top) / len(values):.1%} of all, and "
        f"carry {(top**2).sum() / (values**2).sum():.0%} of the estimate's noise. Together they "
        f"move it by about {display.number(top.sum(), 2)} {study.scale.label}.{size}"
    )


def predictive(main: Linearised) -> xr.DataTree:
    """Residuals of the data, and of data that the fitted model simulates, in ArviZ's layout."""
    replicated = main.ridge.replicated_residuals(np.random.default_rng(main.fit.seed), REPLICATES)
    groups: dict[str, dict[str, tuple[object, np.ndarray]]] = {
        "observed_data": {"residual": ("unit", _standardised(main, main.residuals))},
        "posterior_predictive": {
            "residual": (("chain", "draw", "unit"), _standardised(main, replicated)[None])
        },
    }
    return xr.DataTree.from_dict({name: xr.Dataset(group) for name, group in groups.items()})


def predictive_checks(main: Linearised, tree: xr.DataTree) -> pd.DataFrame:
    """Each statistic as observed, and the range that holds 95% of its simulated values."""
    observed, replicated = (
        tree[group]["residual"].to_numpy() for group in ("observed_data", "posterior_predictive")
    )
    values, graph = np.vstack([observed, replicated[0]]), main.fit.data.graph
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
        draws = xr.Dataset({"statistic": (("chain", "draw"), found[None, 1:])})
        # The share's keyword differs between ArviZ's versions, but not its position.
        lower, upper = arviz().hdi(draws, 0.95)["statistic"].to_numpy()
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
    return pd.DataFrame(rows)


def predictive_shape(tree: xr.DataTree) -> pd.DataFrame:
    """The density of the residuals by bin, as observed and over the simulations."""
    edges = np.linspace(-4, 4, 25)
    observed, replicated = (
        tree[group]["residual"].to_numpy() for group in ("observed_data", "posterior_predictive")
    )
    counts = np.array(
        [np.histogram(row.clip(-3.9, 3.9), edges)[0] for row in [observed, *replicated[0]]]
    )
    shares = counts / len(observed)
    lower, upper = np.quantile(shares[1:], [0.025, 0.975], axis=0)
    shown = np.where(counts[0] >= disclosure.FEWEST, shares[0], np.nan)
    return pd.DataFrame(
        {
            "residual": (edges[1:] + edges[:-1]) / 2,
            "observed": shown,
            "lower": lower,
            "upper": upper,
        }
    )
