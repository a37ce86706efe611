"""From a study's settings to its joined data, reading nothing slow twice."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa

from mobex.base.digests import code_digest, digest
from mobex.base.errors import InputError
from mobex.base.storage import cached_arrays
from mobex.core.cross_section import Neighbours
from mobex.inputs.deriving import Formulas
from mobex.inputs.faults import Faults
from mobex.inputs.files import Folder
from mobex.inputs.flows.reading import FlowData, read_flows
from mobex.inputs.inputs import Inputs
from mobex.inputs.joining import Join
from mobex.inputs.neighbour_files import read_pairs
from mobex.inputs.neighbours import ListedNeighbours, ShapeNeighbours
from mobex.inputs.roles import Roles
from mobex.inputs.schema import Columns, Settings
from mobex.inputs.tables.entries import read_entries
from mobex.inputs.tables.pieces import Contents
from mobex.inputs.tables.standardising import read_standard

if TYPE_CHECKING:
    from geopandas import GeoSeries

# Smaller flows are read about as fast as their cache would be.
CACHED_FLOW_BYTES = 5_000_000
# A kernel that runs one notebook after another reads the study once.
_latest: dict[str, Inputs] = {}


def cache_path(name: str, settings: Settings, folder: Folder, cache: Path, *more: object) -> Path:
    """A file that is named for one section of the settings, the files in it, and the readers."""
    section, ids = getattr(settings, name), (settings.columns.unit, settings.columns.year)
    key = digest(
        repr(section),
        folder.hashes(section),
        ids,
        code_digest(("inputs/**/*.py", "base/ids.py")),
        *more,
    )
    return cache / f"{name}-{key}.npz"


def load_inputs(
    settings: Settings,
    folder: Folder,
    cache: Path,
    hashes: dict[str, str],
    more: Sequence[str] = (),
) -> Inputs:
    """`more` are columns of numbers to read, beyond those that the settings name."""
    key = digest(settings.model_dump(), hashes)
    if (inputs := _latest.get(key)) is None:
        _latest.clear()
        inputs = _latest[key] = _read(settings, folder, cache, more)
        pa.default_memory_pool().release_unused()
    return inputs


def _roles(settings: Settings, more: Sequence[str]) -> Roles:
    assert settings.flows is not None
    chosen = [name for name in settings.restrict.where if name not in settings.outcome.strata]
    return Roles(
        settings.read_columns,
        settings.outcome,
        exposures=[*settings.all_exposures, *more],
        time_at_home=settings.flows.time_at_home,
        traits=[*settings.subgroups, *chain(*settings.adjustment_sets.values()), *chosen],
        other_outcomes=settings.negative_controls,
        categorical=settings.categorical,
        formulas=Formulas.of(settings.derive),
    )


def _try_other_files(settings: Settings, folder: Folder, faults: Faults) -> None:
    """These are read after the join, but most of their faults show without it."""
    if settings.neighbours:
        with faults.gathered():
            read_pairs(settings.neighbours, folder)
    if settings.geometry:
        from mobex.inputs.geometry import read_shapes

        with faults.gathered():
            read_shapes(settings.geometry, folder, settings.columns.unit)
    for grid in settings.grids.values():
        from mobex.inputs.grids.reading import layers_of

        with faults.gathered():
            layers_of(grid, folder)


def _read(settings: Settings, folder: Folder, cache: Path, more: Sequence[str]) -> Inputs:
    assert settings.flows is not None
    columns, roles, faults = settings.read_columns, _roles(settings, more), Faults()
    in_tables = {name: kind for name, kind in roles.in_files.items() if name not in settings.grids}
    with faults.gathered():
        tables = read_entries(settings.tables, folder, columns, in_tables, settings.outcome.strata)
    with faults.gathered():
        standard = read_standard(settings.outcome, folder)
    with faults.gathered():
        flows = _flows(settings, folder, cache)
    if not faults.errors:
        with faults.gathered():
            grids = partial(_grids, settings, folder, cache) if settings.grids else None
            inputs = Join(roles, settings.flows, settings.restrict, standard)(tables, flows, grids)
    if faults.errors:
        _try_other_files(settings, folder, faults)
        faults.raise_any()
    if columns.region_prefix and not any(isinstance(t.unit, dict) for t in settings.tables):
        _require_whole_ids(inputs.units, columns)
    return inputs


def load_neighbours(
    settings: Settings, folder: Folder, cache: Path, units: pd.Index
) -> Neighbours | None:
    """From the study's list of neighbours or, without one, from its shapes."""
    if listed := settings.neighbours:
        return ListedNeighbours(read_pairs(listed, folder), units, listed.file)
    if (geometry := settings.geometry) is None:
        return None

    def shapes() -> GeoSeries:
        from mobex.inputs.geometry import read_geometry

        return read_geometry(geometry, folder, settings.columns.unit, units)

    path = cache_path("geometry", settings, folder, cache, units.to_numpy(str))
    return ShapeNeighbours(shapes, path)


def _require_whole_ids(units: pd.Index, columns: Columns) -> None:
    """The first few states' county and tract codes may all have lost a zero."""
    if columns.region_prefix in (2, 5) and units.str.fullmatch(r"[1-9]\d{3}(\d{6})?").all():
        raise InputError(
            f"`region_prefix`: ids such as {units[0]} may be FIPS codes without their leading "
            f"zero. State their true length in a table, as `unit: {{{columns.unit}: N}}`."
        )


def _flows(settings: Settings, folder: Folder, cache: Path) -> FlowData:
    assert settings.flows is not None
    read = partial(read_flows, settings.flows, settings.columns, folder)
    size = sum(path.stat().st_size for path in folder.parts(settings.flows).values())
    if size < CACHED_FLOW_BYTES:
        return read()
    path = cache_path("flows", settings, folder, cache)
    return FlowData.from_arrays(cached_arrays(path, lambda: read().to_arrays()))


def _grids(settings: Settings, folder: Folder, cache: Path, places: pd.Index) -> Contents:
    from mobex.inputs.geometry import read_geometry
    from mobex.inputs.grids import means

    assert settings.geometry is not None
    shapes = partial(read_geometry, settings.geometry, folder, settings.columns.unit, places)
    geometry = cache_path("geometry", settings, folder, cache).name
    path = cache_path("grids", settings, folder, cache, geometry, places.to_numpy(str))
    arrays = cached_arrays(path, lambda: means.yearly_means(settings.grids, folder, shapes()))
    return means.as_contents(arrays, settings.grids, bool(settings.columns.year))
