import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.interpolate import CubicSpline

import mobex
from mobex.core.designs import design_of
from mobex.estimators.basis import gibbs
from mobex.estimators.precision import precision_weights
from mobex.estimators.splines import EXPOSURE_KNOTS, Basis
from worlds import make_world

SHIFT = mobex.Shift(sd=0.1)


@pytest.mark.parametrize("mobility", [True, "tau_only", False])
@pytest.mark.parametrize("weighted", [True, False])
def test_degree_one_agrees_with_weighted_least_squares(mobility, weighted):
    data = make_world(1, n=3000).data()
    tau, home, step = data.time_at_home.to_numpy()[:, None], data.home, 0.1 * data.home.std()
    if mobility is True:
        terms = [tau * home, (1 - tau) * data.away]
        change = np.concatenate([tau.mean() * step, (1 - tau.mean()) * step])
    else:
        terms, change = [home], step.to_numpy()
    columns = np.hstack([*terms, data.covariates, *([tau] if mobility else [])])
    weights = precision_weights(design_of(data, mobility), columns, weighted)
    wls = sm.WLS(data.outcome, sm.add_constant(columns, prepend=False), weights).fit()
    expected = wls.t_test(np.pad(change, (0, len(wls.params) - len(change))))

    options = {"degree": 1, "shrinkage": False, "precision_weights": weighted, "iterations": 20_000}
    fit = mobex.fit(data, "basis", mobility=mobility, **options)
    effect = fit.effect(SHIFT)
    assert effect.estimate == pytest.approx(expected.effect.item(), abs=0.05 * effect.sd)
    assert effect.sd == pytest.approx(expected.sd.item(), rel=0.02)
    assert fit.posterior["sigma"].mean() == pytest.approx(np.sqrt(wls.scale), rel=0.005)


def test_simulation_based_calibration():
    """Under proper priors, the truth's rank among the posterior draws is uniform."""
    rng, n = np.random.default_rng(0), 12
    groups = np.array([gibbs.SHARED] * 4 + [0, 0, 1, 1])
    columns = rng.normal(size=(n, len(groups))) + rng.normal(size=(n, 1))
    ranks = []
    for _ in range(3000):
        sigma, shared = np.sqrt(2 / rng.gamma(3)), np.sqrt(1 / rng.gamma(1))
        local = np.abs(rng.standard_cauchy(2) * rng.standard_cauchy())
        truth = sigma * np.repeat([shared, shared, *local], 2) * rng.normal(size=len(groups))
        y = columns @ truth + sigma * rng.normal(size=n)
        values = np.column_stack([columns, y])
        data = gibbs.Statistics.of((values.T @ values)[None], [0], [0], [1], n)
        state, kept = gibbs.State.dispersed(rng, groups), np.arange(1, 10) * 60 + 200
        draws, sigmas, *_ = gibbs.run_chain(
            rng, data, groups, gibbs.NoisePrior(3.0, 2.0), state, kept
        )
        values = np.column_stack([np.vstack([truth, draws]), [sigma, *sigmas]])
        summaries = [
            *values[:, [0, 4, 7, 8]].T,
            *(np.abs(values[:, k]).sum(1) for k in ([0, 1], [4, 5])),
        ]
        ranks.append([(summary[1:] < summary[0]).sum() for summary in summaries])
    for rank in np.transpose(ranks):
        assert stats.chisquare(np.bincount(rank, minlength=10)).pvalue > 0.001


def test_shrinkage_narrows_the_spillover(data):
    horseshoe, default, free = (
        mobex.fit(data, "basis", **options).effect(SHIFT, "spillover").sd
        for options in ({"away_sd": 0}, {}, {"shrinkage": False})
    )
    assert horseshoe < 0.9 * free
    assert horseshoe < default < free


def test_collinear_covariates_change_nothing(data):
    world = make_world(0)
    world.table["sum"] = world.table["x1"] + world.table["x2"]
    padded = mobex.fit(world.data(covariates=["x1", "x2", "sum"]), "basis").effect(SHIFT)
    assert padded.estimate == pytest.approx(mobex.fit(data, "basis").effect(SHIFT).estimate)


def test_when_nobody_travels_mobility_changes_nothing(data):
    at_home = data.replace(time_at_home=1, away=data.home)
    with_it, without = (
        mobex.fit(at_home, "basis", mobility=m).effect(SHIFT) for m in (True, False)
    )
    assert with_it.estimate == pytest.approx(without.estimate, abs=0.1 * without.sd)
    with pytest.raises(mobex.InputError, match="shrinkage"):
        mobex.fit(at_home, "basis", shrinkage=False)


def test_precision_weights_recover_the_variance_function():
    data = make_world(2, n=20_000).data()
    design = design_of(data, True)
    weights = precision_weights(design, design.predictors(design.observed))
    true = 1 / (0.2 + 200 / data.population)
    np.testing.assert_allclose(weights, true / true.mean(), rtol=0.12)


def test_precision_weights_stay_even_when_size_does_not_matter():
    design = design_of(make_world(2, n=20_000, unequal=False).data(), True)
    assert precision_weights(design, design.predictors(design.observed)).std() < 0.03


@given(st.integers(0, 10**6), st.sampled_from([None, 1, 3]), st.sampled_from([2, 3, 5, 1000]))
def test_a_basis_is_orthogonal_with_unit_variance(seed, degree, levels):
    rng = np.random.default_rng(seed)
    values = rng.choice(rng.lognormal(size=levels), 200)
    columns = Basis(values, degree)(values)
    assert 1 <= columns.shape[1] <= min(levels - 1, degree or 3)
    np.testing.assert_allclose(columns.T @ columns / 200, np.eye(columns.shape[1]), atol=1e-6)
    assert np.corrcoef(columns[:, 0], values)[0, 1] == pytest.approx(1)


def test_the_spline_is_scipys_natural_spline_and_linear_beyond_its_knots():
    values = np.random.default_rng(0).lognormal(size=500)
    basis, knots = Basis(values), np.quantile(values, EXPOSURE_KNOTS)
    inside = np.linspace(knots[0], knots[-1], 50)
    expected = CubicSpline(knots, basis(knots), bc_type="natural")(inside)
    np.testing.assert_allclose(basis(inside), expected, atol=1e-9)
    np.testing.assert_allclose(np.diff(basis(knots[-1] + np.arange(9)), 2, axis=0), 0, atol=1e-8)
