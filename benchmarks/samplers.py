"""The estimators against the fastest peers, on the same simulated data."""

import time
from collections.abc import Callable
from functools import partial
from itertools import product
from statistics import median

import numpy as np

import mobex
from data import simulated
from mobex.estimators.convergence import Diagnostics
from mobex.simulate import appendix_e
from peers import Bartz, Nutpie
from timing import Figures, measure, row, serve, timed

SHIFT, NEW_POLICY = mobex.Shift(sd=0.05), mobex.Shift(sd=-0.2)
PAPER_UNITS = 30_448
PAPER_SCHEDULE = {"iterations": 10_000, "burn_in": 5000, "thin": 10}
# Seeds, and whether the outcome is rough.
DATA_SETS = [(1, False), (2, False), (3, True)]


def _efficiency(sample: Callable[[], np.ndarray]) -> Figures:
    seconds, omega = timed(sample)
    ess = Diagnostics.of(omega).ess
    return {"seconds": seconds, "ess": ess, "omega": omega.mean(), "sd": omega.std()}


def bart(seed: int, rough: bool) -> Figures:
    """The whole of `mobex.fit`, set-up and diagnostics included: one chain, as in the paper."""
    fit = partial(
        mobex.fit,
        simulated(PAPER_UNITS, seed, rough=rough),
        "bart",
        precision_weights=False,
        chains=1,
    )
    fit(iterations=20).effect(SHIFT)
    seconds, fitted = timed(lambda: fit(**PAPER_SCHEDULE))
    omega, policy = fitted.effect(SHIFT), timed(lambda: fitted.effect(NEW_POLICY))[0]
    return {"seconds": seconds, "ess": omega.ess, "omega": omega.estimate, "policy": policy / 500}


def bartz(seed: int, rough: bool) -> Figures:
    """Sampling alone: the time to compile and to predict is not held against it."""
    like = mobex.Fit(simulated(PAPER_UNITS, seed, rough=rough), "bart", precision_weights=False)
    seconds, peer = compiled_time(lambda: Bartz(like, draws=500, burn_in=5000, thin=10))
    after = peer.mean_prediction(like.contrast(SHIFT).after)
    policy, before = timed(lambda: peer.mean_prediction(like.design.observed))
    omega = after - before
    return {
        "seconds": seconds,
        "ess": Diagnostics.of(omega).ess,
        "omega": omega.mean(),
        "policy": policy / 500,
    }


def compiled_time(work: Callable[[], Bartz]) -> tuple[float, Bartz]:
    """Less what JAX reports having spent on tracing and compiling."""
    from jax import monitoring

    compiling: list[float] = []
    monitoring.register_event_duration_secs_listener(
        lambda event, seconds, **_: compiling.append(
            seconds * event.startswith("/jax/core/compile")
        )
    )
    seconds, peer = timed(work)
    return seconds - sum(compiling), peer


def sweep(who: str, units: int, weighted: bool) -> Figures:
    """The second half of a run, as the difference between a whole one and a half."""
    data, sweeps = simulated(units, 1), max(150, 15_000_000 // (units + 3000))
    options = {"precision_weights": weighted, "chains": 1}
    if who == "mobex":
        mobex.fit(simulated(500, 0), "bart", iterations=20)
        short, long = (
            timed(
                partial(
                    mobex.fit,
                    data,
                    "bart",
                    iterations=k * sweeps,
                    burn_in=k * sweeps - 10,
                    thin=1,
                    **options,
                )
            )[0]
            for k in (4, 8)
        )
        return {"ms": 1e3 * (long - short) / (4 * sweeps)}
    run = partial(Bartz, mobex.Fit(data, "bart", **options), draws=10, burn_in=sweeps - 10)
    return {"ms": 1e3 * [timed(run)[0] for _ in range(2)][1] / sweeps}


def whole_fit(who: str, weighted: bool) -> Figures:
    """One chain of 2,500 sweeps: all of `mobex.fit`, and bartz's sampling without its compiling."""
    data, options = simulated(PAPER_UNITS, 4), {"precision_weights": weighted, "chains": 1}
    if who == "mobex":
        mobex.fit(simulated(500, 0), "bart", iterations=20)
        return {"seconds": timed(lambda: mobex.fit(data, "bart", iterations=2500, **options))[0]}
    like = mobex.Fit(data, "bart", **options)
    return {"seconds": compiled_time(lambda: Bartz(like, draws=625, burn_in=1250, thin=2))[0]}


def compare_processors(turns: int = 3) -> None:
    """The medians of runs taken in turns, since a shared machine's speed drifts."""
    for avx2, weighted in product((True, False), (False, True)):
        pairs = [
            [measure(whole_fit, who, weighted, avx2=avx2)["seconds"] for who in ("mobex", "bartz")]
            for _ in range(turns)
        ]
        name = f"A whole {'weighted ' * weighted}fit, {'AVX2' if avx2 else 'this processor'}, s"
        row(name, *np.median(pairs, axis=0))
        print(f"<!-- each turn's ratio: {[round(theirs / ours, 1) for ours, theirs in pairs]} -->")


def default_fit(estimator: str, spatial: bool) -> Figures:
    """The whole of `mobex.fit`, after one on other data has loaded the compiled code."""
    mobex.fit(simulated(500, 0, spatial), estimator, iterations=20)
    fit = partial(mobex.fit, simulated(PAPER_UNITS, 1, spatial), estimator, precision_weights=False)
    options = {"iterations": 12_000} if estimator == "bart" else {}
    return _efficiency(lambda: fit(**options).posterior["omega"].to_numpy())


def simulation_study() -> Figures:
    appendix_e.run(data_sets=1)
    return {"seconds": timed(appendix_e.run)[0]}


def nutpie() -> Figures:
    return _efficiency(Nutpie(simulated(PAPER_UNITS, 1), SHIFT).sample)


def bartz_fit_seconds() -> float:
    """One chain on the paper's schedule, from the time of a sweep."""
    return measure(sweep, "bartz", PAPER_UNITS, False)["ms"] * PAPER_SCHEDULE["iterations"] / 1e3


def _side_by_side() -> None:
    """By the clock, in this process, which is not held to one core."""
    fit, seconds = partial(mobex.fit, simulated(PAPER_UNITS, 1), "bart", **PAPER_SCHEDULE), []
    mobex.fit(simulated(500, 0), "bart", iterations=20)
    for chains in (2, 1):
        start = time.monotonic()
        fit(chains=chains)
        seconds.append(time.monotonic() - start)
    row("Two BART chains side by side, s (twice one chain)", seconds[0], 2 * seconds[1])


def compare_trees() -> None:
    ratios = []
    for seed, rough in DATA_SETS:
        ours, theirs = measure(bart, seed, rough), measure(bartz, seed, rough)
        speeds = [result["ess"] / result["seconds"] for result in (ours, theirs)]
        ratios.append(speeds[0] / speeds[1])
        row(
            f"BART, ESS of omega a second: data set {seed}{', rough' * rough} (bartz)",
            *speeds,
            more_is_better=True,
        )
        print(f"<!-- mobex {ours}, bartz {theirs} -->")
    print(f"| The median of those | | | {median(ratios):,.1f}x |")
    row(
        "A new policy, ms a draw (one bartz prediction)",
        1e3 * ours["policy"],
        1e3 * theirs["policy"],
    )
    row("Peak memory of that fit and policy, MB (bartz)", ours["memory"], theirs["memory"])
    for units, weighted in [
        (3000, False),
        (PAPER_UNITS, False),
        (PAPER_UNITS, True),
        (300_000, False),
    ]:
        times = (measure(sweep, who, units, weighted)["ms"] for who in ("mobex", "bartz"))
        row(f"A {'weighted ' * weighted}sweep at {units:,} areas, ms (bartz)", *times)
    _side_by_side()


def compare_regressions() -> None:
    basis, peer = measure(default_fit, "basis", False), measure(nutpie)
    speeds = (result["ess"] / result["seconds"] for result in (basis, peer))
    row("`basis`, ESS of omega a second (nutpie)", *speeds, more_is_better=True)
    ours = measure(default_fit, "basis", True)
    reached = f"to an ESS of {ours['ess']:,.0f} in {ours['memory']:,.0f} MB"
    row(f"Spatial `basis` {reached}, s (nutpie, not spatial)", ours["seconds"], peer["seconds"])
    ours = measure(default_fit, "bart", True)
    name = f"Spatial `bart` to an ESS of {ours['ess']:,.0f}, s (10,000 bartz sweeps, not spatial)"
    row(name, ours["seconds"], bartz_fit_seconds())
    row(
        "All of appendix E, s (ten nutpie fits)",
        measure(simulation_study)["seconds"],
        10 * peer["seconds"],
    )


if __name__ == "__main__":
    serve(globals())
