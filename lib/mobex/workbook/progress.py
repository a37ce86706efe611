"""What a batch run is doing, and how long it has left."""

import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from statistics import median

from mobex.base.progress import Bar
from mobex.study.study import Study
from mobex.workbook import notebooks
from mobex.workbook.jobs import Job

# Until one of its kind has run, a job is taken to last this many times the usual quick one: if it
# makes a slow estimator's fits or is marked slow, and if it is the summary.
SLOW, SUMMARY = 30, 6
BAR = "{desc}: {n_fmt}/{total_fmt} notebooks in {elapsed}{postfix}"


def _kind(job: Job) -> tuple[str, str | None]:
    return job.notebook.name, job.estimator


def _weight(job: Job) -> int:
    if job.is_slow and not job.notebook.reads:
        return SLOW
    return SUMMARY if job.notebook.name == notebooks.SUMMARY else 1


class Progress:
    """Notebooks differ tenfold in length, so each is expected to take as long as its own kind."""

    def __init__(self, study: Study, jobs: Iterable[Job], capacity: int) -> None:
        self._capacity = capacity
        self._study, self._left = study, {job.name: job for job in jobs}
        self._running: dict[str, float] = {}
        self._seconds = defaultdict[tuple[str, str | None], list[float]](list)
        self._per_quick_job: list[float] = []
        self._guard = threading.RLock()  # An interim report has a thread of its own.
        self._bar = Bar(total=len(self._left), desc=study.name, bar_format=BAR)
        self._shown = 0.0

    def expect(self, jobs: Iterable[Job]) -> None:
        with self._guard:
            self._left |= {job.name: job for job in jobs}
            self._bar.total = self._bar.n + len(self._left)

    def start(self, job: Job) -> None:
        with self._guard:
            if job.name in self._left:
                self._running[job.name] = time.monotonic()

    def finish(self, job: Job, is_done: bool) -> None:
        with self._guard:
            if (start := self._running.pop(job.name, None)) is None or not is_done:
                return
            self._seconds[_kind(job)].append(seconds := time.monotonic() - start)
            if _weight(job) != SLOW:
                self._per_quick_job.append(seconds / _weight(job))
            if not job.is_early:
                del self._left[job.name]
                self._bar.n += 1

    def _seconds_left(self) -> float:
        work, now = 0.0, time.monotonic()
        for name, job in self._left.items():
            expected = median(
                self._seconds[_kind(job)] or [median(self._per_quick_job) * _weight(job)]
            )
            work += max(0.0, expected - (now - self._running.get(name, now)))
        return work / min(self._capacity, len(self._left))

    def refresh(self) -> None:
        with self._guard:
            # A log file gets a line now and then, and not one a second.
            if self._shown and not sys.stderr.isatty() and time.monotonic() < self._shown + 15:
                return
            parts = [f"running {', '.join(self._running)}"] if self._running else []
            if self._per_quick_job and self._left:
                parts.insert(
                    0, f"about {Bar.format_interval(round(self._seconds_left(), -1))} left"
                )
            self._bar.set_postfix_str("; ".join(parts))
            self._shown = time.monotonic()

    def announce_report(self) -> None:
        path = self._study.out / "report" / "index.html"
        self._bar.write(f"A first answer, which fills in as the checks run: {path}", sys.stderr)

    def close(self) -> None:
        self._bar.set_postfix_str("", refresh=False)
        self._bar.close()
