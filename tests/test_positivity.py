import numpy as np
import pytest
from scipy import stats

import mobex
from mobex.analyses import main_effects, panel, positivity, sensitivity
from mobex.core.effects import contrast
from mobex.core.fitting import design_of
from worlds import make_world


@pytest.fixture(scope="module")
def normal():
    """One exposure, whose residual given the covariates is standard normal."""
    world = make_world(0, n=20_000)
    world.table["a"] = world.table["x1"] ** 2 + np.random.default_rng(1).normal(size=20_000)
    return world.data(exposures=["a"])


@pytest.mark.parametrize("distance", [0.244, 2.0])
def test_closed_forms_under_normality(normal, distance):
    support = positivity.Support(design_of(normal, mobility=False))
    shift = contrast(normal, mobex.Shift(by={"a": distance}), with_away=False)
    check = support.check(shift)
    assert check["distance"] == pytest.approx(distance, rel=0.02)
    assert check["share_beyond_edge"] == pytest.approx(stats.norm.sf(2.326 - distance), rel=0.1)
    # 0.65 and 1.45, the paper's quantiles, for the smaller distance.
    expected = np.exp(distance * np.array([-1.645, 1.645]) - distance**2 / 2)
    quantiles = np.quantile(support.density_ratio(shift.after), [0.05, 0.95])
    np.testing.assert_allclose(quantiles, expected, rtol=0.04 * distance)


def test_a_large_shift_of_a_few_units_is_not_hidden_by_the_rest(normal):
    regional = mobex.Shift(sd=5, where=normal.units[:200])
    assert positivity.check(normal, regional)["warning"][0].startswith("extrapolates")
    assert not positivity.check(normal, mobex.Shift(sd=0.05))["warning"].any()


def test_a_shift_that_breaks_an_exact_sum_has_no_support():
    world = make_world(0)
    world.table["total"] = world.table["a"] + world.table["b"]
    checks = positivity.check(world.data(exposures=["a", "b", "total"]), mobex.Shift(sd=0.05))
    assert checks["share_beyond_edge"].tolist() == [1, 1, 1]


def test_an_unsupported_estimate_carries_the_warning(files):
    files.settings["shift_sd"] = 6
    study = files.load()
    effects = main_effects.estimate(study, main_effects.fit_models(study, 2002, "basis"))
    assert effects["warning"].str.contains("extrapolates").all()


def test_so_do_the_panel_and_sensitivity_estimates(files):
    files.settings |= {"shift_sd": 6, "panel_lags": [1]}
    files.settings["columns"]["region"] = "zone"
    study = files.load()
    confounded = sensitivity.estimate(study, sensitivity.analyse(study, 2002, "basis"))
    for effects in (panel.differenced(study), panel.stacked(study), confounded):
        assert effects["warning"].str.contains("extrapolates").tolist() in ([True] * 2, [True] * 3)
