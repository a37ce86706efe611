"""`mobex run`: every notebook for every year and estimator, and then the report."""

import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from mobex.analyses import availability
from mobex.errors import InputError, unknown
from mobex.study.study import Study
from mobex.workbook import places
from mobex.workbook.checks import check
from mobex.workbook.execution import execute, failure, stored_run
from mobex.workbook.jobs import SUMMARY, Job, Notebook, find_notebooks, plan
from mobex.workbook.kernels import KernelPool
from mobex.workbook.manifest import write_manifest
from mobex.workbook.report import write_report
from mobex.workbook.results import Record
from mobex.workbook.storage import lock


class Outcome(NamedTuple):
    report: Path
    failures: list[tuple[Job, str]]


def run(
    study: Study,
    years: Sequence[int | str] = (),
    estimators: Sequence[str] = (),
    notebooks: Sequence[str] = (),
    jobs: int = 1,
) -> Outcome:
    """Run what is asked for (by default everything), unless it is already up to date."""
    workbook = find_notebooks(places.notebook_folder())
    for name in notebooks:
        if name not in workbook:
            raise InputError(unknown("notebook", name, workbook))
    chosen_years = list(dict.fromkeys(map(study.resolve_year, years))) or study.years
    named = [found for name in estimators for found in study.resolve_estimators(name)]
    chosen_estimators = list(dict.fromkeys(named)) or study.estimators
    check(study, chosen_years, chosen_estimators)
    study.results.write_effects()

    for reason in filter(None, (availability.why_skipped(study, name) for name in notebooks)):
        print(reason, file=sys.stderr)
    wanted = notebooks or [name for name, found in workbook.items() if found.runs_unasked(study)]
    analyses = [workbook[name] for name in dict.fromkeys(wanted) if name != SUMMARY]
    planned = plan(study, analyses, chosen_years, chosen_estimators)
    summary = [Job(study, workbook[SUMMARY])] if SUMMARY in workbook else []
    progress = tqdm(total=len(planned) + len(summary), unit="notebook", desc=study.name)
    with progress, closing(KernelPool(jobs)) as kernels:
        failures = _run_all(sorted(planned, key=_turn), kernels, progress)
        with lock(study.out / "report"):
            failures += _run_all(summary, kernels, progress)
            study.results.write_effects()
            write_manifest(study)
            report = write_report(study, _reported(study, list(workbook.values()), planned))
    return Outcome(report, failures)


def _turn(job: Job) -> int:
    """Long jobs start first, so that no core waits for one at the end; so do the shared fits."""
    if job.notebook.path.stem.startswith("A"):
        return 0
    if job.estimator in ("bart", "pymc", "pymc-bart"):
        return 1 if job.notebook.name == "main_effects" else 2
    return 3


def _run_all(jobs: list[Job], kernels: KernelPool, progress: tqdm) -> list[tuple[Job, str]]:
    """Each thread only waits for its job's kernel, which is a process of its own."""
    errors = {}
    with ThreadPoolExecutor(kernels.size) as pool:
        try:
            running = {pool.submit(_bring_up_to_date, job, kernels): job for job in jobs}
            for finished in as_completed(running):
                name = running[finished].name
                errors[name] = finished.result()
                progress.set_postfix_str(name, refresh=False)
                progress.update()
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            kernels.close()
            raise
    return [(job, errors[job.name]) for job in jobs if errors[job.name]]


def _bring_up_to_date(job: Job, kernels: KernelPool) -> str:
    stored = stored_run(job)
    return "" if stored is not None and not failure(stored) else failure(execute(job, kernels))


def _reported(study: Study, notebooks: list[Notebook], just_run: list[Job]) -> list[Job]:
    """The study's own jobs, and any for other years and estimators that were asked for."""
    runs: list[Job | Record] = [*just_run, *study.results.current()]
    years = {*study.years, *(run.year for run in runs if run.year is not None)}
    estimators = [*study.estimators, *(run.estimator for run in runs if run.estimator)]
    return plan(study, notebooks, sorted(years, key=str), list(dict.fromkeys(estimators)))
