"""The units' shapes, for maps."""

from pathlib import Path

import geopandas as gpd
import pandas as pd

from mobex.errors import InputError
from mobex.study.files import PARQUET_SUFFIXES
from mobex.study.ids import require_overlap, spelled_like
from mobex.study.source import Source


def read_geometry(path: Path, id_column: str, units: pd.Index) -> gpd.GeoSeries:
    """The shapes of those `units` that the file holds, by id."""
    read = gpd.read_parquet if path.suffix.lower() in PARQUET_SUFFIXES else gpd.read_file
    try:
        frame = read(path)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{path.name} cannot be read as geometry: {error}") from None
    if not isinstance(frame, gpd.GeoDataFrame):
        raise InputError(f"{path.name} holds no shapes.")
    if frame.crs and frame.crs.is_geographic and abs(frame.total_bounds).max() > 360:
        raise InputError(
            f"{path.name} claims to be in degrees, but its coordinates are not. Save it with its "
            "real CRS, or in a format that keeps one, such as GeoPackage."
        )
    source = Source.of(frame, path.name)
    ids = spelled_like(source.ids(id_column), units)
    source.refuse(ids.duplicated(keep=False), "more than one shape has the same id", id_column)
    require_overlap(ids, path.name, units.to_series(), "the tables")
    shapes = source.frame.geometry.set_axis(ids).reindex(units)
    return shapes[~(shapes.isna() | shapes.is_empty)]


def equal_area(shapes: gpd.GeoSeries) -> gpd.GeoSeries:
    """Lambert's azimuthal projection, centred on the shapes, if they have a CRS."""
    if shapes.crs is None:
        return shapes
    centres = shapes.representative_point().to_crs(4326)
    return shapes.to_crs(f"+proj=laea +lat_0={centres.y.median()} +lon_0={centres.x.median()}")
