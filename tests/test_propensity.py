"""Confounding by an interaction between covariates, which no curve of each can take up."""

import numpy as np
import pytest

import mobex
from mobex.core.designs import design_of
from mobex.estimators import expected_exposure
from worlds import EXPOSURES, make_world

SHIFT = mobex.Shift(sd=0.05)


def confounded(seed=0, n=2000):
    world = make_world(seed, n=n, unequal=False, away_factor=1)
    table = world.table
    both_high = (table["x1"] > 0) == (table["x2"] > 0)
    table["y"] -= world.mean(table[EXPOSURES].to_numpy())
    table[EXPOSURES] = table[EXPOSURES].add(both_high, axis=0)
    table["y"] += world.mean(table[EXPOSURES].to_numpy()) + 4 * both_high
    return world


@pytest.mark.parametrize("estimator", ["basis", "ipw", "dr"])
def test_the_score_takes_up_most_of_the_bias(estimator, monkeypatch):
    world, options = confounded(), {"outcome_model": "splines"} if estimator == "dr" else {}

    def error():
        effect = mobex.fit(world.quick_data(), estimator, **options).effect(SHIFT)
        return abs(effect.estimate / world.truth(0.05) - 1)

    with_score = error()
    monkeypatch.setattr(expected_exposure, "FEWEST_AREAS", np.inf)
    assert error() > 0.4
    assert with_score < error() / 3


def test_it_is_the_same_in_other_units_another_order_and_without_mobility():
    data = confounded().quick_data()
    score, order = expected_exposure.expected_exposure(design_of(data, True)), np.arange(2000)[::-1]
    other = data.replace(exposures=1000 * data.home + 7, covariates=data.covariates / 3 - 50)
    np.testing.assert_allclose(
        expected_exposure.expected_exposure(design_of(other.subset(order), False)),
        score[order],
        atol=1e-5,
    )


def test_it_holds_nothing_of_an_areas_own_exposure():
    data = make_world(0, n=2000).quick_data()
    unrelated = data.replace(exposures=np.random.default_rng(1).normal(size=(2000, 2)))
    score = expected_exposure.expected_exposure(design_of(unrelated, True))[:, 0]
    assert abs(np.corrcoef(score, unrelated.home.sum(axis=1))[0, 1]) < 3 / np.sqrt(2000)
