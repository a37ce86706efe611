"""Stored fits: NetCDF files that ArviZ opens. They are a cache, and may be deleted."""

import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import xarray as xr

from mobex.base.storage import lock, write_bytes
from mobex.core.fitting import Fit
from mobex.study import journal

# A fit that was asked for outside a batch run is kept for so many seconds after.
RECENT = 14 * 24 * 3600


def _mark_of_use(path: Path) -> Path:
    return path.with_name(f".{path.name}.used")


def cached_fit(fit: Fit, folder: Path) -> Fit:
    """Fill in an unsampled fit's draws from disk, sampling and storing them first if need be."""
    if not fit.storable:
        return fit.sample()
    path = folder / f"{fit.estimator}-{fit.data.year or 'all'}-{fit.key()}.nc"
    with lock(path):
        try:
            fit.trace = xr.load_datatree(path.read_bytes(), engine="netcdf4")
        except OSError, ValueError, KeyError, RuntimeError:
            # Absent or damaged: either way it is made again.
            trace = fit.sample().trace
            # Draws of continuous values would not shrink, but trees' nodes do.
            packed = {"zlib": True, "complevel": 1, "shuffle": True}
            encoding = {
                node.path: {
                    name: {"fletcher32": True} | (packed if "node" in values.dims else {})
                    for name, values in node.data_vars.items()
                }
                for node in trace.subtree
            }
            # Through memory, since HDF5 crashes the process when a disk is full.
            write_bytes(path, trace.to_netcdf(engine="netcdf4", encoding=encoding))
        journal.note("fits", path.name, "")
        if not journal.in_batch():
            with suppress(OSError):  # The folder may be another user's.
                _mark_of_use(path).touch()
    return fit


def drop_unused(folder: Path, used: Collection[str], before: float) -> None:
    """Delete the fits from `before` some time that neither are `used` nor were asked for lately."""
    for path in folder.glob("*-*-" + "[0-9a-f]" * 20 + ".nc"):
        mark = _mark_of_use(path)
        with suppress(OSError):  # Another run may be clearing it too.
            is_recent = mark.exists() and mark.stat().st_mtime > time.time() - RECENT
            if path.name not in used and not is_recent and path.stat().st_mtime < before:
                path.unlink()
                mark.unlink(missing_ok=True)
