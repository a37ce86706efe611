"""Reading large flows and many grid layers, against the usual ways. All data are simulated."""

import shutil
import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
import xarray as xr
from exactextract import exact_extract
from exactextract.raster import NumPyRasterSource
from pyarrow import csv

from mobex.core.mobility import Network
from mobex.inputs.file_schema import Flows, Grid
from mobex.inputs.files import Folder
from mobex.inputs.flows.reading import read_flows
from mobex.inputs.grids.means import yearly_means
from mobex.inputs.schema import Columns
from timing import Figures, fastest, measure, row, serve, timed

PLACES, PAIRS, COUNTIES, YEARS = 33_000, 20_000_000, 3108, range(2011, 2016)
BOX, STEP = (-125, 24, -66, 50), 0.1


def write_flows(path: str) -> Figures:
    """Distinct pairs of ZIP-like ids in no order, with counts."""
    rng = np.random.default_rng(0)
    ids = pa.array([f"{n:05d}" for n in rng.choice(100_000, PLACES, replace=False)])
    step, origin = np.divmod(rng.permutation(PAIRS), PLACES)
    ends = {"origin": ids.take(origin), "destination": ids.take((origin + 7 * step) % PLACES)}
    table = pa.table(ends | {"weight": rng.geometric(0.05, PAIRS)})
    csv.write_csv(table, path, csv.WriteOptions(quoting_style="none"))
    return {}


def flows(folder: str) -> Figures:
    def network() -> Network:
        settings, columns = Flows(file="*.csv", measures="time"), Columns(unit="id", outcome="y")
        return Network.from_matrix(
            *read_flows(settings, columns, Folder(Path(folder))).by_year[None]
        )

    seconds, found = timed(network)
    return {"seconds": seconds, "tau": found.time_at_home.mean()}


def pandas_flows(path: str, id_type: str) -> Figures:
    def tau_and_alpha() -> tuple[pd.Series, pd.Series]:
        rows = pd.read_csv(path, dtype={"origin": id_type, "destination": id_type})
        pairs = rows.groupby(["origin", "destination"], as_index=False)["weight"].sum()
        stays = pairs["origin"] == pairs["destination"]
        away = pairs[~stays]
        tau = pairs[stays].set_index("origin")["weight"] / pairs.groupby("origin")["weight"].sum()
        return tau, away["weight"] / away.groupby("origin")["weight"].transform("sum")

    seconds, (tau, _) = timed(tau_and_alpha)
    return {"seconds": seconds, "tau": tau.mean()}


def counties() -> gpd.GeoSeries:
    """Random cells that tile the contiguous states' box, with about as many corners as counties."""
    centres = np.random.default_rng(0).uniform(BOX[:2], BOX[2:], (COUNTIES, 2))
    cells = gpd.GeoSeries(shapely.points(centres), crs=4326).voronoi_polygons()
    shapes = shapely.segmentize(cells.clip_by_rect(*BOX).to_numpy(), 0.05)
    return gpd.GeoSeries(shapes, [f"{n:04d}" for n in range(COUNTIES)], crs=4326)


def write_grids(folder: Path) -> None:
    rng = np.random.default_rng(0)
    lon, lat = (np.arange(BOX[i] + STEP / 2, BOX[i + 2], STEP) for i in (0, 1))
    for year in YEARS:
        for month in range(1, 13):
            values = rng.gamma(8, size=(len(lat), len(lon))).astype("float32")
            layer = xr.Dataset({"pm": (("lat", "lon"), values)}, {"lat": lat, "lon": lon})
            layer.to_netcdf(folder / f"{year}{month:02}.nc", encoding={"pm": {"zlib": True}})


def grids(folder: str) -> Figures:
    shapes, settings = counties(), {"pm": Grid(file="{year}{month}.nc")}
    seconds, found = timed(lambda: yearly_means(settings, Folder(Path(folder)), shapes))
    return {"seconds": seconds, "mean": found["means pm"].mean()}


def zonal_statistics(folder: str) -> Figures:
    shapes = counties().to_frame("geometry")

    def one(path: Path) -> pd.DataFrame:
        values = xr.load_dataset(path)["pm"].to_numpy()[::-1]
        raster = NumPyRasterSource(values, *BOX, srs_wkt=shapes.crs.to_wkt())
        return exact_extract(raster, shapes, "mean", output="pandas")

    seconds, found = timed(lambda: [one(path) for path in Path(folder).glob("*.nc")])
    return {"seconds": seconds, "mean": float(np.mean(found))}


def compare() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "0.csv")
        measure(write_flows, path)
        ours = fastest(flows, folder)
        for id_type, words in {"str": "ids as text", "int32": "ids as integers"}.items():
            theirs = fastest(pandas_flows, path, id_type)
            np.testing.assert_allclose(ours["tau"], theirs["tau"])
            row(
                f"20 million pairs to tau and alpha, s (pandas, {words})",
                ours["seconds"],
                theirs["seconds"],
            )
            row("Peak memory of those, MB", ours["memory"], theirs["memory"])
        for day in range(1, 10):
            shutil.copy(path, path.with_stem(str(day)))
        more = measure(flows, folder)
        row("The same pairs in 20 against 200 million rows, s", ours["seconds"], more["seconds"])
        row("Peak memory of those, MB", ours["memory"], more["memory"])
        write_grids(Path(folder))
        ours, theirs = (fastest(contestant, folder) for contestant in (grids, zonal_statistics))
        np.testing.assert_allclose(ours["mean"], theirs["mean"], rtol=1e-3)
        row(
            "60 layers over 3,108 polygons, s (exactextract on each)",
            ours["seconds"],
            theirs["seconds"],
        )


if __name__ == "__main__":
    serve(globals())
