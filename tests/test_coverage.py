"""Do 95% intervals hold the truth, over many simulated data sets?"""

from functools import partial

import numpy as np
import pytest

import mobex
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
# Two strains at once: the horseshoe also pulls the away effect down towards the home one.
HARDEST = "smooth errors, larger away effect"
EVERY_DESIGN = DESIGNS | SPATIAL_DESIGNS | {HARDEST: partial(make_spatial_world, reach=4)}


def measure(estimator, design, data_sets, **options):
    results = []
    for seed in range(data_sets):
        world = EVERY_DESIGN[design](seed)
        effect = mobex.fit(world.data(), estimator, **options).effect(mobex.Shift(sd=0.05))
        truth = world.truth(0.05)
        results.append(
            (effect.lower < truth < effect.upper, effect.estimate - truth, effect.sd, truth)
        )
    covered, error, sd, truth = np.transpose(results)
    coverage, ratio = covered.mean(), sd.mean() / error.std()
    print(
        f"{estimator}, {design}: coverage {coverage:.3f}, reported SD / real spread {ratio:.2f}, "
        f"bias {error.mean() / truth.mean():+.1%}, over {data_sets} data sets"
    )
    return coverage, ratio


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("estimator", ["basis", "ipw"])
def test_intervals_cover(estimator, design):
    coverage, ratio = measure(estimator, design, 300)
    assert coverage >= 0.92
    assert 0.85 <= ratio <= 1.4


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
def test_barts_intervals_cover(design):
    coverage, _ = measure("bart", design, 300, iterations=3000)
    assert coverage >= 0.9


@pytest.mark.parametrize("design", SPATIAL_DESIGNS)
@pytest.mark.parametrize(
    ("estimator", "data_sets", "least"), [("basis", 200, 0.9), ("ipw", 500, 0.85)]
)
def test_intervals_cover_on_a_broken_map(estimator, data_sets, least, design):
    assert measure(estimator, design, data_sets)[0] >= least


def test_the_hardest_design_costs_basis_some_coverage():
    assert measure("basis", HARDEST, 200)[0] >= 0.85


def test_ignoring_spatial_errors_does_not():
    assert measure("basis", "smooth errors", 100, spatial=False)[0] < 0.7


@pytest.mark.slow
@pytest.mark.parametrize("design", SPATIAL_DESIGNS)
def test_barts_intervals_cover_on_a_broken_map(design):
    assert measure("bart", design, 150, iterations=4000)[0] >= 0.85
