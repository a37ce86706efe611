"""Simulated data for the benchmarks, of any size."""

import math

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

import mobex


def simulated(
    units: int, seed: int, spatial: bool = False, count: int = 5, rough: bool = False
) -> mobex.CrossSection:
    """Five exposures by default, and 16 covariates: with G and tau, the paper's 27 predictors.

    The units fill a lattice. With `spatial`, each has six neighbours and errors like theirs. A
    `rough` outcome has steps and interactions, which need deeper trees.
    """
    rng, side = np.random.default_rng(seed), math.isqrt(units - 1) + 1

    def field(width: float) -> np.ndarray:
        values = gaussian_filter(rng.normal(size=(side, side)), width).ravel()[:units]
        return values / values.std()

    x = rng.normal(size=(units, 16))
    home = field(6)[:, None] + 0.3 * x[:, :1] + 0.3 * rng.normal(size=(units, count))
    people, at_home = rng.lognormal(6.5, 1, units), rng.beta(30, 10, units)
    visited = (np.arange(units)[:, None] + np.arange(11)) % units
    hours = np.column_stack([at_home, (1 - at_home)[:, None] * rng.dirichlet(np.ones(10), units)])
    dose = np.einsum("ij,ijk->i", hours, home[visited])
    noise = np.sqrt(0.3 + 300 / people) * rng.normal(size=units) + 0.3 * spatial * field(3)
    y = 0.06 * dose + 0.2 * x[:, :6].sum(axis=1) + 0.3 * np.sin(2 * x[:, 7]) + noise
    y += rough * (np.sign(np.sin(3 * x[:, 8])) * (x[:, 9] > 0) + np.sign(x[:, 10] * x[:, 11]))

    exposures, covariates = [f"w{j}" for j in range(count)], [f"x{j}" for j in range(16)]
    table = pd.DataFrame(np.hstack([home, x]), columns=exposures + covariates)
    flows = {"origin": visited[:, 0].repeat(11), "destination": visited.ravel()}
    pairs = [(i, i + step) for i in range(units) for step in (1, side, side + 1) if (i + 1) % side]
    return mobex.CrossSection.from_frames(
        table.assign(id=np.arange(units), y=y, people=people),
        pd.DataFrame(flows | {"weight": hours.ravel()}),
        unit="id",
        outcome="y",
        exposures=exposures,
        covariates=covariates,
        population="people",
        neighbours=pd.DataFrame(pairs) if spatial else None,
    )
