"""Small invented studies, each of which stands for a kind of wrong answer."""

from dataclasses import replace

import pytest

import mobex
from mobex.workbook.cli import main
from workbooks import run_notebook


@pytest.fixture
def case(cases, tmp_path):
    return lambda name: mobex.load_study(cases / name / "study.yml", tmp_path / name)


def test_singleton_category(case):
    study = case("singleton-category")
    data = study.cross_section()
    as_is, centred = (
        mobex.fit(data.replace(outcome=data.outcome + constant), "dr").effect(study.shift())
        for constant in (0, -900)
    )
    assert as_is.estimate == pytest.approx(centred.estimate)
    assert as_is.estimate == pytest.approx(0.70, abs=as_is.sd)


def test_tiny_area(case):
    study = case("tiny-area")
    # The case's right answer is for the paper's prior, with straight lines for the covariates.
    effect = study.fit(None, "basis", away_sd=0, covariate_curves=False).effect(study.shift())
    assert (effect.estimate, effect.lower, effect.upper) == pytest.approx((1.9, 1.2, 2.8), abs=0.15)
    data = study.cross_section()
    without = data.subset(data.population > data.population.min())
    whole, rest = (study.fit_to(own, "basis").effect(study.shift()) for own in (data, without))
    assert (whole.lower, whole.upper) == pytest.approx((rest.lower, rest.upper), abs=0.15)


def test_omitted_counts(case):
    study = case("omitted-counts")
    text = run_notebook("robustness", study, out=study.out).text
    effect = study.fit(None, "basis").effect(study.shift())
    assert effect.lower < 0 < effect.upper
    assert "no claim of harm or of benefit" in text


def test_national_sd(case):
    study = case("national-sd")
    assert study.shift().by["pm25"] == pytest.approx(0.02, abs=0.001)
    assert (
        "uses 400 of the study's 400 areas" in run_notebook("data_prep", study, out=study.out).text
    )


def test_higher_is_better(case):
    study = case("higher-is-better")
    text = run_notebook("gate", study, out=study.out, estimator=["basis", "bart"]).text
    assert "By regression trees, more pollution does most harm in areas with high poverty" in text


def test_total_and_components(case, capsys):
    study = case("total-and-components")
    fit = study.fit(None, "basis")
    assert "not identified" in fit.effect(study.shift()).warning
    # The data can show what one component in place of another does.
    assert "not identified" not in fit.effect(mobex.Shift(by={"bc": 0.02, "om": -0.02})).warning
    rounded = study.cross_section().covariates.round(1)
    assert (
        "not identified"
        in mobex.fit(replace(fit.data, covariates=rounded), "ipw").effects(study.shift())[
            "warning"
        ][0]
    )
    main(["check", str(study.path)])
    assert "not identified" in capsys.readouterr().out
