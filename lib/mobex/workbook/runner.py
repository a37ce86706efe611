"""`mobex run`: every notebook for every year and estimator, and then the report."""

import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mobex.base.errors import InputError, unknown
from mobex.base.storage import lock, remove_abandoned
from mobex.base.words import listed
from mobex.estimators import REGISTRY
from mobex.prose.notices import why_skipped
from mobex.study import folder
from mobex.study.fit_cache import drop_unused
from mobex.study.study import Study
from mobex.workbook.backends import Backend, Cluster, Local
from mobex.workbook.checks import check
from mobex.workbook.interim import Interim
from mobex.workbook.jobs import Job, plan
from mobex.workbook.manifest import write_manifest
from mobex.workbook.notebooks import SUMMARY, Notebook, find_notebooks
from mobex.workbook.progress import Progress
from mobex.workbook.report import write_report
from mobex.workbook.runs import Run, bring_up_to_date, is_current, last_run

# A page shows doubts that later notebooks raise. Bringing it up to date seldom outdates another.
MOST_ROUNDS = 3
# With fewer notebooks to run, the whole report comes soon enough.
FEWEST_FOR_EARLY_REPORT, LAST_FEW = 30, 10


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
    """Run what is asked for (by default everything), unless it is already up to date.

    Any other page is run again too, if its notebook or what it read or recorded has changed.
    """
    workbook = find_notebooks()
    for name in notebooks:
        if name not in workbook:
            raise InputError(unknown("notebook", name, workbook))
        for reason in why_skipped(study, workbook[name].needs):
            print(reason, file=sys.stderr)
    chosen_years = list(dict.fromkeys(map(study.resolve_year, years))) or study.years
    chosen_estimators = study.resolve_estimators(estimators or "all")
    check(study, chosen_years, chosen_estimators)
    analyses = [notebook for name, notebook in workbook.items() if name != SUMMARY]
    wanted = [n for n in analyses if (n.name in notebooks if notebooks else n.runs_unasked(study))]
    if estimators and not notebooks:
        # An appendix would fit estimators that were not asked for.
        wanted = [notebook for notebook in wanted if not notebook.is_appendix]
    for notebook in wanted:
        if "out" not in notebook.parameters and not study.has_own_out:
            raise InputError(f"{notebook.path.name}: for `--out`, its parameters cell needs `out`.")
    folder.claim(study)
    remove_abandoned(study.out)
    study.results.set_aside_damaged()
    study.results.write_effects()

    planned = plan(study, wanted, chosen_years, chosen_estimators)
    summary = [Job(study, workbook[SUMMARY])] if SUMMARY in workbook else []
    backend = Local(jobs) if scheduler is None else Cluster(scheduler)
    due = [job for job in planned if not is_current(job, last_run(job))]
    has_primary = not notebooks and study.estimators[0] in chosen_estimators
    progress, started = Progress(study, [*due, *summary], jobs), time.time()

    def publish(front_page: list[Job]) -> dict[str, tuple[Job, Run]]:
        with lock(study.out / "report"):
            done = _run_all(front_page, backend, progress)
            study.results.write_effects()
            write_manifest(study)
            write_report(study, [*summary, *_reported(study, analyses)])
        return done

    interim = None
    if summary and has_primary and len(due) >= FEWEST_FOR_EARLY_REPORT:
        interim = Interim(partial(publish, [replace(summary[0], is_early=True)]), progress)
    with closing(progress), closing(backend):
        done = _run_all(planned, backend, progress, interim)
        for _ in range(MOST_ROUNDS):
            _refuse_shared_records(study, done)
            reported = _reported(study, analyses)
            stale = [job for job in reported if (ran := last_run(job)) and not is_current(job, ran)]
            progress.expect(stale)
            done |= _run_all(stale, backend, progress)
            if not stale:
                break
        done |= publish(summary)
    failures = [(job, ran.error) for job, ran in done.values() if ran.error]
    # After a part of the work, fits that the rest will need again would look unused.
    if not (years or estimators or notebooks or failures):
        runs = filter(None, map(last_run, [*summary, *_reported(study, analyses)]))
        drop_unused(study.out / "fits", {name for ran in runs for name in ran.fits}, started)
    return Outcome(study.out / "report" / "index.html", failures)


def _run_all(
    jobs: list[Job], backend: Backend, progress: Progress, interim: Interim | None = None
) -> dict[str, tuple[Job, Run]]:
    """Each job after those that it reads. A thread only waits for its kernel process."""
    # Long jobs start first, so that no core waits for one at the end.
    waiting = [
        (job, False)
        for job in sorted(jobs, key=lambda job: (not job.notebook.is_slow, not job.is_slow))
    ]
    # The future of an interim report has no job.
    running: dict[Future[Run | None], Job | None] = {}
    done = {}
    with ThreadPoolExecutor(backend.capacity) as pool:
        try:
            while waiting or running:
                has_room = len(running) < backend.capacity
                if interim and interim.is_due and has_room and len(waiting) > LAST_FEW:
                    running[pool.submit(interim.start())] = None
                    continue
                unfinished = [*filter(None, running.values()), *(job for job, _ in waiting)]
                ready = (
                    e
                    for e in waiting
                    if not any(e[0].waits_for(j) for j in unfinished if j is not e[0])
                )
                # Notebooks that read each other go in any order.
                entry = next(ready, None if running else waiting[0])
                if entry is not None and has_room:
                    waiting.remove(entry)
                    progress.start(entry[0])
                    running[pool.submit(bring_up_to_date, entry[0], backend, entry[1])] = entry[0]
                    continue
                for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    job, ran = running.pop(future), future.result()
                    if job is not None:
                        progress.finish(job, is_done=ran is not None)
                    if job is not None and ran is None:
                        # Another task of a job array has it, and is waited for last.
                        waiting.append((job, True))
                    elif job is not None and ran is not None:
                        done[job.name] = job, ran
                progress.refresh()
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            backend.close()
            raise
    return done


def _refuse_shared_records(study: Study, done: dict[str, tuple[Job, Run]]) -> None:
    """Either might have won, as when a copy of a notebook records under the original's name."""
    authors = defaultdict[str, list[str]](list)
    for job, ran in done.values():
        for name in ran.records:
            authors[name].append(job.name)
    if shared := [name for name, jobs in authors.items() if len(jobs) > 1]:
        study.results.retire(shared)
        study.results.write_effects()
        raise InputError(
            f"{listed(sorted(authors[shared[0]])[:2])} both record {shared[0]}. Each notebook "
            "needs a name of its own in study.record(rows, name), and one that runs for each year "
            "or estimator needs such a column in its rows."
        )


def _reported(study: Study, notebooks: list[Notebook]) -> list[Job]:
    """The study's own jobs, and those that have been run for other years and estimators."""
    names = [path.stem for path in (study.out / "executed").glob("*.ipynb")]
    years = [
        y for y in study.years_with_data if y in study.years or any(f"-{y}" in n for n in names)
    ]
    others = [e for e in REGISTRY if any(name.endswith(f"-{e}") for name in names)]
    jobs = plan(study, notebooks, years, list(dict.fromkeys([*study.estimators, *others])))
    return [job for job in jobs if study.lists(job.year, job.estimator) or _was_an_extra(job)]


def _was_an_extra(job: Job) -> bool:
    """As against one whose year or estimator has since been taken off the study's lists."""
    ran = last_run(job)
    return ran is not None and not ran.listed
