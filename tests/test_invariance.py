"""No estimate depends on what should not matter: for every estimator, on levels and on changes."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mobex
from mobex.core.designs import design_of
from mobex.estimators import REGISTRY, estimator_class, precision
from worlds import COVARIATES, EXPOSURES, make_spatial_world, make_world

SHIFT = mobex.Shift(sd=0.1)
OPTIONS = {
    "basis": {"iterations": 600},
    "bart": {"iterations": 3000, "trees": 20},
    "pymc": {"iterations": 300},
    "pymc-bart": {"iterations": 200, "trees": 10},
}
SLOW = {"pymc", "pymc-bart"}
# Their draws follow the order of the rows, so another order is like another seed.
DRAWN_BY_ROW = {"bart", "pymc"}
MODELS = [
    pytest.param(name, on_changes, marks=[pytest.mark.slow] if name in SLOW else [])
    for name in REGISTRY
    for on_changes in (False, True)
    if not on_changes or "changes" in estimator_class(name).can
]


def two_years():
    """On a map, with a category that one area has to itself, as DC is a state."""
    worlds = [make_spatial_world(seed, side=14) for seed in (0, 1)]
    for world in worlds:
        world.table["state"] = ["alone", *(f"s{i % 3}" for i in range(1, 196))]
    return worlds


def effect(worlds, estimator, on_changes, order=None, more=()):
    then, now = (world.data(covariates=[*COVARIATES, "state", *more]) for world in worlds)
    data = now.changes_since(then) if on_changes else now
    data = data if order is None else data.subset(order)
    return mobex.fit(data, estimator, **OPTIONS.get(estimator, {})).effect(SHIFT)


@cache
def unchanged(estimator, on_changes):
    return effect(two_years(), estimator, on_changes)


def assert_alike(found, expected, exactly, factor=1.0):
    estimate, sd = found.estimate / factor, found.sd / factor
    assert estimate == pytest.approx(
        expected.estimate, abs=(1e-4 if exactly else 0.7) * expected.sd
    )
    assert sd == pytest.approx(expected.sd, rel=1e-4 if exactly else 0.4)


@pytest.mark.parametrize(("estimator", "on_changes"), MODELS)
class TestEveryEstimator:
    @settings(max_examples=4)
    @given(st.floats(-1e5, 1e5), st.integers(-6, 6))
    def test_a_constant_and_other_units(self, estimator, on_changes, constant, power):
        worlds, factor = two_years(), 10.0**power
        for world in worlds:
            world.table["y"] += constant
            for i, column in enumerate(["y", *EXPOSURES, *COVARIATES, "people"]):
                world.table[column] = (
                    (world.table[column] + 7 * (column != "people")) * factor * (i + 1)
                )
        found = effect(worlds, estimator, on_changes)
        assert_alike(found, unchanged(estimator, on_changes), estimator not in SLOW, factor)

    @settings(max_examples=3)
    @given(st.randoms(use_true_random=False))
    def test_other_ids_and_another_order_of_rows(self, estimator, on_changes, random):
        rng, worlds = np.random.default_rng(random.getrandbits(32)), two_years()
        ids = dict(zip(worlds[0].table["id"], (f"x{n}" for n in rng.permutation(196)), strict=True))
        for world in worlds:
            world.table, world.flows, world.neighbours = (
                frame.replace(ids).sample(frac=1, random_state=rng)
                for frame in (world.table, world.flows, world.neighbours)
            )
        found = effect(worlds, estimator, on_changes, order=rng.permutation(196))
        assert_alike(found, unchanged(estimator, on_changes), estimator not in DRAWN_BY_ROW)

    @settings(max_examples=3)
    @given(st.floats(-100, 100), st.sampled_from([-3.0, 1.0, 1000.0]))
    def test_a_repeated_or_constant_covariate(self, estimator, on_changes, constant, factor):
        worlds = two_years()
        for world in worlds:
            world.table = world.table.assign(
                same=constant, again=factor * world.table["x1"] + constant
            )
        found = effect(worlds, estimator, on_changes, more=["same", "again"])
        assert_alike(found, unchanged(estimator, on_changes), estimator != "pymc-bart")


def weights_of(world):
    design = design_of(world.data(), mobility=True)
    return precision.precision_weights(design, design.predictors(design.observed))


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([0, 1e-4, 1e-2]))
def test_the_variance_fit_finds_the_weights_from_five_people_to_ten_million(seed, lasting):
    world, rng = make_world(seed % 5, 1500), np.random.default_rng(seed)
    people = np.exp(rng.uniform(np.log(5), np.log(1e7), 1500))
    variances = lasting + 1 / people
    world.table = world.table.assign(
        people=people, y=world.table["x1"] + rng.normal(0, variances**0.5)
    )
    ratios = weights_of(world) * variances
    # The variance of a weighted mean, over that with the true weights.
    assert (
        np.mean(ratios**2 / variances) * np.mean(1 / variances) / np.mean(ratios / variances) ** 2
        < 1.05
    )


def test_one_tiny_area_does_not_undo_the_weights():
    world, rng = make_world(0), np.random.default_rng(0)
    people = rng.lognormal(9.3, 1.4, 400).round()
    world.table = world.table.assign(people=people, y=1e5 * rng.poisson(0.009 * people) / people)
    before = mobex.fit(world.data(), "basis").effect(SHIFT)
    world.table.loc[0, ["people", "y"]] = [12, 25_000]
    after = mobex.fit(world.data(), "basis").effect(SHIFT)
    assert after.estimate == pytest.approx(before.estimate, abs=0.3 * before.sd)
    assert after.sd < 1.3 * before.sd


def test_a_variance_fit_that_does_not_converge_says_so(world, monkeypatch):
    monkeypatch.setattr(precision, "MOST_ROUNDS", 1)
    with pytest.raises(mobex.InputError, match="did not converge"):
        weights_of(world)
