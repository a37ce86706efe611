"""Recorded results: one small JSON file for each analysis, year and estimator."""

import glob
import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from mobex import dissent
from mobex.digests import file_digest
from mobex.display import RECORD, as_csv, for_report
from mobex.effects import COLUMNS, KEY_COLUMNS
from mobex.errors import InputError
from mobex.workbook.storage import lock, write_json, write_text

if TYPE_CHECKING:
    from mobex.study.study import Study

FORMAT_VERSION = 1


def record_name(analysis: str, year: int | None, estimator: str | None) -> str:
    return "-".join(str(part) for part in (analysis, year, estimator) if part is not None)


@dataclass(frozen=True)
class Record:
    """The layout of a record's file."""

    format_version: int
    analysis: str
    year: int | None
    estimator: str | None
    fingerprint: str
    simulated: bool
    listed: bool  # whether the study file listed this year and estimator, or they were extras
    rows: list[dict[str, Any]]


def _read(path: Path) -> Record | None:
    """None if it is damaged."""
    try:
        values = json.loads(path.read_bytes())
        if values["format_version"] <= FORMAT_VERSION:
            return Record(**values)
    except (ValueError, KeyError, TypeError):
        return None
    raise InputError(f"{path} was written by a newer mobex. Upgrade to read it.")


def _records(out: Path) -> Iterator[Record]:
    for path in sorted((out / "results").glob("*.json")):
        if (record := _read(path)) is None:
            raise InputError(f"{path} is damaged. `mobex run` sets it aside, and makes it again.")
        yield record


def _frame(records: list[Record]) -> pd.DataFrame:
    frame = pd.DataFrame([row for record in records for row in record.rows])
    types = {"year": "Int64", "lag": "Int64"}
    types |= dict.fromkeys(["estimate", "lower", "upper", "sd", "ess", "r_hat"], "float64")
    return frame.astype({name: kind for name, kind in types.items() if name in frame})


def read_results(out: str | os.PathLike[str]) -> dict[str, pd.DataFrame]:
    """Everything recorded in an output folder, by analysis, whether or not it is still current."""
    if not Path(out, "results").is_dir():
        raise InputError(f"{out} holds no recorded results.")
    records = list(_records(Path(out)))
    analyses = dict.fromkeys(record.analysis for record in records)
    return {name: _frame([r for r in records if r.analysis == name]) for name in analyses}


class Results:
    """A study's records. One made from other inputs, settings or code is kept but not shown."""

    def __init__(self, study: "Study") -> None:
        self.study, self.folder = study, study.out / "results"

    def path(self, analysis: str, year: int | None, estimator: str | None) -> Path:
        return self.folder / f"{record_name(analysis, year, estimator)}.json"

    def named(self, analysis: str, year: int | None, estimator: str | None = None) -> set[Path]:
        """The files of an analysis, for one or all years and estimators."""
        name = glob.escape(record_name(analysis, year, estimator))
        patterns = [f"{name}.json"] + [f"{name}-*.json"] * (estimator is None)
        return {path for pattern in patterns for path in self.folder.glob(pattern)}

    def is_listed(self, year: int | None, estimator: str | None) -> bool:
        return year in (None, *self.study.years) and estimator in (None, *self.study.estimators)

    def _is_current(self, record: Record) -> bool:
        fingerprints = (self.study.fingerprint(record.year, on) for on in (False, True))
        return record.fingerprint in fingerprints and (
            not record.listed or self.is_listed(record.year, record.estimator)
        )

    def current(self) -> list[Record]:
        return list(filter(self._is_current, _records(self.study.out)))

    def digest_of(self, name: str) -> str | None:
        """A hash of one record's file, if that is there and current."""
        path = self.folder / name
        record = _read(path) if path.exists() else None
        return file_digest(path) if record and self._is_current(record) else None

    def table(self, analysis: str) -> pd.DataFrame:
        """One analysis's rows, over all years and estimators; empty if it has not run."""
        return self._table(self.current(), analysis)

    def _table(self, records: list[Record], analysis: str) -> pd.DataFrame:
        table = _frame([record for record in records if record.analysis == analysis])
        if analysis == "main_effects":
            # Joined here, since the notebooks may run in any order.
            return dissent.with_warnings(
                table,
                *(self._table(records, name) for name in ("robustness", "panel_differencing")),
            )
        return table

    def effects(self) -> pd.DataFrame:
        """Every estimate, as in effects.csv."""
        records = [record for record in self.current() if record.rows[0].keys() >= set(COLUMNS)]
        analyses = dict.fromkeys(record.analysis for record in records)
        tables = [self._table(records, name).filter(COLUMNS) for name in analyses]
        return pd.concat(tables or [pd.DataFrame(columns=COLUMNS)], ignore_index=True)

    def retire(self, paths: Iterable[Path]) -> None:
        """Keep some records, but no longer as current."""
        for path in filter(Path.exists, paths):
            write_json(path, json.loads(path.read_bytes()) | {"fingerprint": "retired"})

    def set_aside_damaged(self) -> None:
        for path in self.folder.glob("*.json"):
            if _read(path) is None:
                path.replace(path.with_suffix(".damaged"))

    def write_effects(self) -> None:
        path = self.study.out / "effects.csv"
        with lock(path):
            write_text(path, as_csv(self.effects()))

    def record(self, frame: pd.DataFrame, analysis: str | None = None) -> None:
        from IPython.display import publish_display_data

        if frame.empty:
            return
        if analysis is not None:
            frame = frame.assign(analysis=analysis)
        if "analysis" not in frame or not all(
            re.fullmatch(r"\w+", str(a)) for a in frame["analysis"]
        ):
            raise InputError("Name the analysis in one word: study.record(frame, 'my_analysis').")
        if set(COLUMNS) <= set(frame.columns) and frame.duplicated(KEY_COLUMNS).any():
            raise InputError(
                "Two estimates have the same labels. Tell them apart by a column such as "
                "`variant` or `policy`."
            )
        # Through JSON, so that dates and NumPy's types become plain values; floats stay exact.
        plain = frame.astype(object).where(frame.notna(), None).to_dict("records")
        grouped: dict[tuple[str, int | None, str | None], list[dict[str, Any]]] = {}
        for row in json.loads(json.dumps(plain, default=str)):
            year = None if row.get("year") is None else int(row["year"])
            grouped.setdefault((row["analysis"], year, row.get("estimator")), []).append(row)
        for (name, year, estimator), rows in grouped.items():
            record = Record(
                format_version=FORMAT_VERSION,
                analysis=name,
                year=year,
                estimator=estimator,
                fingerprint=self.study.fingerprint(year, self.study.used_policies),
                simulated=self.study.simulated,
                listed=self.is_listed(year, estimator),
                rows=rows,
            )
            write_json(path := self.path(name, year, estimator), vars(record))
            if for_report():
                # So the runner knows which notebook the record belongs to.
                publish_display_data({RECORD: path.name, "text/plain": ""})
        if not for_report():  # The runner does it once, for all its notebooks.
            self.write_effects()
