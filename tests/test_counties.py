"""Real deaths, pollutants and commuting for US counties, against values computed elsewhere."""

import json

import pandas as pd
import pytest

import mobex
from studies import command
from workbooks import run_notebook

SETS = ["mixture", "pm25"]


@pytest.fixture(scope="module")
def study(counties_folder, tmp_path_factory):
    settings = {
        "tables": [str(counties_folder / "panel.parquet")],
        "columns": {
            "unit": "fips",
            "year": "year",
            "outcome": "deaths_per_100",
            "population": "population_65plus",
            "region": "state",
            "covariates": ["pct_65plus", "pct_poverty", "log_density", "pct_smokers"],
        },
        "outcome": {"label": "deaths at 65+", "kind": "rate", "per": 100},
        "exposures": {"mixture": ["bc", "om", "so4", "no2", "o3"], "pm25": ["pm25"]},
        "flows": {
            "file": str(counties_folder / "flows.parquet"),
            "weight": "workers",
            "measures": "people",
            "time_away": 0.24,
        },
        "geometry": {"file": str(counties_folder / "geometry.parquet")},
        "subgroups": ["pct_poverty", "pct_white"],
        "panel_lags": [2, 4],
        "options": {"bart": {"iterations": 400}},
    }
    path = tmp_path_factory.mktemp("counties") / "counties.yml"
    path.write_text(json.dumps(settings))
    return mobex.load_study(path, path.parent / "out")


def test_check_values(study):
    tau = study.inputs.time_at_home([2013])
    assert study.years == [2011, 2012, 2013, 2014, 2015]
    assert 1 - (1 - tau.mean()) / 0.24 == pytest.approx(0.652509, abs=1e-6)
    assert (tau.mean(), tau["01001"]) == pytest.approx((0.916602, 0.847866), abs=1e-6)
    assert study.cross_section(2014, "pm25").away["pm25"]["01001"] == pytest.approx(
        8.99639, abs=1e-5
    )
    assert study.cross_section(2014).away["so4"]["01001"] == pytest.approx(2.33914, abs=1e-5)


def test_next_years_pm25_seems_to_act_on_this_years_deaths(study):
    run_notebook("robustness", study.path, year=2013, out=study.out)
    doubts = {name: study.fit(2013, "basis", name).effect(study.shift(name)) for name in SETS}
    assert ["a placebo is not null" in doubts[name].warning for name in SETS] == [False, True]


@pytest.mark.slow
def test_a_year_runs_with_every_estimator(study, counties_folder):
    done = command("run", study.path, "--year", 2013, "--out", study.out, cwd=study.folder)
    assert done.returncode == 0, done.stderr
    effects = pd.read_csv(study.out / "effects.csv")
    panel = pd.read_parquet(counties_folder / "panel.parquet").query("year == 2013")
    complete = len(panel.dropna(subset=["deaths_per_100", "pct_smokers"]))
    assert set(effects.query("analysis == 'main_effects' & exposures == 'mixture'")["n"]) == {
        complete
    }
    assert set(effects["estimator"]) == {"basis", "bart", "ipw", "regression"}
    assert set(effects["lag"].dropna()) == {2, 4}
    assert effects["estimate"].notna().all()
    front = (study.out / "report" / "index.html").read_text()
    assert "Simulated" not in front
    assert front.count("a propensity score from boosted trees") == 2
    # The primary estimate is of all years, and only one has been checked.
    assert "This report is incomplete" in front
    assert "If no confounder" not in front
    # Next year's PM2.5 seems to act on this year's deaths.
    on_the_mixture, _, on_pm25 = front.partition("Any other exposure sets follow")
    doubt = "That is a sign of confounding, so the data support no claim of harm or of benefit"
    assert (doubt in on_the_mixture, doubt in on_pm25) == (False, True)
    headline = effects.query("analysis == 'main_effects' & part == 'total'")
    is_warned = headline["warning"].fillna("").str.contains("a placebo is not null")
    assert list(is_warned) == list(headline["exposures"] == "pm25")
