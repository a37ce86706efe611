"""Do 95% intervals hold the truth, over many simulated data sets?"""

import numpy as np
import pytest

import mobex
from worlds import make_world

DESIGNS = {
    "normal": {"curve": 0.0, "unequal": False},
    "curved, unequal populations": {"curve": 0.5},
    "skewed, curved, unequal populations": {"curve": 0.5, "skewed": True},
}


def measure(estimator, design, data_sets, **options):
    results = []
    for seed in range(data_sets):
        world = make_world(seed, n=1000, **DESIGNS[design])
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
    coverage, _ = measure("bart", design, 300, iterations=6000)
    assert coverage >= 0.9
