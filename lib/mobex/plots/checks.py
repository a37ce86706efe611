"""Figures of how well the model fits."""

import math

import pandas as pd

from mobex.plots.chart import Chart, figure
from mobex.plots.theme import INK, colour_of, plain_log_ticks
from mobex.study.study import Study


@figure
def residuals(study: Study, bins: pd.DataFrame) -> Chart:
    """From `model_checks.binned_residuals`."""
    groups = bins.groupby("against", sort=False)
    across = min(len(groups), 4)
    down = math.ceil(len(groups) / across)
    chart = Chart(study, "The mean and SD of residuals, in groups of areas", 0.7 + 2.1 * down)
    grid = chart.wrapped_panels(len(groups), across, sharey=True)
    colour = colour_of("basis")
    for axes, (name, rows) in zip(grid, groups, strict=True):
        for level in (0, 1):
            axes.axhline(level, color="#888888", linewidth=0.9)
        axes.errorbar(
            rows["value"],
            rows["mean"],
            2 * rows["error"],
            fmt="o",
            ms=2.5,
            lw=1,
            color=colour,
            label="mean, with 95% interval",
        )
        axes.plot(rows["value"], rows["sd"], "s", ms=2.5, color=INK, label="SD")
        axes.set(xlabel=name)
        if name == "Population" and rows["value"].max() > 20 * rows["value"].min():
            axes.set(xscale="log")
            plain_log_ticks(axes.xaxis)
    chart.label_rows("Standardised residual")
    chart.legend(*grid[0].get_legend_handles_labels(), loc="outside upper left", ncols=2)
    return chart


@figure
def predictive_shape(study: Study, shape: pd.DataFrame) -> Chart:
    """From `model_checks.predictive_shape`."""
    chart = Chart(study, "The distribution of the residuals, observed and simulated", 3.0, width=7)
    axes, colour = chart.subplots(), colour_of("basis")
    axes.fill_between(
        shape["residual"],
        shape["lower"],
        shape["upper"],
        label="95% of simulations",
        color=colour,
        alpha=0.35,
        lw=0,
    )
    axes.plot(shape["residual"], shape["observed"], "o", ms=3, color=INK, label="observed")
    axes.set(xlabel="Standardised residual", ylabel="Share of areas")
    axes.legend()
    return chart
