"""Equal-area maps."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm, FuncNorm, Normalize
from matplotlib.patches import Patch
from scipy.ndimage import binary_dilation
from scipy.special import ndtri

from mobex.analyses.exposures import featured
from mobex.base.errors import InputError, unknown
from mobex.base.output import Output
from mobex.core.effects import TAIL
from mobex.plots.canvas import canvas
from mobex.plots.chart import Chart, figure
from mobex.prose import disclosure
from mobex.prose.names import of_estimator
from mobex.prose.text import brief_caveats, say
from mobex.study.study import Study

UNCERTAIN = "is uncertain"
BORDER = (50, 50, 50, 255)
# In pixels of the map.
HATCH_SPACING, HATCH_WIDTH = 24, 6
NO_GEOMETRY = say(
    "Maps: skipped, because the study has no shapes. The key `geometry` turns them on.",
    kind="caution",
)


def _ticks(norm: object) -> list[float] | None:
    """Round values, about evenly spaced on a scale that is not straight."""
    if not isinstance(norm, FuncNorm):
        return None
    return [float(f"{value:.1g}") for value in norm.inverse(np.linspace(0.1, 0.9, 5)).round(12)]


def _regional_borders(study: Study, ids: pd.Index, pixels: np.ndarray) -> np.ndarray:
    """The pixels where two regions meet. None, if an area has no region: it would stand out."""
    column, borders = study.settings.columns.region, np.zeros(pixels.shape, bool)
    if not column or (regions := study.inputs.latest(column).reindex(ids)).isna().any():
        return borders
    codes = np.append(pd.factorize(regions)[0], -1)[pixels]
    for own, marks in ((codes, borders), (codes.T, borders.T)):
        meet = (own[1:] != own[:-1]) & (own[1:] >= 0) & (own[:-1] >= 0)
        marks[1:] |= meet
        marks[:-1] |= meet
    return binary_dilation(borders, iterations=1) if max(pixels.shape) > 1500 else borders


def _maps(
    study: Study,
    values: pd.DataFrame,
    scale: ScalarMappable,
    label: str,
    description: str,
    year: int | None,
    uncertain: pd.Series | None = None,
) -> Chart | Output:
    """A map of each column, which is indexed by unit and named for its title.

    The `uncertain` units are hatched.
    """
    if study.settings.geometry is None:
        return NO_GEOMETRY
    values = values.assign(**{UNCERTAIN: 0.0 if uncertain is None else uncertain.astype(float)})
    filled = disclosure.with_holes_filled(study, values, None if pd.isna(year) else year)
    ids, pixels = canvas(study, filled.index)
    added = filled.dropna().index.difference(values.dropna().index)
    values = filled.reindex(ids)[values.columns]
    hatched = values.pop(UNCERTAIN).to_numpy() >= 0.5
    if values.isna().all(axis=None):
        return say("None of these areas has both a shape and a value.", kind="caution")
    tallness = np.clip(pixels.shape[0] / pixels.shape[1], 0.4, 1.2)
    chart = Chart(study, description, 1.2 + min(5.0, 8.4 * tallness / values.shape[1]))
    panels, pixels = chart.panels(values.shape[1]), pixels[:: values.shape[1], :: values.shape[1]]
    borders = _regional_borders(study, ids, pixels)
    for axes, (title, column) in zip(panels, values.items(), strict=True):
        # The last colour, which is clear, is for the pixels of no area.
        colours = scale.to_rgba(np.ma.masked_invalid(np.append(column, np.nan)), bytes=True)
        image = colours[pixels]
        if hatched.any():
            diagonal = np.add.outer(*map(np.arange, pixels.shape)) % HATCH_SPACING < HATCH_WIDTH
            image[diagonal & np.append(hatched, False)[pixels]] = 255
        image[borders] = BORDER
        axes.imshow(image, interpolation="nearest")
        axes.set_title(textwrap.fill(title, 100 // len(panels)))
        axes.set_axis_off()
    if hatched.any():
        words = "could gain or lose: its own 95% interval includes zero"
        key = Patch(facecolor="#999999", edgecolor="white", hatch="//////", label=words)
        chart.legend(handles=[key], loc="outside upper left")
    if len(added):
        label += "\nAreas that the tables lack are shaded like their neighbours"
    bar: dict[str, Any] = {"location": "bottom", "shrink": 0.5, "aspect": 30, "extend": "both"}
    chart.colorbar(scale, ax=panels, label=label, format="{x:,g}", ticks=_ticks(scale.norm), **bar)
    return chart


@figure
def exposure_maps(
    study: Study, areas: pd.DataFrame, exposure: str | None = None, region: str | None = None
) -> Chart | Output:
    """Figure 1, from `exposures.by_area`: one exposure at home and away, on one colour scale."""
    exposure = exposure or featured(study)
    for column, name in {"exposure": exposure, "region": region}.items():
        if name is not None and not (areas[column] == name).any():
            raise InputError(unknown(column, name, areas[column].dropna().unique()))
    areas = areas[areas["exposure"] == exposure].set_index("unit")
    areas = areas if region is None else areas[areas["region"] == region]
    where = f" in {study.called(region)}" if region else ""
    values = areas[["home", "away"]].set_axis([f"At home{where}", f"Away{where}"], axis=1)
    # A few extreme areas would otherwise take up the whole scale.
    scale = ScalarMappable(Normalize(*values.stack().quantile([0.01, 0.99])), "viridis")
    description = f"Maps of {study.called(exposure)} at home and away{where}"
    return _maps(study, values, scale, study.label(exposure), description, areas["year"].iloc[0])


@figure
def policy_gains(study: Study, areas: pd.DataFrame) -> Chart | Output:
    """From `policy.by_area`: each area's modelled effect, which owes little to its own outcome."""
    first, title = areas.iloc[0], f"{areas['policy'].iloc[0]}: who gains"
    if caveats := brief_caveats(first):
        title += f" ({caveats})"
    uncertain = areas["estimate"].abs() < -ndtri(TAIL) * areas["sd"]
    values = study.scale.factor * areas["estimate"]
    reach = values[values != 0].abs().quantile(0.99) if values.any() else 1.0
    # Gains outside the targeted area are small, and a straight scale would hide them.
    norm = FuncNorm((np.cbrt, lambda root: root**3), -reach, reach)
    scale, label = (
        ScalarMappable(norm, _red_for_harm(study)),
        f"{study.scale.title}; blue is a gain",
    )
    return _maps(study, values.to_frame(title), scale, label, title, first["year"], uncertain)


@figure
def spatial_effects(study: Study, areas: pd.DataFrame) -> Chart | Output:
    """From `spatial.effects_by_area`, which reaches a figure only as the means of pools."""
    title = f"Spatial effects, by {of_estimator(areas['estimator'].iloc[0])}"
    values = study.scale.factor * areas["estimate"]
    scale = ScalarMappable(
        CenteredNorm(halfrange=values.abs().quantile(0.99)), _red_for_harm(study)
    )
    label = f"{study.scale.label}; red is worse than predicted"
    return _maps(study, values.to_frame(title), scale, label, title, areas["year"].iloc[0])


def _red_for_harm(study: Study) -> str:
    return "coolwarm" if study.scale.higher_is_worse else "coolwarm_r"
