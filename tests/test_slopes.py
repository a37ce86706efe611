"""Slopes and rate ratios, against least squares and a simulated truth."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

import mobex
from mobex import InputError, Shift, Slope
from worlds import make_world


@pytest.fixture(scope="module")
def rates():
    world = make_world(0, n=2000, curve=1.0)
    world.table["y"] += 50
    return world, world.data(per=1000)


@pytest.fixture(scope="module")
def fit(rates):
    return mobex.fit(rates[1], "basis")


def test_a_slope_is_the_derivative_of_a_fitted_parabola(rates):
    data = rates[1]
    options = {"degree": 2, "precision_weights": False, "iterations": 20_000}
    found = mobex.fit(data, "basis", mobility=False, **options).effect(Slope(per={"a": 10}))
    columns = data.home.join([(data.home**2).add_suffix(" squared"), data.covariates])
    ols = sm.OLS(data.outcome, sm.add_constant(columns)).fit()
    expected = ols.t_test(f"10 * a + {20 * data.home['a'].mean():f} * a squared")
    assert found.estimate == pytest.approx(expected.effect.item(), abs=0.1 * found.sd)
    assert found.sd == pytest.approx(expected.sd.item(), rel=0.05)
    assert not found.caveats


@pytest.mark.parametrize("estimator", ["basis", "bart", "ipw", "dr"])
def test_every_estimator_gives_the_true_slope_and_ratio(rates, estimator):
    world, data = rates
    fit = mobex.fit(data, estimator, **({"iterations": 600} if estimator == "bart" else {}))
    slope = Slope(per=(2 * data.home.std()).to_dict())
    found = fit.effect(slope)
    assert found.estimate == pytest.approx(2e4 * world.truth(1e-4), abs=3 * found.sd)
    assert found.lower > 0

    mean_rate = np.average(data.outcome, weights=data.population)
    for asked, ratio_of in [(slope, np.exp), (Shift(sd=0.1), lambda share: 1 + share)]:
        change, ratio = fit.effect(asked, average="people"), fit.rate_ratio(asked)
        assert [ratio.estimate, ratio.lower, ratio.upper] == pytest.approx(
            ratio_of(np.array([change.estimate, change.lower, change.upper]) / mean_rate)
        )


@settings(max_examples=10)
@given(st.floats(0.01, 20))
def test_ratios_compound(fit, amount):
    one, more = (fit.rate_ratio(Slope(per={"a": per})) for per in (1, amount))
    np.testing.assert_allclose(more.draws, one.draws**amount, rtol=1e-6)
    assert (more.estimate, more.upper) == pytest.approx((one.estimate**amount, one.upper**amount))


@pytest.mark.parametrize("asked", [Slope(per="iqr"), Shift(sd=0.5)])
def test_the_ratios_of_the_parts_multiply(fit, asked):
    total, direct, spillover = (
        fit.rate_ratio(asked, part).estimate for part in ("total", "direct", "spillover")
    )
    assert direct * spillover == pytest.approx(total)


def test_the_interquartile_range_is_that_of_the_fitted_areas(fit):
    lower, upper = np.percentile(fit.data.home, [25, 75], axis=0)
    expected = fit.effect(Slope(per=dict(zip(fit.data.home, upper - lower, strict=True))))
    assert fit.effects(Slope(per="iqr"))["estimate"].item() == pytest.approx(expected.estimate)
    by_area = fit.unit_effects(Slope(per="iqr"))["estimate"]
    assert by_area.mean() == pytest.approx(expected.estimate)


@pytest.mark.parametrize(
    ("per", "message"),
    [(10, "'iqr' or amounts"), ({"c": 1}, "exposure 'c'"), ({"a": 0}, "no amount")],
)
def test_a_slope_that_means_nothing_is_refused(fit, per, message):
    with pytest.raises(InputError, match=message):
        fit.effect(Slope(per=per))


def test_only_a_rate_has_a_ratio(data):
    with pytest.raises(InputError, match="counts or rates"):
        mobex.fit(data, "ipw").rate_ratio(Slope(per="iqr"))
