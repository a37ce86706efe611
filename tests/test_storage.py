"""Stored fits and recorded results."""

import json

import numpy as np
import pandas as pd
import pytest

import mobex
from mobex.core.effects import COLUMNS
from mobex.estimators.convergence import arviz


@pytest.fixture
def study(files):
    files.settings["options"] = {"bart": {"iterations": 200, "trees": 20}}
    return files.load()


def fit_files(study):
    return list((study.out / "fits").glob("*.nc"))


@pytest.mark.parametrize("estimator", ["basis", "bart"])
def test_a_stored_fit_answers_a_new_policy_without_sampling(study, estimator, monkeypatch):
    first = study.fit(2002, estimator)
    monkeypatch.setattr(mobex.Fit, "sample", lambda _: pytest.fail("sampled again"))
    second = mobex.load_study(study).fit(2002, estimator)
    policy = mobex.Shift(by={"b": -0.3}, where=["00001", "00050"])
    np.testing.assert_array_equal(second.effect(policy).draws, first.effect(policy).draws)
    opened = arviz().from_netcdf(fit_files(study)[0])
    np.testing.assert_array_equal(opened["posterior"]["omega"], first.posterior["omega"])


def test_other_data_options_or_seeds_make_other_fits(study, files):
    for options in ({}, {}, {"seed": 2}, {"degree": 1}, {"mobility": False}):
        study.fit(2002, "basis", **options)
    files.table.loc[300, "y"] += 1
    files.load().fit(2002, "basis")
    assert len(fit_files(study)) == 5


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:-9000] + bytes(9000)])
def test_a_damaged_fit_is_made_again(study, damage):
    before = study.fit(2002, "basis").effect(study.shift())
    (path,) = fit_files(study)
    path.write_bytes(damage(path.read_bytes()))
    assert study.fit(2002, "basis").effect(study.shift()) == before


def record(study, year, estimator="ipw"):
    rows = study.fit(year, estimator).effects(study.shift())
    study.record(rows, "mine")
    return rows


def effects_csv(study):
    return pd.read_csv(study.out / "effects.csv")


def test_records_add_up_to_effects_csv(study):
    rows = [record(study, year) for year in (2001, 2002, 2002)]
    table = effects_csv(study)
    assert list(table.columns) == COLUMNS
    assert table["estimate"].tolist() == pytest.approx(
        [frame["estimate"][0] for frame in rows[:2]], rel=1e-12
    )


def test_stale_results_are_kept_but_not_shown(study, files):
    record(study, 2001)
    files.settings["estimators"] = ["ipw"]
    assert len(files.load().results.effects()) == 1
    files.table.loc[300, "y"] += 1
    changed = files.load()
    assert changed.results.effects().empty
    record(changed, 2002)
    assert effects_csv(changed)["year"].tolist() == [2002]
    assert mobex.read_results(changed.out)["mine"]["year"].tolist() == [2001, 2002]


def test_a_year_taken_off_the_list_is_not_shown(study, files):
    record(study, 2001)
    files.settings["years"] = [2002]
    assert files.load().results.effects().empty


def test_a_pooled_result_depends_on_the_years_and_any_result_on_all_options(study, files):
    study.record(record(study, 2002).assign(year=pd.NA), "pooled")
    files.settings["years"] = [2002]
    assert files.load().results.effects()["analysis"].tolist() == ["mine"]
    files.settings["options"]["basis"] = {"degree": 1}
    assert files.load().results.effects().empty


def test_a_version_1_record_opens(tmp_path):
    row = {"analysis": "main_effects", "year": 2001, "estimate": 0.25, "ess": None}
    labels = {"analysis": "main_effects", "year": 2001, "estimator": "ipw", "fingerprint": "0"}
    stored = {"format_version": 1, "simulated": True, "listed": True, "rows": [row]} | labels
    path = tmp_path / "results" / "main_effects-2001-ipw.json"
    path.parent.mkdir()
    path.write_text(json.dumps(stored))
    assert mobex.read_results(tmp_path)["main_effects"]["estimate"].tolist() == [0.25]
    path.write_text(json.dumps(stored | {"format_version": 99}))
    with pytest.raises(mobex.InputError, match="newer mobex"):
        mobex.read_results(tmp_path)


def test_estimates_with_the_same_labels_are_refused(study):
    rows = record(study, 2001)
    with pytest.raises(mobex.InputError, match="same labels"):
        study.record(pd.concat([rows, rows]), "mine")
