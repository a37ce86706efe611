"""Running one job with papermill, in a kernel process of its own."""

import copy
import os
import sys
import tempfile
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakSet

import nbformat
import papermill
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from nbformat import NotebookNode

from mobex.digests import file_digest
from mobex.workbook.jobs import Job
from mobex.workbook.storage import write_text

# The jobs already fill the cores, and one thread also fixes the order of floating-point sums.
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class Kernel(AsyncKernelManager):
    """A kernel of this very interpreter, whichever ones Jupyter has registered."""

    started: ClassVar[WeakSet["Kernel"]] = WeakSet()

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._sockets = tempfile.TemporaryDirectory(prefix="mobex-")
        if os.name == "posix":
            # Sockets in a private folder: parallel kernels would race for TCP ports.
            self.transport, self.ip = "ipc", os.path.join(self._sockets.name, "kernel")
        self.started.add(self)

    @property
    def kernel_spec(self) -> KernelSpec:
        launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        # Jupyter interrupts a kernel to shut it down, which the kernel would log as an error.
        launch.append("--IPKernelApp.log_level=CRITICAL")
        return KernelSpec(argv=launch, env=ONE_THREAD, language="python", display_name="Python")

    @classmethod
    def kill_all(cls) -> None:
        for kernel in list(cls.started):
            if process := getattr(kernel.provisioner, "process", None):
                process.kill()


def _record_digest(job: Job) -> str | None:
    return file_digest(job.record_path) if job.record_path.exists() else None


def execute(job: Job) -> NotebookNode:
    """Run the job and store the executed notebook, even if it fails."""
    key, error = job.key(), ""
    with tempfile.TemporaryDirectory(prefix="mobex-") as folder:
        scratch = Path(folder, "run.ipynb")
        nbformat.write(job.notebook.content, scratch)
        try:
            papermill.execute_notebook(
                copy.deepcopy(job.notebook.content),
                scratch,
                job.parameters,
                kernel_name="python3",
                language="python",
                kernel_manager_class=Kernel,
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
    executed.metadata.pop("jupytext", None)
    executed.metadata["mobex"] = {"key": key, "record": _record_digest(job), "error": error}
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
        if (run.get("key"), run.get("record")) == (job.key(), _record_digest(job))
        else None
    )


def failure(executed: NotebookNode) -> str:
    """Why a run failed, or nothing if it did not."""
    return executed.metadata["mobex"]["error"]
