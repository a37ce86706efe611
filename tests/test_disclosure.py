"""The report may be sent to anyone: it tells nothing of one area's outcome, and runs no text."""

import csv
import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from mobex import disclosure
from mobex.analyses import table_one
from studies import StudyFiles, command

HOSTILE = ['<img src=x onerror="document.title=1">', "=cmd|'/c calc'!A1", r"$\frac{$", "../../up"]
# An area alone in its region and subgroup, with 7 deaths; and one whose count is suppressed.
LONELY, SUPPRESSED, PEOPLE = "00007", "00042", 1237


def guarded(files):
    table, rng = files.table, np.random.default_rng(0)
    number = table["id"].astype(int)
    table["people"] = rng.integers(1000, 5000, len(table))
    table["y"] = rng.poisson(table["people"] * 0.02).astype(object)
    table["zone"] = np.array(HOSTILE)[number % 4]
    table.loc[table["id"] == LONELY, ["zone", "people", "y"]] = ["alone", PEOPLE, 7]
    table.loc[table["id"] == SUPPRESSED, "y"] = "Suppressed"
    table[["a", "b"]] += 10
    points = gpd.points_from_xy(number[:120] % 12, number[:120] // 12, crs=4326)
    gpd.GeoDataFrame(table[["id"]][:120], geometry=points).to_file(files.folder / "map.gpkg")
    files.settings["columns"]["region"] = "zone"
    files.settings |= {
        "outcome": {"kind": "count", "label": HOSTILE[0]},
        "units": {"a": HOSTILE[2]},
        "geometry": "map.gpkg",
        "subgroups": ["zone"],
        "policies": {"alone": {"scale": {"a": 0.9}, "regions": ["alone"]}},
        "years": 2002,
        "estimators": ["basis"],
    }
    return files


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    files = guarded(StudyFiles(tmp_path_factory.mktemp("guarded")))
    done = command("run", files.write(), "--jobs", 1, cwd=files.folder)
    assert done.returncode == 0, done.stderr
    return files.folder / "outputs" / "small" / "report"


def test_no_file_tells_of_a_small_count(report):
    texts = [p.read_text() for p in report.rglob("*") if p.suffix in (".html", ".csv", ".svg")]
    assert len(texts) > 9
    rate = f"{1e5 * 7 / PEOPLE:.1f}"
    assert not [text for text in texts if re.search(rf"(?<![\d.])({SUPPRESSED}|{rate}\d*)\b", text)]
    assert "<td>alone</td>" not in (report / "02_mobility.html").read_text()


def test_text_stays_text_in_pages(report, browser):
    page = browser.new_page()
    for path in report.glob("*.html"):
        page.goto(path.as_uri())
        assert page.locator("[onerror], script").count() == 0
    page.goto((report / "index.html").as_uri())
    assert HOSTILE[0] in page.inner_text("main")


def test_text_stays_text_in_spreadsheets(report):
    cells = [
        cell
        for path in report.rglob("*.csv")
        for row in csv.reader(path.read_text("utf-8-sig").splitlines())
        for cell in row
    ]
    assert any(HOSTILE[1] in cell for cell in cells)
    assert not [cell for cell in cells if cell.startswith(("=", "@"))]


def test_a_map_shows_only_pools_of_areas(files):
    data = guarded(files).load().cross_section()
    shown = disclosure.pooled(data, data.outcome).dropna()
    assert len(shown) > 100
    assert 1 < shown.nunique() <= len(shown) / disclosure.FEWEST
    assert shown.value_counts().min() >= disclosure.FEWEST


def test_a_rate_built_on_ten_events_is_not_shown(files):
    files = guarded(files)
    for deaths in (10, 11):
        files.table["a"] = pd.RangeIndex(360) % 120
        files.table["y"] = (files.table["a"] % 40 < deaths).astype(int)
        study = files.load()
        assert ("per 100,000" in table_one.by_exposure(study, study.cross_section()).text) == (
            deaths > 10
        )
