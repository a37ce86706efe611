"""A progress bar for someone who is watching, which leaves nothing behind."""

import io
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

# What is being fitted, as the bar should name it.
task = ContextVar("task", default="Sampling")
LOOK = "{desc}: {percentage:3.0f}%|{bar:20}| {remaining} left"
# Shorter waits get no bar.
DELAY_SECONDS = 0.7


class Bar(tqdm):
    """Only threads share it. tqdm's own lock would start a process to track a semaphore."""


Bar.set_lock(threading.RLock())


def watched_shell() -> Any:
    """The IPython shell, if a person is running the cell. Batch clients allow no input."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    request = getattr(shell, "parent_header", None) or {}
    return shell if request.get("content", {}).get("allow_stdin") else None


class _CellLine(io.TextIOBase):
    """One line of a cell's output, rewritten in place. A widget would outlive its kernel."""

    encoding = "utf-8"
    _handle: Any = None

    def write(self, text: str) -> int:
        from IPython.display import display

        line = {"text/plain": text.strip()}
        if self._handle is not None:
            self._handle.update(line if text.strip() else {}, raw=True)
        elif text.strip():
            self._handle = display(line, raw=True, display_id=True)
        return len(text)


@contextmanager
def progress_bar(total: int, done: int = 0) -> Iterator[Bar]:
    """In JupyterLab or a terminal. In batch runs and logs it writes nothing."""
    in_cell = watched_shell() is not None
    with Bar(
        desc=task.get(),
        total=total,
        initial=done,
        file=_CellLine() if in_cell else sys.stderr,
        disable=not (in_cell or sys.stderr.isatty()),
        bar_format=LOOK,
        delay=DELAY_SECONDS,
        mininterval=0.3,
        smoothing=0.1,
        leave=False,
    ) as bar:
        yield bar
