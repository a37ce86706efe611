"""Figures of sensitivity to confounding and to errors in mobility."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.ticker import MaxNLocator

from mobex.analyses.noisy_mobility import KINDS
from mobex.plots.chart import Chart, figure
from mobex.plots.theme import INK, colour_of
from mobex.study.study import Study

# For the covariates that come first. Their dots lie too close together for labels beside them.
MARKERS = ("D", "s", "^")


@figure
def confounding_contours(study: Study, confounders: pd.DataFrame) -> Chart:
    """From `Sensitivity.by_covariate`: the estimate after the largest bias towards zero."""
    first = confounders.iloc[0]
    name, estimate = f"{first['estimator']}, {first['exposures']}", first["estimate"]
    chart = Chart(study, f"Contours of the confounded estimate: {name}", 4.4, width=7)
    axes = chart.subplots()
    points = confounders[["with_exposures", "with_outcome"]].to_numpy()
    limits = np.clip(1.25 * points.max(axis=0, initial=0.1), None, 0.99)
    x, y = np.meshgrid(*(limit * np.linspace(0, 1, 80) ** 2 for limit in limits))
    bias = first["bias_scale"] * np.sqrt(x * y / (1 - x))
    adjusted = study.scale.factor * (estimate - np.sign(estimate) * bias)
    levels = np.array(MaxNLocator(7).tick_values(*np.quantile(adjusted, [0.05, 0.95])))
    lines = axes.contour(x, y, adjusted, levels[levels != 0], colors="#999999", linewidths=0.8)
    axes.clabel(lines, fmt="%g", fontsize="small")
    if adjusted.min() < 0 < adjusted.max():
        axes.clabel(axes.contour(x, y, adjusted, [0], colors=INK, linewidths=1.8), fmt="%g")
    dots: dict[str, Any] = {"color": colour_of(first["estimator"]), "zorder": 3, "clip_on": False}
    if len(others := points[len(MARKERS) :]):
        axes.scatter(*others.T, s=12, label="other covariates", **dots)
    for marker, covariate, point in zip(MARKERS, confounders["covariate"], points, strict=False):
        axes.scatter(*point, marker=marker, edgecolor=INK, label=covariate, **dots)
    chart.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    axes.set(title=f"{name}: {study.scale.label} after the largest bias")
    axes.set(
        xlabel="Confounder's partial R² with the exposures", ylabel="Partial R² with the outcome"
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.grid(False)
    return chart


@figure
def noisy_mobility(study: Study, replicates: pd.DataFrame) -> Chart:
    """Figure 16: the estimates under each level of noise, against the one without."""
    chart = Chart(
        study, "The estimate with noise in time at home, in exposure away, and in both", 3.4
    )
    values = replicates.assign(estimate=replicates["estimate"] * study.scale.factor)
    for axes, kind in zip(chart.panels(len(KINDS), sharey=True), KINDS, strict=True):
        rows = values[values["noise_in"] == kind]
        sns.boxplot(
            rows,
            x="level",
            y="estimate",
            color=colour_of("basis"),
            fill=False,
            fliersize=2,
            width=0.5,
            ax=axes,
        )
        axes.axhline(
            values["estimate"].iloc[0],
            color=INK,
            linestyle="--",
            linewidth=1,
            label="without noise",
        )
        axes.set(
            title=f"Noise in {kind}",
            xlabel="Level of noise",
            ylabel=f"Change in {study.scale.label}",
        )
    chart.legend(*axes.get_legend_handles_labels(), loc="outside upper left")
    return chart
