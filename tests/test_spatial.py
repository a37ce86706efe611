from unittest.mock import Mock

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, sparse, stats
from scipy.sparse.csgraph import connected_components, laplacian

import mobex
from mobex.analyses.spatial import morans_i
from mobex.estimators.bart.spatial import SpatialChain
from mobex.estimators.bart.state import Data, Prior
from mobex.estimators.basis import gibbs
from mobex.estimators.basis.adjustment import Adjustment, flat_columns
from mobex.estimators.broad_patterns import Patterns
from mobex.estimators.cholesky import Factor
from mobex.estimators.convergence import Diagnostics
from mobex.estimators.design import adjacency
from mobex.estimators.icar import Icar, typical_variance
from mobex.estimators.linear import Regression
from mobex.inputs.neighbours import ShapeNeighbours
from simulations import data_sets
from worlds import lattice_edges, make_spatial_world, make_world

SHIFT = mobex.Shift(sd=0.05)
# A 4 x 4 lattice, a chain of three, a pair, and two islands.
EDGES = np.vstack([lattice_edges(4), [[16, 17], [17, 18], [19, 20]]])
COMPONENTS = [range(16), range(16, 19), range(19, 21)]
SIZE = 23


def dense_covariance(edges=EDGES, components=COMPONENTS, size=SIZE):
    """Of u, from the definition: scaled, summing to zero by component, islands independent."""
    structure, covariance = laplacian(adjacency(edges, size).toarray()), np.eye(size)
    for members in components:
        block = np.ix_(members, members)
        inverse = np.linalg.pinv(structure[block], rcond=1e-10)
        covariance[block] = inverse / stats.gmean(np.diag(inverse))
    return covariance


@given(st.floats(0, 1), st.floats(0.5, 40), st.integers(30, 700))
def test_a_few_cells_stand_for_the_whole_posterior(centre, sd, count):
    def height(cell):
        return -0.5 * ((cell - centre * (count - 1)) / sd) ** 2

    cells, everywhere = (
        np.array(Icar.likely_cells(Mock(cell_count=count), height)),
        np.arange(count),
    )
    means = [np.average(these, weights=np.exp(height(these))) for these in (cells, everywhere)]
    assert means[0] == pytest.approx(means[1], abs=0.35 * sd)
    assert len(set(np.diff(np.sort(cells)))) <= 1
    assert len(cells) < 64


def test_the_scaling_of_the_rook_lattice():
    structure = sparse.csr_array(laplacian(adjacency(lattice_edges(30), 900)))
    assert typical_variance(structure) == pytest.approx(0.833369, abs=1e-6)


@given(st.integers(0, 10**6), st.integers(1, 40))
def test_the_sparse_factor_solves(seed, size):
    rng = np.random.default_rng(seed)
    root = sparse.random_array((size, size), density=0.1, rng=rng)
    matrix, values = root @ root.T + sparse.eye_array(size), rng.normal(size=(size, 3))
    factor, expected = Factor(matrix), np.linalg.solve(matrix.toarray(), values)
    np.testing.assert_allclose(factor.solve(values), expected, atol=1e-10)
    np.testing.assert_allclose(factor.solve(values[:, 0]), expected[:, 0], atol=1e-10)
    assert factor.log_determinant == pytest.approx(np.linalg.slogdet(matrix.toarray())[1])


def test_integrating_out_u_matches_dense_generalised_least_squares():
    rng = np.random.default_rng(0)
    weights, x, y = rng.gamma(3, size=SIZE), rng.normal(size=(SIZE, 2)), rng.normal(size=SIZE)
    levels = np.array([np.isin(range(SIZE), members) for members in COMPONENTS[1:]]).T
    flat, icar, gaps = np.column_stack([np.ones(SIZE), levels, x]), Icar(EDGES, weights), []
    for cell in (0, 7, 20, 29):
        smoother = icar.at(cell)
        # The third covariate is collinear with a component's level.
        adjustment = Adjustment(np.column_stack([x, levels[:, 0]]), weights, icar.level, smoother)
        spatial = smoother.ratio * dense_covariance()
        precision = np.linalg.inv(np.diag(1 / weights) + spatial)
        information = flat.T @ precision @ flat
        slopes = np.linalg.solve(information, flat.T @ precision @ y)
        expected = precision @ (y - flat @ slopes)
        np.testing.assert_allclose(adjustment(y), expected, atol=1e-7)
        errors, effects = Adjustment(x, weights, icar.level, smoother).split(y)
        np.testing.assert_allclose(errors, expected / weights, atol=1e-7)
        np.testing.assert_allclose(effects, spatial @ expected + levels @ slopes[1:3], atol=1e-6)
        log_density = (np.linalg.slogdet(precision)[1] - np.linalg.slogdet(information)[1]) / 2
        columns = flat_columns(Regression(x, weights, icar.level), x)
        log_weight = smoother.log_weight - np.linalg.slogdet(smoother.products(columns))[1] / 2
        gaps.append(log_weight - np.log1p(smoother.ratio) - log_density)
        assert adjustment.degrees_of_freedom == SIZE - 5
    assert np.ptp(gaps) < 1e-6


def test_the_smooth_effect_is_one_more_term_of_the_covariance():
    rng, edges = np.random.default_rng(0), lattice_edges(8)
    weights, x, y = rng.gamma(3, size=64), rng.normal(size=(64, 1)), rng.normal(size=64)
    icar, broad, flat = (
        Icar(edges, weights),
        Patterns.broad(edges, 64),
        np.column_stack([np.ones(64), x]),
    )
    frequencies = np.diag(broad.columns.T @ laplacian(adjacency(edges, 64)) @ broad.columns)
    np.testing.assert_allclose(
        frequencies, np.linalg.eigvalsh(laplacian(adjacency(edges, 64)).toarray())[1:8], rtol=1e-5
    )

    smoother, columns = icar.at(9), np.column_stack([broad.columns, y])
    products, log_weights = broad.integrate_out(
        columns.T @ Adjustment(x, weights, icar.level, smoother)(columns)
    )
    without = np.diag(1 / weights) + smoother.ratio * dense_covariance(edges, [range(64)], 64)
    gaps = []
    for k in (0, 5, 18):
        smooth = broad.columns * broad.sds[k]
        precision = np.linalg.inv(without + smooth @ smooth.T)
        information = flat.T @ precision @ flat
        expected = precision @ (y - flat @ np.linalg.solve(information, flat.T @ precision @ y))
        assert products[k].item() == pytest.approx(y @ expected)
        np.testing.assert_allclose(
            Adjustment(x, weights, icar.level, smoother, smooth)(y), expected, atol=1e-8
        )
        log_density = (np.linalg.slogdet(precision)[1] - np.linalg.slogdet(information)[1]) / 2
        gaps.append(log_weights[k] - broad.log_prior[k] - log_density)
    assert np.ptp(gaps) < 1e-6


def exact_posterior(icar, squares, log_density, degrees_of_freedom, noise_prior, scale):
    """The means of sigma and of the spatial SD, by quadrature over log sigma in every cell."""
    sigma = np.exp(np.linspace(-6, 3, 3000))
    angle = (np.arange(icar.cell_count)[:, None] + 0.5) / icar.cell_count * np.pi / 2
    spatial_sd = sigma * np.tan(angle)
    log_posterior = np.array(log_density)[:, None] - np.array(squares)[:, None] / (2 * sigma**2)
    log_posterior += noise_prior(sigma) - degrees_of_freedom * np.log(sigma)
    log_posterior += stats.halfnorm.logpdf(spatial_sd, scale=scale) + np.log(
        sigma / np.cos(angle) ** 2
    )
    posterior = np.exp(log_posterior - log_posterior.max())
    return [(posterior * values).sum() / posterior.sum() for values in (sigma, spatial_sd)]


def assert_mean(draws, expected):
    error = draws.std() / np.sqrt(Diagnostics.of(np.atleast_2d(draws)).ess)
    assert draws.mean() == pytest.approx(expected, abs=4 * error)


@data_sets(5000, 20_000)
def test_both_samplers_draw_the_variances_from_their_exact_posterior(count):
    rng, edges, size = np.random.default_rng(0), lattice_edges(5), 25
    covariance, weights = dense_covariance(edges, [range(size)], size), rng.gamma(4, 0.25, size)
    y = rng.multivariate_normal(np.zeros(size), covariance + 0.3 * np.diag(1 / weights))
    y, weights = (values.astype(np.float32).astype(float) for values in (y, weights))
    icar = Icar(edges, weights)
    ratios = [icar.at(cell).ratio for cell in range(icar.cell_count)]
    precisions = [np.linalg.inv(np.diag(1 / weights) + ratio * covariance) for ratio in ratios]
    squares, densities = (
        [y @ p @ y for p in precisions],
        [np.linalg.slogdet(p)[1] / 2 for p in precisions],
    )

    def noise_prior(sigma):  # IG(2, 1) on sigma^2, as a density of log sigma
        return -4 * np.log(sigma) - 1 / sigma**2

    sigma, spatial_sd = exact_posterior(icar, squares, densities, size, noise_prior, scale=1.0)

    # One column of zeros, and leaves of no variance, so that neither model has a mean.
    products = np.array(
        [[[0, 0], [0, y @ icar.at(cell).precision_times(y)]] for cell in range(len(ratios))]
    )
    log_weights = [icar.at(cell).log_weight for cell in range(len(ratios))]
    data = gibbs.Statistics.of(products, ratios, log_weights, 1 + np.arange(len(ratios)), size)
    groups = np.array([gibbs.SHARED])
    state, kept = gibbs.State.dispersed(rng, groups), np.arange(100, 100_000)
    draws = gibbs.run_chain(rng, data, groups, gibbs.NoisePrior(2.0, 1.0), state, kept)
    assert_mean(draws.sigma, sigma)
    assert_mean(draws.sigma * np.sqrt(data.ratio[draws.cell]), spatial_sd)

    rows = Data.of(y, weights, np.zeros((1, size)), np.array([0]))
    chain = SpatialChain(
        rows, Prior(1e-12, 4.0, 0.5, Prior.split_probabilities()), 1, rng, icar, 1.0
    )
    kept = []
    for step in range(1, count):
        chain.run_to(10 * step)
        kept.append((chain.noise**0.5, chain.spatial_sd))
    for values, expected in zip(np.transpose(kept), (sigma, spatial_sd), strict=True):
        assert_mean(values, expected)


def test_draws_of_u_have_the_conditional_covariance():
    rng, edges = np.random.default_rng(0), lattice_edges(3)
    weights, y = rng.gamma(3, size=10), rng.normal(size=10)
    smoother = Icar(edges, weights).at(15)
    prior = smoother.ratio * dense_covariance(edges, [range(9)], 10)
    gain = prior @ np.linalg.inv(prior + np.diag(1 / weights))
    draws = np.array([smoother.draw(rng, y, sigma=2.0) for _ in range(20_000)])
    np.testing.assert_allclose(draws[:, :9].sum(axis=1), 0, atol=1e-9)
    np.testing.assert_allclose(draws.mean(axis=0), gain @ y, atol=0.05)
    np.testing.assert_allclose(np.cov(draws.T), 4 * (prior - gain @ prior), atol=0.08)


def test_over_relaxed_draws_of_u_keep_that_distribution(monkeypatch):
    rng, edges = np.random.default_rng(0), lattice_edges(3)
    weights, y = rng.gamma(3, size=10), rng.normal(size=10)
    icar, rows = Icar(edges, weights), Data.of(y, weights, np.zeros((1, 10)), np.array([0]))
    chain = SpatialChain(
        rows, Prior(1e-12, 4.0, 4.0, Prior.split_probabilities()), 1, rng, icar, 1.0
    )
    chain.cell, draws = 15, []
    monkeypatch.setattr(chain, "_draw_variances", lambda left_over: None)
    for sweeps in range(2, 100_000, 2):
        chain.run_to(sweeps)
        draws.append(chain.spatial_effects)
    prior = icar.at(15).ratio * dense_covariance(edges, [range(9)], 10)
    gain = prior @ np.linalg.inv(prior + np.diag(1 / weights))
    np.testing.assert_allclose(np.mean(draws, axis=0), gain @ y, atol=0.02)
    np.testing.assert_allclose(np.cov(draws, rowvar=False), 4 * (prior - gain @ prior), atol=0.15)


def test_held_out_residuals_equal_refitting_without_each_block():
    rng = np.random.default_rng(0)
    x, y, weights, blocks = (
        rng.normal(size=(60, 3)),
        rng.normal(size=60),
        rng.gamma(3, size=60),
        np.arange(60) % 4,
    )
    found, design = (
        Regression(x, weights).held_out_residuals(y, blocks),
        np.column_stack([np.ones(60), x]),
    )
    for block in range(4):
        rest, root = blocks != block, np.sqrt(weights)
        slopes = linalg.lstsq((design * root[:, None])[rest], (y * root)[rest])[0]
        np.testing.assert_allclose(found[~rest], (y - design @ slopes)[~rest])


def test_morans_i_equals_esdas():
    import esda
    from libpysal.weights import lat2W

    values = np.random.default_rng(0).normal(size=100).cumsum()
    expected = esda.Moran(values, lat2W(10, 10), transformation="B", permutations=0)
    assert morans_i(values, lattice_edges(10)) == pytest.approx((expected.I, expected.z_norm))


@pytest.mark.parametrize("estimator", ["basis", "bart"])
def test_spatial_effects_are_recovered_and_leave_no_correlation(estimator):
    world = make_spatial_world(0)
    data = world.data()
    on, off = (mobex.fit(data, estimator, spatial=s, iterations=2000) for s in (None, False))
    assert (on.spatial, off.spatial) == (True, False)
    assert np.corrcoef(on.units["spatial_effect"], world.spatial_effect)[0, 1] > 0.7
    z_on, z_off = (
        morans_i(fit.units["residual"].to_numpy(), data.graph.edges)[1] for fit in (on, off)
    )
    assert z_on < 2 < z_off


@pytest.mark.parametrize("estimator", ["basis", "bart", "ipw"])
def test_spatial_fits_ignore_row_order_and_units(estimator):
    options = {} if estimator == "ipw" else {"iterations": 200}
    world = make_spatial_world(0)
    expected = mobex.fit(world.data(), estimator, **options).effect(SHIFT)
    world.table = world.table.sample(frac=1, random_state=0).assign(y=lambda t: 1000 * t["y"] + 5)
    world.neighbours = world.neighbours.sample(frac=1, random_state=0).iloc[:, ::-1]
    found = mobex.fit(world.data(), estimator, **options).effect(SHIFT)
    assert (found.estimate, found.sd) == pytest.approx(
        (1000 * expected.estimate, 1000 * expected.sd), rel=1e-5
    )


def test_spatial_needs_neighbours_and_an_estimator_that_can():
    with pytest.raises(mobex.InputError, match="needs `neighbours`"):
        mobex.fit(make_world(0).data(), "basis", spatial=True)
    data = make_spatial_world(0).data()
    with pytest.raises(mobex.InputError, match="no spatial effects"):
        mobex.Fit(data, "pymc", spatial=True)
    assert not mobex.Fit(data, "pymc").spatial


def graph_of(shapes, units, folder):
    shapes = gpd.GeoSeries(shapes)
    return ShapeNeighbours(lambda: shapes, folder / "cache.npz").graph(pd.Index(list(units)))


def test_polygons_that_almost_touch_are_neighbours_and_outliers_are_linked(tmp_path):
    lefts = {"e": 9, "a": 0, "c": 2.0002, "b": 1.0001, "d": 5}
    shapes = {name: shapely.box(left, 0, left + 1, 1) for name, left in lefts.items()}
    assert graph_of(shapes, "abcde", tmp_path).edges.tolist() == [[0, 1], [1, 2], [2, 3], [3, 4]]
    # Dropping b leaves a alone, and z has no shape.
    assert graph_of(shapes, "acdz", tmp_path).edges.tolist() == [[0, 1], [1, 2]]


def test_points_make_one_connected_graph(tmp_path):
    places = np.random.default_rng(0).normal(size=(300, 2)) + np.repeat(
        [[0], [50], [200]], 100, axis=0
    )
    places[1] = places[0]
    shapes = {f"{i:03d}": shapely.Point(place) for i, place in enumerate(places)}
    edges = graph_of(shapes, shapes, tmp_path).edges
    assert connected_components(adjacency(edges, 300))[0] == 1
    assert (edges[:, 0] // 100 != edges[:, 1] // 100).sum() == 2
