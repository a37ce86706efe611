"""Figures of policies and of where to act."""

from typing import Any

import pandas as pd

from mobex.base.output import NOTHING, Output
from mobex.plots.chart import Chart, figure
from mobex.plots.effects import intervals
from mobex.plots.theme import INK, colour_of, plain_log_ticks
from mobex.prose import scales
from mobex.prose.policies import OVERVIEW, TOP, lines
from mobex.study.study import Study


def policy_effects(study: Study, rows: pd.DataFrame, *, ax: Any = None) -> Chart | Output:
    """One policy's whole effect, its parts, who gets it, and what the simpler models say."""
    rows = lines(study, rows[rows["group"].isin(OVERVIEW)])
    rows = rows.assign(estimator=rows["fitted_by"])
    scale = scales.for_policies(study)[1]
    return intervals(study, rows, "line", "policy", scale, name_estimators=False, ax=ax)


@figure
def where_to_act(study: Study, ranked: pd.DataFrame) -> Chart | Output:
    """From `targeting.ranking`: each place's rank with its visitors, against that without."""
    if not ranked["counts_visitors"].all():
        return NOTHING
    chart = Chart(
        study, "Each place's rank by everyone, against its rank by residents", 4.2, width=6
    )
    axes, best = chart.subplots(), ranked.head(TOP)
    axes.axline((1, 1), (2, 2), color="#888888", linewidth=0.9)
    axes.scatter(
        ranked["rank_by_residents"], ranked["rank"], 5, INK, alpha=0.35, lw=0, rasterized=True
    )
    axes.scatter(
        best["rank_by_residents"],
        best["rank"],
        22,
        [colour_of("basis")],
        label="the first ten",
    )
    limits = (1.3 * ranked["rank"].max(), 0.75)
    axes.set(xscale="log", yscale="log", xlim=limits, ylim=limits)
    axes.set(xlabel="Rank, counting residents alone", ylabel="Rank, counting everyone")
    for axis in (axes.xaxis, axes.yaxis):
        plain_log_ticks(axis)
    axes.legend(loc="lower right")
    return chart
