"""A study's current results. One made from other inputs, settings or code is kept but not shown."""

from __future__ import annotations

import dataclasses
import json
import re
import threading
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from mobex.base.digests import digest
from mobex.base.errors import InputError
from mobex.base.output import as_csv, inert_cell
from mobex.base.storage import atomically, lock, write_json, write_text
from mobex.core import effects
from mobex.core.caveats import Caveat
from mobex.core.effects import COLUMNS, KEY_COLUMNS, Row
from mobex.estimators import REGISTRY
from mobex.study import doubts, folder, journal, records
from mobex.study.records import FORMAT_VERSION, OUTDATED, RETIRED, Record, read_record

if TYPE_CHECKING:
    from mobex.study.study import Study


class _Snapshot:
    """The records as they stand, and what follows from them.

    A result depends on the answers to the questions that were asked before it was made: `policies`,
    `years`, `last year`, `table NAME YEAR` and `doubts YEAR`.
    """

    def __init__(self, study: Study, stored: list[Record]) -> None:
        self.study, self.stored = study, stored
        self._is_current: dict[Record, bool] = {}
        self._answers: dict[str, str] = {}
        self._doubts: dict[tuple[int | None, bool], doubts.Doubts] = {}

    def is_current(self, record: Record) -> bool:
        if record not in self._is_current:
            # Records that read each other in a ring can never all be current.
            self._is_current[record] = False
            study = self.study
            self._is_current[record] = (
                record.fingerprint == study.provenance.fingerprint
                and record.years in (None, study.years)
                and (not record.listed or study.lists(record.year, record.estimator))
                and all(self.answer(asked) == then for asked, then in record.read.items())
            )
        return self._is_current[record]

    def bearing_on(
        self, year: int | None, analysis: str, with_trials: bool = False
    ) -> list[Record]:
        """The current records of one year, or of the study's; and those of no one year."""
        wanted = (None, *self.study.years) if year is None else (None, year)
        own = [r for r in self.stored if r.analysis == analysis and self.is_current(r)]
        return [
            r for r in own if r.year in wanted and (not r.trial or (with_trials and r.year == year))
        ]

    def doubts(self, year: int | None, with_trials: bool = False) -> doubts.Doubts:
        if (year, with_trials) not in self._doubts:
            names = (doubts.CHECKS, doubts.YEARLY, doubts.PANELS)
            own = [r for name in names for r in self.bearing_on(year, name, with_trials)]
            self._doubts[year, with_trials] = records.doubts_among(own)
        return self._doubts[year, with_trials]

    def answer(self, question: str) -> str:
        if question not in self._answers:
            self._answers[question] = digest(self._answer(*question.split()))
        return self._answers[question]

    def _answer(self, kind: str, *details: str) -> object:
        if kind == "policies":
            return self.study.provenance.of_policies
        if kind == "years":
            return self.study.years
        if kind == "last":
            return self.study.years[-1]
        year = None if details[-1] == "None" else int(details[-1])
        if kind == "table":
            return [record.digest for record in self.bearing_on(year, details[0])]
        return [(key, list(map(vars, own))) for key, own in self.doubts(year).items()]


class Results:
    def __init__(self, study: Study) -> None:
        self.study, self.folder = study, study.out / "results"
        self.is_exploring = False  # set where a person, and not a batch, runs the notebooks
        self._read: dict[str, str] = {}
        self._latest = _Snapshot(study, [])
        self._guard = threading.RLock()  # A batch asks from several threads.

    @property
    def _now(self) -> _Snapshot:
        stored = [r for path in sorted(self.folder.glob("*.json")) if (r := read_record(path))]
        if stored != self._latest.stored:
            self._latest = _Snapshot(self.study, stored)
        return self._latest

    def depend_on(self, question: str, only_shown: bool = False) -> None:
        """The page is current only while its answer stands; so is what is recorded from here on."""
        with self._guard:
            answer = self._now.answer(question)
        journal.note("read", question, answer)
        if not only_shown:
            self._read[question] = answer

    def still_hold(self, read: dict[str, str], written: dict[str, str]) -> bool:
        """Whether some answers, and some records by name, are still as their digests say."""
        with self._guard:
            now = self._now
            shared = (r for r in now.stored if r.name in written and not r.trial)
            own = {r.name: r.digest for r in shared if now.is_current(r)}
            return own == written and all(now.answer(q) == then for q, then in read.items())

    def current(self) -> list[Record]:
        """But for trials."""
        with self._guard:
            now = self._now
            return [record for record in now.stored if now.is_current(record) and not record.trial]

    def other_years(self) -> list[int]:
        """Those that have results although the study does not list them."""
        return sorted({r.year for r in self.current() if r.year and r.year not in self.study.years})

    def doubts(self, year: int | None, exposures: str) -> tuple[Caveat, ...]:
        """What the recorded checks say against the estimates of a year."""
        self.depend_on(f"doubts {year}")
        return self._now.doubts(year, self.is_exploring).get((year, exposures), ())

    def table(
        self, analysis: str, year: int | None = None, only_shown: bool = False
    ) -> pd.DataFrame:
        """An analysis's rows for the study's years, or for one; empty if it has not run.

        If they are `only_shown`, nothing that is recorded afterwards depends on them.
        """
        self.depend_on(f"table {analysis} {year}", only_shown)
        self.depend_on(f"doubts {year}")
        now, with_trials = self._now, self.is_exploring
        own = now.bearing_on(year, analysis, with_trials)
        return records.frame_of(own, now.doubts(year, with_trials))

    def estimates(
        self, analysis: str, year: int | None = None, only_shown: bool = False
    ) -> pd.DataFrame:
        """`table` for effects: by year, and in the study's order of estimators."""
        rows = effects.combine([self.table(analysis, year, only_shown)])
        order = list(dict.fromkeys([*self.study.estimators, *rows["estimator"]]))
        rank = rows["estimator"].map(order.index)
        return rows.assign(rank_=rank).sort_values(["year", "rank_"]).drop(columns="rank_")

    def effects(self) -> pd.DataFrame:
        """Every estimate, as in effects.csv."""
        now, own = self._now, [record for record in self.current() if record.holds_effects]
        found = dict(now.doubts(None))
        for year in {record.year for record in own} - {None, *self.study.years}:
            found |= {key: own for key, own in now.doubts(year).items() if key[0] == year}
        tables = [
            records.frame_of([r for r in own if r.analysis == name], found).filter(COLUMNS)
            for name in dict.fromkeys(record.analysis for record in own)
        ]
        return pd.concat(tables or [pd.DataFrame(columns=COLUMNS)], ignore_index=True)

    def write_effects(self) -> None:
        path = self.study.out / "effects.csv"
        with lock(path):
            write_text(path, as_csv(self.effects()))
            with self._guard:
                now = self._now
                stamps = [record.stamp for record in now.stored if not now.is_current(record)]
            write_text(self.folder / OUTDATED, "\n".join(stamps))

    def write_exposures(self, areas: pd.DataFrame) -> None:
        """Beside the report and not in it, since it names every area."""
        folder.claim(self.study)
        inert = {name: areas[name].map(cache(inert_cell)) for name in ("unit", "exposure")}
        # A national study has millions of rows, which pandas writes ten times more slowly.
        table = pa.Table.from_pandas(areas.assign(**inert), preserve_index=False)
        with atomically(self.study.out / folder.BY_AREA) as scratch:
            csv.write_csv(table, scratch)

    def retire(self, names: Iterable[str]) -> None:
        """Keep some records, but no longer as current."""
        for path in (self.folder / f"{name}.json" for name in names):
            if (
                record := read_record(path)
            ) and record.fingerprint == self.study.provenance.fingerprint:
                write_json(path, json.loads(path.read_bytes()) | {"fingerprint": RETIRED})

    def set_aside_damaged(self) -> None:
        for path in self.folder.glob("*.json"):
            if read_record(path) is None:
                path.replace(path.with_suffix(".damaged"))

    def record(self, frame: pd.DataFrame, analysis: str | None, parameters: dict[str, Any]) -> None:
        if frame.empty:
            return
        if analysis is not None:
            frame = frame.assign(analysis=analysis)
        if "analysis" not in frame or not all(
            re.fullmatch(r"\w+", str(a)) for a in frame["analysis"]
        ):
            raise InputError("Name the analysis in one word: study.record(frame, 'my_analysis').")
        if set(COLUMNS) <= set(frame.columns) and frame.duplicated(KEY_COLUMNS).any():
            raise InputError(effects.SAME_LABELS)
        if self.is_exploring and self.study.provenance.says_otherwise():
            raise InputError(
                f"{self.study.path.name} or one of its files has changed since this notebook "
                "opened it, so nothing is recorded. Run the notebook again from its first cell."
            )
        folder.claim(self.study)
        grouped: dict[tuple[str, int | None, str | None], list[Row]] = {}
        for row in records.stored_rows(frame):
            year = None if row.get("year") is None else int(row["year"])
            estimator = row.get("estimator") and (journal.batch_estimator() or row["estimator"])
            grouped.setdefault((row["analysis"], year, estimator), []).append(row)
        for labels, rows in grouped.items():
            record = self._record_of(*labels, rows, json.loads(json.dumps(parameters, default=str)))
            fields = {part.name: getattr(record, part.name) for part in dataclasses.fields(record)}
            write_json(self.folder / f"{record.name}.json", fields)
            journal.note("records", record.name, record.digest)
        if not journal.in_batch():  # There it is written once, for all the jobs.
            self.write_effects()

    def _is_trial(self, analysis: str, year: int | None, estimator: str | None) -> bool:
        is_listed = self.study.lists(year, estimator if estimator in REGISTRY else None)
        if is_listed or not self.is_exploring:
            return False
        # A batch shares extras too, as under `--year`, and exploring must not withdraw them.
        name = records.record_name(analysis, year, estimator)
        return not any(record.name == name for record in self.current())

    def _record_of(
        self,
        analysis: str,
        year: int | None,
        estimator: str | None,
        rows: list[Row],
        parameters: dict[str, Any],
    ) -> Record:
        study = self.study
        # Doubts are joined on reading, and nothing depends on its own earlier version.
        passed_over = ("doubts ", f"table {analysis} ")
        return Record(
            format_version=FORMAT_VERSION,
            analysis=analysis,
            year=year,
            estimator=estimator,
            fingerprint=study.provenance.fingerprint,
            simulated=study.simulated,
            listed=study.lists(year, estimator),
            rows=rows,
            years=study.years if year is None else None,
            parameters=parameters,
            read={q: then for q, then in self._read.items() if not q.startswith(passed_over)},
            trial=self._is_trial(analysis, year, estimator),
        )
