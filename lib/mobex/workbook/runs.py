"""Stored runs: each job's executed notebook, and whether it is still current."""

import json
import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import nbformat
from filelock import Timeout
from nbformat import NotebookNode

from mobex.base.digests import digest, library_digest
from mobex.base.errors import InputError
from mobex.base.storage import lock, write_text
from mobex.inputs.downloads import FOLDER_VARIABLE
from mobex.study.journal import ESTIMATOR_VARIABLE
from mobex.study.study import Study
from mobex.workbook.backends import Backend
from mobex.workbook.execution import Task
from mobex.workbook.jobs import Job, plan
from mobex.workbook.notebooks import SUMMARY, find_notebooks


class Run(NamedTuple):
    """What an executed notebook came from, and what it left."""

    inputs: str  # a digest of the study, as far as it bears on this job
    source: str  # and of the notebook and the library
    read: dict[str, str]  # what it asked of other results, with a digest of each answer
    records: dict[str, str]  # what it recorded, likewise
    error: str
    listed: bool  # whether the study file listed its year and estimator, or they were extras
    fits: Sequence[str] = ()  # the stored ones that it used


def _inputs(job: Job) -> str:
    study = job.study
    return digest(
        study.provenance.fingerprint, [study.years, study.estimators] if job.year is None else None
    )


def _source(job: Job) -> str:
    # The front page lists what has not run, and what has run for other years.
    others: tuple[object, ...] = ()
    if job.notebook.name == SUMMARY:
        others = not_run(job.study), job.study.results.other_years()
        others += (job.study.settings.title, job.study.settings.description)
    return digest(job.notebook.run_digest, library_digest(), others)


def executed_notebook(path: Path) -> NotebookNode:
    return nbformat.v4.to_notebook_json(json.loads(path.read_bytes()))


@lru_cache(4096)
def _stored(path: Path, version: tuple[int, ...]) -> Run:
    return Run(**json.loads(path.read_bytes())["metadata"]["mobex"])


def last_run(job: Job) -> Run | None:
    """None unless there is a whole executed notebook, from the study as it now is."""
    try:
        status = job.executed_path.stat()
        run = _stored(job.executed_path, (status.st_ino, status.st_mtime_ns))
    except OSError, ValueError, KeyError, TypeError:
        return None
    return run if run.inputs == _inputs(job) else None


def is_current(job: Job, run: Run | None) -> bool:
    """Whether its source, what it read and what it recorded are all as they were."""
    if run is None:
        return False
    return run.source == _source(job) and job.study.results.still_hold(run.read, run.records)


def not_run(study: Study) -> list[str]:
    """The study's jobs that have neither a current record nor a current page, by notebook."""
    notebooks = [
        n for n in find_notebooks().values() if n.runs_unasked(study) and n.name != SUMMARY
    ]
    labels = [(r.analysis, r.year, r.estimator) for r in study.results.current()]
    missing: dict[str, list[str]] = {}
    for job in plan(study, notebooks, study.years, study.estimators):
        if not any(job.would_record(*own) for own in labels):
            run = last_run(job)
            if run is None or run.error or not is_current(job, run):
                which = " ".join(str(part) for part in (job.year, job.estimator) if part)
                missing.setdefault(job.notebook.name, []).append(which)
    return [f"{name} ({', '.join(runs)})" if any(runs) else name for name, runs in missing.items()]


def bring_up_to_date(job: Job, backend: Backend, wait: bool) -> Run | None:
    """Run the job unless that is done. None if another process has it, and this does not `wait`."""
    try:
        held = lock(job.executed_path).acquire(blocking=wait)
    except Timeout:
        return None
    with held:
        stored = last_run(job)
        is_usable = (
            stored
            and not stored.error
            and stored.listed == job.study.lists(job.year, job.estimator)
        )
        if is_usable and is_current(job, stored):
            return stored
        return _execute(job, backend, stored)


def _execute(job: Job, backend: Backend, earlier: Run | None) -> Run:
    """Store the executed notebook, even if it fails."""
    study, source = job.study, _source(job)
    environment = {FOLDER_VARIABLE: os.environ.get(FOLDER_VARIABLE, "")}
    environment[ESTIMATOR_VARIABLE] = job.estimator or ""
    executed, error, journal = backend.run(
        Task(job.notebook.for_batch(study), job.parameters, os.getcwd(), environment)
    )
    written = journal["records"]
    # A file that was edited and then put back may look the same, but the notebook saw it otherwise.
    as_loaded = journal["loaded"].get(str(study.path), study.provenance.identity)
    if study.provenance.has_changed() or as_loaded != study.provenance.identity:
        study.results.retire(written)
        raise InputError(
            f"{study.path.name} or one of its files changed during the run. Run it again: "
            "whatever still holds is kept."
        )
    # What this run did not write came from the notebook as it was before.
    its_own = {
        record.name
        for record in study.results.current()
        if job.would_record(record.analysis, record.year, record.estimator)
        or (earlier is not None and earlier.records.get(record.name) == record.digest)
    }
    kept = {} if error else written
    study.results.retire((its_own | written.keys()) - kept.keys())
    is_listed = study.lists(job.year, job.estimator)
    run = Run(_inputs(job), source, journal["read"], kept, error, is_listed, list(journal["fits"]))
    executed.metadata["mobex"] = run._asdict()
    write_text(job.executed_path, nbformat.writes(executed))
    return run
