"""Where notebooks run: in kernels on this machine, or on a Dask cluster's workers."""

import copy
import itertools
import uuid
from collections import defaultdict
from functools import partial
from typing import Protocol

from mobex.base.digests import library_digest
from mobex.base.errors import InputError
from mobex.workbook.execution import Execution, Task, run_task
from mobex.workbook.kernels import KernelPool

# Each waiting job holds a thread and a lock file here.
MOST_IN_FLIGHT = 200


class Backend(Protocol):
    capacity: int  # how many notebooks it is handed at once

    def run(self, task: Task) -> Execution: ...

    def close(self) -> None: ...


class Local:
    def __init__(self, capacity: int) -> None:
        self.capacity, self._kernels = capacity, KernelPool()

    def run(self, task: Task) -> Execution:
        return run_task(task, self._kernels)

    def close(self) -> None:
        self._kernels.close()


_worker_pools: dict[str, KernelPool] = {}


def _worker_kernels(run: str) -> KernelPool:
    """Each run has its own on a worker, so that it can end them."""
    return _worker_pools.get(run) or _worker_pools.setdefault(run, KernelPool())


def _end_kernels(run: str) -> None:
    _worker_kernels(run).close()


def _on_worker(task: Task, library: str, run: str) -> Execution:
    if library != library_digest():
        raise InputError(
            "A worker has another mobex, or other package versions, than this command. Start the "
            "workers from the same environment."
        )
    return run_task(task, _worker_kernels(run))


class Cluster:
    """The workers share this machine's file system. Dask reruns a lost worker's notebook."""

    capacity = MOST_IN_FLIGHT

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("`--scheduler` needs Dask: pip install 'dask[distributed]'.") from None
        try:
            self._client = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
        self._name, self._turn = uuid.uuid4().hex, itertools.count()

    def run(self, task: Task) -> Execution:
        from distributed import KilledWorker

        key, priority = f"mobex-{uuid.uuid4().hex}", -next(self._turn)
        # Wrapped, since Dask would search a tuple for tasks and rebuild its dictionaries.
        call = partial(_on_worker, task, library_digest(), self._name)
        try:
            return self._client.submit(call, key=key, priority=priority).result()
        except KilledWorker:
            error = "KilledWorker: every worker that tried it died"
            return Execution(copy.deepcopy(task.notebook), error, defaultdict(dict))

    def close(self) -> None:
        if self._client.status == "running":
            self._client.run(_end_kernels, self._name, on_error="ignore")
        self._client.close()
