import numpy as np
import pytest
import statsmodels.api as sm

import mobex
from mobex.analyses import noisy_mobility
from mobex.analyses.confounding import Benchmarks, Bound, bias_draws, robustness_value
from mobex.analyses.sensitivity import Sensitivity
from mobex.estimators.linear import whitening
from worlds import make_spatial_world, make_world

SHIFT = mobex.Shift(sd=0.05)


def test_worked_values():
    whiten, s = whitening(np.array([[1.16, 1.02], [1.02, 1.09]])), 1.100933
    d, step = np.array([0.4, 0.3]) @ whiten, np.array([0.05, 0.05]) @ whiten
    bound, distance = Bound.like(d @ d, 0.114136), np.linalg.norm(step)
    found = [
        *bound,
        bound.gamma(s),
        distance,
        bound.worst_bias(s, distance),
        robustness_value(0.02, s, distance),
    ]
    assert found == pytest.approx(
        [0.151786, 0.174954, False, 0.5, 0.048412, 0.009431, 0.311387], abs=2e-6
    )
    draws = bias_draws(np.random.default_rng(0), d, step, bound, 0.5, 10**12, (100_000,))
    assert (draws.min(), draws.max()) == pytest.approx((-0.0078125, 0.0078125), rel=1e-3)
    assert draws.std() == pytest.approx(0.0078125 / np.sqrt(3), rel=0.01)


def test_where_the_bound_is_undefined_the_plain_benchmark_stands_in():
    assert Bound.like(1.5, 0.1) == pytest.approx((0.6, 0.1, True))
    assert Bound.like(0.6, 0.1, k_exposures=2.5) == pytest.approx((0.6, 0.1, True))
    assert not Bound.like(0.99, 0.1).plain


@pytest.fixture(scope="module")
def benchmarks(data):
    return Benchmarks(mobex.fit(data, "basis"), SHIFT)


def test_benchmarks_are_partial_r_squared(data, benchmarks):
    """Squaring the partial correlations first, as printed, would not give these."""
    exposures, x = np.hstack([data.home, data.away]), data.covariates.assign(tau=data.time_at_home)

    def partial_r_squared(outcome, added, given):
        small, large = (
            sm.OLS(outcome, sm.add_constant(np.hstack(c))).fit().ssr
            for c in ([given], [given, added])
        )
        return 1 - large / small

    assert benchmarks.table["covariate"][0] == "x1"
    for row in benchmarks.table.itertuples():
        own, others = x[[row.covariate]], x.drop(columns=row.covariate)
        assert row.a / (1 + row.a) == pytest.approx(
            partial_r_squared(own, exposures, others), rel=0.02
        )
        assert row.y == pytest.approx(
            partial_r_squared(data.outcome, own, np.hstack([exposures, others]))
        )


def test_the_move_without_a_covariate_matches_a_refit(world, data, benchmarks):
    full, without = (
        mobex.fit(d, "basis", precision_weights=False, shrinkage=False, iterations=50_000)
        for d in (data, world.data(covariates=["x2"]))
    )
    moved = Benchmarks(full, SHIFT).table["moves_estimate"][0]
    assert moved == pytest.approx(
        without.effect(SHIFT).estimate - full.effect(SHIFT).estimate, rel=0.1
    )


def test_a_linear_unweighted_fit_sees_the_mean_shift(data):
    fit = mobex.fit(data, "basis", mobility=False, degree=1, precision_weights=False)
    found = Benchmarks(fit, SHIFT)
    np.testing.assert_allclose(found.basis_step, found.mean_step, rtol=0.02)


@pytest.mark.parametrize(
    "make", [make_spatial_world, lambda seed: make_world(seed, 900, skewed=True)]
)
def test_the_effective_shift_predicts_the_bias_of_a_planted_confounder(make):
    """Adding an exposure's residual to the outcome moves the estimate by that entry of Deff."""
    data = make(0).data()
    fit = mobex.fit(data, "basis", iterations=20_000)
    given = sm.add_constant(data.covariates.assign(tau=data.time_at_home))
    residuals = sm.OLS(np.hstack([data.home, data.away]), given).fit().resid.to_numpy()
    found = Benchmarks(fit, SHIFT)
    # The confounder that does the most harm for its size has a bias of D.
    steps = found.outcome_weights @ residuals
    worst = residuals @ np.linalg.solve(np.cov(residuals.T), steps)
    planted = data.replace(outcome=data.outcome + 0.3 * worst / worst.std())
    moved = (
        mobex.fit(planted, "basis", iterations=20_000).effect(SHIFT).estimate
        - fit.effect(SHIFT).estimate
    )
    assert moved == pytest.approx(0.3 * np.linalg.norm(found.step(fit)), rel=0.1)
    assert np.linalg.norm(found.step(fit)) != pytest.approx(
        np.linalg.norm(found.mean_step), rel=0.02
    )


def test_the_worst_case_bounds_the_bias_from_a_hidden_twin_of_a_covariate():
    for seed in range(10):
        world, rng = make_world(seed, 2000), np.random.default_rng([seed, 1])
        hidden = rng.normal(size=2000)
        home = world.table[["a", "b"]].to_numpy()
        confounded = home + 0.3 * hidden[:, None]
        world.table["y"] += world.mean(confounded) - world.mean(home) + 0.7 * hidden
        world.table[["a", "b"]] = confounded
        fit = mobex.fit(world.data(), "basis")
        fitted, average, worst = Sensitivity(fit, SHIFT, Benchmarks(fit, SHIFT)).rows()
        assert worst["lower"] < world.truth(0.05) < fitted["lower"]
        assert worst["lower"] < average["lower"] < fitted["lower"]


def test_a_categorical_covariate_is_one_benchmark():
    world = make_world(0)
    world.table["kind"] = np.array(["low", "mid", "high"])[
        np.digitize(world.table["x1"], [-0.5, 0.5])
    ]
    table = Benchmarks(mobex.fit(world.data(covariates=["kind", "x2"]), "basis"), SHIFT).table
    assert list(table["covariate"]) == ["kind", "x2"]
    assert (table.loc[0, ["a", "y"]] > 0.1).all()


def test_beta_noise_keeps_means_bounds_and_constants():
    rng = np.random.default_rng(0)
    shares = noisy_mobility.blur_shares(rng, np.tile([0, 0.5, 1], (50_000, 1)), level=1)
    np.testing.assert_allclose(shares.mean(axis=0), [0, 0.5, 1], atol=0.002)
    np.testing.assert_allclose(shares.std(axis=0), [0, np.sqrt(0.25 / 21), 0], atol=0.002)
    columns = np.array([[1, 7], [2, 7], [5, 7.0]])
    unchanged = noisy_mobility.blur_columns(rng, columns, level=1) == columns
    assert unchanged.tolist() == [[True, True], [False, True], [True, True]]


@pytest.mark.parametrize("make", [make_world, make_spatial_world])
def test_a_noisy_replicate_matches_a_full_refit_with_dg_held_fixed(make):
    data = make(0).data()
    fit = mobex.fit(data, "basis", degree=1, shrinkage=False, iterations=20_000)
    found = noisy_mobility.replicate(fit, SHIFT, levels=[1.0], replicates=1).set_index("noise_in")
    rng = np.random.default_rng(fit.seed)
    noisy = data.replace(
        time_at_home=noisy_mobility.blur_shares(rng, data.time_at_home.to_numpy(), 1.0),
        away=noisy_mobility.blur_columns(rng, data.away.to_numpy(), 1.0),
    )
    refit = mobex.fit(noisy, "basis", degree=1, shrinkage=False, iterations=20_000).effect(SHIFT)
    assert found["estimate"]["nothing"] == pytest.approx(
        fit.effect(SHIFT).estimate, abs=0.05 * refit.sd
    )
    assert found["estimate"]["both"] == pytest.approx(refit.estimate, abs=0.1 * refit.sd)
    assert found["away_noise"]["both"] == pytest.approx(
        ((noisy.away - data.away).std() / data.away.std()).mean()
    )
