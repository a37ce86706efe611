"""Running a sampler's chains side by side."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import xarray as xr

from mobex.estimators.options import Schedule

Chain = TypeVar("Chain")
Result = TypeVar("Result")


def generators(seed: int, chains: int) -> list[np.random.Generator]:
    """An independent stream for each chain, so that the draws do not depend on the threads."""
    return np.random.default_rng(seed).spawn(chains)


def run_each(run: Callable[[Chain], Result], chains: Sequence[Chain]) -> list[Result]:
    """Run the chains in threads; the compiled samplers release the GIL."""
    pool = ThreadPoolExecutor(min(len(chains), os.cpu_count() or 1))
    try:
        return list(pool.map(run, chains))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def units_group(residual: np.ndarray, spatial_effect: np.ndarray, weight: np.ndarray) -> xr.Dataset:
    """Posterior means in the outcome's units, and the precision weights, for every unit."""
    values = {"residual": residual, "spatial_effect": spatial_effect, "weight": weight}
    return xr.Dataset({name: ("unit", column) for name, column in values.items()})


def posterior_group(schedule: Schedule, **draws: tuple[tuple[str, ...], np.ndarray]) -> xr.Dataset:
    """ArviZ's layout, from each variable's own dimensions and its (chain, draw, ...) values."""
    variables = {name: (("chain", "draw", *dims), values) for name, (dims, values) in draws.items()}
    posterior = xr.Dataset(variables, attrs=schedule._asdict())
    return posterior.assign_coords({dim: range(posterior.sizes[dim]) for dim in ("chain", "draw")})
