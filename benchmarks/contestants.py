"""One timing, printed as JSON: `python contestants.py NAME UNITS SEED`."""

import json
import math
import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

import mobex
from mobex.convergence import Diagnostics
from mobex.simulate import appendix_e
from peers import Bartz, Nutpie

Result = TypeVar("Result")
SHIFT = mobex.Shift(sd=0.05)
NEW_POLICY = mobex.Shift(sd=-0.2)


def simulated(units: int, seed: int, spatial: bool) -> mobex.CrossSection:
    """Five exposures and 16 covariates, which with G and tau make the paper's 27 predictors.

    The units fill a lattice. With `spatial`, each has six neighbours and errors like theirs.
    """
    rng, side = np.random.default_rng(seed), math.isqrt(units - 1) + 1

    def field(width: float) -> np.ndarray:
        values = gaussian_filter(rng.normal(size=(side, side)), width).ravel()[:units]
        return values / values.std()

    x = rng.normal(size=(units, 16))
    home = field(6)[:, None] + 0.3 * x[:, :1] + 0.3 * rng.normal(size=(units, 5))
    people, at_home = rng.lognormal(6.5, 1, units), rng.beta(30, 10, units)
    visited = (np.arange(units)[:, None] + np.arange(11)) % units
    hours = np.column_stack([at_home, (1 - at_home)[:, None] * rng.dirichlet(np.ones(10), units)])
    dose = np.einsum("ij,ijk->i", hours, home[visited])
    noise = np.sqrt(0.3 + 300 / people) * rng.normal(size=units) + 0.3 * spatial * field(3)
    y = 0.06 * dose + 0.2 * x[:, :6].sum(axis=1) + 0.3 * np.sin(2 * x[:, 7]) + noise

    exposures, covariates = [f"w{j}" for j in range(5)], [f"x{j}" for j in range(16)]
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


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def bart(data: mobex.CrossSection, weighted: bool) -> dict[str, float]:
    """The whole of `mobex.fit` on the paper's schedule, set-up and diagnostics included."""
    fit = partial(mobex.fit, data, "bart", precision_weights=weighted)
    fit(iterations=20).effect(SHIFT)
    seconds, fitted = timed(lambda: fit(iterations=10_000, burn_in=5000, thin=10, chains=2))
    policy = timed(lambda: fitted.effect(NEW_POLICY))[0]
    cells = (data.covariates.iloc[:, :3] > 0) @ [1, 2, 4]
    parts = timed(lambda: fitted.effects(SHIFT, by=cells))[0] + sum(
        timed(partial(fitted.effect, mobex.Shift(sd=0.05, exposures=[name])))[0]
        for name in data.home
    )
    return {
        "sweep": 1e3 * seconds / 20_000,
        "policy": 1e3 * policy / 1000,
        "fit": seconds,
        "parts": parts,
    }


def bartz(data: mobex.CrossSection, weighted: bool) -> dict[str, float]:
    """The second of two equal runs, so that nothing compiles."""
    like = mobex.Fit(data, "bart", precision_weights=weighted)
    for _ in range(2):
        seconds, peer = timed(lambda: Bartz(like, draws=100, burn_in=900))
        policy = timed(partial(peer.mean_prediction, like.contrast(NEW_POLICY).after))[0]
    return {"sweep": 1e3 * seconds / 1000, "policy": 1e3 * policy / 100}


def _efficiency(sample: Callable[[], np.ndarray]) -> dict[str, float]:
    seconds, omega = timed(sample)
    ess = Diagnostics.of(omega).ess
    return {"seconds": seconds, "ess": ess, "omega": omega.mean(), "sd": omega.std()}


def default_fit(data: mobex.CrossSection, estimator: str, **options: int) -> dict[str, float]:
    """The whole of `mobex.fit`, after one on other data has loaded the compiled code."""
    mobex.fit(simulated(500, 0, data.neighbours is not None), estimator, iterations=20)
    fit = partial(mobex.fit, data, estimator, precision_weights=False, **options)
    return _efficiency(lambda: fit().posterior["omega"].to_numpy())


def simulation_study(_: mobex.CrossSection) -> dict[str, float]:
    appendix_e.run(data_sets=1)
    return {"seconds": timed(appendix_e.run)[0]}


def nutpie(data: mobex.CrossSection) -> dict[str, float]:
    return _efficiency(Nutpie(data, SHIFT).sample)


CONTESTANTS: dict[str, Callable[[mobex.CrossSection], dict[str, float]]] = {
    "bart": partial(bart, weighted=False),
    "bartz": partial(bartz, weighted=False),
    "weighted-bart": partial(bart, weighted=True),
    "weighted-bartz": partial(bartz, weighted=True),
    "basis": partial(default_fit, estimator="basis"),
    "spatial-basis": partial(default_fit, estimator="basis"),
    "spatial-bart": partial(default_fit, estimator="bart", iterations=12_000),
    "appendix-e": simulation_study,
    "nutpie": nutpie,
}

if __name__ == "__main__":
    name, units, seed = sys.argv[1:]
    result = CONTESTANTS[name](simulated(int(units), int(seed), name.startswith("spatial")))
    print(json.dumps(result | {"memory": peak_megabytes()}))
