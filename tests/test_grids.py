"""Grids become area means that can be worked out by hand."""

import calendar

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import xarray as xr

import mobex
from mobex.inputs.file_schema import Grid
from mobex.inputs.files import Folder
from mobex.inputs.grids.means import yearly_means

# Cells of one degree; each holds 100 times its row, counted from the south, plus its column.
LON, LAT = np.arange(-2, 2) + 0.5, np.arange(-2, 2) + 0.5
VALUES = 100.0 * np.arange(4)[:, None] + np.arange(4)
SHAPES = gpd.GeoSeries(
    [shapely.box(-1, 0, 0.5, 1), shapely.Point(1.2, -1.7), shapely.box(50, 0, 51, 1)],
    index=["straddling", "point", "outside"],
    crs=4326,
)
EXPECTED = [(201 + 202 / 2) / 1.5, 3, np.nan]


def netcdf(values=VALUES, lon=LON, lat=LAT):
    return xr.Dataset({"pm": (("lat", "lon"), values)}, {"lat": lat, "lon": lon})


def geotiff(path, bands, west=-2.0, north=2.0, size=1.0, crs=4326, **options):
    bands = np.array(bands, ndmin=3)[:, ::-1]
    place = rasterio.Affine(size, 0, west, 0, -size, north)
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    with rasterio.open(
        path, "w", "GTiff", dtype=bands.dtype, crs=crs, transform=place, **shape, **options
    ) as file:
        file.write(bands)


def means(folder, shapes=SHAPES, **grids):
    found = yearly_means(
        {n: Grid.model_validate(g) for n, g in grids.items()}, Folder(folder), shapes
    )
    name = list(grids)[-1]
    return pd.DataFrame(found[f"means {name}"], found[f"years {name}"], found["ids"])


@pytest.mark.parametrize("layout", ["NETCDF3_64BIT", "NETCDF4"])
def test_a_download_that_was_cut_short_is_refused(tmp_path, layout):
    grid = netcdf()
    xr.Dataset(coords=grid.coords).assign(grid).to_netcdf(tmp_path / "pm.nc", format=layout)
    np.testing.assert_allclose(means(tmp_path, pm={"file": "pm.nc"}).iloc[0], EXPECTED)
    whole = (tmp_path / "pm.nc").read_bytes()
    for number, content in enumerate([whole[:-64], whole[:20], b"<html>Please log in</html>"]):
        (tmp_path / f"{number}.nc").write_bytes(content)
        with pytest.raises(mobex.InputError, match=r"\.nc cannot be read: it is cut short"):
            means(tmp_path, pm={"file": f"{number}.nc"})


def global_grid():
    values = np.zeros((4, 360))
    values[:, [358, 359, 0, 1]] = VALUES
    return netcdf(values, np.arange(360) + 0.5)


@pytest.mark.parametrize(
    "grid",
    [
        netcdf(),
        netcdf().isel(lat=slice(None, None, -1)),
        netcdf().isel(lon=slice(None, None, -1)),
        netcdf().transpose().rename(lat="LAT", lon="LON"),
        netcdf().expand_dims(time=pd.to_datetime(["2020-01-01"]), height=1),
        global_grid(),
    ],
    ids=["ascending", "descending", "westward", "transposed", "dated", "0 to 360"],
)
def test_any_orientation(tmp_path, grid):
    grid.to_netcdf(tmp_path / "pm_2020.nc")
    found = means(tmp_path, SHAPES[:2], pm="pm_{year}.nc")
    np.testing.assert_allclose(found.loc[2020], EXPECTED[:2])


def test_a_scaled_geotiff_with_gaps_and_shapes_in_another_crs(tmp_path):
    stored = np.where(VALUES == 202, -1, 10 * VALUES).astype("int16")
    geotiff(tmp_path / "pm.tif", stored, nodata=-1)
    with rasterio.open(tmp_path / "pm.tif", "r+") as file:
        file.scales = [0.1]
    np.testing.assert_allclose(
        means(tmp_path, SHAPES.to_crs(3857), pm="pm.tif").loc[0], [201, 3, np.nan], rtol=1e-6
    )


def test_cells_count_by_their_true_area(tmp_path):
    netcdf(np.array([[0.0, 0], [1, 1]]), [5, 15], [30, 60]).to_netcdf(tmp_path / "pm.nc")
    found = means(
        tmp_path, gpd.GeoSeries([shapely.box(0, 15, 10, 75)], ["a"], crs=4326), pm="pm.nc"
    )
    south, middle, north = np.sin(np.radians([15, 45, 75]))
    assert found.loc[0, "a"] == pytest.approx((north - middle) / (north - south))


@pytest.mark.parametrize("layout", ["files", "time", "bands"])
def test_months_count_by_their_days(tmp_path, layout):
    months = range(1, 13)
    if layout == "bands":
        geotiff(tmp_path / "pm_2020.tif", [VALUES * month for month in months])
    elif layout == "time":
        dates = pd.date_range("2020-01-01", periods=14, freq="MS", name="time")
        xr.concat([netcdf(VALUES * date.month) for date in dates], dates).to_netcdf(
            tmp_path / "pm.nc"
        )
    else:
        for month in months:
            netcdf(VALUES * month).to_netcdf(tmp_path / f"2020{month:02}-2020{month:02}.nc")
        netcdf().to_netcdf(tmp_path / "202001-202012.nc")
        with pytest.raises(mobex.InputError, match="same time"):
            means(tmp_path, pm="{year}*.nc")
    names = {"files": "{year}{month}-{year}{month}.nc", "time": "pm.nc", "bands": "pm_{year}.tif"}
    found = means(tmp_path, pm=names[layout])
    factor = sum(month * calendar.monthrange(2020, month)[1] for month in months) / 366
    assert list(found.index) == [2020]
    np.testing.assert_allclose(found.loc[2020], factor * np.array(EXPECTED))


def test_percentages_are_applied_cell_by_cell(tmp_path):
    netcdf().to_netcdf(tmp_path / "total_2020.nc")
    netcdf(np.where(VALUES == 201, 10.0, 50.0)[1:], lat=LAT[1:]).to_netcdf(
        tmp_path / "BCp_2020-wrtSPECtotal.nc"
    )
    share = {"file": "BCp_{year}*.nc", "percent_of": "pm"}
    found = means(tmp_path, pm="total_{year}.nc", bc=share)
    assert found.loc[2020, "straddling"] == pytest.approx((20.1 + 101 / 2) / 1.5)
    with pytest.raises(mobex.InputError, match="percent_of"):
        means(tmp_path, bc=share["file"])


def test_weighting_by_a_finer_grid_of_people(tmp_path):
    netcdf().to_netcdf(tmp_path / "pm.nc")
    people = np.zeros((8, 8))
    people[4, [2, 4, 5]] = 10, 30, 999  # the last live in the same cell, but outside the area
    geotiff(tmp_path / "people.tif", people, size=0.5)
    found = means(tmp_path, pm={"file": "pm.nc", "population": "people.tif"})
    np.testing.assert_allclose(found.loc[0], [(10 * 201 + 30 * 202) / 40, 3, np.nan])


def test_weighting_by_a_coarser_grid_of_people(tmp_path):
    netcdf().to_netcdf(tmp_path / "pm.nc")
    geotiff(tmp_path / "people.tif", [[1.0, 1.0], [10.0, 60.0]], size=2)
    found = means(tmp_path, pm={"file": "pm.nc", "population": "people.tif"})
    assert found.loc[0, "straddling"] == pytest.approx((10 * 201 + 30 * 202) / 40)


def test_a_files_name_dates_its_lone_layer(tmp_path):
    netcdf().assign_coords(time=pd.Timestamp("2021-01-01")).to_netcdf(tmp_path / "pm_202007.nc")
    assert list(means(tmp_path, pm="pm_202007.nc").index) == [2021]
    assert list(means(tmp_path, pm="pm_{year}07.nc").index) == [2020]
    with pytest.raises(mobex.InputError, match="all twelve"):
        means(tmp_path, pm="pm_{year}{month}.nc")
