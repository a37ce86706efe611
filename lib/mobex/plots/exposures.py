"""Figures that compare exposure at home with exposure away."""

import math

import pandas as pd
import seaborn as sns
from matplotlib.ticker import MaxNLocator

from mobex.analyses.exposures import featured
from mobex.base.output import NOTHING, Output
from mobex.plots.chart import Chart, figure
from mobex.plots.theme import INK, PALETTE, PLACE_COLOURS
from mobex.prose.disclosure import screen
from mobex.prose.disparities import HEADINGS
from mobex.prose.text import say
from mobex.study.study import Study


@figure
def home_against_away(
    study: Study, areas: pd.DataFrame, comparison: pd.DataFrame, exposure: str | None = None
) -> Chart:
    """Figure 14, from `exposures.by_area` and `compare`; the middle panel shows one exposure."""
    exposure, comparison = exposure or featured(study), screen(study, comparison)
    chart = Chart(study, "Exposure at home against exposure away", 3.4)
    correlations, scatter, means = chart.panels(3, width_ratios=[1, 1.3, 1])

    sns.barplot(
        comparison, x="correlation", y="exposure", color=PLACE_COLOURS["at home"], ax=correlations
    )
    for line, value in enumerate(comparison["correlation"]):
        correlations.text(value, line, f"{value:.2f} ", color="white", ha="right", va="center")
    correlations.set(title="A. Correlation", xlabel="Home with away", ylabel="")

    values = areas[areas["exposure"] == exposure].dropna(subset="away")
    opacity = min(0.6, max(0.05, 600 / len(values)))
    sns.scatterplot(
        values,
        x="home",
        y="away",
        s=6,
        linewidth=0,
        alpha=opacity,
        color=INK,
        rasterized=True,
        ax=scatter,
    )
    middle = values["home"].mean()
    scatter.axline((middle, middle), slope=1, color=PLACE_COLOURS["away"], linewidth=1.2)
    label = study.label(exposure)
    scatter.set(title="B. Each area", xlabel=f"{label} at home", ylabel=f"{label} away")

    # Relative, since pollutants differ in level and may differ in unit.
    excess = (comparison["mean_away"] - comparison["mean_at_home"]) / comparison[
        "mean_at_home"
    ].abs()
    sns.barplot(
        x=excess, y=comparison["exposure"], color=PLACE_COLOURS["away"], orient="y", ax=means
    )
    means.set(title="C. Mean exposure", xlabel="Away, above that at home", ylabel="")
    means.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5]))
    means.xaxis.set_major_formatter(lambda share, _: f"{100 * share:zg}%")
    for bars in (correlations, means) if len(comparison) < 3 else ():
        bars.set_ylim(len(comparison) / 2 + 1, len(comparison) / 2 - 2)
    return chart


@figure
def exposure_trends(study: Study, comparisons: pd.DataFrame) -> Chart | Output:
    """From the recorded comparisons: mean exposure, and its correlation with exposure away."""
    if comparisons["year"].nunique() < 2:
        return say("Trends need the exposures of at least two years.")
    rows = comparisons.assign(year=comparisons["year"].astype(int) - study.settings.lags[0])
    rows["relative"] = rows["mean_at_home"] / rows.groupby("exposure")["mean_at_home"].transform(
        "first"
    )
    chart = Chart(study, "Mean exposure and the correlation of home with away, by year", 3.2)
    levels, correlations = chart.panels(2)
    count = rows["exposure"].nunique()
    look = {"x": "year", "hue": "exposure", "marker": "o", "palette": (PALETTE * count)[:count]}
    sns.lineplot(rows, y="relative", legend=False, ax=levels, **look)
    sns.lineplot(rows, y="correlation", ax=correlations, **look)
    sns.move_legend(correlations, "center left", bbox_to_anchor=(1, 0.5), title=None)
    levels.set(ylabel=f"Mean at home, relative to {rows['year'].min()}")
    levels.yaxis.set_major_formatter(lambda share, _: f"{100 * share:zg}%")
    correlations.set(ylabel="Correlation of home with away")
    for axes in (levels, correlations):
        last = ", last of those averaged" if len(study.settings.lags) > 1 else ""
        axes.set(xlabel=f"Year of the exposure{last}")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return chart


@figure
def exposure_by_group(study: Study, groups: pd.DataFrame) -> Chart:
    """From `disparities.by_group`, for one year: a panel for each exposure."""
    panels, names = groups.groupby("exposure", sort=False), list(groups["group"].unique())
    across = min(3, len(panels))
    height = 0.7 + math.ceil(len(panels) / across) * (0.9 + 0.3 * len(names))
    chart = Chart(study, "Each group's mean exposure at home, away and as experienced", height)
    grid = chart.wrapped_panels(len(panels), across, sharey=True)
    colours = [*PLACE_COLOURS.values(), PALETTE[1]]
    for axes, (exposure, rows) in zip(grid, panels, strict=True):
        for (place, label), colour, marker in zip(HEADINGS.items(), colours, "o^D", strict=True):
            lines = rows["group"].map(names.index)
            axes.plot(rows[place], lines, marker, color=colour, markersize=4.5, label=label)
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel=study.label(exposure), ylim=(len(names) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(4))
    chart.legend(*grid[0].get_legend_handles_labels(), loc="outside upper left", ncols=3)
    return chart


@figure
def gap_trends(study: Study, gaps: pd.DataFrame) -> Chart | Output:
    """From `disparities.gaps`: over the years, the gap that is widest on average at home."""
    if gaps["year"].nunique() < 2:
        return NOTHING
    panels = gaps.groupby("exposure", sort=False)
    across = min(3, len(panels))
    description = "The widest gap between groups in each year, at home and as experienced"
    chart = Chart(study, description, 0.8 + 2.2 * math.ceil(len(panels) / across))
    grid = chart.wrapped_panels(len(panels), across)
    for axes, (exposure, rows) in zip(grid, panels, strict=True):
        pair = list(rows.groupby(["more_exposed", "less_exposed"])["home"].sum().idxmax())
        rows = rows[rows["more_exposed"].isin(pair) & rows["less_exposed"].isin(pair)]
        signs = rows["more_exposed"].map(dict(zip(pair, (1, -1), strict=True)))
        for place, colour in {"home": PLACE_COLOURS["at home"], "experienced": PALETTE[1]}.items():
            years = rows["year"].astype(int) - min(study.settings.lags)
            axes.plot(years, signs * rows[place], "o-", color=colour, ms=3, label=HEADINGS[place])
        axes.set(title=" less ".join(pair), xlabel="Year of exposure", ylabel=study.label(exposure))
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    chart.legend(*grid[0].get_legend_handles_labels(), loc="outside upper left", ncols=2)
    return chart
