"""Effects by subgroup and by component."""

import numpy as np
import pandas as pd
import pytest

import mobex
from mobex.analyses import gate
from mobex.prose import findings, notices
from workbooks import run_notebook


@pytest.fixture
def files(files):
    files.settings |= {"subgroups": ["x1", "zone"], "components": {"pair": ["a", "b"]}}
    files.settings["options"] = {"bart": {"iterations": 400, "trees": 30}}
    return files


def test_numbers_split_at_the_years_median_and_text_by_category(files):
    cells, table = gate.groups(files.load(), 2002), files.table.query("year == 2002")
    side = np.where(table["x1"] > table["x1"].median(), "high", "low")
    assert list(cells) == [f"{s} x1, zone {z}" for s, z in zip(side, table["zone"], strict=True)]


def test_a_groups_full_name_has_its_cut_point_or_its_one_value(files):
    files.table = files.table.assign(x1=files.table.index % 5, poor=files.table.index % 2)
    files.settings["subgroups"] = ["x1", "poor"]
    names = gate.groups(files.load(), 2002).attrs["in_full"]
    assert names["low x1, high poor"] == "low x1 (≤\N{NO-BREAK SPACE}2.00), high poor (1)"


def test_empty_cells_and_missing_values_are_named(files):
    files.table["twin"] = files.table["x1"]
    files.table.loc[files.table["x1"][240:].agg(["idxmin", "idxmax"]), "twin"] = np.nan
    files.settings["subgroups"] = ["x1", "twin"]
    study = files.load()
    cells = gate.groups(study, 2002)
    text = findings.groups(study, cells).text
    assert "no estimate: low x1, high twin; high x1, low twin" in text
    assert (cells.isna().sum(), "in no group" in text) == (2, True)


def test_the_difference_is_taken_draw_by_draw(files):
    study = files.load()
    cells = gate.groups(study, 2002)
    fit = study.fit(2002, "bart")
    rows = gate.estimate(study, fit, study.shift(), cells)
    ranked = gate.ranks(rows)
    assert list(ranked["rank"]) == [1, 2, 3, 4]
    assert ranked["estimate"].is_monotonic_decreasing
    high, low = (
        fit.group_effect(study.shift(), np.flatnonzero(cells == g))
        for g in ranked["group"].iloc[[0, -1]]
    )
    expected = np.quantile(high.draws - low.draws, [0.025, 0.975])
    np.testing.assert_allclose(rows.iloc[-1][["lower", "upper"]].astype(float), expected)
    study.record(rows, "gate")
    gap = study.results.estimates("gate").query("variant == 'difference'")
    np.testing.assert_allclose(gap[["lower", "upper"]].iloc[0], expected)


def test_subgroups_and_components_refit_nothing(files, monkeypatch):
    study = files.load()
    whole = {
        name: study.fit(2002, name).effect(study.shift()).estimate for name in ("basis", "bart")
    }
    monkeypatch.setattr(
        mobex.Fit, "sample", lambda fit: pytest.fail("refitted") if fit.is_sampled else fit
    )
    assert set(run_notebook("gate", study)["effects"]["estimator"]) == {
        "basis",
        "bart",
    }
    page = run_notebook("components", study)
    rows = page["effects"].set_index(["estimator", "policy"])
    assert rows["estimate"]["bart", "pair"] == pytest.approx(whole["bart"])
    assert rows["estimate"]["basis"][["a", "b"]].sum() == pytest.approx(whole["basis"])
    assert page["reach"]["distance"].nunique() == 3


def test_a_group_named_like_a_formula_stays_text_in_effects_csv(files):
    study = files.load()
    data = study.cross_section(2002)
    study.record(
        study.fit(2002, "basis").effects(study.shift(), by=pd.Series("=1+1", data.units)), "mine"
    )
    assert pd.read_csv(study.out / "effects.csv")["group"].tolist() == ["'=1+1"]


def test_what_a_study_cannot_support_is_skipped_with_its_key(files):
    files.settings |= {"subgroups": [], "components": {}, "exposures": {"one": ["a"]}}
    study = files.load()
    text = notices.gaps(study, []).text
    for key in ("subgroups", "exposures", "panel_lags", "columns.region", "geometry"):
        assert f"The key `{key}` turns this on" in text
    assert study.resolve_estimators("all", ["subgroups"]) == []


@pytest.mark.parametrize("shift_sd", [0.4, -0.4])
@pytest.mark.parametrize(("higher_is", "sign"), [("worse", 1), ("better", -1)])
def test_the_most_harmed_rank_first_whichever_way_things_run(files, higher_is, sign, shift_sd):
    table = files.table
    table["y"] = sign * (table["a"] * np.where(table["zone"] == "south", 8, 1) + 0.1 * table["y"])
    files.settings["columns"]["covariates"] = ["zone"]
    files.settings |= {"subgroups": ["zone"], "exposure_lag": 0, "shift_sd": shift_sd}
    files.settings["outcome"] = {"higher_is": higher_is}
    page = run_notebook("gate", files.write(), estimator="bart")
    assert "most harm in areas with zone south, and least in those with zone north" in page.text
    assert "do not show that the two differ" not in page.text
    extremes = gate.extremes(page["effects"]).set_index("series")["group"]
    assert extremes["most harmed"] == "zone south"
