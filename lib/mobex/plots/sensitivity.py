"""Figures of sensitivity to confounding and to errors in mobility."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mobex.analyses.confounding import Bound
from mobex.analyses.noisy_mobility import KINDS
from mobex.analyses.sensitivity import Sensitivity
from mobex.plots.theme import ESTIMATOR_COLOURS, INK, Chart, figure
from mobex.study.study import Study

LABELLED = 3


@figure
def confounding_contours(study: Study, case: Sensitivity) -> Chart:
    """The estimate after the worst bias towards zero, by the confounder's two partial R^2."""
    name, estimate = f"{case.fit.estimator}, {case.fit.data.name}", case.effect.estimate
    chart = Chart(study, f"Contours of the confounded estimate: {name}", 4.0, width=7)
    axes = chart.subplots()
    points = np.array([bound[:2] for bound in case.bounds.values()]).reshape(-1, 2)
    limits = np.clip(1.25 * points.max(axis=0, initial=0.1), None, 0.99)
    x, y = np.meshgrid(*(limit * np.linspace(0, 1, 80) ** 2 for limit in limits))
    bias = np.vectorize(lambda a, b: case.worst_bias(Bound(a, b, False)))(x, y)
    adjusted = study.scale.factor * (estimate - np.sign(estimate) * bias)
    levels = np.array(MaxNLocator(7).tick_values(*np.quantile(adjusted, [0.05, 0.95])))
    lines = axes.contour(x, y, adjusted, levels[levels != 0], colors="#999999", linewidths=0.8)
    axes.clabel(lines, fmt="%g", fontsize="small")
    if adjusted.min() < 0 < adjusted.max():
        axes.clabel(axes.contour(x, y, adjusted, [0], colors=INK, linewidths=1.8), fmt="%g")
    axes.scatter(*points.T, color=ESTIMATOR_COLOURS[case.fit.estimator], zorder=3, clip_on=False)
    for covariate, point in list(zip(case.bounds, points, strict=True))[:LABELLED]:
        axes.annotate(
            covariate, tuple(point), xytext=(4, 5), textcoords="offset points", size="small"
        )
    axes.set(title=f"{name}: {study.scale.label} after the worst bias")
    axes.set(
        xlabel="Confounder's partial R² with the exposures", ylabel="Partial R² with the outcome"
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(False)
    return chart


@figure
def noisy_mobility(study: Study, replicates: pd.DataFrame) -> Chart:
    """Figure 16: the estimates under each level of noise, against the one without."""
    chart = Chart(study, "Box plots of the estimate under noise in tau, in G and in both", 3.4)
    values = replicates.assign(estimate=replicates["estimate"] * study.scale.factor)
    for axes, kind in zip(chart.panels(len(KINDS), sharey=True), KINDS, strict=True):
        rows = values[values["noise_in"] == kind]
        sns.boxplot(
            rows,
            x="level",
            y="estimate",
            color=ESTIMATOR_COLOURS["basis"],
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
