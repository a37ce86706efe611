"""Effects by subgroup and by component."""

import numpy as np
import pandas as pd
import pytest

import mobex
from mobex.analyses import availability, components, gate, summary


@pytest.fixture
def files(files):
    files.settings |= {"subgroups": ["x1", "zone"], "components": {"pair": ["a", "b"]}}
    files.settings["options"] = {"bart": {"iterations": 400, "trees": 30}}
    return files


def test_numbers_split_at_the_years_median_and_text_by_category(files):
    cells, table = gate.groups(files.load(), 2002), files.table.query("year == 2002")
    side = np.where(table["x1"] > table["x1"].median(), "high", "low")
    assert list(cells) == [f"{s} x1, zone {z}" for s, z in zip(side, table["zone"], strict=True)]


def test_empty_cells_and_missing_values_are_named(files):
    files.table["twin"] = files.table["x1"]
    files.table.loc[files.table["x1"][240:].agg(["idxmin", "idxmax"]), "twin"] = np.nan
    files.settings["subgroups"] = ["x1", "twin"]
    text = gate.describe_groups(gate.groups(files.load(), 2002)).text
    assert "no estimate: low x1, high twin; high x1, low twin" in text
    assert "2 areas lack a value" in text


def test_the_difference_is_taken_draw_by_draw(files):
    study = files.load()
    cells = gate.groups(study, 2002)
    rows, fit = gate.estimate(study, 2002, cells, "bart"), study.fit(2002, "bart")
    ranked = gate.ranks(rows)
    assert list(ranked["rank"]) == [1, 2, 3, 4]
    assert ranked["estimate"].is_monotonic_decreasing
    high, low = (
        fit.group_effect(study.shift(), np.flatnonzero(cells == g))
        for g in ranked["group"].iloc[[0, -1]]
    )
    expected = np.quantile(high.draws - low.draws, [0.025, 0.975])
    np.testing.assert_allclose(rows.iloc[-1][["lower", "upper"]].astype(float), expected)
    study.record(rows)
    gap = gate.extremes(summary.recorded(study, "gate")).query("series == 'difference'")
    np.testing.assert_allclose(gap[["lower", "upper"]].iloc[0], expected)


def test_subgroups_and_components_refit_nothing(files, monkeypatch):
    study = files.load()
    whole = {
        name: study.fit(2002, name).effect(study.shift()).estimate for name in ("basis", "bart")
    }
    monkeypatch.setattr(
        mobex.Fit, "sample", lambda fit: pytest.fail("refitted") if fit.is_sampled else fit
    )
    assert set(gate.estimate(study, 2002, gate.groups(study, 2002))["estimator"]) == {
        "basis",
        "bart",
    }
    rows = components.estimate(study, 2002).set_index(["estimator", "policy"])
    assert rows["estimate"]["bart", "pair"] == pytest.approx(whole["bart"])
    assert rows["estimate"]["basis"][["a", "b"]].sum() == pytest.approx(whole["basis"])
    assert rows["distance"]["basis"].nunique() == 3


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
    text = summary.gaps(study).text
    for key in ("subgroups", "exposures", "panel_lags", "columns.region", "geometry"):
        assert f"The key `{key}` turns this on" in text
    assert availability.estimators(study, "gate", "all") == []
