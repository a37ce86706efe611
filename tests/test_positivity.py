import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mobex
from mobex.analyses import positivity
from mobex.core.contrasts import contrast
from mobex.core.designs import design_of
from mobex.core.positivity import Support
from workbooks import run_notebook
from worlds import make_world


@pytest.fixture(scope="module")
def normal():
    """One exposure, whose residual given the covariates is standard normal."""
    world = make_world(0, n=20_000)
    world.table["a"] = world.table["x1"] ** 2 + np.random.default_rng(1).normal(size=20_000)
    return world.data(exposures=["a"])


@pytest.mark.parametrize("distance", [0.244, 2.0])
def test_closed_forms_under_normality(normal, distance):
    support = Support(design_of(normal, mobility=False))
    shift = contrast(normal, mobex.Shift(by={"a": distance}), with_away=False)
    check = support.check(shift)._asdict()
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


@pytest.mark.parametrize("notebook", ["main_effects", "panel_differencing", "sensitivity"])
def test_an_unsupported_estimate_carries_the_warning(files, notebook):
    files.settings |= {"shift_sd": 6, "panel_lags": [1], "estimators": ["basis"]}
    files.settings["columns"]["region"] = "zone"
    run_notebook(notebook, files.write(), noise=False)
    warnings = mobex.read_results(files.load().out)[notebook].query("policy == 'shift'")["warning"]
    assert len(warnings) >= 4
    assert warnings.str.contains("extrapolates").all()


def test_a_policy_that_moves_each_area_its_own_way_is_judged_on_a_fair_sample(normal):
    """Every area moves up by its own amount, so the share beyond the edge has a closed form."""
    amounts = pd.DataFrame({"a": np.linspace(0.01, 3, len(normal))}, normal.units)
    reach = Support(design_of(normal, mobility=False)).check(
        contrast(normal, mobex.Changes(by=amounts), with_away=False)
    )
    expected = stats.norm.sf(2.326 - amounts["a"]).mean()
    assert reach.share_beyond_edge == pytest.approx(expected, abs=0.04)
