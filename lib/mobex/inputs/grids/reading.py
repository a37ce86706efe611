"""The layers of a grid's files."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import rasterio
from pyproj.exceptions import CRSError

from mobex.base.errors import InputError, unknown
from mobex.inputs.file_schema import Raster
from mobex.inputs.files import DATE_PARTS, Folder, Found
from mobex.inputs.formats import reading
from mobex.inputs.grids import netcdf
from mobex.inputs.grids.dates import Date
from mobex.inputs.grids.layers import Axis, Layer, Mesh, stated_crs


def layers_of(raster: Raster, folder: Folder) -> list[Layer]:
    layers: list[Layer] = []
    for found in folder.find(raster.file):
        read = _geotiff if found.path.suffix.lower() in (".tif", ".tiff") else netcdf.layers_in
        with reading(found.path, CRSError, OverflowError):
            layers += read(found, raster)
    return layers


def _geotiff(found: Found, raster: Raster) -> Iterator[Layer]:
    path = found.path
    with rasterio.open(path, driver="GTiff") as file:
        place, crs = file.transform, stated_crs(raster.crs or file.crs, path)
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
        date = Date(years[band - 1], None) if by_year else Date(found.year, month)
        yield Layer(path, mesh, partial(window, band), date, raster.valid_range)
