"""Who borders whom: from a list of pairs, or from the units' shapes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components, shortest_path
from scipy.spatial import KDTree

from mobex.base.errors import InputError, examples
from mobex.base.ids import require_overlap, spelled_like
from mobex.base.storage import cached_arrays
from mobex.estimators.design import Graph, adjacency, distinct_pairs
from mobex.inputs.source import Source

if TYPE_CHECKING:
    from geopandas import GeoSeries

LANDMARKS = 8
NEAREST_POINTS = 6
# Polygons that come within this share of a typical width of each other count as touching.
GAP = 0.004


def _edges(ends: np.ndarray) -> np.ndarray:
    """From pairs of positions, without those that leave the units (-1) or join one to itself."""
    return distinct_pairs(ends[(ends >= 0).all(axis=1) & (ends[:, 0] != ends[:, 1])])


def _checked(edges: np.ndarray, source: str) -> np.ndarray:
    if not len(edges):
        raise InputError(f"{source}: no two of the analysed units are neighbours.")
    return edges


class ListedNeighbours:
    """Taken as given: islands and separate components stay so."""

    def __init__(self, pairs: pd.DataFrame, units: pd.Index, name: str = "neighbours") -> None:
        if pairs.shape[1] != 2:
            raise InputError(f"`neighbours` needs two columns of ids, not {pairs.shape[1]}.")
        source = Source.of(pairs.set_axis(["first", "second"], axis=1), name)
        ends = [spelled_like(source.ids(end), units) for end in ("first", "second")]
        require_overlap(ends[0], name, units.to_series(), "the tables")
        codes, self._ids = pd.factorize(pd.concat(ends))
        self._pairs, self.name = codes.reshape(2, -1).T, name

    def graph(self, units: pd.Index) -> Graph:
        edges = _checked(_edges(units.get_indexer(self._ids)[self._pairs]), self.name)
        links = adjacency(edges, len(units))
        # With no map, steps from a few far-apart units serve as coordinates.
        component = connected_components(links)[1]
        main = component == np.bincount(component).argmax()
        steps, landmark = [], int(main.argmax())
        for _ in range(LANDMARKS):
            steps.append(shortest_path(links, unweighted=True, indices=landmark))
            landmark = int(np.where(main, np.min(steps, axis=0), -1).argmax())
        coordinates = np.transpose(steps)
        coordinates[~main] = coordinates[main].max()
        return Graph(edges, coordinates, np.zeros(len(units), bool))


class ShapeNeighbours:
    """From the map, which is read once and then kept in any cache file."""

    def __init__(self, shapes: Callable[[], GeoSeries], cache: Path | None = None) -> None:
        self.shapes, self.cache = shapes, cache

    @cached_property
    def _layout(self) -> dict[str, np.ndarray]:
        if self.cache is None:
            return _lay_out(self.shapes())
        return cached_arrays(self.cache, lambda: _lay_out(self.shapes()))

    def graph(self, units: pd.Index) -> Graph:
        ids, pairs, centres = (self._layout[name] for name in ("ids", "pairs", "centres"))
        row = pd.Index(ids).get_indexer(units)
        mapped = np.flatnonzero(row >= 0)
        if 2 * len(mapped) < len(units):
            raise InputError(
                f"geometry: only {len(mapped):,} of {len(units):,} analysed areas have a shape; "
                f"{examples(units[row < 0], 3)} do not. Add them, or remove `geometry`."
            )
        edges = _connected(_edges(units[mapped].get_indexer(ids)[pairs]), centres[row[mapped]])
        # A unit without a shape is an island, and is put beside the next unit that has one.
        beside = mapped[np.searchsorted(mapped, np.arange(len(units))).clip(max=len(mapped) - 1)]
        coordinates = centres[row[beside]]
        return Graph(_checked(mapped[edges], "geometry"), coordinates, row >= 0)


def _lay_out(shapes: GeoSeries) -> dict[str, np.ndarray]:
    """Polygons border those that they touch; points, their nearest few."""
    from mobex.inputs.geometry import equal_area

    flat = equal_area(shapes).reset_index(drop=True)
    if (flat.area > 0).all():
        # Buffering would take time with the square of a shape's vertices; distances use an index.
        pairs = flat.sindex.query(flat, "dwithin", distance=GAP * flat.area.median() ** 0.5).T
    else:
        from libpysal.graph import Graph as SpatialGraph

        # Points that coincide are linked later, as each other's nearest.
        points = flat.centroid.drop_duplicates()
        graph = SpatialGraph.build_knn(points, k=min(NEAREST_POINTS, len(points) - 1))
        pairs = graph.adjacency.index.to_frame().to_numpy(int)
    return {
        "ids": shapes.index.to_numpy(str),
        "pairs": pairs,
        "centres": flat.centroid.get_coordinates().to_numpy(),
    }


def _connected(edges: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Link each component to the nearest centre outside it, until only one is left."""
    everywhere = KDTree(centres)
    while True:
        count, component = connected_components(adjacency(edges, len(centres)))
        if count <= 1:
            return distinct_pairs(edges)
        links, sizes = [], np.bincount(component)
        for label in np.flatnonzero(np.arange(count) != sizes.argmax()):
            inside = np.flatnonzero(component == label)
            if len(inside) < 100:
                distance, found = everywhere.query(centres[inside], len(inside) + 1)
                distance[component[found] == label] = np.inf
            else:
                outside = np.flatnonzero(component != label)
                distance, nearest = KDTree(centres[outside]).query(centres[inside], [1])
                found = outside[nearest]
            closest = np.unravel_index(distance.argmin(), distance.shape)
            links.append((inside[closest[0]], found[closest]))
        edges = np.vstack([edges, links])
