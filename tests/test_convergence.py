import arviz
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mobex
from mobex.estimators.bart.model import BartOptions
from mobex.estimators.convergence import Diagnostics
from mobex.estimators.options import Schedule

SHIFT = mobex.Shift(sd=0.05)


def test_ess_matches_the_closed_form_of_an_autoregression():
    rng, rho = np.random.default_rng(0), 0.8
    draws = rng.normal(size=(4, 20_000))
    for t in range(1, draws.shape[1]):
        draws[:, t] += rho * draws[:, t - 1]
    assert Diagnostics.of(draws).ess == pytest.approx(draws.size * (1 - rho) / (1 + rho), rel=0.1)


@given(st.integers(0, 10**6), st.integers(2, 4), st.integers(8, 301), st.sampled_from([0, 9]))
def test_the_diagnostics_are_arvizs_own(seed, chains, length, decimals):
    """Rounding makes ties, and one wider chain shows only in the tails."""
    draws = np.random.default_rng(seed).normal(size=(chains, length))
    draws[0] *= 3
    draws = draws.round(decimals)
    np.testing.assert_allclose(Diagnostics.of(draws), [arviz.ess(draws), arviz.rhat(draws)])


def test_chains_that_disagree_are_flagged():
    draws = np.random.default_rng(0).normal(size=(2, 5000))
    assert mobex.Effect.from_draws(draws, 1).warning == ""
    assert mobex.Effect.from_draws(draws + np.array([[0], [1]]), 1).warning.startswith(
        "not converged"
    )
    assert Diagnostics.of(draws[:1] + np.linspace(0, 3, 5000)).r_hat > 1.1


def test_a_default_chain_runs_on_and_warns_if_that_is_not_enough(data, monkeypatch):
    monkeypatch.setattr(BartOptions, "default_schedule", Schedule(60, 20, 1))
    extended = mobex.fit(data, "bart")
    assert extended.posterior.attrs["iterations"] == 480
    assert "not converged" in extended.effects(SHIFT)["warning"][0]
    in_one_go = mobex.fit(data, "bart", iterations=480, burn_in=160, thin=8)
    np.testing.assert_array_equal(extended.effect(SHIFT).draws, in_one_go.effect(SHIFT).draws)


def test_a_default_chain_stops_once_it_has_converged(data):
    fit = mobex.fit(data, "basis", mobility=False)
    assert (fit.posterior.attrs["iterations"], fit.effect(SHIFT).warning) == (3000, "")


@pytest.mark.parametrize("estimator", ["basis", "bart"])
def test_a_stated_schedule_is_kept(data, estimator):
    fit = mobex.fit(data, estimator, iterations=100, burn_in=50, thin=5, chains=3)
    assert fit.effect(SHIFT).by_chain.shape == (3, 10)
