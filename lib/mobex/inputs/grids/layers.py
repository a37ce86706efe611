"""The layers of NetCDF and GeoTIFF files: one map for each year, month or day."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyproj
import rasterio
import xarray as xr
from pyproj.exceptions import CRSError

from mobex.base.errors import InputError, examples, unknown
from mobex.inputs.file_schema import Raster
from mobex.inputs.files import DATE_PARTS, Folder, Found
from mobex.inputs.formats import reading

X_NAMES, Y_NAMES = ("lon", "longitude", "x"), ("lat", "latitude", "y")
# Some publishers mark the sea with -999.9, and do not declare it; NetCDF's own mark is 9.97e36.
LOWEST_VALUE, HIGHEST_VALUE = -998, 1e30


class Axis(NamedTuple):
    edge: float  # where the first cell starts
    step: float  # negative if the coordinates descend
    size: int

    @property
    def span(self) -> list[float]:
        return sorted([self.edge, self.edge + self.step * self.size])

    def centres(self, index: np.ndarray) -> np.ndarray:
        return self.edge + self.step * (index + 0.5)

    def cells(self, coordinates: np.ndarray) -> np.ndarray:
        """The cell that holds each coordinate, or -1."""
        index = np.floor((coordinates - self.edge) / self.step)
        return np.where((index >= 0) & (index < self.size), index, -1).astype(np.int64)


class Mesh(NamedTuple):
    """Cells are numbered row by row, in the file's own order."""

    x: Axis
    y: Axis
    crs: pyproj.CRS

    def centres(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.x.centres(cells % self.x.size), self.y.centres(cells // self.x.size)

    def cells_at(self, x: np.ndarray, y: np.ndarray, crs: pyproj.CRS) -> np.ndarray:
        """The cell that holds each point, or -1."""
        if crs != self.crs:
            x, y = pyproj.Transformer.from_crs(crs, self.crs, always_xy=True).transform(x, y)
        if self.crs.is_geographic:
            x = (x - self.x.span[0]) % 360 + self.x.span[0]
        column, row = self.x.cells(x), self.y.cells(y)
        return np.where((column < 0) | (row < 0), -1, row * self.x.size + column)

    def areas(self, cells: np.ndarray) -> np.ndarray:
        """In square metres, roughly."""
        size = np.full(len(cells), abs(self.x.step * self.y.step))
        if self.crs.is_geographic:
            return size * 111_195.0**2 * np.cos(np.radians(self.centres(cells)[1]))
        return size * self.crs.axis_info[0].unit_conversion_factor ** 2


@dataclass(frozen=True)
class Layer:
    path: Path
    mesh: Mesh
    window: Callable[[slice, slice], np.ndarray]  # from rows and columns
    year: int | None
    month: int | None
    moment: str = ""  # within the month

    def at(self, cells: np.ndarray) -> np.ndarray:
        """Its values, with NaN where it has none. Only the box around the cells is read."""
        inside, values = cells >= 0, np.full(len(cells), np.nan)
        if inside.any():
            rows, columns = np.divmod(cells[inside], self.mesh.x.size)
            box = (slice(int(index.min()), int(index.max()) + 1) for index in (rows, columns))
            with reading(self.path, RuntimeError):
                values[inside] = self.window(*box)[rows - rows.min(), columns - columns.min()]
        return np.where((values > LOWEST_VALUE) & (values < HIGHEST_VALUE), values, np.nan)


def layers_of(raster: Raster, folder: Folder) -> list[Layer]:
    layers: list[Layer] = []
    for found in folder.find(raster.file):
        read = _geotiff if found.path.suffix.lower() in (".tif", ".tiff") else _netcdf
        with reading(found.path, CRSError):
            layers += read(found, raster)
    return layers


def _crs(stated: object, path: Path) -> pyproj.CRS:
    if not stated:
        raise InputError(f"{path.name} does not say what its coordinates are. Set its `crs`.")
    return pyproj.CRS.from_user_input(stated)


def _geotiff(found: Found, raster: Raster) -> Iterator[Layer]:
    path = found.path
    with rasterio.open(path, driver="GTiff") as file:
        place, crs = file.transform, _crs(raster.crs or file.crs, path)
        mesh = Mesh(Axis(place.c, place.a, file.width), Axis(place.f, place.e, file.height), crs)
        bands, names = list(file.indexes), [name or "" for name in file.descriptions]
    years = [int(name) for name in names if re.fullmatch(DATE_PARTS["year"], name)]
    by_year = len(years) == len(bands)
    if place.b or place.d:
        raise InputError(f"{path.name}: the grid is rotated. Resample it with north up.")
    if raster.variable:
        if raster.variable not in map(str, bands):
            raise InputError(f"{path.name}: {unknown('band', raster.variable, bands)}")
        bands = [int(raster.variable)]
    if len(bands) not in (1, 12) and not by_year:
        raise InputError(f"{path.name} has {len(bands)} bands. Give one's number as `variable`.")

    def window(band: int, rows: slice, columns: slice) -> np.ndarray:
        with rasterio.open(path, driver="GTiff") as file:
            box = rasterio.windows.Window.from_slices(rows, columns)
            values = file.read(band, window=box, masked=True, out_dtype=float).filled(np.nan)
            return values * file.scales[band - 1] + file.offsets[band - 1]

    for band in bands:
        month = band if len(bands) == 12 else found.month
        date = (years[band - 1], None) if by_year else (found.year, month)
        yield Layer(path, mesh, partial(window, band), *date)


def _axis(coordinates: xr.DataArray, path: Path) -> Axis:
    centres = coordinates.to_numpy().astype(float).ravel()
    step = (centres[-1] - centres[0]) / max(len(centres) - 1, 1)
    if (
        not step
        or abs(centres - centres[0] - step * np.arange(len(centres))).max() > abs(step) / 20
    ):
        raise InputError(f"{path.name}: {coordinates.name!r} is not evenly spaced.")
    return Axis(centres[0] - step / 2, step, len(centres))


def _netcdf(found: Found, raster: Raster) -> Iterator[Layer]:
    path = found.path
    file = xr.open_dataset(path, cache=False, decode_timedelta=False)
    x, y = (
        next(
            (
                v
                for name in names
                for v in file.variables
                if str(v).lower() == name and file[v].ndim == 1
            ),
            None,
        )
        for names in (X_NAMES, Y_NAMES)
    )
    if x is None or y is None:
        raise InputError(f"{path.name} has no longitude and latitude: {examples(file.variables)}.")
    plane = (file[y].dims[0], file[x].dims[0])
    maps = [name for name in file.data_vars if set(plane) <= set(file[name].dims)]
    if raster.variable not in maps and (raster.variable or len(maps) != 1):
        raise InputError(f"{path.name}: set `variable` to one of {examples(maps, 40)}.")
    values = file[raster.variable or maps[0]].transpose(..., *plane)
    mapping = values.attrs.get("grid_mapping")
    own = pyproj.CRS.from_cf(file[mapping].attrs) if mapping in file else None
    crs = _crs(raster.crs or (own if str(x).lower() == "x" else "EPSG:4326"), path)
    mesh = Mesh(_axis(file[x], path), _axis(file[y], path), crs)

    def layer(one: xr.DataArray, year: int | None, month: int | None, moment: str = "") -> Layer:
        def window(rows: slice, columns: slice) -> np.ndarray:
            return one[rows, columns].to_numpy()

        return Layer(path, mesh, window, year, month, moment)

    if "time" in values.coords and values["time"].ndim == 0:
        values = values.expand_dims("time")
    dated = [d for d in values.dims[:-2] if hasattr(values[d], "dt") or d in ("year", "month")]
    values = values.squeeze(
        [d for d in values.dims[:-2] if d not in dated and values.sizes[d] == 1]
    )
    if values.ndim > 2 + len(dated[:1]):
        raise InputError(f"{path.name}: only dates may vary beside place, not {values.dims[:-2]}.")
    if values.size == mesh.x.size * mesh.y.size and (found.year or not dated):
        # A lone layer's stamp may be the end of its period, so the file's name goes first.
        yield layer(values.squeeze(dated), found.year, found.month)
        return
    for one in values:
        time = one[dated[0]]
        if hasattr(time, "dt"):
            yield layer(one, int(time.dt.year), int(time.dt.month), str(time.to_numpy()))
        else:
            stamp = {"year": found.year, "month": found.month} | {str(dated[0]): int(time)}
            yield layer(one, stamp["year"], stamp["month"])
