"""The closed forms of sections 3 and 4, and the paper's simulation designs."""

import numpy as np
import pytest

from mobex.simulate import appendix_e, bias_trials, nonlinear
from mobex.simulate import bias_formulas as formulas
from mobex.simulate.bias_formulas import Moments


def test_ignoring_mobility():
    assert formulas.true_effect(0.75, 1, 2) == 1.25
    assert formulas.home_only(0.75, 0.7, 1, 2) == pytest.approx(1.10)
    assert formulas.time_weighted(0.75, 0.7, 1, 2) == pytest.approx(1.218310, abs=1e-6)


@pytest.mark.parametrize(
    ("shape", "bias"),
    [
        ((0.006, 0.006), -0.148750),
        ((1, 1), -0.0625),
        ((148, 1), -0.161420),
        ((1, 148), 0.000420),
        ((30, 10), -0.020734),
    ],
)
def test_equation_2(shape, bias):
    assert formulas.scaled_tau_bias(Moments.of_beta(*shape), 0.4, 0.5) == pytest.approx(
        bias, abs=1e-6
    )


def test_attenuation_by_noise():
    noise, uniform, beta = 0.5**2 / 12, Moments(0.5, 0.5**2 / 12), Moments.of_beta(30, 10)
    assert formulas.attenuation(uniform, noise) == pytest.approx((13 / 14, 13 / 14))
    assert formulas.attenuation(beta, noise) == pytest.approx((0.964564, 0.763006), abs=1e-6)
    assert formulas.noisy_tau_bias(beta, noise) == pytest.approx(-0.085826, abs=1e-6)
    convexity = np.diff([formulas.attenuation(beta, v)[0] for v in np.linspace(0, 1, 9)], 2)
    assert (convexity > 0).all()


@pytest.mark.parametrize(
    "trials", [bias_trials.ignoring_mobility, bias_trials.scaled_tau, bias_trials.noisy_tau]
)
def test_each_formula_matches_monte_carlo(trials):
    results = trials()
    assert np.ptp(results["formula"]) > 0.2
    np.testing.assert_allclose(results["simulated"], results["formula"], atol=0.015)


def test_the_truth_of_appendix_e1_and_the_limit_without_mobility():
    assert nonlinear.expected_change(1, 1) == pytest.approx(1.719332, abs=1e-6)
    assert nonlinear.expected_change(1, 0.5) == pytest.approx(1.428548, abs=1e-6)
    home, away, tau, outcome = nonlinear.Sample.draw(np.random.default_rng(0), 10**6)
    shifted = nonlinear.mean_outcome(home + 1, away + 1, tau)
    assert (shifted - outcome).mean() == pytest.approx(1.719332, abs=0.01)


def test_table_1_follows_the_design_and_not_the_printed_row():
    ours = nonlinear.table_1().set_index("model")["ours"]
    assert ours["correct W, G and τ"] == pytest.approx(1.719, abs=0.06)
    assert ours["W only"] == pytest.approx(1.429, abs=0.06)
    assert ours["W only"] < ours["heavy noise in G"] < ours["light noise in G"]


def test_appendix_e():
    home, away = appendix_e.Population.draw(np.random.default_rng(0)).observed
    assert np.diag(np.corrcoef(home.T, away.T), 5).mean() == pytest.approx(0.76, abs=0.06)
    results = appendix_e.run(data_sets=60)
    assert results.query("part == 'total'")["truth"].mean() == pytest.approx(0.68, abs=0.03)
    table = (
        appendix_e.summarise(results)
        .query("part == 'total' & scenario == 'no difference'")
        .set_index("method")
    )
    assert table["rmse"].idxmin() == "shrinkage"
    assert table["coverage"][["shrinkage", "no shrinkage"]].min() > 0.85
    assert table["coverage"]["no mobility"] < 0.5
