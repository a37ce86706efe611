"""The paper's printed forms, which stay available as options, and why they are not the defaults."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import mobex
from worlds import make_world

SHIFT = mobex.Shift(sd=0.05)


@pytest.mark.parametrize("estimator", ["basis", "bart"])
def test_the_observed_baseline_adds_the_noise_of_a_mean(data, estimator):
    fit = mobex.fit(data, estimator, precision_weights=False, iterations=6000)
    nothing = fit.effect(mobex.Shift(sd=0), baseline="observed")
    assert nothing.sd == pytest.approx(
        fit.posterior["sigma"].mean().item() / np.sqrt(len(data)), rel=0.1
    )
    widened = np.hypot(fit.effect(SHIFT).sd, nothing.sd)
    assert fit.effect(SHIFT, baseline="observed").sd == pytest.approx(widened, rel=0.05)
    with pytest.raises(mobex.InputError, match="precision_weights=False"):
        mobex.fit(data, estimator, iterations=100).effect(SHIFT, baseline="observed")


def test_the_cubic_polynomial_fails_on_outliers_where_the_spline_does_not():
    errors = []
    for seed in range(30):
        world, rng = make_world(seed, 1000), np.random.default_rng([seed, 1])
        exposure = np.exp(1.2 * rng.normal(size=1000))
        world.table["a"], world.table["y"] = (
            exposure,
            np.log(2 + exposure) + 0.05 * rng.normal(size=1000),
        )
        data, truth = (
            world.quick_data(exposures=["a"], population=None),
            np.log(1 + 0.1 / (2 + exposure)).mean(),
        )
        fits = (mobex.fit(data, "basis", mobility=False, degree=degree) for degree in (None, 3))
        errors.append([fit.effect(mobex.Shift(by={"a": 0.1})).estimate / truth - 1 for fit in fits])
    spline, cubic = np.abs(np.mean(errors, axis=0))
    assert spline < cubic / 3


def test_logistic_weights_are_the_odds_of_a_logistic_regression(data):
    fit = mobex.fit(data, "ipw", weights="logistic", mobility=False, degree=1)
    contrast, design = fit.contrast(SHIFT), fit.design
    splines = fit.model._features("flexible", design.observed, contrast.rows)[:, 2:]
    copies = np.vstack([np.hstack([state.home, splines]) for state in contrast[:2]])
    logit = sm.Logit(np.repeat([0, 1], len(data)), sm.add_constant(copies)).fit(disp=False)
    odds = np.exp(logit.fittedvalues[: len(data)])
    expected = np.average(data.outcome, weights=odds) - data.outcome.mean()
    assert fit.effect(SHIFT).estimate == pytest.approx(expected, rel=1e-4)


def test_the_bootstrap_keeps_a_units_copies_together(data):
    """Resampling the 2n rows apart would be many times wider than the influence interval."""
    logistic, entropy = (
        mobex.fit(data, "ipw", weights=w).effect(SHIFT) for w in ("logistic", "entropy")
    )
    assert logistic.sd == pytest.approx(entropy.sd, rel=0.3)


def test_averaging_over_people_weights_by_population(data):
    fit = mobex.fit(data, "basis", iterations=200)
    each = fit.effects(SHIFT, by=pd.Series(data.units, data.units))["estimate"]
    expected = np.average(each, weights=data.population)
    assert fit.effect(SHIFT, average="people").estimate == pytest.approx(expected)
