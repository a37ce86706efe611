"""The doubly robust estimator and counts, against simulated truth."""

import numpy as np
import pytest
import statsmodels.api as sm

import mobex
from simulations import covers, data_sets
from worlds import COVARIATES, EXPOSURES, make_world

SHIFT = mobex.Shift(sd=0.05)


def curved(seed):
    """Skewed exposures and a response that flattens: linear models and weights are both wrong."""
    world = make_world(seed, n=1500, skewed=True, unequal=False)
    home = world.table[EXPOSURES].to_numpy()
    world.harm = lambda exposure: 3 * np.tanh(exposure[:, 0])
    noise = np.random.default_rng([seed, 1]).normal(size=len(home))
    world.table["y"] = world.mean(home) + world.table["x1"] + noise
    return world


def ratios(estimator, **options):
    worlds = (curved(seed) for seed in range(20))
    return np.mean(
        [
            mobex.fit(w.quick_data(), estimator, **options).effect(SHIFT).estimate / w.truth(0.05)
            for w in worlds
        ]
    )


def test_dr_is_right_when_its_outcome_model_is_wrong():
    assert ratios("basis", degree=1, iterations=200) < 0.6
    assert ratios("dr", outcome_model="linear") == pytest.approx(1, abs=0.07)


def test_dr_is_right_when_its_weights_are_wrong():
    assert ratios("ipw", degree=1) < 0.6
    assert ratios("dr", degree=1) == pytest.approx(1, abs=0.07)


@data_sets(20, 150)
def test_dr_covers(count):
    covered = []
    for seed in range(count):
        world = make_world(seed, n=1000, curve=0.5)
        effect = mobex.fit(world.quick_data(), "dr").effect(SHIFT)
        covered.append(effect.lower < world.truth(0.05) < effect.upper)
    assert covers(covered, 0.9)
    assert count < 100 or np.mean(covered) <= 0.995


def test_dr_parts_add_up_and_a_zero_shift_gives_zero(data):
    fit = mobex.fit(data, "dr")
    total, *parts = (fit.effect(SHIFT, part).estimate for part in ("total", "direct", "spillover"))
    assert sum(parts) == pytest.approx(total)
    assert fit.effect(mobex.Shift(sd=0)).estimate == pytest.approx(0, abs=1e-12)


def counted(dispersion):
    world, rng = make_world(0, n=600), np.random.default_rng(1)
    table = world.table
    rate = 0.02 * np.exp(0.2 * world.mean(table[EXPOSURES].to_numpy()) + 0.2 * table["x1"])
    frailty = rng.gamma(dispersion**-2, dispersion**2, 600) if dispersion else 1
    table["deaths"] = rng.poisson(table["people"] * rate * frailty)
    table["y"] = 1000 * table["deaths"] / table["people"]
    return world


@pytest.mark.parametrize(("likelihood", "dispersion"), [("poisson", 0), ("negative_binomial", 0.3)])
def test_counts_give_the_rate_ratio_of_maximum_likelihood(likelihood, dispersion):
    world, shift = counted(dispersion), mobex.Shift(by={"a": 1})
    data, table = world.data(per=1000), world.table
    fit = mobex.fit(data, "pymc", likelihood=likelihood, mobility=False, degree=1, iterations=1000)
    model = sm.NegativeBinomial if dispersion else sm.Poisson
    columns = sm.add_constant(table[EXPOSURES + COVARIATES])
    peer = model(table["deaths"], columns, exposure=table["people"]).fit(disp=0, maxiter=200)
    ratio = fit.rate_ratio(shift)
    slope = fit.rate_ratio(mobex.Slope(per={"a": 1}))
    np.testing.assert_allclose(slope.draws, ratio.draws, rtol=1e-3)
    assert np.log(ratio.draws).mean() == pytest.approx(peer.params["a"], abs=0.25 * peer.bse["a"])
    assert np.log(ratio.draws).std() == pytest.approx(peer.bse["a"], rel=0.15)
    extra = fit.effect(shift, average="people").estimate * data.population.sum() / 1000
    assert extra == pytest.approx((ratio.estimate - 1) * table["deaths"].sum(), rel=0.05)
    each = fit.unit_effects(shift)
    assert each["estimate"].mean() == pytest.approx(fit.effect(shift).estimate)
    assert each["sd"].iloc[7] == pytest.approx(fit.group_effect(shift, np.array([7])).draws.std())


def test_counts_need_a_crude_rate(data):
    with pytest.raises(mobex.InputError, match="needs events and a population"):
        mobex.fit(data, "pymc", likelihood="poisson")
