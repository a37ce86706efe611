"""mobex against the fastest peers, side by side on one core: `make bench`.

Each contestant runs in a process of its own, on the same simulated study. Times are CPU seconds,
and leave out compiling.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from mobex.workbook.kernels import ONE_THREAD

CONTESTANTS = Path(__file__).with_name("contestants.py")


def measure(contestant: str, units: int, seed: int) -> dict[str, float]:
    call = [sys.executable, str(CONTESTANTS), contestant, str(units), str(seed)]
    done = subprocess.run(call, env=os.environ | ONE_THREAD, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def row(name: str, ours: float, theirs: float, more_is_better: bool = False) -> None:
    ratio = ours / theirs if more_is_better else theirs / ours
    print(f"| {name} | {ours:,.4g} | {theirs:,.4g} | {ratio:,.1f}x |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=30_448)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    size = (arguments.units, arguments.seed)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    print(f"{arguments.units:,} simulated units, 27 predictors, 200 trees; {platform.machine()}")
    print(", ".join(f"{name} {version(name)}" for name in ("mobex", "bartz", "nutpie")))
    print("\n| Measure | mobex | Peer | Ratio |\n|---|---|---|---|")
    # Fills Numba's cache, so that no measured process holds the compiler's memory.
    for contestant in ("bart", "spatial-basis", "spatial-bart"):
        measure(contestant, 500, 0)

    bart, bartz = measure("bart", *size), measure("bartz", *size)
    row("BART sweep, ms (bartz)", bart["sweep"], bartz["sweep"])
    row("Effect of a new policy, ms a draw (one bartz prediction)", bart["policy"], bartz["policy"])
    row("Peak memory of those, MB (bartz)", bart["memory"], bartz["memory"])
    ours, theirs = measure("weighted-bart", *size), measure("weighted-bartz", *size)
    row("Weighted BART sweep, ms (bartz)", ours["sweep"], theirs["sweep"])

    basis, nutpie = measure("basis", *size), measure("nutpie", *size)
    speeds = (result["ess"] / result["seconds"] for result in (basis, nutpie))
    row("`basis`, ESS of omega a second (nutpie)", next(speeds), next(speeds), more_is_better=True)
    ours = measure("spatial-basis", *size)
    reached = f"to an ESS of {ours['ess']:,.0f} in {ours['memory']:,.0f} MB"
    row(f"Spatial `basis` {reached}, s (nutpie, not spatial)", ours["seconds"], nutpie["seconds"])
    ours, schedule = measure("spatial-bart", *size), 10 * bartz["sweep"]
    reached = f"to an ESS of {ours['ess']:,.0f}"
    row(
        f"Spatial `bart` {reached}, s (10,000 bartz sweeps, not spatial)", ours["seconds"], schedule
    )
    ours = measure("appendix-e", 500, 0)
    row("All of appendix E, s (ten nutpie fits)", ours["seconds"], 10 * nutpie["seconds"])

    print(f"\n8 subgroups and 5 components take {bart['parts']:.2f} s", end=" ")
    print(f"from a BART fit that took {bart['fit']:.1f} s.")
    for name, result in {"basis": basis, "nutpie": nutpie}.items():
        print(f"{name}: omega {result['omega']:.5f}, SD {result['sd']:.5f}")


if __name__ == "__main__":
    main()
