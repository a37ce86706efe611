"""The report while a long run is still going."""

import math
import time
from collections.abc import Callable

from mobex.workbook.progress import Progress

# In multiples of the time that writing the report took.
BETWEEN_REPORTS = 6


class Interim:
    """Writes the report first, and then again whenever that is a small part of the time spent."""

    def __init__(self, publish: Callable[[], object], progress: Progress) -> None:
        self._publish, self._progress, self._next, self.count = publish, progress, 0.0, 0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next

    def start(self) -> Callable[[], None]:
        self._next, self.count = math.inf, self.count + 1
        return self._run

    def _run(self) -> None:
        start = time.monotonic()
        self._publish()
        if self.count == 1:
            self._progress.announce_report()
        self._next = time.monotonic() + BETWEEN_REPORTS * (time.monotonic() - start)
