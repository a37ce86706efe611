"""Stored runs: each job's executed notebook, and whether it is still current."""

import json
import os
from pathlib import Path

import nbformat
from filelock import Timeout
from nbformat import NotebookNode

from mobex.display import RECORD
from mobex.errors import InputError
from mobex.study.downloads import FOLDER_VARIABLE
from mobex.workbook.backends import Backend
from mobex.workbook.execution import Task
from mobex.workbook.jobs import Job
from mobex.workbook.storage import lock, write_text


def bring_up_to_date(job: Job, backend: Backend, wait: bool) -> NotebookNode | None:
    """Run the job unless that is done. None if another process has it, and this does not `wait`."""
    try:
        held = lock(job.executed_path).acquire(blocking=wait)
    except Timeout:
        return None
    with held:
        stored = last_run(job)
        if stored is not None and is_current(job, stored) and not failure(stored):
            return stored
        return _execute(job, backend, stored)


def _execute(job: Job, backend: Backend, earlier: NotebookNode | None) -> NotebookNode:
    """Store the executed notebook, even if it fails."""
    environment = {FOLDER_VARIABLE: os.environ.get(FOLDER_VARIABLE, "")}
    key, task = job.key(), Task(job.notebook.content, job.parameters, os.getcwd(), environment)
    before = _stamps(job)
    executed, error = backend.run(task)
    if job.study.has_changed():
        raise InputError(
            f"{job.study.path.name} or one of its files changed during the run. Run it again: "
            "whatever still holds is kept."
        )
    outputs = (output for cell in executed.cells for output in cell.get("outputs", []))
    written = {output.data[RECORD] for output in outputs if RECORD in output.get("data", {})}
    # A cell may have cleared its outputs.
    written |= {name for name, _ in _stamps(job).items() - before.items()}
    results, kept = job.study.results, set() if error else written
    # What this run did not write came from the notebook as it was before.
    names = {*before, *written, *_still_its_own(job, earlier)}
    results.retire(results.folder / name for name in names - kept)
    digests = {name: results.digest_of(name) for name in sorted(kept)}
    executed.metadata["mobex"] = {"key": key, "records": digests, "error": error}
    write_text(job.executed_path, nbformat.writes(executed))
    return executed


def _still_its_own(job: Job, earlier: NotebookNode | None) -> list[str]:
    """Of an earlier run's records, those that no other notebook has written since."""
    if earlier is None:
        return []
    ran = job.executed_path.stat().st_mtime_ns
    paths = filter(Path.exists, (job.study.results.folder / name for name in records(earlier)))
    return [path.name for path in paths if path.stat().st_mtime_ns <= ran]


def _stamps(job: Job) -> dict[str, int]:
    return {path.name: path.stat().st_mtime_ns for path in job.namesakes()}


def last_run(job: Job) -> NotebookNode | None:
    """The job's executed notebook, if there is a whole one."""
    try:
        executed = nbformat.v4.to_notebook_json(json.loads(job.executed_path.read_bytes()))
        records(executed)
    except (OSError, ValueError, KeyError, AttributeError):
        return None
    return executed


def is_current(job: Job, executed: NotebookNode) -> bool:
    """Whether neither its inputs nor its records have changed since."""
    return executed.metadata["mobex"]["key"] == job.key() and all(
        job.study.results.digest_of(name) == digest for name, digest in records(executed).items()
    )


def records(executed: NotebookNode) -> dict[str, str | None]:
    """The files that a run recorded, each with its hash."""
    return executed.metadata["mobex"]["records"]


def failure(executed: NotebookNode) -> str:
    """Why a run failed, or nothing if it did not."""
    return executed.metadata["mobex"]["error"]
