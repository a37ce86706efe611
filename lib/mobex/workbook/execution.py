"""Running one notebook with papermill. It needs no study, so it can happen on any machine."""

import copy
from pathlib import Path
from typing import NamedTuple

import nbformat
import papermill
from nbformat import NotebookNode

from mobex.base.storage import scratch_folder
from mobex.study import journal
from mobex.workbook.kernels import KernelPool

CLEAN_SLATE = "clean-slate"
# What outlives the last notebook is mostly modules. Freezing spares every later collection those.
PRELUDE = """get_ipython().reset()
import gc, os
gc.collect(); gc.freeze()
os.chdir({folder!r}); os.environ.update({environment!r})
del gc, os"""


class Task(NamedTuple):
    notebook: NotebookNode
    parameters: dict[str, object]
    folder: str  # to work in
    environment: dict[str, str]


class Execution(NamedTuple):
    notebook: NotebookNode  # as far as it ran
    error: str  # why it failed, if it did
    journal: dict[str, dict[str, str]]


def run_task(task: Task, kernels: KernelPool) -> Execution:
    error, notebook = "", copy.deepcopy(task.notebook)
    with scratch_folder() as folder:
        scratch, journal_path = Path(folder, "run.ipynb"), Path(folder, "journal")
        environment = task.environment | {journal.FILE_VARIABLE: str(journal_path)}
        prelude = PRELUDE.format(folder=task.folder, environment=environment)
        notebook.cells.insert(
            0, nbformat.v4.new_code_cell(prelude, metadata={"tags": [CLEAN_SLATE]})
        )
        nbformat.write(task.notebook, scratch)
        try:
            with kernels.lend() as kernel:
                papermill.execute_notebook(
                    notebook,
                    scratch,
                    task.parameters,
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
        entries = journal.read(journal_path)
    executed.cells = [c for c in executed.cells if CLEAN_SLATE not in c.metadata.get("tags", [])]
    executed.metadata.pop("jupytext", None)
    return Execution(executed, error, entries)
