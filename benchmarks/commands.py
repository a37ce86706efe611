"""What users wait for, by the clock: commands and whole notebooks."""

import os
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from data import ROOT, one_year, study_files
from lab import ACTIVATED, JupyterLab, chromium, run_all
from samplers import PAPER_UNITS, bartz_fit_seconds
from timing import ONLY_AVX2, Figures, alone, row

FIRST_FIVE = ["data_prep", "mobility", "exposures", "positivity", "main_effects"]


def command(
    *arguments: object, environment: Mapping[str, str] = {}, awaited: Path | None = None
) -> Figures:
    """Wall time on two cores, CPU time, and the peak memory of all its processes together.

    `first` is the time until a file that is `awaited` exists.
    """
    cores = sorted(os.sched_getaffinity(0))[:2]
    call, start, peak, cpu = [sys.executable, "-m", *map(str, arguments)], time.monotonic(), 0, {}
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(
            call, cwd=ROOT, env=ACTIVATED | dict(environment), stdout=log, stderr=log
        )
        process.cpu_affinity(cores)
        first = 0.0
        while process.poll() is None:
            if awaited and not awaited.exists():
                first = time.monotonic() - start
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(one.memory_info().rss for one in family))
                cpu |= {one.pid: sum(one.cpu_times()[:2]) for one in family}
            time.sleep(0.2)
        log.seek(0)
        assert process.returncode == 0, log.read()[-2000:]
    seconds = time.monotonic() - start
    return {"seconds": seconds, "first": first, "cpu": sum(cpu.values()), "memory": peak / 1e6}


def compare_national_study(years: int = 17) -> None:
    """For the last so many of the paper's years."""
    # The paper has four fits a year. Each has two chains, with one on each core.
    yardstick = 4 * years * bartz_fit_seconds()
    with tempfile.TemporaryDirectory() as folder:
        study, text = Path(folder, "paper.yml"), (ROOT / "params" / "paper.yml").read_text()
        study.write_text(f"{text}years: {2017 - years}-2016\n")
        run = ["mobex", "run", study, "--out", Path(folder, "out")]
        first = command(*run, *(word for name in FIRST_FIVE for word in ("--notebook", name)))
        row(
            f"01 to 05 and the summary in {first['memory']:,.0f} MB, s ({4 * years} bartz fits)",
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


def compare_ways_in(sizes: Sequence[int] = (400, 3000, PAPER_UNITS, 300_000)) -> None:
    """Each way starts from the files, with no stored fit."""
    for units in sizes:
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
    """With AVX2 alone, and with nothing compiled beforehand."""
    with tempfile.TemporaryDirectory() as folder:
        out, caches = Path(folder, "out"), {"NUMBA_CACHE_DIR": f"{folder}/numba"}
        caches["PYTENSOR_FLAGS"] = f"base_compiledir={folder}/pytensor"
        run = partial(command, "mobex", "run", "--out", out, environment=ONLY_AVX2 | caches)
        found = run(awaited=out / "report" / "index.html")
        alone("The demo's first answer", {"seconds": found["first"]})
        alone("The whole demo", found)
        alone("The same again, with nothing changed", run())
        stored = sum(path.stat().st_size for path in (out / "fits").iterdir())
        print(f"| Its stored fits, MB | {stored / 1e6:,.0f} | | |")
