"""Estimates with their intervals. The frames come from `analyses.findings`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from mobex import display
from mobex.fitting import MODELS
from mobex.plots.theme import ESTIMATOR_COLOURS, INK, Chart, themed
from mobex.study.study import Study

MODEL_MARKERS = dict(zip(MODELS.values(), "oDs", strict=True))
MODEL_OPACITY = dict(zip(MODELS.values(), (1.0, 0.7, 0.45), strict=True))
NOTHING = display.say("There are no estimates to draw.", kind="caution")


def _draw(axes: Axes, study: Study, rows: pd.DataFrame, reach: float, upright: bool) -> None:
    """Each row's interval at its `position`, with a dagger for a warning, and the truth."""

    def oriented(position: Any, value: Any) -> tuple[Any, Any]:
        return (position, value) if upright else (value, position)

    for row in rows.itertuples():
        at = row.position
        estimate, lower, upper = study.scale.factor * np.array([row.estimate, row.lower, row.upper])
        look = {"color": ESTIMATOR_COLOURS[row.estimator], "alpha": MODEL_OPACITY[row.model]}
        axes.plot(*oriented([at, at], [lower, upper]), linewidth=1.8, **look)
        axes.plot(*oriented(at, estimate), MODEL_MARKERS[row.model], markersize=5, **look)
        if row.warning:
            end = oriented(at, np.nan_to_num(upper))
            axes.annotate("†", end, color=INK, ha="center" if upright else "left", va="baseline")
        if "truth" in rows:
            truth = [row.truth * study.scale.factor] * 2
            axes.plot(*oriented([at - reach, at + reach], truth), color="black", linewidth=1.1)
    (axes.axhline if upright else axes.axvline)(0, color="#888888", linewidth=0.9, zorder=1)
    axes.grid(False, axis="x" if upright else "y")


def _legend(chart: Chart, rows: pd.DataFrame, handles: list[Line2D]) -> None:
    if "truth" in rows:
        handles.append(Line2D([], [], color="black", linewidth=1.1, label="truth"))
    if rows["warning"].any():
        handles.append(Line2D([], [], linestyle="", label="† has a warning: see the table"))
    if handles:
        chart.legend(handles=handles, loc="outside upper left", ncols=len(handles))


def _axis_label(study: Study) -> str:
    return f"Change in {study.scale.label}"


def _forest(study: Study, effects: pd.DataFrame, column: str) -> Chart:
    """A panel for each exposure set, and a line for each estimator and value of `column`."""
    lines = effects["estimator"] + ", " + effects[column]
    position, names = pd.factorize(lines)
    effects = effects.assign(position=position)
    sets = effects.groupby("exposures", sort=False)
    chart = Chart(study, f"Effects with 95% intervals, by {column}", 1.5 + 0.33 * len(names))
    for axes, (name, rows) in zip(chart.panels(len(sets), sharey=True), sets, strict=True):
        _draw(axes, study, rows, reach=0.42, upright=False)
        axes.set(title=name, ylim=(len(names) - 0.5, -0.5))
        axes.set_yticks(range(len(names)), names)
    chart.supxlabel(f"{_axis_label(study)}, with 95% interval", size="medium")
    _legend(chart, effects, [])
    return chart


@themed
def by_model(study: Study, effects: pd.DataFrame) -> Chart:
    """One year's total effects with mobility, with time at home only, and without mobility."""
    return _forest(study, effects, "model")


@themed
def by_part(study: Study, effects: pd.DataFrame) -> Chart:
    """One year's total, direct and spillover effects."""
    return _forest(study, effects, "part")


def _over_years(axes: Axes, study: Study, rows: pd.DataFrame, years: list, dodge: str) -> None:
    slot, slots = pd.factorize(rows[dodge])
    year = pd.Index(years).get_indexer(rows["year"].astype(object).fillna(""))
    rows = rows.assign(position=year + (slot - (len(slots) - 1) / 2) * 0.22)
    _draw(axes, study, rows, reach=0.12, upright=True)
    axes.set_xticks(range(len(years)), [str(year) for year in years])
    axes.set(xlim=(-0.6, len(years) - 0.4), xlabel="Year of the outcome" if years[0] else "")


def _years(effects: pd.DataFrame) -> list:
    return sorted(effects["year"].dropna().unique()) or [""]


@themed
def across_years(study: Study, effects: pd.DataFrame, exposures: str) -> Chart | display.Shown:
    """Figures 2 and 15: a panel for each estimator, with the three models in every year."""
    effects = effects[effects["exposures"] == exposures]
    if effects.empty:
        return NOTHING
    years, estimators = _years(effects), effects.groupby("estimator", sort=False)
    stacked, count = len(years) * len(estimators) > 15, len(estimators)
    description = f"The effect of {exposures} in each year, with and without mobility"
    chart = Chart(study, description, 0.8 + 2.3 * count if stacked else 3.8)
    shape = (count, 1) if stacked else (1, count)
    panels = chart.subplots(*shape, squeeze=False, sharex=True, sharey=True).ravel()
    for axes, (estimator, rows) in zip(panels, estimators, strict=True):
        _over_years(axes, study, rows, years, dodge="model")
        axes.set_title(f"{exposures}, by {estimator}")
        axes.label_outer()
    chart.supylabel(_axis_label(study), size="medium")
    handles = [
        Line2D([], [], marker=marker, color=INK, alpha=MODEL_OPACITY[model], label=model)
        for model, marker in MODEL_MARKERS.items()
    ]
    _legend(chart, effects, handles)
    return chart


@themed
def estimators_compared(
    study: Study, effects: pd.DataFrame, exposures: str
) -> Chart | display.Shown:
    """Figure 9: the estimators side by side, all with mobility."""
    effects = effects[(effects["exposures"] == exposures) & effects["mobility"]]
    if effects.empty:
        return NOTHING
    chart = Chart(study, f"The effect of {exposures} with mobility, by year and estimator", 3.8)
    axes = chart.subplots()
    _over_years(axes, study, effects, _years(effects), dodge="estimator")
    axes.set(title=f"{exposures}, with mobility: estimates and 95% intervals")
    chart.supylabel(_axis_label(study), size="medium")
    handles = [
        Line2D([], [], marker="o", color=ESTIMATOR_COLOURS[name], label=name)
        for name in effects["estimator"].unique()
    ]
    _legend(chart, effects, handles)
    return chart
