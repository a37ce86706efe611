"""Figures of the paper's own simulations, which belong to no study."""

import pandas as pd
import seaborn as sns
from matplotlib.lines import Line2D

from mobex.plots.chart import Chart, themed
from mobex.plots.theme import INK, PALETTE

MSE_CAP = 5


@themed
def formula_against_simulation(trials: pd.DataFrame, x: str, y: str = "") -> Chart:
    """Figures 6 and 7: closed forms as lines, and Monte Carlo as points."""
    panels = trials.assign(panel=trials.get("panel", y)).groupby("panel", sort=False)
    chart = Chart(None, f"{', '.join(map(str, panels.groups))}: formula and simulation", 3.8)
    names = list(trials["series"].unique())
    colours = dict(zip(names, PALETTE, strict=False))
    for axes, (label, rows) in zip(chart.panels(len(panels)), panels, strict=True):
        look = {"x": "x", "hue": "series", "palette": colours, "legend": False, "ax": axes}
        sns.lineplot(rows, y="formula", **look)
        sns.scatterplot(rows, y="simulated", s=22, zorder=3, **look)
        axes.set(xlabel=x, ylabel=label)
    handles = [Line2D([], [], color=colours[name], label=name) for name in names]
    handles.append(Line2D([], [], color=INK, marker="o", linestyle="", label="Monte Carlo"))
    chart.legend(handles=handles, loc="outside right center")
    return chart


@themed
def simulation_study(summary: pd.DataFrame) -> Chart:
    """Figure 8, from `appendix_e.summarise`."""
    parts = summary.groupby("part", sort=False)
    chart = Chart(None, "Mean squared error and coverage of four methods in three scenarios", 5.6)
    grid = chart.subplots(2, len(parts), sharex=True, sharey="row")
    methods = list(summary["method"].unique())
    look = {
        "x": "scenario",
        "hue": "method",
        "hue_order": methods,
        "palette": PALETTE[5 : 5 + len(methods)],
    }
    for (errors, coverage), (part, rows) in zip(grid.T, parts, strict=True):
        rows = rows.assign(
            relative_mse=rows["relative_mse"].clip(upper=MSE_CAP),
            scenario=rows["scenario"].str.split().str[0].replace("no", "none"),
        )
        sns.barplot(rows, y="relative_mse", legend=False, saturation=1, ax=errors, **look)
        sns.barplot(rows, y="coverage", legend=False, saturation=1, ax=coverage, **look)
        errors.set(title=part.capitalize(), ylabel=f"MSE over the best (up to {MSE_CAP})")
        coverage.axhline(0.95, color=INK, linestyle="--", linewidth=1)
        coverage.set(ylabel="Coverage of 95% intervals", xlabel="Difference of away from home")
    handles = [
        Line2D([], [], color=c, linewidth=7, label=m)
        for m, c in zip(methods, look["palette"], strict=True)
    ]
    chart.legend(handles=handles, loc="outside upper left", ncols=len(methods))
    return chart
