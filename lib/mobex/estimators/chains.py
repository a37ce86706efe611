"""Running a sampler's chains side by side."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import numpy as np
import xarray as xr

from mobex.base.progress import progress_bar
from mobex.estimators.options import Schedule


def generators(seed: int, chains: int) -> list[np.random.Generator]:
    """An independent stream for each chain, so that the draws do not depend on the threads."""
    return np.random.default_rng(seed).spawn(chains)


def run_each[Chain, Result](
    run: Callable[[Chain], Result], chains: Sequence[Chain]
) -> list[Result]:
    """Run short chains in threads; the compiled samplers release the GIL."""
    with _threads(len(chains)) as pool:
        return list(pool.map(run, chains))


def run_in_steps(chains: Sequence[Iterator[int]], done: int, iterations: int) -> None:
    """Run long chains in threads, each of which yields how far it has come. Ctrl-C stops them."""
    reached, stop = [done] * len(chains), threading.Event()

    def follow(number: int) -> None:
        for iteration in chains[number]:
            reached[number] = iteration
            if stop.is_set():
                return

    total = iterations * len(chains)
    with _threads(len(chains)) as pool, progress_bar(total, sum(reached)) as bar:
        try:
            running = [pool.submit(follow, number) for number in range(len(chains))]
            while wait(running, timeout=0.2).not_done:
                bar.update(sum(reached) - bar.n)
        finally:
            stop.set()
    for finished in running:
        finished.result()


@contextmanager
def _threads(count: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(min(count, os.process_cpu_count() or 1))
    try:
        yield pool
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
