"""The kernel processes that notebooks run in."""

import os
import secrets
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from jupyter_client import AsyncKernelClient, AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec

from mobex.base.storage import scratch_folder

# The jobs already fill the cores, and one thread also fixes the order of floating-point sums.
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
# Or else glibc keeps a heap for each chain's thread, which no later fit can use.
ONE_HEAP = {"MALLOC_ARENA_MAX": "1"}
# Nor should it hand back every large array, only to fault the same pages in again.
ONE_HEAP |= {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}
# A process seldom gives memory back, so one that has grown past this makes way for a new one.
LARGEST_IDLE_BYTES = 1_500_000_000
KERNEL_MAIN = Path(__file__).with_name("kernel_main.py")


class Kernel(AsyncKernelManager):
    """A kernel of this very interpreter, whichever ones Jupyter has registered."""

    def __init__(self, number: int, folder: Path) -> None:
        # A manager deletes its files when it is collected, so its successor must have others.
        files = folder / secrets.token_hex(4)
        super().__init__(connection_file=f"{files}.json")
        self.number = number
        self._latest_client: AsyncKernelClient | None = None
        if os.name == "posix":
            # Sockets in a private folder: parallel kernels would race for TCP ports.
            self.transport, self.ip = "ipc", str(files)

    @property
    def kernel_spec(self) -> KernelSpec:
        launch = [sys.executable, str(KERNEL_MAIN), str(os.getpid()), "-f", "{connection_file}"]
        # Fits that share a PyTensor folder would wait for each other's lock.
        own_folder = f"compiledir_format=mobex-{self.number}-%(short_platform)s-%(python_version)s"
        flags = ",".join(filter(None, [os.environ.get("PYTENSOR_FLAGS"), own_folder]))
        environment = ONE_THREAD | ONE_HEAP | {"PYTENSOR_FLAGS": flags}
        return KernelSpec(argv=launch, env=environment, language="python", display_name="Python")

    def client(self, **settings: Any) -> Any:
        self._latest_client = super().client(**settings)
        return self._latest_client

    def disconnect(self) -> None:
        if self._latest_client is not None:
            self._latest_client.stop_channels()
            self._latest_client = None

    def is_bloated(self) -> bool:
        with suppress(psutil.Error, AttributeError):
            process = psutil.Process(self.provisioner.process.pid)  # type: ignore[union-attr]
            return process.memory_info().rss > LARGEST_IDLE_BYTES
        return False

    def kill(self) -> None:
        """End the process, and any that it has started."""
        process = getattr(self.provisioner, "process", None)
        if process is not None and process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, 9) if os.name == "posix" else process.kill()
            process.wait()

    def discard(self) -> None:
        """Kill it and close its sockets, for which the garbage collector would wait for ever."""
        self.kill()
        self.context.destroy(linger=0)


class KernelPool:
    """Kernels that serve one notebook after another, since importing takes longer than most do."""

    def __init__(self) -> None:
        self._folder = scratch_folder()
        self._kernels, self._free = list[Kernel](), list[int]()
        self._guard, self._closed = threading.Lock(), False

    @contextmanager
    def lend(self) -> Iterator[Kernel]:
        """A kernel, which starts on first use. One whose notebook fails is not used again."""
        with self._guard:
            if self._closed:
                raise InterruptedError
            if not self._free:
                self._free.append(len(self._kernels))
                self._kernels.append(Kernel(len(self._kernels), Path(self._folder.name)))
            number = self._free.pop()
        kernel = self._kernels[number]
        reusable = False
        try:
            yield kernel
            reusable = not kernel.is_bloated()
        except BaseException as error:
            if self._closed:
                # No fault of the notebook, whose earlier results must stay.
                raise InterruptedError from error
            raise
        finally:
            kernel.disconnect()
            if not reusable:
                kernel.discard()
                self._kernels[number] = Kernel(number, Path(self._folder.name))
            self._free.append(number)

    def close(self) -> None:
        with self._guard:
            self._closed, idle = True, set(self._free)
        for number, kernel in enumerate(self._kernels):
            # The sockets of a busy one belong to the thread that it is lent to.
            if number in idle:
                kernel.discard()
            else:
                kernel.kill()
