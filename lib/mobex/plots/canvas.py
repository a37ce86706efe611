"""The map as pixels that name their area, so that colouring it anew costs almost nothing."""

from functools import lru_cache

import numpy as np
import pandas as pd

from mobex.digests import digest, source_digest
from mobex.study.ids import among
from mobex.study.loading import cache_path
from mobex.study.study import Study
from mobex.workbook.storage import cached_arrays

PIXELS = 2000


def _draw(study: Study, units: pd.Index) -> dict[str, np.ndarray]:
    from rasterio import features, transform

    from mobex.study.geometry import equal_area

    assert study.geometry is not None
    shapes = study.geometry[among(study.geometry.index, units)]
    if shapes.empty:
        return {"ids": np.zeros(0, str), "pixels": np.zeros((1, 1), np.int32)}
    shapes = equal_area(shapes)
    reach = np.ptp(shapes.total_bounds.reshape(2, 2), axis=0).max() or 1.0
    points = shapes.area == 0
    radius = reach * np.clip(0.3 / np.sqrt(len(shapes)), 1.5 / PIXELS, 0.02)
    shapes[points] = shapes[points].buffer(radius, 4)
    west, south, east, north = shapes.total_bounds
    size = max(east - west, north - south) / PIXELS
    pixels = features.rasterize(
        zip(shapes, range(len(shapes)), strict=True),
        (int((north - south) / size) + 1, int((east - west) / size) + 1),
        fill=-1,
        transform=transform.from_origin(west, north, size, size),
        dtype="int32",
    )
    return {"ids": shapes.index.to_numpy(str), "pixels": pixels}


@lru_cache(1)
def canvas(study: Study, region: str | None = None) -> tuple[pd.Index, np.ndarray]:
    """The areas that ever have an outcome, and each pixel's position among them, or -1."""
    inputs, regions = study.inputs, study.settings.restrict.regions if region is None else [region]
    shown = inputs.latest(inputs.columns.outcome).notna()
    units = inputs.places[shown & inputs.in_regions(regions) if regions else shown]
    more = digest(units.to_numpy(str), source_digest("plots/canvas.py"))
    path = cache_path("geometry", study.settings, study.files, study.out / "fits", more)
    arrays = cached_arrays(path, lambda: _draw(study, units))
    return pd.Index(arrays["ids"], dtype="str"), arrays["pixels"]
