"""Estimates with intervals. Colour is always the estimator's; shape and shade are the series'."""

import math
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from mobex.analyses.primary import FULL
from mobex.base.output import Output
from mobex.core.caveats import caveats_of
from mobex.plots.chart import Chart, figure
from mobex.plots.theme import INK, PLACE_COLOURS, colour_of, ratio_scale
from mobex.prose import abstract
from mobex.prose.names import of_estimator
from mobex.prose.tables import BY, captioned, quoted_scale, with_models
from mobex.prose.text import amounts_in_words, brief_caveats, is_in_doubt
from mobex.study.doubts import SPECIFICATION
from mobex.study.outcome_scale import OutcomeScale
from mobex.study.study import Study

MARKERS = "oDs^vP"
SHADES = (1.0, 0.7, 0.45)
# How many intervals fit across the page.
SLOTS = 60
LONGEST_LINE = 64  # in characters


def _styled(effects: pd.DataFrame, series: str) -> tuple[pd.DataFrame, list[Line2D]]:
    """Add each row's `slot`, `marker` and `shade`; and give a legend entry for each series."""
    slot, names = pd.factorize(effects[series])
    if series == "estimator":
        handles = [Line2D([], [], marker="o", color=colour_of(n), label=n) for n in names]
        return effects.assign(slot=slot, marker="o", shade=1.0), handles
    looks = list(zip(names, cycle(MARKERS), cycle(SHADES)))
    handles = [Line2D([], [], marker=m, alpha=a, color=INK, label=name) for name, m, a in looks]
    marker, shade = ([looks[i][part] for i in slot] for part in (1, 2))
    return effects.assign(slot=slot, marker=marker, shade=shade), handles


def _draw(
    axes: Axes,
    scale: OutcomeScale,
    rows: pd.DataFrame,
    reach: float,
    upright: bool,
    size: float = 1.0,
) -> None:
    """Each row's interval at its `position`, with a dagger for a warning, and the truth."""

    def oriented(position: Any, value: Any) -> tuple[Any, Any]:
        return (position, value) if upright else (value, position)

    for row in rows.itertuples():
        at = row.position
        estimate, lower, upper = scale.factor * np.array([row.estimate, row.lower, row.upper])
        look = {"color": colour_of(row.estimator), "alpha": row.shade}
        if np.isinf(upper):
            (axes.axvline if upright else axes.axhline)(at, linestyle=":", linewidth=size, **look)
            upper = estimate
        else:
            axes.plot(*oriented([at, at], [lower, upper]), linewidth=1.5 * size, **look)
        axes.plot(*oriented(at, estimate), row.marker, markersize=4.2 * size, **look)
        if is_in_doubt(row._asdict()):
            end = oriented(at, np.nan_to_num(upper))
            axes.annotate("†", end, color=INK, ha="center" if upright else "left", va="baseline")
        if "truth" in rows:
            truth = [row.truth * scale.factor] * 2
            axes.plot(*oriented([at - reach, at + reach], truth), color="black", linewidth=1.1)
    (axes.axhline if upright else axes.axvline)(
        scale.null, color="#888888", linewidth=0.9, zorder=1
    )
    axes.grid(False, axis="x" if upright else "y")
    if scale.null == 1 and not upright and (rows["lower"].dropna() > 0).all():
        ratio_scale(axes)


def _legend(chart: Chart, rows: pd.DataFrame, handles: list[Line2D]) -> None:
    if "truth" in rows:
        handles.append(Line2D([], [], color="black", linewidth=1.1, label="truth"))
    if np.isinf(rows["upper"]).any():
        handles.append(Line2D([], [], color=INK, linestyle=":", label="no bound"))
    caveats = (caveat for row in rows.to_dict("records") for caveat in caveats_of(row))
    if codes := {caveat.code for caveat in caveats if caveat.casts_doubt}:
        label = (
            "† extrapolates, or has another warning"
            if "extrapolates" in codes
            else "† has a warning"
        )
        handles.append(Line2D([], [], linestyle="", label=label))
    if handles:
        chart.legend(handles=handles, loc="outside upper left", ncols=min(len(handles), 5))


def _on_two_lines(label: object) -> str:
    """A subgroup by several columns has a name that would leave its interval no room."""
    *first, last = str(label).split(", ")
    return (
        f"{', '.join(first)},\n{last}" if first and len(str(label)) > LONGEST_LINE else str(label)
    )


@figure
def intervals(
    study: Study,
    effects: pd.DataFrame,
    by: str,
    panels: str = "exposures",
    scale: OutcomeScale | None = None,
    name_estimators: bool = True,
) -> Chart:
    """One year's estimates: a line for each estimator and value of `by`, in side-by-side panels."""
    scale, effects = scale or study.scale, with_models(effects)
    several = (
        name_estimators and effects["estimator"].nunique() > 1 and "estimator" not in (by, panels)
    )
    position, names = pd.factorize(
        effects["estimator"] + ", " + effects[by] if several else effects[by]
    )
    effects = effects.assign(position=position, marker="o", shade=1.0)
    groups = effects.groupby(panels, sort=False)
    chart = Chart(
        study, f"{scale.title} by {BY.get(by, by)}, with 95% intervals", 1.5 + 0.3 * len(names)
    )
    for axes, (name, rows) in zip(chart.panels(len(groups), sharey=True), groups, strict=True):
        _draw(axes, scale, rows, reach=0.42, upright=False)
        axes.set(title=name, ylim=(len(names) - 0.5, -0.5))
        axes.set_yticks(range(len(names)), [_on_two_lines(name) for name in names])
    chart.supxlabel(f"{scale.title}, with 95% interval", size="medium")
    _legend(chart, effects, [])
    return chart


def comparisons(study: Study, quoted: pd.DataFrame, *, ax: Any = None) -> Chart | Output:
    """From `panel.of_all_years`: the three comparisons, and the usual model."""
    scale = quoted_scale(study, quoted)
    titles = {name: f"For {amounts_in_words(study, name)}" for name in study.exposure_sets}
    rows = quoted.assign(panel=quoted["exposures"].map(titles).str.wrap(64 // len(titles)))
    return intervals(study, rows, "series", "panel", scale, name_estimators=False, ax=ax)


@figure
def main_estimates(study: Study, summary: pd.DataFrame) -> Chart:
    """From `primary.estimate`: each pollutant's effect, from the crude model to the full one.

    Each exposure set has a panel, since their amounts, and so their effects, differ in size.
    """
    rows, handles = _styled(abstract.lines(study, summary), "column")
    is_full = rows["variant"] == FULL
    rows = rows.assign(shade=np.where(is_full, 1.0, 0.45))
    for handle in handles:
        handle.set_alpha(1.0 if handle.get_label() in set(rows["column"][is_full]) else 0.45)
    scale, sets = quoted_scale(study, rows), rows.groupby("exposures", sort=False)
    description = f"{scale.title} for each pollutant, from the crude model to the full one"
    chart = Chart(study, description, 1.3 + 0.4 * len(sets) + 0.14 * len(rows))
    panels = chart.subplots(len(sets), squeeze=False, height_ratios=list(sets.size()))[:, 0]
    for axes, (_, own) in zip(panels, sets, strict=True):
        line, exposures = pd.factorize(own["exposure"])
        own = own.assign(position=line + 0.7 * ((own["slot"] + 0.5) / len(handles) - 0.5))
        _draw(axes, scale, own, 0.4 / len(handles), upright=False)
        axes.set_yticks(range(len(exposures)), exposures)
        axes.set_ylim(len(exposures) - 0.5, -0.5)
    panels[-1].set_xlabel(f"{scale.title}, with 95% interval")
    _legend(chart, rows, handles)
    return chart


@figure
def across_years(
    study: Study,
    effects: pd.DataFrame,
    series: str,
    panels: list[str],
    scale: OutcomeScale | None = None,
    subject: str = "",
) -> Chart:
    """Figures 2 to 5, 9 to 12 and 15: the series side by side in each year, in a grid of panels."""
    scale, effects = scale or study.scale, with_models(effects)
    effects, handles = _styled(effects, series)
    year, years = pd.factorize(effects["year"], sort=True, use_na_sentinel=False)
    step = min(0.22, 0.8 / len(handles))
    effects["position"] = year + (effects["slot"] - (len(handles) - 1) / 2) * step
    groups = effects.groupby(panels, sort=False)
    across = min(max(1, SLOTS // (len(years) * (len(handles) + 1))), len(groups), 4)
    down = math.ceil(len(groups) / across)
    across = math.ceil(len(groups) / down)
    description = f"{scale.title} by year and {BY.get(series, series)}, with 95% intervals"
    chart = Chart(study, captioned(subject, description), max(3.7, 1 + 2.2 * down))
    grid = chart.wrapped_panels(len(groups), across, sharey=True)
    for axes, (labels, rows) in zip(grid, groups, strict=True):
        _draw(axes, scale, rows, reach=0.55 * step, upright=True)
        axes.set_xticks(range(len(years)), ["" if pd.isna(year) else str(year) for year in years])
        axes.set(xlim=(-0.6, len(years) - 0.4), title=", ".join(labels))
    if effects["year"].notna().any():
        chart.supxlabel("Year of the outcome", size="medium")
    chart.label_rows(scale.title)
    _legend(chart, effects, handles)
    return chart


@figure
def specifications(study: Study, robustness: pd.DataFrame) -> Chart:
    """One exposure set: a line for each specification, with the years from top to bottom in it."""
    rows = robustness[robustness["role"] == SPECIFICATION]
    line, _ = pd.factorize(rows["variant"])
    year, years = pd.factorize(rows["year"], sort=True, use_na_sentinel=False)
    names = rows.groupby("variant", sort=False)["choice"].last()
    rows = rows.assign(
        position=line + 0.7 * ((year + 0.5) / len(years) - 0.5), marker="o", shade=1.0
    )
    height = 1.4 + len(names) * np.clip(0.2 + 0.07 * len(years), 0.3, 0.9)
    chart = Chart(study, "The effect under each specification, with 95% intervals", height)
    axes = chart.subplots()
    _draw(
        axes,
        study.scale,
        rows,
        0.35 / len(years),
        upright=False,
        size=min(1, 4 / len(years)) ** 0.5,
    )
    axes.set_yticks(range(len(names)), names)
    when = f"; {years[0]} to {years[-1]} from the top of each line" if len(years) > 1 else ""
    axes.set(
        ylim=(len(names) - 0.5, -0.5),
        title=study.called(rows["exposures"].iloc[0]) + when,
        xlabel=study.scale.title,
    )
    _legend(chart, rows, [])
    return chart


@figure
def curves(study: Study, points: pd.DataFrame) -> Chart:
    """From `components.curves`: a panel for each estimator and exposure, with 95% bands."""
    groups = points.groupby(["estimator", "exposure"], sort=False)
    across = min(3, points["exposure"].nunique())
    down = math.ceil(len(groups) / across)
    chart = Chart(study, "Exposure-response curves at home and away", 1 + 2.3 * down)
    grid = chart.wrapped_panels(len(groups), across, sharey="row")
    for axes, ((estimator, exposure), rows) in zip(grid, groups, strict=True):
        for place, curve in rows.groupby("place"):
            middle, *band = (
                study.scale.factor * curve[key] for key in ("estimate", "lower", "upper")
            )
            axes.plot(curve["level"], middle, color=PLACE_COLOURS[place], label=place)
            axes.fill_between(curve["level"], *band, color=PLACE_COLOURS[place], alpha=0.2, lw=0)
        title = f"{estimator}: {study.called(exposure)}"
        if caveats := brief_caveats(rows.iloc[0]):
            title += f"\n[{caveats}]"
        axes.set(title=title, xlabel=study.label(exposure))
    chart.label_rows(study.scale.title)
    chart.legend(*grid[0].get_legend_handles_labels(), loc="outside upper left", ncols=2)
    return chart


@figure
def ranks(study: Study, ranked: pd.DataFrame) -> Chart:
    """Figure 3, top, from `gate.ranks`: each group's rank in each year."""
    estimators = ranked.groupby("estimator")
    height = 0.7 + 0.27 * ranked["group"].nunique()
    chart = Chart(
        study, "The rank of each group's effect in each year", 0.3 + height * len(estimators)
    )
    for axes, (name, rows) in zip(
        chart.subplots(len(estimators), squeeze=False)[:, 0], estimators, strict=True
    ):
        rows = rows.assign(year=rows["year"].astype("str").fillna(""))
        table = rows.pivot(index="group", columns="year", values="rank").loc[rows["group"].unique()]
        colours = sns.light_palette(colour_of(name), reverse=True, as_cmap=True)
        sns.heatmap(
            table,
            annot=True,
            fmt=".0f",
            cmap=colours,
            cbar=False,
            linewidths=1,
            yticklabels=True,
            ax=axes,
        )
        axes.set(
            title=f"Rank by {of_estimator(str(name))} (1 is where more pollution does most harm)",
            xlabel="",
            ylabel="",
        )
        axes.tick_params(rotation=0)
    return chart
