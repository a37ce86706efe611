"""What users wait for: commands, notebooks and widgets, on the simulated studies in params/."""

import os
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

import mobex
from data import simulated
from mobex.analyses import exposures, sensitivity
from mobex.plots import explorers
from samplers import PAPER_UNITS, bartz_fit_seconds
from timing import Figures, measure, row, serve, timed

ROOT = Path(__file__).parents[1]
FIRST_FIVE = ["data_prep", "mobility", "exposures", "positivity", "main_effects"]


def command(*arguments: object) -> Figures:
    """Wall time on two cores, CPU time, and the peak memory of all its processes together."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    call, start, peak, cpu = [sys.executable, "-m", *map(str, arguments)], time.monotonic(), 0, {}
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(call, cwd=ROOT, env=os.environ | path, stdout=log, stderr=log)
        process.cpu_affinity(cores)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(one.memory_info().rss for one in family))
                cpu |= {one.pid: sum(one.cpu_times()[:2]) for one in family}
            time.sleep(0.2)
        log.seek(0)
        assert process.returncode == 0, log.read()[-2000:]
    return {"seconds": time.monotonic() - start, "cpu": sum(cpu.values()), "memory": peak / 1e6}


def alone(name: str, found: Figures) -> None:
    print(f"| {name}, s | {found['seconds']:,.1f} in {found['memory']:,.0f} MB | | |", flush=True)


def compare_national_study() -> None:
    # 68 fits of two chains each, with a chain on each core.
    yardstick = 68 * bartz_fit_seconds()
    with tempfile.TemporaryDirectory() as out:
        run = ["mobex", "run", "params/paper.yml", "--out", out]
        first = command(*run, *(word for name in FIRST_FIVE for word in ("--notebook", name)))
        row(
            f"paper.yml, 01 to 05 and the summary in {first['memory']:,.0f} MB, s (68 bartz fits)",
            first["seconds"],
            yardstick,
        )
        rest = command(*run)
        whole = first["seconds"] + rest["seconds"]
        row(
            f"The whole workbook in {max(first['memory'], rest['memory']):,.0f} MB, s (the same)",
            whole,
            yardstick,
        )
        alone("The same again, with nothing changed", command(*run))


def _one_year(folder: str, units: int) -> Path:
    """paper.yml with default settings in place of the paper's, for one year."""
    text = (ROOT / "params" / "paper.yml").read_text().partition("spatial: false")[0]
    text = text.replace("units: 30448, years: 2000-2016", f"units: {units}, years: 2014-2016")
    path = Path(folder, f"{units}.yml")
    path.write_text(f"{text}years: 2015\nsubgroups: [pct_dual]\n")
    return path


def explorer_times(study_file: str) -> Figures:
    """The slowest of a few moves of each explorer's controls, once its fits have been opened."""
    study = mobex.load_study(study_file, Path(study_file).with_suffix(""))
    year, found = study.years[-1], {}
    maps = explorers.MapExplorer(study, exposures.by_area(study, year))
    moves = {"maps": (maps, "pollutant", ["so4", "bc", "om"])}
    for name in ("basis", "bart"):
        cases = sensitivity.analyse(study, year, name)
        moves |= {
            f"effects, {name}": (
                explorers.explore_effects(study, year, name),
                "size",
                [0.1, -0.2, 0.3],
            ),
            f"policies, {name}": (explorers.build_policy(study, year, name), "amount", [2, 8, 12]),
            f"confounder, {name}": (
                explorers.explore_confounding(study, cases),
                "with_outcome",
                [2, 3, 0.5],
            ),
        }
    for name, (explorer, control, values) in moves.items():
        found[name] = max(
            timed(partial(setattr, explorer.controls[control], "value", value))[0]
            for value in values
        )
    return found


def new_policy(estimator: str) -> Figures:
    mobex.fit(simulated(500, 0), estimator, iterations=20).effect(mobex.Shift(sd=0.1))
    data = simulated(PAPER_UNITS, 4)
    refit, fit = timed(lambda: mobex.fit(data, estimator))
    cap = mobex.Cap(at={"w0": 0.5}, where=data.units[:10_000])
    return {"refit": refit, "policy": timed(lambda: fit.effect(cap, average="people"))[0]}


def compare_interaction() -> None:
    for estimator in ("basis", "bart"):
        found = measure(new_policy, estimator)
        row(
            f"A regional cap from a `{estimator}` fit, s (fitting again)",
            found["policy"],
            found["refit"],
        )
    with tempfile.TemporaryDirectory() as folder:
        study = _one_year(folder, PAPER_UNITS)
        command("mobex", "run", study, "--out", study.with_suffix(""), "--notebook", "mobility")
        found = command(
            "mobex", "run", study, "--out", study.with_suffix(""), "--notebook", "robustness"
        )
        row(
            "12_robustness with spatial effects, CPU s (one bartz chain)",
            found["cpu"],
            bartz_fit_seconds(),
        )
        study.write_text(
            study.read_text() + "spatial: false\noptions: {bart: {iterations: 12000}}\n"
        )
        for name, seconds in measure(explorer_times, str(study)).items():
            if name != "memory":
                print(
                    f"| A redraw at {PAPER_UNITS:,} areas: {name}, s | {seconds:.2f} | | |",
                    flush=True,
                )


def compare_ways_in() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for units in (400, 3000, PAPER_UNITS):
            study = _one_year(folder, units)
            options = [
                "-p",
                "study",
                study,
                "-p",
                "out",
                study.with_suffix(""),
                "-p",
                "estimator",
                "basis",
            ]
            notebook = ["notebooks/05_main_effects.ipynb", Path(folder, "done.ipynb")]
            alone(
                f"{units:,} areas: 05 for `basis` under papermill, simulating too",
                command("papermill", *notebook, *options),
            )
            run = ["mobex", "run", study, "--out", study.with_suffix(""), "--estimator", "basis"]
            alone(f"{units:,} areas: `mobex run`, every notebook for `basis`", command(*run))
        alone(
            "`mobex check` of paper.yml, simulating too",
            command("mobex", "check", "params/paper.yml"),
        )


def compare_demo() -> None:
    with tempfile.TemporaryDirectory() as out:
        for name in ("The demo", "The same again, with nothing changed"):
            alone(name, command("mobex", "run", "--out", out))


def scaling(estimator: str, units: int, count: int, spatial: bool) -> Figures:
    options = {"iterations": 1000, "chains": 1} if estimator == "bart" else {}

    def analyse(data: mobex.CrossSection) -> mobex.Effect:
        return mobex.fit(data, estimator, **options).effect(mobex.Shift(sd=0.02))

    analyse(simulated(500, 0, spatial))
    data = simulated(units, 5, spatial, count)
    return {"seconds": timed(lambda: analyse(data))[0]}


def compare_sizes() -> None:
    """The ratio is the larger input's cost over the smaller's."""
    for estimator, spatial in [
        ("basis", False),
        ("basis", True),
        ("bart", False),
        ("ipw", False),
        ("dr", False),
    ]:
        name = f"{'spatial ' * spatial}`{estimator}`"
        small, large = (measure(scaling, estimator, n, 5, spatial) for n in (30_000, 300_000))
        row(f"{name} at 30,000 and 300,000 areas, s", small["seconds"], large["seconds"])
        row("Peak memory of those, MB", small["memory"], large["memory"])
        if not spatial:
            few, many = (
                measure(scaling, estimator, 30_000, count, False)["seconds"] for count in (1, 20)
            )
            row(f"{name} with 1 and 20 exposures, s", few, many)


if __name__ == "__main__":
    serve(globals())
