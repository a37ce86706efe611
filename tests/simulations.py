"""Long simulations run in `make test-slow`. `make test` runs their first few data sets."""

import numpy as np
import pytest
from scipy import stats


def data_sets(quick, full):
    """Gives a test its `count` of data sets."""
    return pytest.mark.parametrize("count", [quick, pytest.param(full, marks=pytest.mark.slow)])


def least_share(rate, count):
    """`rate` in a long simulation. A short one may fall as far below that as chance allows."""
    return rate if count >= 100 else stats.binom.ppf(0.05, count, rate) / count


def covers(covered, rate):
    """Whether each column of some data sets' results holds the truth often enough."""
    shares = np.mean(covered, axis=0)
    print(f"coverage over {len(covered)} data sets:", shares)
    return np.min(shares) >= least_share(rate, len(covered))
