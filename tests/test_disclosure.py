"""The report may be sent to anyone: it tells nothing of one area's outcome, and runs no text."""

import csv
import importlib
import inspect
import pkgutil
import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import mobex
from mobex import plots, prose
from mobex.analyses import data_prep, spatial
from mobex.base.digests import digest
from mobex.inputs.sections import Selection
from mobex.prose import disclosure
from studies import StudyFiles, command, load
from workbooks import run_notebook

HOSTILE = ['<img src=x onerror="document.title=1">', "=cmd|'/c calc'!A1", r"$\frac{$", "../../up"]
# An area alone in its region and subgroup, with 7 deaths; and one whose count is suppressed.
LONELY, SUPPRESSED, PEOPLE = "00007", "00042", 1237
SMALL = [65, 0, 14, 27, 40, 53, 79, 92, 105, 118]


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


def test_no_file_names_the_suppressed_area_or_a_region_of_one(report):
    texts = {p.name: p.read_text() for p in report.rglob("*") if p.suffix in (".html", ".csv")}
    assert len(texts) > 9
    unranked = {name: text for name, text in texts.items() if not name.startswith("11_policy")}
    assert not [
        name for name, text in unranked.items() if re.search(rf"(?<![\d.]){SUPPRESSED}\b", text)
    ]
    assert "<td>alone</td>" not in texts["02_mobility.html"]
    assert "zone alone" not in texts["effects.csv"]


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


@pytest.fixture(params=[True, False], ids=["protected", "unprotected"])
def protected(request, monkeypatch):
    """Each test of a leak also runs with the protection off, and must then find the leak."""
    if not request.param:
        monkeypatch.setattr(disclosure, "screen", lambda study, frame: frame)
        monkeypatch.setattr(disclosure, "without_names", lambda notes: list(map(str, notes)))
        monkeypatch.setattr(disclosure, "with_holes_filled", lambda study, values, year: values)
        monkeypatch.setattr(disclosure, "large_groups", lambda study, cells: cells)
        # Maps and rankings then hold the analysed areas alone.
        monkeypatch.setattr(Selection, "all_areas", Selection.analysed)
    return request.param


def town(folder, hidden, how):
    """144 simulated squares. The `hidden` have too few deaths to publish. All visit 00066."""
    folder.mkdir()
    rng, number = np.random.default_rng(0), np.arange(144)
    ids = np.array([f"{i:05d}" for i in number])
    people = np.where(np.isin(number, SMALL), 1500, 4000 * 1.25 ** np.maximum(number - 130, 0))
    table = pd.DataFrame({"id": ids, "people": people.round(), "pm": rng.normal(9, 1, 144)})
    breathed = (table["pm"] + 0.1 * table["pm"][66] + 0.4 * np.roll(table["pm"], -1)) / 1.5
    table["deaths"] = rng.poisson(table["people"] * 0.004 * (breathed - 5)).clip(10)
    table["zone"] = np.where(number == SMALL[0], "lone", np.where(number < 72, "north", "south"))
    marked = table.astype({"deaths": object}).assign(
        deaths=lambda t: t["deaths"].mask(t.index.isin(hidden), how)
    )
    (marked.drop(hidden) if how == "absent" else marked).to_csv(folder / "table.csv", index=False)
    flows = {"origin": np.tile(ids, 3), "destination": [*ids, *["00066"] * 144, *np.roll(ids, -1)]}
    pd.DataFrame(flows).assign(weight=np.repeat([1, 0.1, 0.4], 144)).to_csv(folder / "flows.csv")
    squares = shapely.box(number % 12, number // 12, number % 12 + 1, number // 12 + 1)
    gpd.GeoDataFrame(table[["id"]], geometry=squares, crs=4326).to_file(folder / "map.gpkg")
    return load(
        folder,
        tables=["table.csv"],
        columns={"unit": "id", "outcome": "deaths", "population": "people", "region": "zone"},
        outcome={"kind": "count"},
        exposures={"pm": ["pm"]},
        flows={"file": "flows.csv", "measures": "time"},
        geometry="map.gpkg",
        estimators=["basis"],
        subgroups=["zone"],
        policies={"cut": {"scale": {"pm": 0.99}}},
    )


def as_a_reader_sees(study, notebooks):
    """The areas that are named, each map's blank pixels, and the maps of exposure."""
    pages = {name: run_notebook(name, study, out=study.out) for name in notebooks}
    maps = {
        name: [
            image.get_array()
            for figure in page.figures
            for axes in figure.axes
            for image in axes.images
        ]
        for name, page in pages.items()
    }
    assert all(maps[name] for name in notebooks if name != "data_prep")
    return {
        "names": set(
            re.findall(r"(?<![\d.,])00\d\d\d\b", "".join(page.text for page in pages.values()))
        ),
        "blanks": [
            digest(np.asarray(image[..., 3] == 0)) for images in maps.values() for image in images
        ],
        "exposure maps": [digest(np.asarray(image)) for image in maps["exposures"]],
    }


def test_swapping_which_areas_are_marked_changes_no_name_and_no_map(tmp_path, protected):
    notebooks = ["data_prep", "exposures", "spatial", "policy"]
    one, other = (
        as_a_reader_sees(town(tmp_path / str(i), hidden, "Suppressed"), notebooks)
        for i, hidden in enumerate([[66, 0, 14, 131], [79, 92, 105, 20]])
    )
    assert one["exposure maps"] == other["exposure maps"]
    assert (one["blanks"] == other["blanks"]) == protected
    assert (one["names"] == other["names"]) == protected
    assert "00066" in other["names"]


def test_swapping_which_rows_are_absent_changes_no_name_and_no_blank(tmp_path, protected):
    one, other = (
        as_a_reader_sees(
            town(tmp_path / str(i), hidden, "absent"), ["data_prep", "exposures", "spatial"]
        )
        for i, hidden in enumerate([SMALL[:5], SMALL[5:]])
    )
    assert (one["blanks"] == other["blanks"]) == protected
    assert (one["names"] == other["names"] == set()) == protected


def test_no_total_points_to_the_one_area_that_is_left_out(tmp_path, protected, monkeypatch):
    """A reader who knows every area's population tries each as the one that is missing."""
    if not protected:
        monkeypatch.setattr(disclosure, "leaves_areas_out", lambda study: False)
    town(tmp_path / "town", [], "Suppressed")
    table = pd.read_csv(path := tmp_path / "town" / "table.csv", dtype={"id": str})
    table["people"] += np.random.default_rng(1).permutation(144) * 25
    table.assign(deaths=table["deaths"].mask(table.index == 20)).to_csv(path, index=False)
    study = mobex.load_study(tmp_path / "town" / "study.yml", tmp_path / "out")
    (rows,) = run_notebook("policy", study, out=study.out)["effects"]
    totals = rows.query("part == 'total' and variant == 'main'")
    by_scale = totals.pivot(index="group", columns="scale", values="estimate")
    people = -by_scale["gain"] / by_scale["outcome"] * study.cross_section().events_per
    described = disclosure.screen(study, data_prep.by_exposure(study, study.cross_section()))
    mean = described.query("variable == 'people' and column == 'all'")["mean"].item()
    north = table[table["zone"] == "north"]
    guesses = [
        (table, people["all"]),
        (north, people["zone north"]),
        (north, people["within north"]),
        (table, 143 * mean),
    ]
    for areas, analysed in guesses:
        nearest = (areas["people"].sum() - areas["people"] - analysed).abs().idxmin()
        assert (nearest != 20) == protected
        assert analysed == pytest.approx(areas["people"].drop(20).sum(), rel=0.02)


def test_a_group_of_one_does_not_tell_whether_it_was_left_out(files, protected):
    files.settings |= {"subgroups": ["zone"], "years": 2002, "estimators": ["basis"]}
    files.table.loc[files.table["id"] == LONELY, "zone"] = "alone"
    seen, table = [], files.table
    for hidden in (LONELY, SUPPRESSED):
        files.table = table.assign(y=table["y"].mask(table["id"] == hidden))
        page = run_notebook("gate", files.write())
        shown = disclosure.screen(page["study"], page["study"].results.effects())
        seen.append(
            (
                page.outputs[1].text,
                shown.query("variant == 'main'").set_index("group")["n"].to_dict(),
            )
        )
    assert (seen[0] == seen[1]) == protected


def test_a_map_of_spatial_effects_shows_only_pools_of_areas(tmp_path, protected):
    study = town(tmp_path / "town", SMALL[:5], "Suppressed")
    shown = disclosure.screen(study, spatial.effects_by_area(study, study.fit(None, "basis")))[
        "estimate"
    ]
    assert (shown.notna().all() and shown.value_counts().min() >= 11) == protected
    assert shown.nunique() > 1


def test_a_rate_built_on_ten_events_is_not_shown(files):
    files = guarded(files)
    for deaths in (10, 11):
        files.table["a"] = pd.RangeIndex(360) % 120
        files.table["y"] = (files.table["a"] % 40 < deaths).astype(int)
        study = files.load()
        described = disclosure.screen(study, data_prep.by_exposure(study, study.cross_section()))
        columns = described["column"][described["variable"].str.startswith("outcome")]
        assert len(columns) == (4 if deaths > 10 else 1)


@pytest.mark.parametrize(
    ("case", "notebook", "leak"),
    [
        ("leak-absent-rows", "data_prep", r"\b01\d{3}\b"),
        ("leak-covariate", "data_prep", r"infant_deaths +0\.\d"),
        ("leak-strata", "data_prep", r"outcome: deaths.* \d"),
        ("leak-strata", "robustness", r"most influential areas are"),
        ("leak-excluded", "data_prep", r"pop .* 0\.50 "),
    ],
)
def test_the_small_studies_give_nothing_away(cases, tmp_path, protected, case, notebook, leak):
    text = run_notebook(notebook, cases / case / "study.yml", out=tmp_path).text
    assert (re.search(leak, text) is None) == protected


def test_a_suppressed_area_is_ranked_by_its_own_residents(cases, tmp_path):
    page = run_notebook("policy", cases / "leak-ranking" / "study.yml", out=tmp_path)
    ranked = page["ranked"]
    by_size = ranked["population"].rank(ascending=False)
    assert ranked["residents"]["01120"] != 0
    assert ranked["rank_by_residents"]["01120"] == pytest.approx(by_size["01120"], abs=8)


def test_every_presenter_of_a_frame_is_screened():
    """A new figure, table or sentence cannot go round the gate unnoticed."""
    unscreened = set()
    for package in (plots, prose):
        for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            for name, function in inspect.getmembers(
                importlib.import_module(found.name), inspect.isfunction
            ):
                signature = inspect.signature(function)
                takes_frame = any(
                    p.annotation is pd.DataFrame for p in signature.parameters.values()
                )
                presents = re.search("Output|Chart", str(signature.return_annotation))
                is_screened = function.__code__.co_filename == disclosure.__file__
                if takes_frame and presents and not is_screened and not name.startswith("_"):
                    unscreened.add(name)
    # These take no study's data, screen it themselves, or only serve the others.
    simulations = {"formula_against_simulation", "simulation_study", "largest_gap"}
    own = {"of_effect", "of_exposure", "without_people"}
    assert unscreened == simulations | own | {"policy_effects", "comparisons", "laid_out"}
