"""Figures of time at home, and of how local travel is."""

import pandas as pd
import seaborn as sns
from matplotlib.ticker import PercentFormatter

from mobex.analyses.travel import EVERYWHERE, MOST_TRAVEL
from mobex.plots.chart import Chart, figure
from mobex.plots.theme import INK, PALETTE, plain_log_ticks
from mobex.study.study import Study


@figure
def time_at_home(study: Study, at_home: pd.DataFrame, regions: list[str] | None = None) -> Chart:
    """Figure 13: the density of tau overall, and in some regions (by default the five largest)."""
    chart = Chart(study, "The distribution of time at home, overall and by region", 3.6)
    axes = chart.subplots()
    groups = {EVERYWHERE: at_home}
    if "region" in at_home:
        for region in regions or at_home["region"].value_counts().index[:5]:
            groups[region] = at_home[at_home["region"] == region]
    for (name, areas), colour in zip(groups.items(), [INK, *PALETTE * len(groups)], strict=False):
        values = areas["time_at_home"]
        if values.std() > 1e-9:
            sns.kdeplot(
                x=values, ax=axes, clip=(0, 1), fill=name == EVERYWHERE, color=colour, label=name
            )
        else:
            axes.axvline(values.mean(), color=colour, label=name)
    axes.set(xlabel="Share of time spent in the home area (τ)", ylabel="Density of areas")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper left")
    return chart


@figure
def locality(study: Study, curve: pd.DataFrame) -> Chart:
    """How much of an area's travel its busiest destinations receive."""
    chart = Chart(study, "The share of travel that the busiest destinations receive", 3.2)
    axes = chart.subplots()
    sns.lineplot(curve, x="destinations", y="share", color=INK, marker=".", mew=0, ax=axes)
    axes.axhline(MOST_TRAVEL, color="#888888", linestyle="--", linewidth=1)
    axes.set(xscale="log", xlim=(0.9, max(len(curve), 10)), ylim=(0, 1.02))
    axes.set(xlabel="Number of destinations, busiest first", ylabel="Mean share of time away")
    plain_log_ticks(axes.xaxis)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return chart
