"""The kernel processes that notebooks run in."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from jupyter_client import AsyncKernelClient, AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec

from mobex.display import REPORT_VARIABLE

# The jobs already fill the cores, and one thread also fixes the order of floating-point sums.
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class Kernel(AsyncKernelManager):
    """A kernel of this very interpreter, whichever ones Jupyter has registered."""

    def __init__(self, number: int, folder: Path) -> None:
        super().__init__(connection_file=str(folder / f"{number}.json"))
        self.number = number
        self._latest_client: AsyncKernelClient | None = None
        if os.name == "posix":
            # Sockets in a private folder: parallel kernels would race for TCP ports.
            self.transport, self.ip = "ipc", str(folder / str(number))

    @property
    def kernel_spec(self) -> KernelSpec:
        launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        # Fits that share a PyTensor folder would wait for each other's lock.
        own_folder = f"compiledir_format=mobex-{self.number}-%(short_platform)s-%(python_version)s"
        flags = ",".join(filter(None, [os.environ.get("PYTENSOR_FLAGS"), own_folder]))
        environment = ONE_THREAD | {"PYTENSOR_FLAGS": flags, REPORT_VARIABLE: "1"}
        return KernelSpec(argv=launch, env=environment, language="python", display_name="Python")

    def client(self, **settings: Any) -> Any:
        self._latest_client = super().client(**settings)
        return self._latest_client

    def disconnect(self) -> None:
        if self._latest_client is not None:
            self._latest_client.stop_channels()
            self._latest_client = None

    def kill(self) -> None:
        """End the process, and any that it has started."""
        process = getattr(self.provisioner, "process", None)
        if process is not None and process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, 9) if os.name == "posix" else process.kill()
            process.wait()


class KernelPool:
    """Kernels that serve one notebook after another, since importing takes longer than most do."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._folder = tempfile.TemporaryDirectory(prefix="mobex-")
        self._kernels = [Kernel(number, Path(self._folder.name)) for number in range(size)]
        self._free: SimpleQueue[int] = SimpleQueue()
        for number in range(size):
            self._free.put(number)

    @contextmanager
    def lend(self) -> Iterator[Kernel]:
        """A kernel, which starts on first use. One whose notebook fails is not used again."""
        number = self._free.get()
        kernel = self._kernels[number]
        try:
            yield kernel
        except BaseException:
            kernel.kill()
            self._kernels[number] = Kernel(number, Path(self._folder.name))
            raise
        finally:
            kernel.disconnect()
            self._free.put(number)

    def close(self) -> None:
        for kernel in self._kernels:
            kernel.kill()
