"""Estimates with and without spatial effects (appendix H, figure 12)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from mobex.core.cross_section import CrossSection
from mobex.core.designs import MODELS
from mobex.core.fitting import Fit
from mobex.estimators.design import adjacency
from mobex.study.study import Study


def _series(spatial: bool, mobility: bool, variant: str) -> str:
    words = ["spatial" if spatial else "independent areas"]
    if variant != "main":
        words.append(variant)
    elif not mobility:
        words.append(MODELS[False])
    return ", ".join(words)


def labelled(spatial: pd.DataFrame) -> pd.DataFrame:
    """With each row's model in words, as the `series`."""
    labels = spatial[["spatial", "mobility", "variant"]].itertuples(index=False)
    return spatial.assign(series=[_series(*row) for row in labels])


def morans_i(values: np.ndarray, edges: np.ndarray) -> tuple[float, float]:
    """The correlation between neighbours, and its z-score under independence and normality."""
    size, centred, total = len(values), values - values.mean(), 2 * len(edges)
    statistic = size / len(edges) * centred[edges].prod(axis=1).sum() / (centred @ centred)
    squares = 4 * (np.bincount(edges.ravel()) ** 2).sum()
    second_moment = (2 * size**2 * total - size * squares + 3 * total**2) / (
        (size**2 - 1) * total**2
    )
    expected = -1 / (size - 1)
    return float(statistic), float((statistic - expected) / np.sqrt(second_moment - expected**2))


def residual_correlation(study: Study, fits: Sequence[Fit]) -> pd.DataFrame:
    """Moran's I of the weighted residuals, for each outcome model with mobility."""
    rows = []
    for fit in (fit for fit in fits if fit.is_sampled and fit.mobility is True):
        assert fit.data.graph is not None
        residuals = (fit.units["residual"] * fit.units["weight"] ** 0.5).to_numpy()
        statistic, z = morans_i(residuals, fit.data.graph.edges)
        scales = {"residual SD": "sigma", "spatial SD": "sigma_spatial"}
        rows.append(
            {
                "estimator": fit.estimator,
                "model": _series(fit.spatial, True, fit.variant),
                "Moran's I": statistic,
                "z": z,
            }
            | {
                label: study.scale.factor * float(fit.posterior[name].mean())
                for label, name in scales.items()
                if name in fit.posterior
            }
            | fit.data.behind()
        )
    return pd.DataFrame(rows)


def graph_summary(data: CrossSection) -> pd.DataFrame:
    if data.graph is None:
        return pd.DataFrame()
    count, component = connected_components(adjacency(data.graph.edges, len(data)))
    islands, edges = int((np.bincount(component) == 1).sum()), len(data.graph.edges)
    summary = {"areas": len(data), "mean number of neighbours": 2 * edges / len(data)}
    return pd.DataFrame([summary | {"connected components": count - islands, "islands": islands}])


def effects_by_area(study: Study, fit: Fit) -> pd.DataFrame:
    """The posterior mean of u for all the study's areas, which is missing for those left out."""
    data = fit.data
    people = np.inf if data.population is None else data.population
    own = {
        "estimate": fit.units["spatial_effect"],
        "contributors": data.outcome != 0,
        "people": people,
    }
    areas = study.selection(data.year, data.name).all_areas().units.rename("unit")
    return (
        pd.DataFrame(own)
        .astype(float)
        .reindex(areas)
        .assign(estimator=fit.estimator, year=data.year)
    )
