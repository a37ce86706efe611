"""NetCDF grids, by the CF conventions."""

from collections.abc import Hashable, Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pyproj
import xarray as xr

from mobex.base.errors import InputError, examples
from mobex.inputs.file_schema import Raster
from mobex.inputs.files import Found
from mobex.inputs.grids.dates import Date, dates_of, is_time
from mobex.inputs.grids.layers import Axis, Layer, Mesh, stated_crs

X_NAMES, Y_NAMES = ("lon", "longitude", "x"), ("lat", "latitude", "y")
# What the NetCDF library leaves in cells that were never written. Bytes have none.
DEFAULT_FILLS = {"i2": -32767, "u2": 65535, "i4": -2147483647, "u4": 4294967295}
# Undeclared marks that a scale factor would disguise.
CUSTOMARY_FILLS = [-999, -9999, -32768]


def _coordinate(file: xr.Dataset, names: tuple[str, ...], standard_name: str) -> Hashable | None:
    lines = [name for name, variable in file.variables.items() if variable.ndim == 1]
    found = [line for name in names for line in lines if str(line).lower() == name]
    found += [line for line in lines if file[line].attrs.get("standard_name") == standard_name]
    return found[0] if found else None


def _decoded(stored: xr.Variable) -> np.ndarray:
    """Unpacked, with NaN for the declared fills."""
    plain = xr.Dataset({"values": stored.to_base_variable()})
    return xr.decode_cf(plain, decode_times=False, decode_timedelta=False)["values"].to_numpy()


def _axis(coordinate: xr.DataArray, path: Path, crs: pyproj.CRS) -> Axis:
    centres = _decoded(coordinate.variable).astype(float)
    if crs.is_geographic:
        # A region's longitudes may jump from 180 to -180, or from 360 to 0.
        centres = np.unwrap(centres, period=360)
    elif coordinate.attrs.get("units") == "km":
        centres *= 1000 / crs.axis_info[0].unit_conversion_factor
    step = (centres[-1] - centres[0]) / max(len(centres) - 1, 1)
    even = centres[0] + step * np.arange(len(centres))
    if not step or abs(centres - even).max() > abs(step) / 20:
        raise InputError(
            f"{path.name}: {coordinate.name!r} is not evenly spaced. Resample it to a regular grid."
        )
    return Axis(centres[0] - step / 2, step, len(centres))


def _window(layer: xr.Variable, rows: slice, columns: slice) -> np.ndarray:
    """xarray applies neither the valid range nor the default fill."""
    stored = layer[rows, columns].compute()
    values, raw, about = _decoded(stored).astype(float), stored.to_numpy(), stored.attrs
    fills = [] if "_FillValue" in about else [DEFAULT_FILLS.get(raw.dtype.str[1:], np.nan)]
    if "scale_factor" in about and not about.get("add_offset"):
        fills += CUSTOMARY_FILLS
    invalid = np.isin(raw, fills)
    lowest, highest = about.get("valid_range", (about.get("valid_min"), about.get("valid_max")))
    for limit, is_beyond in ((lowest, np.less), (highest, np.greater)):
        if limit is None:
            continue
        limit = np.asarray(limit)
        if limit.dtype.kind == "f" and raw.dtype.kind != "f":
            # A limit is meant to be packed, but one of another type than the data's is not.
            invalid |= is_beyond(values, limit)
        elif str(about.get("_Unsigned")).lower() == "true":
            unsigned = f"u{raw.dtype.itemsize}"
            invalid |= is_beyond(raw.astype(unsigned), limit.astype(unsigned))
        else:
            invalid |= is_beyond(raw, limit)
    return np.where(invalid, np.nan, values)


def _map(file: xr.Dataset, raster: Raster, path: Path) -> tuple[xr.DataArray, Mesh]:
    """The variable, with rows and columns as its last dimensions."""
    x, y = _coordinate(file, X_NAMES, "longitude"), _coordinate(file, Y_NAMES, "latitude")
    if x is None or y is None:
        raise InputError(f"{path.name} has no longitude and latitude: {examples(file.variables)}.")
    plane = (file[y].dims[0], file[x].dims[0])
    maps = [name for name in file.data_vars if set(plane) <= set(file[name].dims)]
    if raster.variable not in maps and (raster.variable or len(maps) != 1):
        raise InputError(f"{path.name}: set the grid's `variable` to one of {examples(maps, 40)}.")
    values = file[raster.variable or maps[0]].transpose(..., *plane)
    mapping = values.attrs.get("grid_mapping")
    own = pyproj.CRS.from_cf(file[mapping].attrs) if mapping in file else None
    is_projected = str(x).lower() == "x" and "degree" not in file[x].attrs.get("units", "")
    crs = stated_crs(raster.crs or (own if is_projected else "EPSG:4326"), path)
    return values, Mesh(_axis(file[x], path, crs), _axis(file[y], path, crs), crs)


def _opened(path: Path) -> xr.Dataset:
    # Not xarray's first choice, netCDF4, which reads a classic file's missing end as zeros.
    engine = "h5netcdf" if h5py.is_hdf5(path) else "scipy"
    try:
        return xr.open_dataset(
            path, engine=engine, cache=False, mask_and_scale=False, decode_times=False
        )
    except OSError, ValueError, TypeError, LookupError:
        raise InputError(
            f"{path.name} cannot be read: it is cut short, or is not NetCDF 3 or 4. Download it "
            "again; or, if it is CDF-5, convert it with `nccopy -k nc4`."
        ) from None


def layers_in(found: Found, raster: Raster) -> Iterator[Layer]:
    path = found.path
    file = _opened(path)
    values, mesh = _map(file, raster, path)
    if "time" in values.coords and values["time"].ndim == 0:
        values = values.expand_dims("time")
    dated = [d for d in values.dims[:-2] if is_time(values[d]) or d in ("year", "month")]
    values = values.squeeze(
        [d for d in values.dims[:-2] if d not in dated and values.sizes[d] == 1]
    )
    if values.ndim > 2 + len(dated[:1]):
        raise InputError(f"{path.name}: only dates may vary beside place, not {values.dims[:-2]}.")
    if values.size == mesh.x.size * mesh.y.size and (found.year or not dated):
        # A lone layer's stamp may be the end of its period, so the file's name goes first.
        maps, dates = [values.squeeze(dated).variable], [Date(found.year, found.month)]
    else:
        maps, time = list(values.variable), values[dated[0]]
        if is_time(time):
            dates = dates_of(time, file)
        elif dated[0] == "year":
            dates = [Date(int(year), found.month) for year in time]
        else:
            dates = [Date(found.year, int(month)) for month in time]
    for one, date in zip(maps, dates, strict=True):
        yield Layer(path, mesh, partial(_window, one), date, raster.valid_range)
