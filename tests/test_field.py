"""The spatial field in real distance, against dense algebra and simulated truth."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

import mobex
from mobex.analyses import self_check
from mobex.analyses.linearised import Linearised
from mobex.core.contrasts import group_rows
from mobex.core.subgroups import Subgroups
from mobex.estimators import field
from mobex.estimators.design import Graph
from simulations import covers, data_sets
from worlds import make_world

SHIFT = mobex.Shift(sd=0.05)


def whitener_and_covariance(size, point, mapped=None):
    rng = np.random.default_rng(size)
    places, weights = rng.normal(size=(size, 2)), rng.gamma(3, size=size)
    mapped = np.ones(size, bool) if mapped is None else mapped
    layout = field.layout_of(Graph(np.zeros((0, 2), int), places, mapped), np.arange(size))
    whitener = field.Whitener(field.Field(layout, weights), point)
    distance = squareform(pdist(places / np.sqrt(2 * places[mapped].var(axis=0).sum())))
    correlation = np.exp(-((distance / field.RANGES[point[1]]) ** field.POWERS[point[0]]))
    correlation = np.where(np.outer(mapped, mapped), correlation, np.eye(size))
    return whitener, whitener.ratio * correlation + np.diag(1 / weights)


@pytest.mark.parametrize("point", [(0, 3, 12), (1, 2, 11), (3, 1, 13)])
def test_it_is_exact_when_every_earlier_area_is_a_parent(point):
    size = field.PARENTS + 1
    whitener, covariance = whitener_and_covariance(size, point, np.arange(size) % 7 > 0)
    np.testing.assert_allclose(
        whitener.products(np.eye(size)), np.linalg.inv(covariance), atol=2e-3
    )
    log_density = whitener.log_weight - np.log(whitener.ratio) / 2
    assert log_density == pytest.approx(-np.linalg.slogdet(covariance)[1] / 2, abs=2e-3)
    weights = np.arange(size) - 9.0
    assert whitener.variance(weights) == pytest.approx(weights @ covariance @ weights, rel=1e-3)
    draws = whitener.simulate(np.random.default_rng(0), 40_000)
    np.testing.assert_allclose(np.cov(draws), covariance, atol=0.04 * covariance.max())


def test_on_a_larger_map_it_loses_little():
    whitener, covariance = whitener_and_covariance(800, (1, 2, 12))
    ratios = np.linalg.eigvals(whitener.products(np.eye(800)) @ covariance).real
    divergence = (ratios - 1 - np.log(ratios)).sum() / 2
    assert divergence < 0.005 * 800


def test_noisy_areas_come_last_and_so_cost_less():
    rng, size = np.random.default_rng(0), 800
    places, weights = rng.normal(size=(size, 2)), rng.lognormal(0, 1.5, size)
    graph = Graph(np.zeros((0, 2), int), places, np.ones(size, bool))
    distance = squareform(pdist(places / np.sqrt(2 * places.var(axis=0).sum())))

    def divergence(noise):
        layout = field.layout_of(graph, np.arange(size), noise)
        whitener = field.Whitener(field.Field(layout, weights), (1, 2, 9))
        covariance = whitener.ratio * np.exp(-distance / field.RANGES[2]) + np.diag(1 / weights)
        ratios = np.linalg.eigvals(whitener.products(np.eye(size)) @ covariance).real
        return (ratios - 1 - np.log(ratios)).sum() / 2

    assert divergence(1 / weights) < divergence(None) / 2


def on_a_map(seed, n=500, reach=0.2, by_region=0.0, spread=1.0):
    """Areas crowd towards one corner, and exposure and errors follow distance."""
    rng, world = np.random.default_rng([seed, 2]), make_world(seed, n)
    places = rng.uniform(size=(n, 2)) ** 2
    root = np.linalg.cholesky(np.exp(-squareform(pdist(places)) / reach) + 1e-9 * np.eye(n))
    region = (4 * places[:, 0] ** 0.5).astype(int) * 4 + (4 * places[:, 1] ** 0.5).astype(int)
    table, before = world.table, world.mean(world.table[["a", "b"]].to_numpy())
    table["a"] = (
        0.4 * table["a"] + root @ rng.normal(size=n) + by_region * rng.normal(size=16)[region]
    )
    table["y"] += world.mean(table[["a", "b"]].to_numpy()) - before
    table["y"] += spread * root @ rng.normal(size=n) + by_region * rng.normal(size=16)[region]
    table["region"] = region
    points = gpd.GeoSeries(gpd.points_from_xy(*(1e6 * places.T)), table["id"], crs="EPSG:5070")
    return world, world.data(geometry=points, region="region")


@data_sets(12, 200)
@pytest.mark.parametrize("errors", [{"reach": 0.03}, {"reach": 0.4}, {"by_region": 0.7}], ids=str)
def test_intervals_cover_on_an_uneven_map(errors, count):
    covered, errors_over_sd = [], []
    for seed in range(count):
        world, data = on_a_map(seed, **errors)
        fits = [
            mobex.fit(data, "basis", iterations=800),
            mobex.fit(data, "ipw"),
            mobex.fit(data, "dr"),
        ]
        effects, truth = [fit.effect(SHIFT) for fit in fits], world.truth(0.05)
        covered.append([e.lower < truth < e.upper for e in effects])
        errors_over_sd.append([(e.estimate - truth) / e.sd for e in effects])
    assert covers(covered, 0.9)
    assert np.sqrt(np.mean(np.square(errors_over_sd), axis=0)).min() > 1 / 1.3 - 1 / count**0.5


def test_weighting_is_more_precise_without_the_field():
    errors = []
    for seed in range(12):
        world, data = on_a_map(seed, spread=2)
        fits = (mobex.fit(data, "ipw", spatial_model=model) for model in ("distance", "blocks"))
        errors.append([fit.effect(SHIFT).estimate - world.truth(0.05) for fit in fits])
    leaning, plain = np.linalg.norm(errors, axis=0)
    assert leaning < 0.7 * plain


def test_the_map_gives_one_answer_in_any_order_and_under_other_ids():
    world, data = on_a_map(0)
    names = dict(zip(world.table["id"], world.table["id"][::-1], strict=True))
    shapes = data.neighbours.shapes().rename(names)
    world.table = world.table.assign(id=world.table["id"].map(names), y=world.table["y"] + 5)
    world.flows = world.flows.replace({"origin": names, "destination": names})
    other = world.data(geometry=shapes, region="region")
    for estimator in ("basis", "ipw"):
        one, two = (mobex.fit(own, estimator).effect(SHIFT) for own in (data, other))
        assert (two.estimate, two.sd) == pytest.approx((one.estimate, one.sd), abs=0.02 * one.sd)


def test_a_curved_confounder_is_adjusted_for():
    world = make_world(0, n=3000)
    table, before = world.table, world.mean(world.table[["a", "b"]].to_numpy())
    table["a"] += np.abs(table["x1"])
    table["y"] += world.mean(table[["a", "b"]].to_numpy()) - before + 4 * np.abs(table["x1"])
    curved, straight = (
        mobex.fit(world.data(), "basis", covariate_curves=on).effect(SHIFT).estimate
        for on in (True, False)
    )
    assert curved == pytest.approx(world.truth(0.05), rel=0.15)
    assert straight > 1.4 * world.truth(0.05)


# The study's check of itself.


def test_the_planted_effect_is_covered_and_the_detectable_one_has_its_power():
    main = Linearised(mobex.fit(on_a_map(1)[1], "basis"))
    found = self_check.planted(main, SHIFT).iloc[0]
    assert 0.9 <= found["coverage"] <= 0.995
    assert found["detectable_total"] == pytest.approx(2.8 * main.fit.effect(SHIFT).sd, rel=0.25)


def test_the_check_fails_where_the_most_telling_areas_are_the_noisiest():
    world = make_world(0, n=1500, unequal=False)
    gaps = world.table["a"] + world.table["b"] - 2
    world.table["y"] += 2 * gaps**2 * np.random.default_rng(0).normal(size=1500)
    main = Linearised(mobex.fit(world.data(population=None), "basis", degree=1))
    assert self_check.planted(main, SHIFT)["coverage"].item() < 0.88


def test_a_spillover_can_be_settled_only_where_people_travel_far_enough():
    world = make_world(0, n=4000)
    data = world.data()
    near = data.replace(away=0.9 * data.home + 0.1 * data.away, time_at_home=0.92)
    far, close = (
        self_check.Spillover.of(Linearised(mobex.fit(own, "basis")), SHIFT) for own in (data, near)
    )
    assert (far.can_be_settled, close.can_be_settled) == (True, False)
    flat = mobex.fit(data, "basis", degree=1, shrinkage=False)
    straight = self_check.Spillover.of(Linearised(mobex.fit(data, "basis", degree=1)), SHIFT)
    assert straight.detectable == pytest.approx(2.8 * flat.effect(SHIFT, "spillover").sd, rel=0.05)


# Slopes that vary by group.


def in_groups(seed, steeper):
    world = make_world(seed, n=900)
    group = np.digitize(world.table["x2"], [-0.6, 0.6])
    home, factor = world.table[["a", "b"]].to_numpy(), 1 + steeper * (group - 1)
    world.table["y"] += (factor - 1) * world.mean(home)
    own = factor * (world.mean(home + 0.05 * home.std(axis=0, ddof=1)) - world.mean(home))
    return (
        world.quick_data(),
        pd.Series(group, world.table["id"]),
        pd.Series(own).groupby(group).mean(),
    )


@data_sets(20, 200)
@pytest.mark.parametrize("steeper", [0, 0.15, 0.5])
def test_groups_and_their_differences_are_covered(steeper, count):
    covered = []
    for seed in range(count):
        data, group, truths = in_groups(seed, steeper)
        groups = Subgroups(mobex.fit(data, "basis", iterations=1000), group_rows(data, group))
        draws = [effect.draws for effect in groups.effects(SHIFT).values()]
        lower, upper = np.quantile([*draws, draws[2] - draws[0]], [0.025, 0.975], axis=1)
        truths = np.append(truths, truths[2] - truths[0])
        covered.append((lower < truths) & (truths < upper))
    assert covers(covered, 0.9)


def test_groups_with_their_own_slopes_still_add_up():
    data, group, truths = in_groups(0, 0.5)
    fit = mobex.fit(data, "basis")
    rows = fit.effects(SHIFT, by=group, part=["total", "direct", "spillover"])
    totals = rows[rows["part"] == "total"]
    np.testing.assert_allclose(totals["estimate"], truths, atol=3 * totals["sd"].max())
    assert totals["estimate"].iloc[2] > 2 * totals["estimate"].iloc[0]
    mean = np.average(totals["estimate"], weights=totals["n"])
    assert mean == pytest.approx(fit.effect(SHIFT).estimate)
    parts = rows[rows["part"] != "total"].groupby("group")["estimate"].sum()
    np.testing.assert_allclose(parts, totals["estimate"])
    assert not fit.effects(mobex.Shift(sd=0), by=group)["sd"].any()
    each_alone = fit.effects(SHIFT, by=pd.Series(np.arange(900) % 450, group.index))
    assert each_alone["warning"].str.contains("one curve").all()
