import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mobex
from mobex.estimators.bart import forest
from mobex.estimators.bart.binning import Binning
from mobex.estimators.bart.sampler import Chain
from mobex.estimators.bart.state import LEAF, Data, Prior
from mobex.estimators.convergence import Diagnostics
from simulations import data_sets
from studies import ROOT
from worlds import make_world


def predict(predictor, value, bins):
    """A second, plain evaluation of a stored forest."""
    nodes = iter(zip(predictor, value, strict=True))

    def tree(node):
        if node[0] == LEAF:
            return np.full(bins.shape[1], float(node[1]))
        left = tree(next(nodes))
        return np.where(bins[node[0]] <= node[1], left, tree(next(nodes)))

    return sum(tree(root) for root in nodes)


def draw_tree(rng, bins, prior, ranges, rows, node=1):
    """A tree from the unrestricted prior, as a list of nodes; None if a leaf is empty."""
    if not rows.any():
        return None
    if rng.random() >= prior.split_probability[node]:
        return [(LEAF, rng.normal(scale=prior.leaf_variance**0.5))]
    j = rng.integers(len(bins))
    low, high = ranges[j]
    if low >= high:
        return None
    cut = rng.integers(low, high)
    sides = [((low, cut), bins[j] <= cut), ((cut + 1, high), bins[j] > cut)]
    children = [
        draw_tree(rng, bins, prior, ranges | {j: span}, rows & side, 2 * node + k)
        for k, (span, side) in enumerate(sides)
    ]
    return None if None in children else [(j, cut), *children[0], *children[1]]


@data_sets(12_000, 60_000)
@pytest.mark.parametrize("weighted", [False, True])
def test_geweke_joint_distribution(weighted, count):
    """Alternating a sweep with fresh data must leave the prior as the stationary distribution."""
    rng, n, trees, cut_counts = np.random.default_rng(0), 30, 2, np.array([19, 5, 1])
    bins = rng.integers(cut_counts[:, None] + 1, size=(3, n))
    weights = rng.gamma(2, 0.5, n) if weighted else np.ones(n)
    prior = Prior(0.15, 8.0, 1.0, Prior.split_probabilities(base=0.9, power=0.8))

    def summaries(predictor, value, noise):
        fitted, cuts = predict(predictor, value, bins), value[predictor == 0]
        counts = [len(value), (len(value) > 10), *((predictor == j).sum() for j in range(3))]
        shape = [cuts.sum(), ((cuts - 9) ** 2).sum(), predictor[0] == 0, predictor[1] == LEAF]
        return [*counts, *shape, np.log(noise), fitted[0], fitted[1] ** 2, fitted.var()], fitted

    direct = []
    ranges = {j: (0, count) for j, count in enumerate(cut_counts)}
    for _ in range(count // 4):
        nodes = []
        for _ in range(trees):
            while (tree := draw_tree(rng, bins, prior, ranges, np.ones(n, bool))) is None:
                pass
            nodes += tree
        predictor, value = np.transpose(nodes)
        direct.append(summaries(predictor.astype(int), value, 8 / rng.chisquare(8))[0])

    chain, successive = (
        Chain(Data.of(np.zeros(n), weights, bins, cut_counts), prior, trees, rng),
        [],
    )
    for _ in range(count):
        chain.sweeps = 0  # so that the residuals are rebuilt from the new outcome
        chain.run_to(5)
        values, fitted = summaries(*chain.forest(), chain.noise)
        chain.data.outcome[:n] = fitted + rng.normal(size=n) * np.sqrt(chain.noise / weights)
        successive.append(values)

    for exact, sampled in zip(np.transpose(direct), np.transpose(successive), strict=True):
        variance = exact.var() / len(exact) + sampled.var() / Diagnostics.of(sampled[None]).ess
        assert abs(sampled.mean() - exact.mean()) < 4 * np.sqrt(variance)


def rough_chain(seed, n, weighted=True):
    rng = np.random.default_rng(seed)
    bins = rng.integers(256, size=(4, n))
    y = np.sin(bins[0] / 20) * (bins[1] > 100) + 0.1 * rng.normal(size=n)
    weights = rng.gamma(2, 0.5, n) if weighted else np.ones(n)
    prior = Prior(0.1, 3.0, 0.1, Prior.split_probabilities())
    return Chain(Data.of(y, weights, bins, np.full(4, 255)), prior, 5, rng), bins, y, weights


@given(st.integers(0, 10**6), st.sampled_from([1, 63, 64, 65, 255, 256, 257, 700]), st.booleans())
def test_masks_give_what_plain_prediction_gives(seed, n, weighted):
    chain, before, y, weights = rough_chain(seed, n, weighted)
    chain.run_to(99)
    predictor, value = chain.forest()
    fitted = predict(predictor, value, before)
    np.testing.assert_allclose(chain.residuals.values[:n], y - fitted, atol=1e-4)

    after = before.copy()
    after[0] = np.minimum(after[0] + 30, 255)
    expected = np.average(predict(predictor, value, after) - fitted, weights=weights)
    twice = forest.Forests(np.tile(predictor, 2), np.tile(value, 2), np.array([len(value)] * 2))
    np.testing.assert_allclose(
        forest.mean_change(twice, before, after, weights), expected, atol=1e-12
    )


def test_another_processor_gives_the_same_chain(tmp_path):
    """The order of a mask's bits depends on the processor."""
    code = (
        "import mobex, worlds; data = worlds.make_world(0).data(); "
        "print(mobex.fit(data, 'bart', iterations=60).posterior['omega'].mean().item())"
    )
    own, generic = (
        float(
            subprocess.check_output(
                [sys.executable, "-c", code], cwd=ROOT / "tests", env=os.environ | more
            )
        )
        for more in ({}, {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)})
    )
    assert own == pytest.approx(generic, rel=1e-4)


@given(st.integers(0, 10**6), st.sampled_from([2, 10, 256, 257, 5000]))
def test_bins_keep_the_order_and_none_is_empty(seed, levels):
    rng = np.random.default_rng(seed)
    values = np.sort(rng.choice(rng.lognormal(size=levels), 3000))
    binning = Binning(values)
    bins = binning(values).astype(int)
    assert set(np.diff(bins)) <= {0, 1}
    assert (bins[0], bins[-1]) == (0, len(binning.cuts))
    assert bins[-1] + 1 >= min(len(np.unique(values)), 150)


def test_trees_find_an_effect_that_differs_by_group():
    world = make_world(3, n=2000, unequal=False)
    table = world.table
    exposed = table["x2"] > 0
    table["y"] += 2 * table["a"] * exposed
    fit = mobex.fit(world.data(), "bart", iterations=3000)
    rows = fit.effects(mobex.Shift(by={"a": 0.2}), by=exposed.set_axis(table["id"]))
    shared = 0.2 * 0.5 * (world.at_home + 1.5 * (1 - world.at_home)).mean()
    assert rows["estimate"].tolist() == pytest.approx([shared, shared + 0.4], abs=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("weighted", [False, True])
def test_agrees_with_bartz(weighted):
    from peers import Bartz

    data, shift = make_world(4, n=2000, curve=0.5, unequal=weighted).data(), mobex.Shift(sd=0.05)
    ours = mobex.fit(data, "bart", iterations=40_000, chains=4, precision_weights=weighted)
    peer = Bartz(ours, draws=1000, burn_in=3000, thin=20, chains=2)
    pairs = {
        "omega": (ours.effect(shift).by_chain, peer.effect(shift)),
        "sigma": (ours.posterior["sigma"].to_numpy(), peer.sigma()),
    }
    for name, (mine, theirs) in pairs.items():
        error = np.sqrt(sum(draws.var() / Diagnostics.of(draws).ess for draws in (mine, theirs)))
        print(
            f"{name}: mobex {mine.mean():.5f} (SD {mine.std():.5f}), "
            f"bartz {theirs.mean():.5f} (SD {theirs.std():.5f}), Monte Carlo error {error:.5f}"
        )
        assert abs(mine.mean() - theirs.mean()) < 3 * error
        assert mine.std() == pytest.approx(theirs.std(), rel=0.1)
