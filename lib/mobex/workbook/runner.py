"""`mobex run`: every notebook for every year and estimator, and then the report."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from mobex.analyses import availability
from mobex.display import listed
from mobex.errors import InputError, unknown
from mobex.estimators import REGISTRY
from mobex.study.study import Study
from mobex.workbook import places
from mobex.workbook.backends import Backend, Cluster, Local
from mobex.workbook.checks import check
from mobex.workbook.jobs import SUMMARY, Job, Notebook, find_notebooks, plan
from mobex.workbook.manifest import write_manifest
from mobex.workbook.report import write_report
from mobex.workbook.results import Record
from mobex.workbook.runs import bring_up_to_date, failure, records
from mobex.workbook.storage import lock, remove_abandoned


class Outcome(NamedTuple):
    report: Path
    failures: list[tuple[Job, str]]


class Done(NamedTuple):
    job: Job
    error: str
    records: list[str]


def run(
    study: Study,
    years: Sequence[int | str] = (),
    estimators: Sequence[str] = (),
    notebooks: Sequence[str] = (),
    jobs: int = 1,
    scheduler: str | None = None,
) -> Outcome:
    """Run what is asked for (by default everything), unless it is already up to date."""
    workbook = find_notebooks()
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
    for notebook in analyses:
        if "out" not in notebook.parameters and study.out != places.output_folder(study.name, None):
            raise InputError(f"{notebook.path.name}: for `--out`, its parameters cell needs `out`.")
    planned = plan(study, analyses, chosen_years, chosen_estimators)
    summary = [Job(study, workbook[SUMMARY])] if SUMMARY in workbook else []
    backend = Local(jobs) if scheduler is None else Cluster(scheduler)
    remove_abandoned(study.out)
    progress = tqdm(total=len(planned) + len(summary), unit="notebook", desc=study.name)
    with progress, closing(backend):
        first = [job for job in planned if not job.notebook.weighs_others]
        done = _run_all(sorted(first, key=_turn), backend, progress)
        weighing = _to_weigh(study, list(workbook.values()), planned)
        progress.total += len(first) + len(weighing) - len(planned)
        done += _run_all(sorted(weighing, key=_turn), backend, progress)
        _refuse_shared_records(study, done)
        with lock(study.out / "report"):
            done += _run_all(summary, backend, progress)
            study.results.write_effects()
            write_manifest(study)
            report = write_report(study, _reported(study, list(workbook.values()), planned))
    return Outcome(report, [(one.job, one.error) for one in done if one.error])


def _to_weigh(study: Study, notebooks: list[Notebook], planned: list[Job]) -> list[Job]:
    """The planned jobs that weigh others' estimates, and earlier ones that those may have moved."""
    weighing = _reported(study, [one for one in notebooks if one.weighs_others], planned)
    names = {job.name for job in planned}
    return [
        job
        for job in weighing
        if job.name in names or any(study.results.digest_of(p.name) for p in job.namesakes())
    ]


def _turn(job: Job) -> int:
    """Long jobs start first, so that no core waits for one at the end; so do the shared fits."""
    if job.notebook.path.stem.startswith("A") or job.notebook.name == "panel_differencing":
        return 0
    if job.estimator in ("bart", "pymc", "pymc-bart"):
        return 1 if job.notebook.name == "main_effects" else 2
    return 3


def _run_all(jobs: list[Job], backend: Backend, progress: tqdm) -> list[Done]:
    """Each thread only waits for its job's kernel, which is a process of its own."""

    def attempt(job: Job, wait: bool) -> Done | None:
        executed = bring_up_to_date(job, backend, wait)
        return None if executed is None else Done(job, failure(executed), list(records(executed)))

    done: dict[str, Done] = {}
    with ThreadPoolExecutor(backend.capacity) as pool:
        try:
            # Those that another task of a job array is running are waited for last.
            for wait in (False, True):
                running = [pool.submit(attempt, j, wait) for j in jobs if j.name not in done]
                for finished in filter(None, (one.result() for one in as_completed(running))):
                    done[finished.job.name] = finished
                    progress.set_postfix_str(finished.job.name, refresh=False)
                    progress.update()
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            backend.close()
            raise
    return [done[job.name] for job in jobs]


def _refuse_shared_records(study: Study, done: list[Done]) -> None:
    """Either might have won, as when a copy of a notebook records under the original's name."""
    authors = defaultdict[str, set[str]](set)
    for job, _, names in done:
        for name in names:
            authors[name].add(job.name)
    if shared := [name for name, jobs in authors.items() if len(jobs) > 1]:
        study.results.retire(study.results.folder / name for name in shared)
        study.results.write_effects()
        raise InputError(
            f"{listed(sorted(authors[shared[0]])[:2])} both record {shared[0]}. Each notebook "
            "needs a name of its own in study.record(rows, name), and one that runs for each year "
            "or estimator needs such a column in its rows."
        )


def _reported(study: Study, notebooks: list[Notebook], just_run: list[Job]) -> list[Job]:
    """The study's own jobs, and any for other years and estimators that were asked for."""
    runs: list[Job | Record] = [*just_run, *study.results.current()]
    years = {*study.years, *(run.year for run in runs if run.year is not None)}
    estimators = [*study.estimators, *(run.estimator for run in runs if run.estimator in REGISTRY)]
    return plan(study, notebooks, sorted(years, key=str), list(dict.fromkeys(estimators)))
