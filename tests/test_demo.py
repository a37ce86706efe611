"""The simulated world has the features that it claims."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mobex
from mobex.inputs.schema import Simulation, read_settings
from mobex.simulate.world import simulate_world
from studies import ROOT


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return mobex.load_study(ROOT / "params" / "demo.yml", tmp_path_factory.mktemp("demo"))


def test_it_resembles_the_medicare_study(demo):
    data, first = demo.cross_section(2013), demo.cross_section(2011)
    assert (len(data), demo.years) == (3000, [2011, 2012, 2013])
    assert data.time_at_home.mean() == pytest.approx(0.78, abs=0.01)
    assert data.home.corrwith(data.away).min() > 0.9
    assert data.home.corr().min().min() > 0.3
    assert data.population.quantile(0.95) > 10 * data.population.quantile(0.05)
    assert (data.home.mean() < first.home.mean()).all()
    assert data.outcome.mean() < first.outcome.mean()
    total = demo.cross_section(2013, "pm25").home["pm25"]
    np.testing.assert_allclose(data.home.sum(axis=1), total, atol=1e-3)


def test_the_truth_is_found_only_with_the_covariates(demo):
    data, shift = demo.cross_section(2013), demo.shift()
    truth = demo.truth(2013)(data, shift)
    adjusted = mobex.fit(data, "basis").effect(shift)
    crude = mobex.fit(replace(data, covariates=data.covariates[[]]), "basis").effect(shift)
    assert abs(adjusted.estimate - truth) < 3 * adjusted.sd
    assert abs(crude.estimate - truth) > 3 * crude.sd


def test_the_true_effect_differs_between_areas(demo):
    truth, data = demo.truth(2013), demo.cross_section(2013)
    dual = data.covariates["pct_dual"]
    poor, rich = (np.flatnonzero(side) for side in (dual > dual.median(), dual <= dual.median()))
    assert truth(data, demo.shift(), rows=poor) > 1.2 * truth(data, demo.shift(), rows=rich)


def test_a_panels_truth_is_of_the_shift_that_is_estimated(demo):
    panel = demo.panel("pm25")
    fit = demo.fit_to(panel, "basis", comparison="between", spatial=False)
    in_sds, in_units = mobex.Shift(sd=0.1), mobex.Shift(by=(0.1 * panel.home.std()).to_dict())
    assert fit.effect(in_sds).truth == pytest.approx(fit.effect(in_units).truth)


def test_the_seed_decides_the_world():
    one, again, other = (simulate_world(Simulation(units=150, seed=s), 1) for s in (1, 1, 2))
    pd.testing.assert_frame_equal(one.mortality, again.mortality)
    assert not one.mortality.equals(other.mortality)


def test_the_papers_size_can_be_simulated():
    simulation = read_settings(ROOT / "params" / "paper.yml").simulate
    assert simulation.years == list(range(2000, 2017))
    world = simulate_world(simulation.model_copy(update={"years": [2000]}), lag=1)
    assert world.mortality["zip"].nunique() == len(world.geometry) == 30_448
