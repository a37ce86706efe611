"""Equal-area maps."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm, Normalize

from mobex import disclosure, display
from mobex.analyses.exposures import featured
from mobex.errors import InputError, unknown
from mobex.fitting import Fit
from mobex.plots.theme import Chart, figure
from mobex.study.study import Study

NO_GEOMETRY = display.say(
    "Maps: skipped, because the study has no shapes. The key `geometry` turns them on.",
    kind="caution",
)


def _maps(
    study: Study, values: pd.DataFrame, scale: ScalarMappable, label: str, description: str
) -> Chart | display.Shown:
    """A map of each column, which is indexed by unit and named for its title."""
    if study.geometry is None:
        return NO_GEOMETRY
    from mobex.study.geometry import equal_area

    values = values[values.index.isin(study.geometry.index)]
    if values.empty:
        return display.say("None of these areas has both a shape and a value.", kind="caution")
    shapes = equal_area(study.geometry[values.index])
    west, south, east, north = shapes.total_bounds
    tallness = np.clip((north - south + 1) / (east - west + 1), 0.4, 1.2)
    chart = Chart(study, description, 1.2 + min(5.0, 8.4 * tallness / values.shape[1]))
    panels, size = chart.panels(values.shape[1]), np.clip(20_000 / len(shapes), 0.5, 40)
    for axes, (title, column) in zip(panels, values.items(), strict=True):
        colours = scale.to_rgba(column.to_numpy())
        shapes.plot(ax=axes, color=colours, markersize=size, linewidth=0, antialiased=False)
        axes.set_title(title)
        axes.set_axis_off()
    bar: dict[str, Any] = {"location": "bottom", "shrink": 0.5, "aspect": 30, "extend": "both"}
    chart.colorbar(scale, ax=panels, label=label, **bar)
    return chart


@figure
def exposure_maps(
    study: Study, areas: pd.DataFrame, exposure: str | None = None, region: str | None = None
) -> Chart | display.Shown:
    """Figure 1, from `exposures.by_area`: one exposure at home and away, on one colour scale."""
    exposure = exposure or featured(study)
    for column, name in {"exposure": exposure, "region": region}.items():
        if name is not None and not (areas[column] == name).any():
            raise InputError(unknown(column, name, areas[column].dropna().unique()))
    areas = areas[areas["exposure"] == exposure].set_index("unit")
    areas = areas if region is None else areas[areas["region"] == region]
    where = f" in {region}" if region else ""
    values = areas[["home", "away"]].set_axis([f"At home (W){where}", f"Away (G){where}"], axis=1)
    # A few extreme areas would otherwise take up the whole scale.
    scale = ScalarMappable(Normalize(*values.stack().quantile([0.01, 0.99])), "viridis")
    description = f"Maps of {exposure} at home and away{where}"
    return _maps(study, values, scale, study.label(exposure), description)


@figure
def spatial_effects(study: Study, fit: Fit) -> Chart | display.Shown:
    """The posterior mean of u, over pools of areas: one area's would give away its outcome."""
    title = f"Spatial effects, by {fit.estimator}"
    values = study.scale.factor * disclosure.pooled(
        fit.data, fit.units["spatial_effect"]
    ).dropna().to_frame(title)
    scale = ScalarMappable(CenteredNorm(halfrange=values[title].abs().quantile(0.99)), "coolwarm")
    return _maps(study, values, scale, study.scale.label, title)
