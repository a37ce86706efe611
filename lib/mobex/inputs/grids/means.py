"""Yearly means of each grid over each area. Coverage is computed once for all layers."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache

import geopandas as gpd
import numpy as np
import pandas as pd

from mobex.base.errors import InputError, examples
from mobex.inputs.file_schema import Grid, Raster
from mobex.inputs.files import Folder
from mobex.inputs.grids.coverage import Coverage, coverage
from mobex.inputs.grids.layers import Layer, Mesh
from mobex.inputs.grids.outliers import require_no_fill, require_no_outlier
from mobex.inputs.grids.reading import layers_of
from mobex.inputs.notes import Note
from mobex.inputs.tables.pieces import Contents, Piece

# For each year (0 if the files name none): its layers, and the share of the year of each.
Calendar = dict[int, list[tuple[Layer, float]]]


def _calendar(layers: list[Layer], name: str, notes: list[str]) -> Calendar:
    by_year = defaultdict(list)
    for layer in layers:
        by_year[layer.date.year or 0].append(layer)
    annual = all(
        len(own) == 1 and (own[0].date.moment or not own[0].date.month) for own in by_year.values()
    )
    years: Calendar = {}
    for year, own in sorted(by_year.items()):
        months = Counter(layer.date.month or 0 for layer in own)
        if annual:
            years[year] = [(own[0], 1.0)]
        elif 0 in months or len({(layer.date.month, layer.date.moment) for layer in own}) < len(
            own
        ):
            raise InputError(
                f"`grids.{name}`: several layers cover the same time "
                f"({examples(dict.fromkeys(layer.path.name for layer in own), 3)}). Mark the date "
                "in `file` with {year} and {month}, and match annual or monthly files alone."
            )
        elif len(months) < 12:
            notes.append(
                f"The grid of {name} has only {len(months)} months of {year or 'its year'}."
            )
        else:
            days = {layer.date.month or 0: layer.date.days_in_month for layer in own}
            shares = {month: days[month] / sum(days.values()) / months[month] for month in months}
            years[year] = [(layer, shares[layer.date.month or 0]) for layer in own]
    if not years:
        raise InputError(f"{notes[-1]} A yearly mean needs all twelve.")
    return years


def _total_at(layer: Layer, cells: np.ndarray, total: list[tuple[Layer, float]]) -> np.ndarray:
    """The total in a percentage layer's cells: for the same month if both have months."""
    if layer.date.month and len(total) > 1:
        total = [(other, share) for other, share in total if other.date.month == layer.date.month]
    centres, whole = layer.mesh.centres(cells), sum(share for _, share in total)
    terms = (s * one.at(one.mesh.cells_at(*centres, layer.mesh.crs)) for one, s in total)
    return sum(terms, np.zeros(len(cells))) / whole


def yearly_means(
    grids: Mapping[str, Grid], folder: Folder, shapes: gpd.GeoSeries
) -> dict[str, np.ndarray]:
    """`ids`, `notes`, and for each grid its `years NAME` and its `means NAME`, (years, ids)."""
    if shapes.crs is None:
        raise InputError("`grids` need to know where the shapes are. Set `geometry.crs`.")

    @cache
    def covered(mesh: Mesh, population: Raster | None) -> Coverage:
        people = layers_of(population, folder) if population else [None]
        if population and len(people) > 1:
            raise InputError(f"{population.file}: a grid of population must have one layer.")
        return coverage(shapes, mesh, people[0])

    notes, arrays = list[str](), {"ids": shapes.index.to_numpy(str)}
    calendars = {n: _calendar(layers_of(grid, folder), n, notes) for n, grid in grids.items()}
    for name, grid in grids.items():
        means = np.zeros((len(calendars[name]), len(shapes)))
        for row, (year, layers) in enumerate(calendars[name].items()):
            for layer, share in layers:
                cover = covered(layer.mesh, grid.population)
                values = layer.at(cover.cells)
                if not grid.valid_range:
                    require_no_fill(values, layer.path.name, name)
                if grid.percent_of:
                    if year not in calendars[grid.percent_of]:
                        raise InputError(
                            f"`grids.{name}`: {grid.percent_of} has no grid for {year}."
                        )
                    values *= _total_at(layer, cover.cells, calendars[grid.percent_of][year]) / 100
                elif "wrtspectotal" in layer.path.name.lower():
                    raise InputError(
                        f"{layer.path.name} holds percentages of total PM2.5. Name the grid of "
                        f"that total in `grids.{name}.percent_of`."
                    )
                means[row] += share * cover.means(values)
            if not grid.valid_range:
                require_no_outlier(pd.Series(means[row], shapes.index), grid.file, name)
        if np.isnan(means).all():
            raise InputError(f"{grid.file}: no area overlaps a cell with a value. Check each CRS.")
        arrays |= {f"means {name}": means, f"years {name}": np.array(list(calendars[name]))}
    return arrays | {"notes": np.array(notes, str)}


def as_contents(arrays: dict[str, np.ndarray], grids: Mapping[str, Grid], yearly: bool) -> Contents:
    """`yearly_means`, as if they were a table."""
    ids, pieces = pd.Series(arrays["ids"], dtype="str"), []
    for name, grid in grids.items():
        years = arrays[f"years {name}"]
        if len(years) > 1 and not yearly:
            raise InputError(
                f"{grid.file} covers several years, so the study needs `columns.year`."
            )
        for year, means in zip(years, arrays[f"means {name}"], strict=True):
            rows = pd.DataFrame({"unit": ids, "value": means})
            pieces.append(
                Piece(name, grid.file, rows.assign(year=year) if year and yearly else rows)
            )
    return Contents(
        "grids", ids, list(grids), pieces, [Note(text) for text in arrays["notes"].tolist()]
    )
