"""Estimates with and without spatial effects (notebook 10; appendix H, figure 12)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from mobex import display, effects
from mobex.analyses import availability, findings, positivity
from mobex.estimators.design import adjacency
from mobex.fitting import Fit
from mobex.simulate.truth import true_effect
from mobex.study.study import Study

# By (spatial, mobility).
SERIES = {
    (True, True): "spatial",
    (False, True): "independent areas",
    (True, False): "spatial, without mobility",
}


def fit_models(study: Study, year: int | None, estimator: str = "all") -> list[Fit]:
    """For the headline exposures, whatever the study's `spatial` says."""
    return [
        study.fit(year, name, spatial=spatial, mobility=mobility)
        for name in availability.estimators(study, "spatial", estimator)
        for spatial, mobility in SERIES
    ]


def estimate(study: Study, fits: Sequence[Fit]) -> pd.DataFrame:
    shift = study.shift()
    frames = [
        positivity.with_warnings(fit.effects(shift), fit, shift).assign(
            **true_effect(study, fit.data.year, shift)
        )
        for fit in fits
    ]
    return effects.combined(frames, "spatial")


def labelled(spatial: pd.DataFrame) -> pd.DataFrame:
    keys = zip(spatial["spatial"], spatial["mobility"], strict=True)
    return spatial.assign(series=[SERIES[key] for key in keys])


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
                "model": SERIES[fit.spatial, True],
                "Moran's I": statistic,
                "z": z,
            }
            | {
                label: study.scale.factor * float(fit.posterior[name].mean())
                for label, name in scales.items()
                if name in fit.posterior
            }
        )
    return pd.DataFrame(rows)


def describe_graph(study: Study, year: int | None) -> display.Shown:
    data = study.cross_section(year)
    if data.graph is None:
        return display.NOTHING
    count, component = connected_components(adjacency(data.graph.edges, len(data)))
    islands = int((np.bincount(component) == 1).sum())
    return display.say(
        f"The {len(data):,} areas have {2 * len(data.graph.edges) / len(data):.1f} neighbours on "
        f"average. Connected components: {count - islands}. Areas with no neighbour: {islands}."
    )


def describe(study: Study, spatial: pd.DataFrame) -> display.Shown:
    """For one year."""
    sentences = []
    for estimator, rows in labelled(spatial).groupby("estimator", sort=False):
        with_it, without = (rows.set_index("series").loc[SERIES[on, True]] for on in (True, False))
        apart = not with_it["lower"] <= without["estimate"] <= with_it["upper"]
        sentences.append(
            f"By {estimator}, the change in {study.scale.label} is "
            f"{findings.quote(study, with_it)} with neighbours allowed for, and "
            f"{findings.quote(study, without)} without."
            + " So large a move suggests that something regional confounds the effect."
            * (apart and pd.notna(with_it["estimate"]))
        )
    return display.say(*sentences)
