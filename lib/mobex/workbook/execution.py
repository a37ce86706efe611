"""Running one job with papermill."""

import copy
import os
import tempfile
from pathlib import Path

import nbformat
import papermill
from nbformat import NotebookNode

from mobex.workbook.jobs import Job
from mobex.workbook.kernels import KernelPool
from mobex.workbook.storage import write_text

CLEAN_SLATE = "clean-slate"


def execute(job: Job, kernels: KernelPool) -> NotebookNode:
    """Run the job and store the executed notebook, even if it fails."""
    key, error, notebook = job.key(), "", copy.deepcopy(job.notebook.content)
    forget = f"__import__('os').chdir({os.getcwd()!r}); get_ipython().reset()"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(forget, metadata={"tags": [CLEAN_SLATE]}))
    with tempfile.TemporaryDirectory(prefix="mobex-") as folder:
        scratch = Path(folder, "run.ipynb")
        nbformat.write(job.notebook.content, scratch)
        try:
            with kernels.lend() as kernel:
                papermill.execute_notebook(
                    notebook,
                    scratch,
                    job.parameters,
                    kernel_name="python3",
                    language="python",
                    km=kernel,
                    progress_bar=False,
                    request_save_on_cell_execute=False,
                    start_timeout=300,
                    store_widget_state=False,
                )
        except papermill.PapermillExecutionError as failure:
            error = f"{failure.ename}: {failure.evalue}"
        except RuntimeError as failure:
            error = f"The kernel stopped: {failure}"
        executed = nbformat.read(scratch, as_version=4)
    if error:
        # They came from the notebook as it was before.
        job.study.results.retire(job.records())
    executed.cells = [c for c in executed.cells if CLEAN_SLATE not in c.metadata.get("tags", [])]
    executed.metadata.pop("jupytext", None)
    executed.metadata["mobex"] = {"key": key, "record": job.record_digest(), "error": error}
    write_text(job.executed_path, nbformat.writes(executed))
    return executed


def stored_run(job: Job) -> NotebookNode | None:
    """The job's executed notebook, if neither its inputs nor its record have changed since."""
    try:
        executed = nbformat.from_dict(nbformat.reader.reads(job.executed_path.read_text("utf-8")))
    except (OSError, ValueError):
        return None
    run = executed.metadata.get("mobex", {})
    return (
        executed
        if (run.get("key"), run.get("record")) == (job.key(), job.record_digest())
        else None
    )


def failure(executed: NotebookNode) -> str:
    """Why a run failed, or nothing if it did not."""
    return executed.metadata["mobex"]["error"]
