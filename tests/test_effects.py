from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mobex
from mobex import Shift
from mobex.core.contrasts import PARTS
from mobex.core.effects import COLUMNS
from worlds import make_world

SHIFT = Shift(sd=0.1)
QUICK = {"basis": {"iterations": 1000}, "bart": {"iterations": 300, "trees": 40}, "ipw": {}}


def quick_fit(data, estimator, **options):
    return mobex.fit(data, estimator, **QUICK[estimator], **options)


@pytest.fixture(scope="module", params=list(QUICK))
def fit(request, data):
    return quick_fit(data, request.param)


@pytest.fixture(scope="module", params=["basis", "bart"])
def sampled(request, data):
    return quick_fit(data, request.param)


def test_no_shift_has_no_effect(fit):
    effect = fit.effect(Shift(sd=0))
    assert (effect.estimate, effect.lower, effect.upper, effect.warning) == (0, 0, 0, "")


@pytest.mark.parametrize("average", ["units", "people"])
def test_the_parts_add_up(fit, data, average):
    policy = Shift(sd=0.1, where=data.units[:250])
    total, direct, spillover = (fit.effect(policy, part, average) for part in PARTS)
    assert direct.estimate != 0 != spillover.estimate
    assert direct.estimate + spillover.estimate == pytest.approx(total.estimate)
    if fit.is_sampled:
        np.testing.assert_allclose(direct.draws + spillover.draws, total.draws, atol=1e-12)


@pytest.mark.parametrize("average", ["units", "people"])
def test_groups_average_to_the_whole(sampled, data, average):
    groups = pd.qcut(data.covariates["x1"], [0, 0.2, 0.5, 1], labels=["low", "mid", "high"])
    rows = sampled.effects(SHIFT, by=groups.sample(frac=1, random_state=0), average=average)
    assert (list(rows.columns), list(rows["group"])) == (
        [*COLUMNS, "caveats"],
        ["low", "mid", "high"],
    )
    sizes = rows["n"] if average == "units" else data.population.groupby(groups).sum()
    whole = sampled.effect(SHIFT, average=average).estimate
    assert np.average(rows["estimate"], weights=sizes) == pytest.approx(whole)


def test_unlabelled_units_are_in_no_group(sampled, data):
    rows = sampled.effects(SHIFT, by=pd.Series([1] * 10 + [2] * 20, data.units[:30]))
    assert rows[["group", "n"]].to_numpy().tolist() == [["1", 10], ["2", 20]]


def test_groups_match_ids_that_lost_their_zeros(sampled, data):
    assert sampled.effects(SHIFT, by=pd.Series("a", data.units.astype(int)))["n"].item() == len(
        data
    )


def test_a_groups_misfit_is_not_an_effect(world):
    """Subtracting the observed outcome, as the paper prints it, would give about -3 here."""
    data = world.data()
    marked = pd.Series(np.arange(len(data)) % 10 == 0, data.units)
    fit = quick_fit(data.replace(outcome=data.outcome + 3 * marked), "basis")
    assert fit.effects(SHIFT, by=marked)["estimate"].tolist() == pytest.approx(
        [world.truth(0.1)] * 2, abs=0.04
    )


@pytest.mark.parametrize("estimator", QUICK)
def test_without_mobility_tau_and_g_play_no_part(data, estimator):
    rng = np.random.default_rng(1)  # stream 0 made the covariates
    other_g = data.replace(away=rng.normal(size=data.away.shape))
    other_both = other_g.replace(time_at_home=rng.uniform(size=len(data)))

    def estimate(section, mobility):
        return quick_fit(section, estimator, mobility=mobility).effect(SHIFT).estimate

    assert estimate(data, False) == estimate(other_both, False)
    assert estimate(data, "tau_only") == estimate(other_g, "tau_only")
    assert estimate(data, "tau_only") != estimate(other_both, "tau_only")
    assert estimate(data, True) != estimate(other_g, True)
    assert quick_fit(data, estimator, mobility=False).effect(SHIFT, "spillover").upper == 0


def test_the_seed_decides_the_draws(sampled, data):
    same, other = (quick_fit(data, sampled.estimator, seed=s).effect(SHIFT) for s in (1, 2))
    np.testing.assert_array_equal(same.draws, sampled.effect(SHIFT).draws)
    assert same.estimate != other.estimate


def test_a_shift_in_sds_uses_the_fitted_units_alone():
    world = make_world(0)
    world.table.loc[:50, ["y", "a"]] = [np.nan, 100.0]
    data = world.data()
    home, away = data.change(Shift(sd=0.5, exposures=["a"]))
    expected = [[0.5 * world.table["a"][51:].std(), 0]] * len(data)
    np.testing.assert_allclose([home, away], [expected, expected])


def test_only_sampled_effects_have_diagnostics(fit):
    effect = fit.effect(SHIFT)
    missing = [value is None for value in (effect.draws, effect.ess, effect.r_hat)]
    assert missing == [not fit.is_sampled] * 3
    assert "Estimate" in effect._repr_html_()
    assert fit.estimator in fit._repr_html_()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: mobex.fit(data, "brat"), "Did you mean 'bart'"),
        (lambda data: mobex.fit(data, "basis", trees=10), "unknown key 'trees'"),
        (lambda data: mobex.fit(data, "ipw", chains=2), "unknown key 'chains'"),
        (lambda data: mobex.fit(data, "bart", iterations=10, burn_in=10), "fewer than 8 draws"),
        (lambda data: mobex.fit(data, "ipw", mobility="no"), "mobility"),
        (lambda data: mobex.fit(data, "ipw").effect(SHIFT, part="totl"), "Did you mean 'total'"),
        (lambda data: mobex.fit(data, "ipw").effect(0.05), "Expected a policy"),
        (lambda data: mobex.fit(data, "ipw").effects(SHIFT, by=pd.Series({"q": 1})), "labels none"),
        (lambda data: data.change(Shift(by={"c": 1})), "unknown exposure 'c'"),
        (lambda data: data.change(Shift(sd=1, where=["nowhere"])), "nowhere"),
        (lambda data: data.replace(time_at_home=2), "between 0 and 1"),
        (lambda _: Shift(), "either `sd` or `by`"),
        (lambda _: Shift(sd=float("nan")), "finite"),
        (lambda _: Shift(sd=1, exposures="so4"), "must be a list"),
    ],
)
def test_mistaken_calls_say_what_is_wrong(data, call, message):
    with pytest.raises(mobex.InputError, match=message):
        call(data)


def test_an_area_that_was_not_fitted_gets_the_mean_only_of_what_it_lacks():
    world = make_world(0)
    world.table["kind"] = ["farm", "town", "town", "port"] * 100
    fit = mobex.Fit(world.data(covariates=["x1", "kind"]), "bart")
    covariates = fit.data.covariates.assign(kind=[None, *["town"] * 399])
    others = replace(fit.data, covariates=covariates)
    found = fit.areas(others, fit.design.observed, fit.design.observed).covariates
    kinds = pd.DataFrame(found, columns=fit.design.covariate_names).filter(like="kind")
    assert kinds[:2].to_numpy().tolist() == [[0.25, 0.25, 0.5], [0, 0, 1]]
