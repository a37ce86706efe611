import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mobex
from mobex.analyses import diagnostics
from mobex.estimators.balancing import balance
from worlds import make_world

SHIFT = mobex.Shift(sd=0.1)


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_balancing_recovers_an_exponential_tilt(seed, size):
    rng = np.random.default_rng(seed)
    features, shares = rng.normal(size=(200, size)), rng.dirichlet(np.full(200, 3))
    tilt = np.exp(features @ rng.normal(scale=0.3, size=size))
    tilt /= shares @ tilt
    np.testing.assert_allclose(
        balance(features, (shares * tilt) @ features, shares), tilt, rtol=1e-4
    )


def test_a_target_outside_the_data_has_no_weights():
    values, shares = np.linspace(-1, 1, 50), np.full(50, 0.02)
    assert balance(values[:, None], np.array([1.1]), shares) is None
    assert balance(np.column_stack([values, values]), np.array([0.1, 0.2]), shares) is None


def test_weights_approach_the_normal_density_ratio():
    world = make_world(0, n=20_000)
    world.table["a"] = exposure = np.random.default_rng(1).normal(size=20_000)
    fit = mobex.fit(world.data(exposures=["a"], covariates=[]), "ipw", mobility=False, degree=1)
    weights = fit.weights(mobex.Shift(by={"a": 0.3})).values
    np.testing.assert_allclose(weights, np.exp(0.3 * exposure - 0.3**2 / 2), rtol=0.04)


def test_a_linear_outcome_gives_its_slope_exactly_and_with_the_right_sign(data):
    exact = data.replace(outcome=1000 + 2 * data.home["a"] + data.away["a"] + data.covariates["x1"])
    fit, shift = mobex.fit(exact, "ipw"), mobex.Shift(by={"a": 0.1})
    estimates = [fit.effect(shift, part).estimate for part in ("total", "direct", "spillover")]
    assert estimates == pytest.approx([0.3, 0.2, 0.1], abs=1e-5)


def test_balance_is_reported_before_and_after(data):
    gaps = diagnostics.balance(mobex.fit(data, "ipw"), SHIFT).set_index("variable")
    assert gaps["unweighted"][["a at home", "x1"]].tolist() == pytest.approx([-0.1, 0], abs=1e-3)
    assert gaps["weighted"].abs().max() < 1e-5


def test_larger_shifts_fall_back_and_are_then_refused(data):
    fit = mobex.fit(data, "ipw")
    assert fit.effect(SHIFT).warning == ""
    strained = fit.effect(mobex.Shift(sd=2)).warning
    assert "only linear features" in strained
    assert "rest on about" in strained
    with pytest.raises(mobex.InputError, match="too large"):
        fit.effect(mobex.Shift(sd=10))
    row = fit.effects(mobex.Shift(sd=10)).iloc[0]
    assert np.isnan(row["estimate"])
    assert "too large" in row["warning"]
