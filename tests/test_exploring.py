"""A notebook that is run by hand shares no trial, and costs no shared result."""

import pandas as pd
import pytest

import mobex
from studies import command
from workbooks import run_notebook


def shared(files):
    return pd.read_csv(files.folder / "outputs/small/effects.csv")


def test_a_year_that_a_batch_added_stays_shared(files):
    files.with_short_notebooks().settings |= {"years": 2002, "estimators": ["ipw"]}
    options = ["--year", 2001, "--notebook", "main_effects"]
    assert command("run", files.write(), *options, cwd=files.folder).returncode == 0
    run_notebook("main_effects", files.write(), year=2001, estimator=["ipw", "dr"])
    assert set(zip(shared(files)["year"], shared(files)["estimator"], strict=True)) == {
        (2001, "ipw")
    }
    stored = mobex.read_results("outputs/small")["main_effects"]
    assert list(stored["trial"]) == list(stored["estimator"] == "dr")


def test_only_a_notebook_that_is_exploring_sees_a_trial(files):
    files.settings |= {"years": 2002, "estimators": ["ipw"]}
    run_notebook("main_effects", files.write(), year=2001)
    assert len(mobex.open_study(files.write()).results.table("main_effects", 2001))
    assert files.load().results.table("main_effects", 2001).empty


def test_robustness_runs_for_a_study_that_does_not_list_its_estimator(files):
    files.settings["estimators"] = ["ipw"]
    assert "the study's own choices" in run_notebook("robustness", files.write()).text


def test_cells_that_run_again_do_not_depend_on_what_later_cells_showed(files):
    files.settings["estimators"] = ["basis"]
    page = run_notebook("robustness", files.write())
    run_notebook("main_effects", files.write())
    page["study"].record(mobex.combine(page["rows"]), "robustness")
    assert "robustness" in set(shared(files)["analysis"])


def test_a_notebook_that_was_left_open_does_not_record_over_newer_results(files):
    left_open = mobex.open_study(files.write())
    rows = left_open.fit(2002, "ipw").effects(left_open.shift())
    files.write()
    left_open.record(rows, "mine")
    files.table.loc[300, "y"] += 1
    newer = files.load()
    newer.record(rows.assign(estimate=7.0), "mine")
    with pytest.raises(mobex.InputError, match="has changed since this notebook opened it"):
        left_open.record(rows, "mine")
    assert list(shared(files)["estimate"]) == [7.0]
