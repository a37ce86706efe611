"""A caveat goes wherever its estimate goes: the Effect, the page, its CSV and the records."""

import json

import numpy as np
import pandas as pd
import pytest

import mobex
from workbooks import run_notebook
from worlds import make_world


@pytest.mark.parametrize("estimator", ["basis", "bart"])
def test_a_python_call_warns_of_a_shift_beyond_the_data(data, estimator):
    fit = mobex.fit(data, estimator, iterations=200)
    caveats = {caveat.code: caveat for caveat in fit.effect(mobex.Shift(sd=15)).caveats}
    assert caveats["extrapolates"].details["share"] == 1
    assert "extrapolates" not in fit.effect(mobex.Shift(sd=0.05)).warning
    row = fit.effects(mobex.Shift(sd=15)).iloc[0]
    assert "extrapolates" in [entry["code"] for entry in json.loads(row["caveats"])]


def test_more_events_than_people_are_remarked_on():
    world = make_world(0)
    assert world.data(per=100).caveats == ()
    world.table.loc[:3, "y"] = 150
    effect = mobex.fit(world.data(per=100), "ipw").effect(mobex.Shift(sd=0.05))
    assert "more events than people: in 1.0% of areas" in effect.warning


def test_flows_of_the_studys_own_areas_cannot_tell_what_leaves_them(files):
    assert "cannot tell" in repr(files.load().cross_section())
    files.flows.loc[len(files.flows)] = ["00001", "abroad", 0.2]
    summary = repr(files.load().cross_section())
    assert "cannot tell" not in summary
    trips = files.flows.query("origin == '00001' and destination != origin")["weight"]
    share = 0.2 / trips.sum() / 120
    assert f"without exposure: {share:.1%}" in summary


def test_the_shifts_sd_is_that_of_the_analysed_areas(files):
    files.table.loc[files.table["id"] < "00010", ["a", "y"]] = [100, np.nan]
    expected = files.table.dropna().groupby("year")["a"].std().mean()
    assert files.load().shift().by["a"] == pytest.approx(0.05 * expected)


def test_a_placebos_warning_reaches_every_place_that_its_estimate_does(files):
    files.table["control"] = files.table["a"] + files.table["y"]
    files.settings |= {"negative_controls": ["control"], "exposure_lag": 0, "estimators": ["basis"]}
    files.settings |= {"subgroups": ["zone"], "years": [2001, 2002]}
    words = "a placebo is not null: the negative control control"
    run_notebook("robustness", files.write(), year=2002)
    for notebook in ("main_effects", "gate", "components"):
        page = run_notebook(notebook, files.write(), year=2002)
        estimates = [table for table in page.outputs if "95% intervals" in table.html]
        assert estimates
        assert all(words in table.html and words in table.csv for table in estimates)
    curves = page.figures[-1]
    assert all("placebo" in axes.get_title("left") for axes in curves.drawn_on)
    assert words not in run_notebook("main_effects", files.write(), year=2001).text
    run_notebook("summary", files.write())
    study = files.load()
    assert words in study.fit(2002, "basis").effect(study.shift()).warning
    for rows in (
        pd.read_csv(study.out / "effects.csv"),
        pd.concat(mobex.read_results(study.out).values()),
    ):
        rows = rows[~rows["analysis"].isin(["robustness", "self_check"])]
        assert list(rows["warning"].fillna("").str.contains(words)) == list(
            rows["year"].fillna(0) != 2001
        )

    files.settings["years"] = [2001]
    run_notebook("summary", files.write())
    summary = mobex.read_results(study.out)["summary"]
    assert not (summary["outdated"] | summary["warning"].str.contains(words)).any()
