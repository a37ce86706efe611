"""Do 95% intervals hold the truth, over many simulated data sets?"""

from functools import partial

import numpy as np
import pytest

import mobex
from simulations import data_sets, least_share
from worlds import make_spatial_world, make_world

DESIGNS = {
    "normal": partial(make_world, n=1000, unequal=False),
    "curved, unequal populations": partial(make_world, n=1000, curve=0.5),
    "skewed, curved, unequal populations": partial(make_world, n=1000, curve=0.5, skewed=True),
}
SPATIAL_DESIGNS = {
    "no spatial errors": partial(make_spatial_world, strength=0),
    "short-range errors": partial(make_spatial_world, reach=1.2),
    "smooth errors": partial(make_spatial_world, reach=4, away_factor=1),
}
# Two strains at once: the prior also pulls the away effect down towards the home one.
HARDEST = "smooth errors, larger away effect"
EVERY_DESIGN = DESIGNS | SPATIAL_DESIGNS | {HARDEST: partial(make_spatial_world, reach=4)}


def test_the_simulations_have_the_data_that_the_readers_would_give():
    world = make_spatial_world(0)
    quick, read = (mobex.fit(d, "basis").posterior for d in (world.quick_data(), world.data()))
    np.testing.assert_allclose(quick["omega"], read["omega"], rtol=1e-6)


def measure(estimator, design, count, **options):
    results = []
    for seed in range(count):
        world = EVERY_DESIGN[design](seed)
        effect = mobex.fit(world.quick_data(), estimator, **options).effect(mobex.Shift(sd=0.05))
        truth = world.truth(0.05)
        results.append(
            (effect.lower < truth < effect.upper, effect.estimate - truth, effect.sd, truth)
        )
    covered, error, sd, truth = np.transpose(results)
    coverage, ratio = covered.mean(), sd.mean() / error.std()
    print(
        f"{estimator}, {design}: coverage {coverage:.3f}, reported SD / real spread {ratio:.2f}, "
        f"bias {error.mean() / truth.mean():+.1%}, over {count} data sets"
    )
    return coverage, ratio


@data_sets(40, 300)
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("estimator", ["basis", "ipw"])
def test_intervals_cover(estimator, design, count):
    coverage, ratio = measure(estimator, design, count)
    assert coverage >= least_share(0.92, count)
    # The spread of a few estimates is itself uncertain, by 1 / sqrt(2 count).
    slack = 1 if count >= 100 else 1 + 2 / np.sqrt(2 * count)
    assert 0.85 / slack <= ratio <= 1.4 * slack


@data_sets(8, 300)
@pytest.mark.parametrize("design", DESIGNS)
def test_barts_intervals_cover(design, count):
    assert measure("bart", design, count, iterations=3000)[0] >= least_share(0.9, count)


@data_sets(15, 200)
@pytest.mark.parametrize("design", SPATIAL_DESIGNS)
def test_basis_covers_on_a_broken_map(design, count):
    assert measure("basis", design, count)[0] >= least_share(0.9, count)


@data_sets(10, 200)
@pytest.mark.parametrize("estimator", ["ipw", "dr"])
@pytest.mark.parametrize("design", SPATIAL_DESIGNS)
def test_weighting_covers_on_a_broken_map(estimator, design, count):
    assert measure(estimator, design, count)[0] >= least_share(0.9, count)


@data_sets(15, 200)
def test_basis_covers_on_the_hardest_design(count):
    assert measure("basis", HARDEST, count)[0] >= least_share(0.9, count)


@data_sets(15, 100)
def test_ignoring_spatial_errors_does_not(count):
    assert measure("basis", "smooth errors", count, spatial=False)[0] < 0.7


@data_sets(3, 150)
@pytest.mark.parametrize("design", SPATIAL_DESIGNS)
def test_barts_intervals_cover_on_a_broken_map(design, count):
    assert measure("bart", design, count, iterations=4000)[0] >= least_share(0.9, count)
