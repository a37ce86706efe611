"""How much each cell of a grid counts towards each area's mean."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely
from exactextract import exact_extract
from exactextract.raster import NumPyRasterSource
from scipy import sparse

from mobex.inputs.geometry import polygons_of
from mobex.inputs.grids.layers import Layer, Mesh


class Coverage(NamedTuple):
    cells: np.ndarray  # those that any area touches
    weights: sparse.csr_array  # (areas, cells)

    def means(self, values: np.ndarray) -> np.ndarray:
        """Over the cells that have a value."""
        known = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            return self.weights @ np.where(known, values, 0) / (self.weights @ known)


def _in_one_piece(polygons: gpd.GeoSeries) -> gpd.GeoSeries:
    """One that crosses 180 degrees would span the rest of the world, so it runs on past 180."""

    def unwrapped(polygon: shapely.Polygon) -> shapely.Polygon:
        if abs(np.diff(shapely.get_coordinates(polygon.exterior)[:, 0])).max() <= 180:
            return polygon
        moved = shapely.transform(polygon, lambda xy: np.column_stack([xy[:, 0] % 360, xy[:, 1]]))
        return moved if moved.area > 0 else polygon

    wide = (polygons.bounds["maxx"] - polygons.bounds["minx"] > 180).to_numpy()
    polygons = polygons.copy()
    polygons.iloc[wide] = [unwrapped(polygon) for polygon in polygons[wide]]
    return polygons


def _overlaps(shapes: gpd.GeoSeries, mesh: Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each overlap of an area and a cell: the area's position, the cell, and its size."""
    shapes = shapes.reset_index(drop=True).to_crs(mesh.crs)
    parts = polygons_of(shapes)
    if mesh.crs.is_geographic:
        parts = _in_one_piece(parts)
    points = shapes.drop(parts.index).representative_point()
    cells = mesh.cells_at(points.x.to_numpy(), points.y.to_numpy(), mesh.crs)
    found = [(points.index[cells >= 0], cells[cells >= 0], np.ones((cells >= 0).sum()))]
    (west, east), (south, north) = mesh.x.span, mesh.y.span
    blank = np.broadcast_to(np.uint8(0), (mesh.y.size, mesh.x.size))
    # The longitudes of the grid or of the shapes may run past 180.
    for turn in (-360, 0, 360) if mesh.crs.is_geographic else (0,):
        box = (west - turn, south, east - turn, north)
        polygons = parts.cx[box[0] : box[2], south:north]
        if polygons.empty:
            continue
        raster, frame = (
            NumPyRasterSource(blank, *box, srs_wkt=mesh.crs.to_wkt()),
            polygons.reset_index(drop=True).to_frame("geometry"),
        )
        table = exact_extract(raster, frame, ["cell_id", "coverage"], output="pandas")
        row, column = np.divmod(np.concatenate(table["cell_id"]).astype(np.int64), mesh.x.size)
        row = row if mesh.y.step < 0 else mesh.y.size - 1 - row
        column = column if mesh.x.step > 0 else mesh.x.size - 1 - column
        cells = row * mesh.x.size + column
        sizes = np.concatenate(table["coverage"]) * mesh.areas(cells)
        found.append((polygons.index.repeat(table["cell_id"].map(len)), cells, sizes))
    areas, cells, sizes = map(np.concatenate, zip(*found, strict=True))
    return areas, cells, sizes


def coverage(shapes: gpd.GeoSeries, mesh: Mesh, people: Layer | None = None) -> Coverage:
    """By area or, with a grid of head counts, by people. Where nobody lives, area decides."""
    fine = mesh
    if people is not None:
        middle = (np.array([m.x.size * (m.y.size // 2)]) for m in (mesh, people.mesh))
        fine = min(
            zip((mesh, people.mesh), middle, strict=True), key=lambda m: m[0].areas(m[1])[0]
        )[0]
    areas, cells, weights = _overlaps(shapes, fine)
    if people is not None:
        centres = fine.centres(cells)
        homes, cells = (m.cells_at(*centres, fine.crs) for m in (people.mesh, mesh))
        residents = weights * np.nan_to_num(people.at(homes) / people.mesh.areas(homes)).clip(0)
        inhabited = np.bincount(areas, residents, len(shapes)) > 0
        weights = np.where(inhabited[areas], residents, weights)
    used, column = np.unique(cells, return_inverse=True)
    return Coverage(used, sparse.csr_array((weights, (areas, column)), (len(shapes), len(used))))
