"""A grid's cells, and its layers: one map for each year, month or day."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyproj

from mobex.base.errors import InputError
from mobex.inputs.formats import reading
from mobex.inputs.grids.dates import Date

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
    date: Date
    valid_range: tuple[float, float] | None  # the study's own

    def at(self, cells: np.ndarray) -> np.ndarray:
        """Its values, with NaN where it has none. Only the box around the cells is read."""
        inside, values = cells >= 0, np.full(len(cells), np.nan)
        if inside.any():
            rows, columns = np.divmod(cells[inside], self.mesh.x.size)
            box = (slice(int(index.min()), int(index.max()) + 1) for index in (rows, columns))
            with reading(self.path, RuntimeError):
                values[inside] = self.window(*box)[rows - rows.min(), columns - columns.min()]
        lowest, highest = self.valid_range or (LOWEST_VALUE, HIGHEST_VALUE)
        return np.where((values >= lowest) & (values <= highest), values, np.nan)


def stated_crs(stated: object, path: Path) -> pyproj.CRS:
    if not stated:
        raise InputError(f"{path.name} does not say what its coordinates are. Set its `crs`.")
    return pyproj.CRS.from_user_input(stated)
