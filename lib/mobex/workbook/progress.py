"""What a batch run is doing, and how long it has left."""

import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from tqdm import tqdm

from mobex.study.study import Study
from mobex.workbook.jobs import Job

# Until one of its kind has run, a slow job is taken to last this many times a quick one.
SLOWER = 3
BAR = "{desc}: {n_fmt}/{total_fmt} notebooks in {elapsed}{postfix}"


def _kind(job: Job) -> tuple[str, str | None]:
    return job.notebook.name, job.estimator


class Progress:
    """Notebooks differ tenfold in length, so each is expected to take as long as its own kind."""

    def __init__(self, study: Study, jobs: Iterable[Job]) -> None:
        self._study, self._left = study, {job.name: job for job in jobs}
        self._running: dict[str, float] = {}
        self._seconds = defaultdict[tuple[str, str | None], list[float]](list)
        self._per_quick_job: list[float] = []
        self._guard = threading.RLock()  # An interim report has a thread of its own.
        self._bar = tqdm(total=len(self._left), desc=study.name, bar_format=BAR)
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
            self._per_quick_job.append(seconds / (SLOWER if job.is_slow else 1))
            if not job.is_early:
                del self._left[job.name]
                self._bar.n += 1

    def _seconds_left(self) -> float:
        work, now = 0.0, time.monotonic()
        for name, job in self._left.items():
            usual = fmean(self._per_quick_job) * (SLOWER if job.is_slow else 1)
            expected = min(self._seconds[_kind(job)] or [usual])
            work += max(0.0, expected - (now - self._running.get(name, now)))
        return work / max(len(self._running), 1)

    def refresh(self) -> None:
        with self._guard:
            # A log file gets a line now and then, and not one a second.
            if self._shown and not sys.stderr.isatty() and time.monotonic() < self._shown + 15:
                return
            parts = [f"running {', '.join(self._running)}"] if self._running else []
            # The first few include compiling, and would mislead.
            if len(self._per_quick_job) >= 5 and self._left:
                parts.insert(
                    0, f"about {tqdm.format_interval(round(self._seconds_left(), -1))} left"
                )
            self._bar.set_postfix_str("; ".join(parts))
            self._shown = time.monotonic()

    def announce_report(self) -> None:
        path = self._study.out / "report" / "index.html"
        self._bar.write(f"A first answer, which fills in as the checks run: {path}", sys.stderr)

    def close(self) -> None:
        self._bar.set_postfix_str("", refresh=False)
        self._bar.close()
