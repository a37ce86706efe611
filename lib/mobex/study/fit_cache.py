"""Stored fits: NetCDF files that ArviZ opens. They are a cache, and may be deleted."""

from pathlib import Path

import xarray as xr

from mobex.base.storage import atomically, lock
from mobex.core.fitting import Fit


def cached_fit(fit: Fit, folder: Path) -> Fit:
    """Fill in an unsampled fit's draws from disk, sampling and storing them first if need be."""
    if not fit.storable:
        return fit.sample()
    path = folder / f"{fit.estimator}-{fit.data.year or 'all'}-{fit.key()}.nc"
    with lock(path):
        try:
            fit.trace = xr.load_datatree(path, engine="h5netcdf")
        except (OSError, ValueError, KeyError, RuntimeError):
            # Absent or damaged: either way it is made again.
            trace = fit.sample().trace
            checksums = {
                node.path: {name: {"fletcher32": True} for name in node.data_vars}
                for node in trace.subtree
            }
            with atomically(path) as scratch:
                trace.to_netcdf(scratch, engine="h5netcdf", encoding=checksums)
    return fit
