"""Clocks, and running a contestant in a process of its own."""

import inspect
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Mapping

Figures = dict[str, float]
# Holds Numba and JAX to what an ordinary laptop has, on any x86 processor.
ONLY_AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+popcnt,+f16c",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def timed[Result](work: Callable[[], Result]) -> tuple[float, Result]:
    """In CPU seconds, over all threads."""
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def measure(contestant: Callable[..., Figures], *arguments: object, avx2: bool = False) -> Figures:
    """What a contestant reports from a process of its own, on one core."""
    from mobex.workbook.kernels import ONE_THREAD

    def one_core() -> None:
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    call = [
        sys.executable,
        inspect.getfile(contestant),
        contestant.__name__,
        json.dumps(arguments, default=str),
    ]
    environment = os.environ | ONE_THREAD | (ONLY_AVX2 if avx2 else {})
    done = subprocess.run(
        call, env=environment, stdout=subprocess.PIPE, check=True, preexec_fn=one_core
    )
    return json.loads(done.stdout.splitlines()[-1])


def fastest(contestant: Callable[..., Figures], *arguments: object) -> Figures:
    """The best of three runs: fresh memory is slow to touch on some machines."""
    return min((measure(contestant, *arguments) for _ in range(3)), key=lambda run: run["seconds"])


def serve(contestants: Mapping[str, Callable[..., Figures]]) -> None:
    """The other end of `measure`."""
    name, arguments = sys.argv[1], json.loads(sys.argv[2])
    print(json.dumps(contestants[name](*arguments) | {"memory": peak_megabytes()}))


def alone(name: str, found: Figures) -> None:
    """A row without a peer."""
    memory = f" in {found['memory']:,.0f} MB" if "memory" in found else ""
    print(f"| {name}, s | {found['seconds']:,.4g}{memory} | | |", flush=True)


def row(name: str, ours: float, theirs: float, more_is_better: bool = False) -> None:
    ratio = ours / theirs if more_is_better else theirs / ours
    print(f"| {name} | {ours:,.4g} | {theirs:,.4g} | {ratio:,.1f}x |", flush=True)
