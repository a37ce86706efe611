"""The messy study of docs/own-data.md, and the small studies that are kept beside the checkout."""

import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import mobex
from studies import ROOT, assert_same
from test_grids import netcdf

IDS = [f"{1001 + 2 * n:05}" for n in range(100)]


def write_messy_files(rng):
    ages = ["< 1 year", "65-84 years", "85+ years", "Not Stated"]
    levels = {"County Code": IDS, "Age": ages, "Cause of death": ["I21", "I63"]}
    rows = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)
    rows["Deaths"] = rng.integers(30, 90, len(rows))
    rows["Population"] = np.repeat(5 * rng.integers(2000, 9000, len(rows) // 2), 2)
    shown = rows.assign(Population=rows["Population"].mask(rows["Age"] == "Not Stated"))
    shown.to_csv("wonder.xls", sep="\t", index=False, na_rep="Not Applicable")
    with open("wonder.xls", "a") as file:
        file.write('"---"\n"Year/Month: 2015; 2016; 2017; 2018; 2019"\n"Group By: County; Age"\n')
    acs = {
        "GEO_ID": ["Geography", *(f"0500000US{code}" for code in IDS)],
        "B19013_001E": ["Median income", "250,000+", *rng.integers(30_000, 90_000, 99)],
        "B17001_002E": ["Below poverty", *rng.integers(100, 400, 100)],
        "B17001_001E": ["Total", *[1000] * 100],
        "Population": ["People", *[1] * 100],
    }
    pd.DataFrame(acs).to_csv("acs.csv", index=False)
    rural = pd.DataFrame({"fips": list(map(int, IDS)), "rural_code": np.arange(100) % 5 + 1})
    pd.concat([rural.assign(year=2013), rural.assign(year=2006)]).to_stata("rural.dta")
    air = np.where(np.arange(20) == 0, 999, rng.uniform(5, 12, (20, 20)))
    netcdf(air, *[np.arange(20) / 2 + 0.25] * 2).to_netcdf("pm25.nc")
    boxes = [shapely.box(n % 10, n // 10, n % 10 + 1, n // 10 + 1) for n in range(100)]
    gpd.GeoDataFrame({"GEOID": IDS}, geometry=boxes, crs=4326).to_file("counties.gpkg")
    flows = {"origin": IDS * 2, "destination": ["HOME"] * 100 + IDS[1:] + IDS[:1]}
    pd.DataFrame(flows).assign(weight=rng.integers(10, 99, 200)).to_csv("commuters.csv")
    return rows


def test_the_documented_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = write_messy_files(np.random.default_rng(0))
    page = (ROOT / "docs" / "own-data.md").read_text("utf-8").partition("## A messy study")[2]
    (tmp_path / "mine.yml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    names = {"mobex": mobex}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    data, oldest = names["study"].cross_section(), names["oldest"]
    assert len(data) == 80
    assert data.home["pm25"].between(5, 12).all()
    assert data.covariates["log_income"].iloc[0] == pytest.approx(np.log(250_000))
    assert (oldest.covariates["pct_poor"] > 20).all()
    own = rows[rows["Age"] == "85+ years"].groupby("County Code")
    rate = 1e5 * own["Deaths"].sum() / own["Population"].first()
    np.testing.assert_allclose(oldest.outcome, rate[oldest.units])


@pytest.fixture
def case(shared_data, tmp_path):
    if not (folder := shared_data.parent / "cases").is_dir():
        pytest.skip("the small studies are not beside this checkout")
    return lambda name, file="study.yml": mobex.load_study(folder / name / file, tmp_path)


@pytest.mark.parametrize(
    ("name", "file", "areas"),
    [
        ("wonder-not-stated", "study.yml", 120),
        ("wonder-xls", "study.yml", 120),
        ("census-export", "study.yml", 64),
        ("eurostat-flags", "study.yml", 63),
        ("stata-haven-tagged", "study.yml", 119),
        ("code-na", "study.yml", 49),
        ("code-na", "covariate.yml", 100),
        ("canada-tracts", "study.yml", 100),
    ],
)
def test_no_area_is_lost(case, name, file, areas):
    assert len(case(name, file).cross_section()) == areas


def test_files_that_r_wrote(case):
    assert_same(case("rds-int64"), case("rds-int64", "right.yml"))
    assert case("rds-date").years == [2015, 2016]
    assert set(case("rds-haven").cross_section().covariates["urban"]) == {"metro", "town", "rural"}


@pytest.mark.parametrize(("name", "first"), [("valid-range", 8.4), ("grid-geometrycollection", 9)])
def test_the_first_areas_exposure(case, name, first):
    assert case(name).cross_section().home.iloc[0, 0] == pytest.approx(first, abs=0.05)
