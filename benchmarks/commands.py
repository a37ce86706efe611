"""What users wait for, by the clock: commands and whole notebooks."""

import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from data import ROOT, one_year, study_files
from lab import ACTIVATED, JupyterLab, chromium, run_all
from samplers import PAPER_UNITS, bartz_fit_seconds
from timing import Figures, alone, row

FIRST_FIVE = ["data_prep", "mobility", "exposures", "positivity", "main_effects"]


def command(*arguments: object) -> Figures:
    """Wall time on two cores, CPU time, and the peak memory of all its processes together."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    call, start, peak, cpu = [sys.executable, "-m", *map(str, arguments)], time.monotonic(), 0, {}
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(call, cwd=ROOT, env=ACTIVATED, stdout=log, stderr=log)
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


def _in_jupyterlab(study: Path, notebook: str) -> Figures:
    """From "Run All Cells" in a fresh kernel."""
    with JupyterLab(study.parent / "lab", study) as lab, chromium() as browser:
        page, start = lab.open(browser, notebook), time.monotonic()
        run_all(page)
        return {"seconds": time.monotonic() - start}


def compare_ways_in() -> None:
    """Each way starts from the files, with no stored fit."""
    for units in (400, 3000, PAPER_UNITS, 300_000):
        with tempfile.TemporaryDirectory() as name:
            folder, areas = Path(name), f"{units:,} areas"
            study, notebook = study_files(folder, units), "05_main_effects"
            alone(f"{areas}: `mobex check`", command("mobex", "check", study))
            files = [f"notebooks/{notebook}.ipynb", folder / "done.ipynb"]
            parameters = ["-p", "study", study, "-p", "out", folder / "papermill"]
            alone(f"{areas}: 05 under papermill", command("papermill", *files, *parameters))
            alone(f"{areas}: 05 in JupyterLab", _in_jupyterlab(study, notebook))
            alone(f"{areas}: `mobex run`", command("mobex", "run", study, "--out", folder / "run"))
            if units <= PAPER_UNITS:
                run = ["mobex", "run", one_year(folder, units), "--out", folder / "spatial"]
                found = command(*run, "--estimator", "basis")
                alone(f"{areas}: `mobex run` with spatial effects, simulating too", found)


def compare_demo() -> None:
    with tempfile.TemporaryDirectory() as out:
        for name in ("The demo", "The same again, with nothing changed"):
            alone(name, command("mobex", "run", "--out", out))
