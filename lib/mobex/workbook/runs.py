"""Stored runs: each job's executed notebook, and whether it is still current."""

import json
import os

import nbformat
from nbformat import NotebookNode

from mobex.study.downloads import FOLDER_VARIABLE
from mobex.workbook.backends import Backend
from mobex.workbook.execution import Task
from mobex.workbook.jobs import Job
from mobex.workbook.storage import lock, write_text


def bring_up_to_date(job: Job, backend: Backend) -> str:
    """Run the job unless that is done, or another process is doing it. Returns any failure."""
    with lock(job.executed_path):
        stored = stored_run(job)
        return "" if stored is not None and not failure(stored) else execute(job, backend)


def execute(job: Job, backend: Backend) -> str:
    """Store the executed notebook, even if it fails."""
    environment = {FOLDER_VARIABLE: os.environ.get(FOLDER_VARIABLE, "")}
    key, task = job.key(), Task(job.notebook.content, job.parameters, os.getcwd(), environment)
    before = {path: path.stat().st_mtime_ns for path in job.records()}
    executed, error = backend.run(task)
    # What this run did not write came from the notebook as it was before.
    stale = [p for p in job.records() if error or before.get(p) == p.stat().st_mtime_ns]
    job.study.results.retire(stale)
    executed.metadata["mobex"] = {"key": key, "record": job.record_digest(), "error": error}
    write_text(job.executed_path, nbformat.writes(executed))
    return error


def stored_run(job: Job) -> NotebookNode | None:
    """The job's executed notebook, if neither its inputs nor its records have changed since."""
    try:
        executed = nbformat.v4.to_notebook_json(json.loads(job.executed_path.read_bytes()))
        run = executed.metadata["mobex"]
    except (OSError, ValueError, KeyError, AttributeError):
        return None
    return executed if (run["key"], run["record"]) == (job.key(), job.record_digest()) else None


def failure(executed: NotebookNode) -> str:
    """Why a run failed, or nothing if it did not."""
    return executed.metadata["mobex"]["error"]
