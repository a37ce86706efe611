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
from mobex.workbook.backends import Backend, Cluster, Local
from mobex.workbook.checks import check
from mobex.workbook.jobs import SUMMARY, Job, Notebook, find_notebooks, plan
from mobex.workbook.manifest import write_manifest
from mobex.workbook.report import write_report
from mobex.workbook.results import Record
from mobex.workbook.runs import bring_up_to_date
from mobex.workbook.storage import lock, remove_abandoned


class Outcome(NamedTuple):
    report: Path
    failures: list[tuple[Job, str]]


def run(
    study: Study,
    years: Sequence[int | str] = (),
    estimators: Sequence[str] = (),
    notebooks: Sequence[str] = (),
    jobs: int = 1,
    scheduler: str | None = None,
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
    study.results.set_aside_damaged()
    study.results.write_effects()

    for reason in filter(None, (availability.why_skipped(study, name) for name in notebooks)):
        print(reason, file=sys.stderr)
    wanted = notebooks or [name for name, found in workbook.items() if found.runs_unasked(study)]
    analyses = [workbook[name] for name in dict.fromkeys(wanted) if name != SUMMARY]
    planned = plan(study, analyses, chosen_years, chosen_estimators)
    summary = [Job(study, workbook[SUMMARY])] if SUMMARY in workbook else []
    backend = Local(jobs) if scheduler is None else Cluster(scheduler)
    remove_abandoned(study.out)
    progress = tqdm(total=len(planned) + len(summary), unit="notebook", desc=study.name)
    with progress, closing(backend):
        failures = _run_all(sorted(planned, key=_turn), backend, progress)
        with lock(study.out / "report"):
            failures += _run_all(summary, backend, progress)
            study.results.write_effects()
            write_manifest(study)
            report = write_report(study, _reported(study, list(workbook.values()), planned))
    return Outcome(report, failures)


def _turn(job: Job) -> int:
    """Long jobs start first, so that no core waits for one at the end; so do the shared fits."""
    if job.notebook.path.stem.startswith("A") or job.notebook.name == "panel_differencing":
        return 0
    if job.estimator in ("bart", "pymc", "pymc-bart"):
        return 1 if job.notebook.name == "main_effects" else 2
    return 3


def _run_all(jobs: list[Job], backend: Backend, progress: tqdm) -> list[tuple[Job, str]]:
    """Each thread only waits for its job's kernel, which is a process of its own."""
    errors = {}
    with ThreadPoolExecutor(backend.capacity) as pool:
        try:
            running = {pool.submit(bring_up_to_date, job, backend): job for job in jobs}
            for finished in as_completed(running):
                name = running[finished].name
                errors[name] = finished.result()
                progress.set_postfix_str(name, refresh=False)
                progress.update()
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            backend.close()
            raise
    return [(job, errors[job.name]) for job in jobs if errors[job.name]]


def _reported(study: Study, notebooks: list[Notebook], just_run: list[Job]) -> list[Job]:
    """The study's own jobs, and any for other years and estimators that were asked for."""
    runs: list[Job | Record] = [*just_run, *study.results.current()]
    years = {*study.years, *(run.year for run in runs if run.year is not None)}
    estimators = [*study.estimators, *(run.estimator for run in runs if run.estimator)]
    return plan(study, notebooks, sorted(years, key=str), list(dict.fromkeys(estimators)))
