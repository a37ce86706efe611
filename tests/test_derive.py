"""Columns that a study file makes for itself, and the same from frames."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import mobex
from mobex.inputs.expressions import Expression
from studies import assert_same

COLUMNS = {
    "a": np.array([1, 4, np.nan]),
    "b": np.array([0, 2, 1.0]),
    "per cent": np.array([50, 25, 0.0]),
    "µg": np.array([1, 2, 3.0]),
    "zone": np.array(["North", "south", np.nan], object),
}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a / b", [np.nan, 2, np.nan]),
        ("log2(a) - -b ^ 2", [0, 6, np.nan]),
        ("a > 2", [0, 1, np.nan]),
        ("(a > 0) + (b > 0)", [1, 2, np.nan]),
        ("a >= 1 and not b == 2 or a > 9", [1, 0, np.nan]),
        ("`per cent` / 100 + µg", [1.5, 2.25, 3]),
        ("ifelse(zone == 'north', max(a, 3), min(a, 3))", [3, 3, np.nan]),
        ("b + 9 ^ 9 ^ 9", [np.nan] * 3),
    ],
)
def test_formulas(formula, expected):
    np.testing.assert_array_equal(Expression(formula)(COLUMNS), expected)


@pytest.mark.parametrize(
    "formula",
    [
        "open('made', 'w')",
        "__import__('os').mkdir('made')",
        "a.tofile('made')",
        "a.__class__",
        "eval('a')",
        "(lambda: a)()",
        "[x for x in a]",
        "a[0]",
        "f'{a}'",
        "(c := a)",
        "a; import os",
        "log(a, b)",
        "log(a, out=b)",
        "log(*a)",
        "'text' * 10 ^ 12 + a",
        "0 < a < 2",
        "a > 1 & b > 1",
        "-" * 1900 + "a",
    ],
)
def test_a_formula_cannot_run_code(tmp_path, monkeypatch, formula):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(mobex.InputError):
        Expression(formula)(COLUMNS)
    assert list(tmp_path.iterdir()) == []


def test_the_depth_of_a_formula_has_one_limit_whatever_pythons_own():
    np.testing.assert_array_equal(Expression("+".join(["b"] * 140))(COLUMNS), [0, 280, 140])
    with pytest.raises(mobex.InputError, match="up to 150 steps"):
        Expression("+".join(["b"] * 160))


@given(st.lists(st.sampled_from([*"ab()+-*/^<,. '`1", "log", "zone", "ifelse", " and "])))
def test_any_text_gives_a_column_or_a_message(tokens):
    try:
        formula = Expression("".join(tokens))
        found = formula({name: COLUMNS.get(name, COLUMNS["a"]) for name in formula.columns})
    except mobex.InputError:
        return
    assert found.shape == (3,)


def test_a_derived_column_serves_in_every_role(files):
    table = files.table
    table["income"], table["hours"] = np.exp(table["x1"]), 12 + table.index % 9
    formulas = {
        "y2": "y * 2",
        "total": "a + b",
        "log_income": "log(income)",
        "people2": "people + 1",
        "side": "ifelse(log_income > 0, 'east', 'west')",
        "tau": "hours / 24",
    }
    files.settings["columns"] |= {
        "outcome": "y2",
        "population": "people2",
        "region": "side",
        "covariates": ["log_income"],
    }
    files.settings |= {"exposures": {"total": ["total"]}, "derive": formulas, "subgroups": "side"}
    files.settings["flows"] |= {"measures": "people", "time_at_home": "tau"}
    data = files.load().cross_section(2002)
    now, before = (table[table["year"] == year] for year in (2002, 2001))
    np.testing.assert_allclose(data.outcome, 2 * now["y"])
    np.testing.assert_allclose(data.home["total"], before["a"] + before["b"])
    np.testing.assert_allclose(data.covariates["log_income"], now["x1"], atol=1e-12)
    np.testing.assert_allclose(data.population, now["people"] + 1)
    np.testing.assert_allclose(data.time_at_home, before["hours"] / 24)
    assert list(data.region == "east") == list(now["x1"] > 0)


def test_a_sum_of_counts_adds_up_through_a_crosswalk(files):
    parts = [files.table.assign(id=files.table["id"] + n, heart=3, stroke=4) for n in "12"]
    files.table = pd.concat(parts).drop(columns="y")
    files.settings["tables"] = [{"file": "table.csv", "crosswalk": {"prefix": 5}}]
    files.settings |= {"outcome": {"kind": "count"}, "derive": {"y": "heart + stroke"}}
    np.testing.assert_allclose(files.load().cross_section().events, 14)


def test_a_mean_is_not_divided_by_a_sum(files):
    parts = [files.table.assign(id=files.table["id"] + n, poor=int(n), people=10) for n in "12"]
    files.table = pd.concat(parts)
    files.settings["tables"] = [{"file": "table.csv", "crosswalk": {"prefix": 5}}]
    files.settings["derive"] = {"x1": "100 * poor / people"}
    with pytest.raises(mobex.InputError, match=r"`sums: \[poor\]`"):
        files.load()
    files.settings["tables"][0]["sums"] = "poor"
    np.testing.assert_allclose(files.load().cross_section().covariates["x1"], 15)


def test_what_a_formula_leaves_undefined_is_counted(files):
    files.table["income"] = files.table.index % 120
    files.settings["derive"] = {"x1": "log(income)"}
    study = files.load()
    assert len(study.cross_section()) == 119
    assert "missing in 1 areas" in study.inputs.notes[0].text


@pytest.mark.parametrize(
    ("derive", "cause"),
    [
        ({"x1": "log(x1)"}, "made from itself"),
        ({"x1": "ln(x2)"}, "unknown function 'ln'"),
        ({"x1": "log(x3)"}, "unknown column 'x3'"),
        ({"people": "x1 - 99"}, "0 or more"),
        ({"y": "ifelse(x1 > 0, 'a', 'b')"}, "gives text"),
    ],
)
def test_a_bad_formula_is_named(files, derive, cause):
    files.settings["derive"] = derive
    with pytest.raises(mobex.InputError, match=cause):
        files.load()


def test_numbers_that_are_labels(files):
    files.table["code"] = files.table.index % 3 + 1
    files.settings["columns"]["covariates"] = ["code", "band"]
    files.settings |= {"categorical": ["code", "band"], "derive": {"band": "floor(x1 > 0) + code"}}
    found = files.load().cross_section().covariate_matrix()
    expected = [*(f"code: {n}" for n in "123"), *(f"band: {n}" for n in "1234")]
    assert list(found) == expected


def test_one_census_holds_for_all_years(files):
    census = files.table.query("year == 2002")[["id", "year", "x1"]]
    census.to_csv("census.csv", index=False)
    files.table["x1"] = np.tile(census["x1"], 3)
    clean, files.table = files.load(), files.table.drop(columns="x1")
    files.settings |= {"tables": ["table.csv", {"file": "census.csv"}], "years": [2001, 2002]}
    with pytest.raises(mobex.InputError, match="`all_years: true`"):
        files.load()
    files.settings["tables"][1]["all_years"] = True
    assert_same(files.load(), clean)


@pytest.mark.parametrize("keys", [{"ignore": "people"}, {"columns": {"other": "people"}}])
def test_a_shared_column_is_left_out(files, keys):
    clean = files.load()
    files.table.assign(people=1)[["id", "year", "people"]].to_csv("more.csv", index=False)
    files.settings["tables"].append({"file": "more.csv"})
    with pytest.raises(mobex.InputError, match="`ignore: people`"):
        files.load()
    files.settings["tables"][1] |= keys
    assert_same(files.load(), clean)


def test_frames_do_what_a_study_file_does(files):
    files.table = files.table.query("year == 2002")
    boxes = [shapely.box(n % 12, n // 12, n % 12 + 1, n // 12 + 1) for n in range(120)]
    shapes = gpd.GeoDataFrame({"id": range(120)}, geometry=boxes, crs=4326)
    shapes.to_parquet("shapes.parquet")
    columns = {"unit": "id", "outcome": "y", "region_prefix": 4, "covariates": ["high"]}
    more = {"derive": {"high": "x1 > 0"}, "categorical": ["high"]}
    files.settings |= {"columns": columns, "geometry": "shapes.parquet", **more}
    files.settings["flows"] |= {"measures": "people", "time_away": 0.24}
    expected = files.load().cross_section()
    found = mobex.CrossSection.from_frames(
        files.table,
        files.flows,
        exposures=["a", "b"],
        time_away=0.24,
        geometry=shapes,
        **columns,
        **more,
    )
    assert len(found.graph.edges) == 11 * 10 + 12 * 9 + 2 * 11 * 9
    np.testing.assert_array_equal(found.graph.edges, expected.graph.edges)
    np.testing.assert_allclose(found.time_at_home, expected.time_at_home)
    pd.testing.assert_frame_equal(found.covariates, expected.covariates)
    pd.testing.assert_series_equal(found.region, expected.region)


def test_new_exposures_move_exposure_away_too(data):
    changed = data.replace(exposures=2 * data.places[::-1], covariates=data.away[::-1])
    np.testing.assert_allclose(changed.home, 2 * data.home)
    np.testing.assert_allclose(changed.away, 2 * data.away)
    np.testing.assert_allclose(changed.covariates, data.away)
    np.testing.assert_allclose(
        data.replace(exposures=data.home + 1, away=data.away).away, data.away
    )
    with pytest.raises(mobex.InputError, match="every unit"):
        data.replace(covariates=data.covariates[1:])
