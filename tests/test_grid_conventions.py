"""NetCDF grids are read by the CF conventions."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
import xarray as xr

import mobex
from mobex.inputs.geometry import equal_area
from test_grids import EXPECTED, SHAPES, VALUES, means, netcdf


def dated(tmp_path, factors, stamps, units, bounds=None, calendar="standard"):
    grid = xr.concat([netcdf(VALUES * factor) for factor in factors], "time")
    about = {"units": units, "calendar": calendar}
    if bounds is not None:
        grid["ends"], about["bounds"] = (("time", "side"), bounds), "ends"
    grid.assign_coords(time=("time", stamps, about)).to_netcdf(tmp_path / "pm.nc")
    return (means(tmp_path, pm="pm.nc")["point"] / EXPECTED[1]).to_dict()


def test_bounds_date_a_mean_that_is_stamped_at_its_end(tmp_path):
    ends = np.array([[0, 365], [365, 730]])
    assert dated(tmp_path, [1, 2], ends[:, 1], "days since 2010-01-01", ends) == {2010: 1, 2011: 2}


def test_one_month_of_each_year_is_no_yearly_mean(tmp_path):
    ends = np.array([[0, 31], [365, 396]])
    with pytest.raises(mobex.InputError, match="all twelve"):
        dated(tmp_path, [1, 2], ends[:, 0], "days since 2010-01-01", ends)


@pytest.mark.parametrize(
    ("calendar", "february"),
    [("noleap", 28 / 365), ("all_leap", 29 / 366), ("360_day", 1 / 12), ("julian", 29 / 366)],
)
@pytest.mark.parametrize(("unit", "step"), [("days", 30), ("months", 1)])
def test_every_calendar_weighs_its_own_months(tmp_path, calendar, february, unit, step):
    stamps, units = (np.arange(12) + 0.5) * step, f"{unit} since 2012-01-01"
    found = dated(tmp_path, np.arange(12) == 1, stamps, units, calendar=calendar)
    assert found == pytest.approx({2012: february})


def test_years_since(tmp_path):
    assert dated(tmp_path, [1, 2], [10, 11], "years since 2000-1-1") == {2010: 1, 2011: 2}


@pytest.mark.parametrize(
    ("flag", "about"),
    [
        (32000, {"valid_range": np.array([0, 30000], "int16"), "_FillValue": np.int16(-1)}),
        (32000, {"valid_range": np.array([0, 400], "float32")}),
        (-5, {"valid_min": np.int16(0)}),
        (-32767, {}),
        (-9999, {}),
        (-2, {"_Unsigned": "true", "valid_max": np.int16(-100)}),
        (77, {"missing_value": np.int16(77)}),
    ],
)
def test_flags_in_a_packed_grid_are_missing(tmp_path, flag, about):
    grid = netcdf(np.where(VALUES == 202, flag, 50 * VALUES).astype("int16"))
    grid["pm"].attrs = about | {"scale_factor": 0.02}
    grid.to_netcdf(tmp_path / "pm.nc")
    np.testing.assert_allclose(means(tmp_path, pm="pm.nc").loc[0], [201, 3, np.nan])


@pytest.mark.parametrize(("fill", "cells"), [(9999, 1), (999, 40), (-99, 2), (0, 30)])
def test_an_undeclared_fill_is_refused_with_its_cause(tmp_path, fill, cells):
    values = np.random.default_rng(0).uniform(8, 9, 64)
    values[:cells] = fill
    centres = np.arange(8) + 0.5
    netcdf(values.reshape(8, 8), centres, centres).to_netcdf(tmp_path / "pm.nc")
    boxes = [shapely.box(x, y, x + 2, y + 1) for y in range(8) for x in range(0, 8, 2)]
    shapes = gpd.GeoSeries(boxes, list(map(str, range(32))), crs=4326)
    with pytest.raises(mobex.InputError, match=r"undeclared mark.*valid_range"):
        means(tmp_path, shapes, pm="pm.nc")
    found = means(tmp_path, shapes, pm={"file": "pm.nc", "valid_range": [1, 500]})
    assert found.loc[0].dropna().between(8, 9).all()


@pytest.mark.parametrize(
    "longitudes",
    [np.arange(-180, 180), np.arange(360), np.array([177, 178, 179, -180, -179, -178])],
    ids=["from -180", "from 0", "a region"],
)
@pytest.mark.parametrize("crs", [4326, 3832])
def test_a_shape_across_180_degrees(tmp_path, longitudes, crs):
    values = np.select([longitudes == 179, longitudes % 360 == 180], [4.0, 10.0], 99.0)
    netcdf(np.tile(values, (2, 1)), longitudes + 0.5, [-0.5, 0.5]).to_netcdf(tmp_path / "pm.nc")
    shapes = gpd.GeoSeries([shapely.box(179, 0, 180.5, 1)], ["a"], crs=4326).to_crs(crs)
    assert means(tmp_path, shapes, pm="pm.nc").loc[0, "a"] == pytest.approx(6)


def test_a_map_across_180_degrees_is_centred_on_its_areas():
    points = gpd.GeoSeries.from_xy([179, -179], [0, 0], crs=4326)
    assert equal_area(points).x.abs().tolist() == pytest.approx([111_300] * 2, rel=0.01)


def test_a_collection_counts_by_its_polygons(tmp_path):
    netcdf().to_netcdf(tmp_path / "pm.nc")
    halves = shapely.MultiPolygon([shapely.box(-1, 0, 0.5, 0.4), shapely.box(-1, 0.6, 0.5, 1)])
    shape = shapely.GeometryCollection([halves, shapely.LineString([(-2, -2), (-1, 0)])])
    found = means(tmp_path, gpd.GeoSeries([shape], ["a"], crs=SHAPES.crs), pm="pm.nc")
    assert found.loc[0, "a"] == pytest.approx(EXPECTED[0])


def test_coordinates_in_kilometres(tmp_path):
    grid = netcdf().rename(lon="x", lat="y")
    grid["x"].attrs = grid["y"].attrs = {"units": "km"}
    grid.to_netcdf(tmp_path / "pm.nc")
    shapes = SHAPES.scale(1000, 1000, origin=(0, 0)).set_crs(5070, allow_override=True)
    found = means(tmp_path, shapes, pm={"file": "pm.nc", "crs": "EPSG:5070"})
    np.testing.assert_allclose(found.loc[0], EXPECTED)
