"""The units' shapes."""

from pathlib import Path

import geopandas as gpd
import pandas as pd

from mobex.base.errors import InputError
from mobex.base.ids import among, require_overlap, spelled_like
from mobex.inputs.crosswalks import Crosswalk
from mobex.inputs.file_schema import Geometry
from mobex.inputs.files import Folder
from mobex.inputs.formats import PARQUET, read_table, reading
from mobex.inputs.source import Source


def _read(path: Path, settings: Geometry) -> tuple[Source, gpd.GeoSeries]:
    """The file's columns, and the shape of each row."""
    if settings.x and settings.y:
        source = read_table(path, settings, settings.x)
        x, y = source.numbers(settings.x), source.numbers(settings.y)
        points = gpd.GeoSeries.from_xy(x, y, crs=settings.crs or 4326)
        return source, points.where(x.notna() & y.notna())
    if path.suffix.lower() in PARQUET:
        frame = gpd.read_parquet(path)
    else:
        layers = gpd.list_layers(path).dropna()["name"].tolist()
        if len(layers) > 1 and settings.layer is None:
            raise InputError(f"{path.name} has several layers. Set `layer` to one of {layers}.")
        frame = gpd.read_file(path, layer=settings.layer)
    if not isinstance(frame, gpd.GeoDataFrame):
        raise InputError(
            f"{path.name} holds no shapes. For a table of points, name its columns in `x` and `y`."
        )
    source = Source.of(frame, path.name).under(settings)
    shapes = source.frame.geometry
    return source, shapes.set_crs(settings.crs, allow_override=True) if settings.crs else shapes


def read_geometry(settings: Geometry, folder: Folder, unit: str, units: pd.Index) -> gpd.GeoSeries:
    """The shapes of those `units` that the files hold, by id."""
    parts: list[gpd.GeoSeries] = []
    for path, *_ in folder.find(settings.file):
        with reading(path, RuntimeError):
            source, shapes = _read(path, settings)
            if shapes.crs and shapes.crs.is_geographic and abs(shapes.total_bounds).max() > 360:
                raise InputError(
                    f"{path.name} is taken to be in degrees, but its coordinates are not. Give "
                    "its real CRS in `geometry.crs`."
                )
            shapes = shapes.set_axis(source.ids(settings.unit or unit))
            parts.append(shapes.to_crs(parts[0].crs) if parts and parts[0].crs else shapes)
    shapes = pd.concat(parts)
    shapes = shapes[~(shapes.isna() | shapes.is_empty)]
    ids = shapes.index.to_series()
    if settings.crosswalk:
        links = Crosswalk(settings.crosswalk, folder)(ids).sort_values("share", kind="stable")
        # A shape cannot be divided by shares, so it goes where most of it does.
        ids = links.groupby("position")["to"].last().rename(ids.name)
    ids = spelled_like(ids, units)
    require_overlap(ids, settings.file, units.to_series(), "the tables")
    shapes = shapes.set_axis(ids)[lambda shapes: among(shapes.index, units)]
    if (several := shapes.index.duplicated(keep=False)).any():
        # An area with islands may have a row for each.
        whole = shapes[several].make_valid().to_frame("geometry").dissolve(level=0).geometry
        shapes = pd.concat([shapes[~several], whole])
    return shapes.sort_index().rename_axis(units.name)


def equal_area(shapes: gpd.GeoSeries) -> gpd.GeoSeries:
    """Lambert's azimuthal projection, centred on the shapes, if they have a CRS."""
    if shapes.crs is None:
        return shapes
    centres = shapes.representative_point().to_crs(4326)
    return shapes.to_crs(f"+proj=laea +lat_0={centres.y.median()} +lon_0={centres.x.median()}")
