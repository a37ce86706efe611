"""Sentences claim only what was estimated and checked, whatever the study's settings."""

import io

import numpy as np
import pandas as pd
import pytest

from mobex.analyses import primary, specifications, targeting
from mobex.analyses.linearised import Linearised
from mobex.core.effects import Effect, frame
from mobex.estimators import ipw
from mobex.prose import checklist, findings, methods, policies, text
from mobex.prose.verdict import Evidence
from workbooks import run_notebook

CLEAR, REFUSED = Effect(1.0, 0.5, 1.5, 0.25, 120), Effect.refused("no weights", 120)


def row(effect, estimator="basis", **labels):
    usual = {"year": 2002, "exposures": "both", "mobility": True, "spatial": True}
    return effect.row(**(usual | labels), estimator=estimator)


def checked(files, estimator="basis", **rows):
    empty = dict.fromkeys(Evidence._fields, frame([]))
    evidence = Evidence(**(empty | {name: frame(own) for name, own in rows.items()}))
    return checklist.of(files.load(), evidence, pd.Series(row(CLEAR, estimator)))


@pytest.mark.parametrize("estimator", ["basis", "ipw"])
def test_checks_of_the_regression_are_not_credited_to_another_estimator(files, estimator):
    found = checked(
        files,
        estimator,
        checks=[row(CLEAR, role="specification", choice="the study's own choices")],
        self_check=[row(CLEAR, coverage=0.95, data_sets=200)],
    )
    is_other = estimator != "basis"
    assert ["by Bayesian regression" in one.words for one in found] == [is_other, is_other]
    assert found[1].outcome == (checklist.UNSETTLED if is_other else checklist.PASSED)


def test_intervals_that_fail_count_against_any_estimator(files):
    found = checked(files, "ipw", self_check=[row(CLEAR, coverage=0.5, data_sets=200)])
    assert [one.outcome for one in found] == [checklist.AGAINST, checklist.UNSETTLED]


def test_the_confounder_is_as_strong_as_the_one_that_was_tried(files):
    weak = {"strength_with_exposures": 0.25, "strength_with_outcome": 1.0}
    (found,) = checked(files, sensitivity=[row(CLEAR, variant="benchmark", **weak)])
    assert found.words.startswith("a confounder with 0.25 times a measured covariate's tie")


def test_a_refused_estimate_is_no_null_result(files):
    yearly = [row(CLEAR, year=year) for year in (2001, 2002)] + [row(REFUSED, "ipw")] * 3
    (found,) = checked(files, yearly=yearly)
    assert found == (checklist.PASSED, "2 of 2 estimates by year and method clearly agree")
    assert "weighting" not in findings.components(files.load(), frame(yearly)).text


def test_a_refused_primary_estimate_leaves_a_row_with_the_reason(files, monkeypatch):
    files.settings |= {"estimators": ["ipw"], "outcome": {"kind": "rate", "per": 1000}}
    monkeypatch.setattr(ipw, "balance", lambda *_, **__: None)
    study = files.load()
    rows = primary.estimate(study, study.cross_section(), {"full": {"column": "full"}})
    assert set(rows["warning"]) == {primary.UNBALANCED}


def test_two_mixtures_of_one_size_are_told_apart(files):
    files.table["c"] = np.random.default_rng(0).normal(size=len(files.table))
    files.settings |= {"exposures": {"one": ["a", "b"], "two": ["a", "c"]}, "exposure_lag": 0}
    page = run_notebook("panel_differencing", files.write())
    assert all(f"of the 2 pollutants in {name}:" in page.text for name in ("one", "two"))


def test_an_sd_is_not_called_a_range(files):
    files.table["a"] = files.table["a"].where(files.table["a"] > 2.2, 0)
    assert "(SD) more a and" in text.amounts_in_words(files.load())


def test_a_negative_cap_keeps_its_sign_and_a_cut_loses_it(files):
    files.settings["policies"] = {"cap": {"cap": {"a": -0.5}}, "cut": {"shift": {"a": -0.1}}}
    study = files.load()
    assert policies.in_words(study, "cap").startswith("capping a at -0.5")
    assert policies.in_words(study, "cut").startswith("cutting a by 0.1")


def test_the_methods_say_when_the_panel_has_curves(files):
    files.settings |= {"estimators": ["basis"], "options": {"basis": {"degree": 3}}}
    found = methods.paragraph(files.load(), frame([row(CLEAR)])).text
    assert "a level for each year and curves for the outcome" in found


def test_small_gains_keep_their_digits_in_the_file(files):
    files.settings["exposure_lag"] = 0
    study = files.load()
    ranked = targeting.ranking(study, study.fit(2002, "basis"), study.shift(size=-0.05))
    stored = pd.read_csv(io.StringIO(policies.best_places(study, ranked).csv))
    np.testing.assert_allclose(stored["estimate"], ranked["everyone"][: len(stored)], rtol=0.01)


def test_a_specification_with_region_effects_needs_nothing_more(files):
    files.settings["columns"]["region"] = "zone"
    study = files.load()
    choices = {"mine": specifications.Specification("within regions", region_effects=True)}
    main = Linearised(study.fit(2002, "basis"))
    rows = specifications.estimate(study, main, study.shift(), choices)
    assert list(rows.dropna(subset="estimate")["variant"]) == ["main", "mine"]
