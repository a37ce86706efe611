"""Running one notebook with papermill. It needs no study, so it can happen on any machine."""

import copy
import tempfile
from pathlib import Path
from typing import NamedTuple

import nbformat
import papermill
from nbformat import NotebookNode

from mobex.workbook.kernels import KernelPool

CLEAN_SLATE = "clean-slate"


class Task(NamedTuple):
    notebook: NotebookNode
    parameters: dict[str, object]
    folder: str  # to work in
    environment: dict[str, str]


def run_task(task: Task, kernels: KernelPool) -> tuple[NotebookNode, str]:
    """The notebook as far as it ran, and why it failed, if it did."""
    error, notebook = "", copy.deepcopy(task.notebook)
    prelude = (
        f"import os; os.chdir({task.folder!r}); os.environ.update({task.environment!r}); "
        "get_ipython().reset()"
    )
    notebook.cells.insert(0, nbformat.v4.new_code_cell(prelude, metadata={"tags": [CLEAN_SLATE]}))
    with tempfile.TemporaryDirectory(prefix="mobex-") as folder:
        scratch = Path(folder, "run.ipynb")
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
    executed.cells = [c for c in executed.cells if CLEAN_SLATE not in c.metadata.get("tags", [])]
    executed.metadata.pop("jupytext", None)
    return executed, error
