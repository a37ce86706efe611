"""Equal-area maps."""

import textwrap
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm, FuncNorm, Normalize
from matplotlib.patches import Patch
from scipy.special import ndtri

from mobex import disclosure, display
from mobex.analyses.exposures import featured
from mobex.analyses.findings import brief
from mobex.analyses.policy import Assessment
from mobex.effects import TAIL
from mobex.errors import InputError, unknown
from mobex.fitting import Fit
from mobex.plots.canvas import canvas
from mobex.plots.theme import Chart, figure
from mobex.study.study import Study

# In pixels of the map.
HATCH_SPACING, HATCH_WIDTH = 24, 6
NO_GEOMETRY = display.say(
    "Maps: skipped, because the study has no shapes. The key `geometry` turns them on.",
    kind="caution",
)


def _ticks(norm: object) -> list[float] | None:
    """Round values, about evenly spaced on a scale that is not straight."""
    if not isinstance(norm, FuncNorm):
        return None
    return [float(f"{value:.1g}") for value in norm.inverse(np.linspace(0.1, 0.9, 5)).round(12)]


def _maps(
    study: Study,
    values: pd.DataFrame,
    scale: ScalarMappable,
    label: str,
    description: str,
    region: str | None = None,
    uncertain: Collection[str] = (),
) -> Chart | display.Shown:
    """A map of each column, which is indexed by unit and named for its title.

    The `uncertain` units are hatched.
    """
    if study.settings.geometry is None:
        return NO_GEOMETRY
    ids, pixels = canvas(study, region)
    values = values.reindex(ids)
    if values.isna().all(axis=None):
        return display.say("None of these areas has both a shape and a value.", kind="caution")
    tallness = np.clip(pixels.shape[0] / pixels.shape[1], 0.4, 1.2)
    chart = Chart(study, description, 1.2 + min(5.0, 8.4 * tallness / values.shape[1]))
    panels, pixels = chart.panels(values.shape[1]), pixels[:: values.shape[1], :: values.shape[1]]
    for axes, (title, column) in zip(panels, values.items(), strict=True):
        # The last colour, which is clear, is for the pixels of no area.
        colours = scale.to_rgba(np.ma.masked_invalid(np.append(column, np.nan)), bytes=True)
        image = colours[pixels]
        if len(uncertain):
            diagonal = np.add.outer(*map(np.arange, pixels.shape)) % HATCH_SPACING < HATCH_WIDTH
            image[diagonal & np.append(ids.isin(uncertain), False)[pixels]] = 255
        axes.imshow(image, interpolation="nearest")
        axes.set_title(textwrap.fill(title, 100 // len(panels)))
        axes.set_axis_off()
    if len(uncertain):
        words = "could gain or lose: its own 95% interval includes zero"
        key = Patch(facecolor="#999999", edgecolor="white", hatch="//////", label=words)
        chart.legend(handles=[key], loc="outside upper left")
    bar: dict[str, Any] = {"location": "bottom", "shrink": 0.5, "aspect": 30, "extend": "both"}
    chart.colorbar(scale, ax=panels, label=label, format="{x:,g}", ticks=_ticks(scale.norm), **bar)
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
    return _maps(study, values, scale, study.label(exposure), description, region)


@figure
def policy_gains(study: Study, case: Assessment) -> Chart | display.Shown:
    """Each area's modelled effect, which owes nothing to its own outcome in particular."""
    total = case.rows.iloc[0]
    title = f"{case.policy.name}: who gains"
    title += f" ({brief(total['warning'])})" * bool(total["warning"])
    own = case.fit.unit_effects(case.policy)
    uncertain = own.index[own["estimate"].abs() < -ndtri(TAIL) * own["sd"]]
    values = study.scale.factor * own["estimate"]
    reach = values[values != 0].abs().quantile(0.99) if values.any() else 1.0
    # Gains outside the targeted area are small, and a straight scale would hide them.
    norm = FuncNorm((np.cbrt, lambda root: root**3), -reach, reach)
    scale = ScalarMappable(norm, "coolwarm" if study.scale.higher_is_worse else "coolwarm_r")
    label = f"{study.scale.title}; blue is a gain"
    return _maps(study, values.to_frame(title), scale, label, title, uncertain=uncertain)


@figure
def spatial_effects(study: Study, fit: Fit) -> Chart | display.Shown:
    """The posterior mean of u, over pools of areas: one area's would give away its outcome."""
    title = f"Spatial effects, by {fit.estimator}"
    values = study.scale.factor * disclosure.pooled(
        fit.data, fit.units["spatial_effect"]
    ).dropna().to_frame(title)
    scale = ScalarMappable(CenteredNorm(halfrange=values[title].abs().quantile(0.99)), "coolwarm")
    return _maps(study, values, scale, study.scale.label, title)
