import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

import mobex
from mobex.analyses import noisy_mobility
from mobex.analyses.confounding import (
    Benchmarks,
    Confounder,
    bias_draws,
    robustness_value,
    widening,
)
from mobex.analyses.sensitivity import Sensitivity
from mobex.estimators.linear import whitening
from workbooks import run_notebook
from worlds import make_spatial_world, make_world

SHIFT = mobex.Shift(sd=0.05)


def test_worked_values():
    whiten, s = whitening(np.array([[1.16, 1.02], [1.02, 1.09]])), 1.100933
    d, step = np.array([0.4, 0.3]) @ whiten, np.array([0.05, 0.05]) @ whiten
    bound, distance = Confounder.bound(d @ d, 0.114136), np.linalg.norm(step)
    found = [
        *bound,
        bound.gamma(s),
        distance,
        bound.largest_bias(s, distance),
        robustness_value(0.02, s, distance),
    ]
    assert found == pytest.approx([0.151786, 0.174954, 0.5, 0.048412, 0.009431, 0.311387], abs=2e-6)
    draws = bias_draws(np.random.default_rng(0), d, step, bound, 0.5, 10**12, (100_000,))
    assert (draws.min(), draws.max()) == pytest.approx((-0.0078125, 0.0078125), rel=1e-3)
    assert draws.std() == pytest.approx(0.0078125 / np.sqrt(3), rel=0.01)


def test_the_plain_benchmark_exists_where_the_bound_does_not():
    assert Confounder.benchmark(1.5, 0.1) == pytest.approx((0.6, 0.1))
    assert Confounder.benchmark(0.6, 0.1, (2.5, 3)) == pytest.approx((0.6, 0.3))
    assert Confounder.bound(0.6, 0.1, (2.5, 1)).largest_bias(1, 1) == np.inf
    assert np.isfinite(Confounder.bound(0.99, 0.1).largest_bias(1, 1))


def test_the_averaged_interval_matches_simulated_sums():
    rng = np.random.default_rng(0)
    biases = rng.uniform(-3, 3, 400_000)
    upper = np.quantile(2 * rng.normal(size=400_000) + biases, 0.975)
    assert widening(2, biases) == pytest.approx(upper - 1.96 * 2, abs=0.03)


@pytest.fixture(scope="module")
def case(data):
    fit = mobex.fit(data, "basis")
    return Sensitivity(fit, SHIFT, Benchmarks(fit, SHIFT))


@given(st.tuples(*[st.floats(0, 6)] * 2), st.tuples(*[st.floats(0, 3)] * 2))
def test_a_stronger_confounder_never_gives_a_narrower_interval(case, strength, more):
    weaker, stronger = (case.effects(tuple(k)) for k in (strength, np.add(strength, more)))
    assert (stronger["lower"] <= weaker["lower"] + 1e-9).all()
    assert (stronger["upper"] >= weaker["upper"] - 1e-9).all()


def test_the_worst_case_is_over_all_covariates():
    """x3 goes with a less b, so leaving it out hardly moves their joint effect. Its like could."""
    world = make_world(0, 2000)
    x3 = np.random.default_rng(1).normal(size=2000)
    world.table[["a", "b", "y"]] += np.outer(x3, [0.33, -0.33, 3])
    world.table["x3"] = x3
    fit = mobex.fit(world.data(covariates=["x1", "x2", "x3"]), "basis")
    case = Sensitivity(fit, SHIFT, Benchmarks(fit, SHIFT))
    rows, each = case.effects().set_index("variant"), case.by_covariate()
    assert list(rows["like"][1:]) == ["x1", "x3", "x3"]
    for rule in ("benchmark", "worst_case"):
        assert rows["upper"][rule] - rows["upper"]["main"] == pytest.approx(each[rule].max())


def test_a_worst_case_without_a_bound_is_recorded_as_such(files):
    run_notebook(
        "sensitivity", files.write(), estimator="basis", noise=False, strength_with_exposures=50
    )
    study = files.load()
    worst = pd.read_csv(study.out / "effects.csv").query("variant == 'worst_case'").iloc[0]
    assert (worst["lower"], worst["upper"]) == (-np.inf, np.inf)
    assert [record.parameters for record in study.results.current()] == [{"strength": [50, 1.0]}]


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
    assert found.step(fit) != pytest.approx(found.mean_step, rel=0.02)


def test_the_worst_case_bounds_the_bias_from_a_hidden_twin_of_a_covariate():
    for seed in range(10):
        world, rng = make_world(seed, 2000), np.random.default_rng([seed, 1])
        hidden = rng.normal(size=2000)
        home = world.table[["a", "b"]].to_numpy()
        confounded = home + 0.3 * hidden[:, None]
        world.table["y"] += world.mean(confounded) - world.mean(home) + 0.7 * hidden
        world.table[["a", "b"]] = confounded
        fit = mobex.fit(world.quick_data(), "basis")
        fitted, average, plain, worst = Sensitivity(fit, SHIFT, Benchmarks(fit, SHIFT)).effects()[
            "lower"
        ]
        assert worst < world.truth(0.05) < fitted
        assert worst < plain < average < fitted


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
    errors, options = [], {"degree": 1, "shrinkage": False, "iterations": 8000}
    for seed in range(4):
        data = make(seed).data()
        fit = mobex.fit(data, "basis", **options)
        found = noisy_mobility.replicate(fit, SHIFT, levels=[1.0], replicates=1)
        found, rng = found.set_index("noise_in"), np.random.default_rng(fit.seed)
        noisy = data.replace(
            time_at_home=noisy_mobility.blur_shares(rng, data.time_at_home.to_numpy(), 1.0),
            away=noisy_mobility.blur_columns(rng, data.away.to_numpy(), 1.0),
        )
        refit = mobex.fit(noisy, "basis", **options).effect(SHIFT)
        errors.append((found["estimate"]["both"] - refit.estimate) / refit.sd)
    assert np.sqrt(np.mean(np.square(errors))) < 0.1
    assert found["estimate"]["nothing"] == pytest.approx(fit.effect(SHIFT).estimate)
    assert found["away_noise"]["both"] == pytest.approx(
        ((noisy.away - data.away).std() / data.away.std()).mean()
    )
