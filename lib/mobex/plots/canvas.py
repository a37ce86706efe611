"""The map as pixels that name their area, so that colouring it anew costs almost nothing."""

import numpy as np
import pandas as pd

from mobex.base.digests import code_digest, digest
from mobex.base.storage import cached_arrays
from mobex.inputs.loading import cache_path
from mobex.study.study import Study

PIXELS = 2000


def _draw(study: Study, units: pd.Index) -> dict[str, np.ndarray]:
    from rasterio import features, transform

    from mobex.inputs.geometry import equal_area

    shapes = study.geography.shapes(units)
    if shapes is None or shapes.empty:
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


def canvas(study: Study, units: pd.Index) -> tuple[pd.Index, np.ndarray]:
    """Those of the units that have a shape, and each pixel's position among them, or -1."""
    more = digest(units.sort_values().to_numpy(str), code_digest(("plots/canvas.py",)))
    path = cache_path("geometry", study.settings, study.files, study.out / "fits", more)
    arrays = cached_arrays(path, lambda: _draw(study, units))
    return pd.Index(arrays["ids"], dtype="str"), arrays["pixels"]
