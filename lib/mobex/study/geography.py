"""Where a study's areas are, and what they are called. Each file is read on first use."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from mobex.base.ids import among
from mobex.core.cross_section import Neighbours
from mobex.inputs.files import Folder
from mobex.inputs.inputs import Inputs
from mobex.inputs.loading import load_neighbours
from mobex.inputs.schema import Settings

if TYPE_CHECKING:
    from geopandas import GeoSeries


@dataclass
class Geography:
    settings: Settings
    files: Folder
    inputs: Inputs
    cache: Path

    @cached_property
    def _shapes(self) -> GeoSeries | None:
        if self.settings.geometry is None:
            return None
        from mobex.inputs.geometry import read_geometry

        inputs = self.inputs
        everywhere = inputs.places.append([network.places for network in inputs.networks.values()])
        unit = self.settings.columns.unit
        return read_geometry(self.settings.geometry, self.files, unit, everywhere.unique())

    def shapes(self, areas: pd.Index) -> GeoSeries | None:
        """Of those areas that have one, by id; None if the study has no `geometry`."""
        return None if self._shapes is None else self._shapes[among(self._shapes.index, areas)]

    @cached_property
    def names(self) -> pd.Series:
        """By id, from `columns.name` or `geometry.name`; missing where there is none."""
        geometry, places = self.settings.geometry, self.inputs.places
        if column := self.settings.columns.name:
            return self.inputs.latest(column)
        if geometry is None or geometry.name is None:
            return pd.Series(None, places, "str")
        from mobex.inputs.geometry import read_names

        return read_names(geometry, self.files, self.settings.columns.unit, places)

    @cached_property
    def neighbours(self) -> Neighbours | None:
        return load_neighbours(self.settings, self.files, self.cache, self.inputs.units)
