"""The units' shapes."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from mobex.base.errors import InputError, unknown
from mobex.base.ids import among, require_overlap, spelled_like
from mobex.inputs.crosswalks import Crosswalk
from mobex.inputs.file_schema import Geometry, IdColumns
from mobex.inputs.files import Folder
from mobex.inputs.formats import PARQUET, read_table, reading
from mobex.inputs.source import Source


def _read(path: Path, settings: Geometry, unit: IdColumns) -> tuple[Source, gpd.GeoSeries]:
    """The file's columns, and the shape of each row."""
    if settings.x and settings.y:
        source = read_table(path, settings, unit)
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


def read_shapes(settings: Geometry, folder: Folder, unit: str) -> gpd.GeoSeries:
    """Every row of the files, by its id there."""
    parts, column = list[gpd.GeoSeries](), settings.unit or unit
    for path, *_ in folder.find(settings.file):
        with reading(path, RuntimeError):
            source, shapes = _read(path, settings, column)
            if shapes.crs and shapes.crs.is_geographic and abs(shapes.total_bounds).max() > 360:
                raise InputError(
                    f"{path.name} is taken to be in degrees, but its coordinates are not. Give "
                    "its real CRS in `geometry.crs`."
                )
            if isinstance(column, str) and column not in source:
                raise InputError(
                    f"{path.name}: {unknown('column', column, source.frame.columns)} Name the "
                    "one with the areas' ids in `geometry.unit`."
                )
            shapes = shapes.set_axis(source.ids(column))
            parts.append(shapes.to_crs(parts[0].crs) if parts and parts[0].crs else shapes)
    return pd.concat(parts)


def read_geometry(settings: Geometry, folder: Folder, unit: str, units: pd.Index) -> gpd.GeoSeries:
    """The shapes of those `units` that the files hold, by id."""
    shapes = read_shapes(settings, folder, unit)
    ids = shapes.index.to_series()
    if settings.crosswalk:
        links = Crosswalk(settings.crosswalk, folder)(ids).sort_values("share", kind="stable")
        # A shape cannot be divided by shares, so it goes where most of it does.
        ids = links.groupby("position")["to"].last().rename(ids.name)
    return _one_for_each(shapes, ids, units, settings.file)


def read_names(settings: Geometry, folder: Folder, unit: str, units: pd.Index) -> pd.Series:
    """What the column `settings.name` calls each of the `units`."""
    parts, column = list[pd.Series](), settings.unit or unit
    for path, *_ in folder.find(settings.file):
        with reading(path, RuntimeError):
            source = _read(path, settings, column)[0]
        if settings.name not in source.frame:
            raise InputError(
                f"{path.name}: {unknown('column', settings.name, source.frame.columns)}"
            )
        parts.append(source.frame[settings.name].set_axis(spelled_like(source.ids(column), units)))
    return pd.concat(parts).groupby(level=0).first().reindex(units)


def shapes_in_frame(frame: gpd.GeoDataFrame | gpd.GeoSeries, units: pd.Index) -> gpd.GeoSeries:
    """`read_geometry`, for shapes in memory. Their ids are the unit column, or else the index."""
    if not isinstance(frame, gpd.GeoDataFrame | gpd.GeoSeries):
        raise InputError("`geometry` must be a GeoDataFrame or a GeoSeries.")
    has_column = units.name in getattr(frame, "columns", ())
    ids = pd.DataFrame({units.name: list(frame[units.name] if has_column else frame.index)})
    ids = Source.of(ids, "geometry").ids(units.name)
    return _one_for_each(frame.geometry, ids, units, "geometry")


def polygons_of(shapes: gpd.GeoSeries) -> gpd.GeoSeries:
    """A row for each polygon. A repaired shape may be a collection, with lines in it too."""
    while (shapes.geom_type.isin(["GeometryCollection", "MultiPolygon"])).any():
        shapes = shapes.explode(index_parts=False)
    return shapes[shapes.geom_type == "Polygon"]


def _one_for_each(
    shapes: gpd.GeoSeries, ids: pd.Series, units: pd.Index, name: str
) -> gpd.GeoSeries:
    ids = spelled_like(ids, units)
    require_overlap(ids, name, units.to_series(), "the tables")
    shapes = shapes.set_axis(ids)
    shapes = shapes[among(shapes.index, units) & ~(shapes.isna() | shapes.is_empty)]
    if shapes.empty:
        raise InputError(f"{name}: every area's shape or coordinates are empty.")
    if (several := shapes.index.duplicated(keep=False)).any():
        # An area with islands may have a row for each.
        whole = shapes[several].make_valid().to_frame("geometry").dissolve(level=0).geometry
        shapes = pd.concat([shapes[~several], whole])
    if len(parts := polygons_of(shapes[shapes.geom_type == "GeometryCollection"])):
        whole = parts.make_valid().to_frame("geometry").dissolve(level=0).geometry
        shapes = pd.concat([shapes.drop(whole.index), whole])
    return shapes.sort_index().rename_axis(units.name)


def equal_area(shapes: gpd.GeoSeries) -> gpd.GeoSeries:
    """Lambert's azimuthal projection, centred on the shapes, if they have a CRS."""
    if shapes.crs is None:
        return shapes
    centres = shapes.representative_point().to_crs(4326)
    # Across 180 degrees, the middle of two longitudes is on the far side of the world.
    longitude = np.median(np.unwrap(np.sort(centres.x), period=360))
    return shapes.to_crs(f"+proj=laea +lat_0={centres.y.median()} +lon_0={longitude}")
