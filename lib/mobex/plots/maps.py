"""Equal-area maps of exposure."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from mobex import display
from mobex.analyses.exposures import featured
from mobex.errors import InputError, unknown
from mobex.plots.theme import Chart, themed
from mobex.study.study import Study

if TYPE_CHECKING:
    from geopandas import GeoSeries

NO_GEOMETRY = display.say(
    "Maps are skipped, because the study has no shapes. The key `geometry` turns them on.",
    kind="caution",
)
COLOURS = "viridis"


def _equal_area(shapes: "GeoSeries") -> "GeoSeries":
    """Lambert's azimuthal projection, centred on the shapes, if they have a CRS."""
    if shapes.crs is None:
        return shapes
    centres = shapes.representative_point().to_crs(4326)
    return shapes.to_crs(f"+proj=laea +lat_0={centres.y.median()} +lon_0={centres.x.median()}")


@themed
def exposure_maps(
    study: Study, areas: pd.DataFrame, exposure: str | None = None, region: str | None = None
) -> Chart | display.Shown:
    """Figure 1, from `exposures.by_area`: one exposure at home and away, on one colour scale."""
    if study.geometry is None:
        return NO_GEOMETRY
    exposure = exposure or featured(study)
    for column, name in {"exposure": exposure, "region": region}.items():
        if name is not None and not (areas[column] == name).any():
            raise InputError(unknown(column, name, areas[column].dropna().unique()))
    areas = areas[areas["exposure"] == exposure].set_index("unit")
    areas = areas if region is None else areas[areas["region"] == region]
    areas = areas[areas.index.isin(study.geometry.index)]
    if areas.empty:
        return display.say("None of these areas has both a shape and a value.", kind="caution")
    shapes = _equal_area(study.geometry[areas.index]).to_frame("geometry").join(areas)

    west, south, east, north = shapes.total_bounds
    tallness = np.clip((north - south + 1) / (east - west + 1), 0.4, 1.2)
    where = f" in {region}" if region else ""
    chart = Chart(study, f"Maps of {exposure} at home and away{where}", 1.2 + 4.2 * tallness)
    # A few extreme areas would otherwise take up the whole scale.
    norm = Normalize(*np.quantile(areas[["home", "away"]], [0.01, 0.99]))
    panels = chart.panels(2)
    for axes, (column, title) in zip(
        panels, {"home": "At home (W)", "away": "Away (G)"}.items(), strict=True
    ):
        size = np.clip(20_000 / len(shapes), 0.5, 40)
        edges = {"linewidth": 0, "antialiased": False}
        shapes.plot(column, ax=axes, cmap=COLOURS, norm=norm, markersize=size, **edges)
        axes.set_title(title + where)
        axes.set_axis_off()
    scale = ScalarMappable(norm, COLOURS)
    bar: dict[str, Any] = {"location": "bottom", "shrink": 0.5, "aspect": 30, "extend": "both"}
    chart.colorbar(scale, ax=panels, label=study.label(exposure), **bar)
    return chart
