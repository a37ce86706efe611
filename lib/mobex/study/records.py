"""Recorded results: one small JSON file for each analysis, year and estimator."""

import json
import math
import os
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from mobex.base.digests import digest
from mobex.base.errors import InputError
from mobex.core import effects
from mobex.core.caveats import Caveat, caveats_of, columns_for
from mobex.core.effects import COLUMNS, NUMBER_TYPES, Row
from mobex.study import doubts

FORMAT_VERSION = 2
# Beside the records: the stamps of those that were not current when effects.csv was last written.
OUTDATED = "outdated.txt"
# In place of a fingerprint, for a record that its notebook no longer makes.
RETIRED = "retired"


def record_name(analysis: str, year: int | None, estimator: str | None) -> str:
    return "-".join(str(part) for part in (analysis, year, estimator) if part is not None)


@dataclass(frozen=True, eq=False)
class Record:
    """The layout of a record's file. Version 1 lacks the fields that have defaults."""

    format_version: int
    analysis: str
    year: int | None
    estimator: str | None
    fingerprint: str  # of the inputs, the settings and the code that calculates
    simulated: bool
    listed: bool  # whether the study file listed this year and estimator, or they were extras
    rows: list[Row]
    years: list[int | None] | None = None  # the study's, if it is of no one year
    parameters: dict[str, Any] = field(default_factory=dict)
    read: dict[str, str] = field(default_factory=dict)  # a digest of each thing that it read
    trial: bool = False  # made while exploring, for a year or estimator that is not listed

    @property
    def name(self) -> str:
        return record_name(self.analysis, self.year, self.estimator)

    @property
    def holds_effects(self) -> bool:
        return self.rows[0].keys() >= set(COLUMNS)

    @property
    def stamp(self) -> str:
        """What it came from, which tells it from any other record that has had its name."""
        return f"{self.name} {digest(self.fingerprint, self.years, self.listed, self.read)}"

    @cached_property
    def digest(self) -> str:
        return digest(self.rows, self.parameters)


def stored_rows(frame: pd.DataFrame) -> list[Row]:
    """As plain values. Doubts are left out: they come from other records, and change with them."""
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    for row in rows:
        row |= {k: str(v) for k, v in row.items() if isinstance(v, float) and math.isinf(v)}
        if row.keys() >= set(COLUMNS):
            own = [caveat for caveat in caveats_of(row) if caveat.code not in doubts.CODES]
            row |= columns_for(own) | {"caveats": [vars(caveat) for caveat in own]}
    # Through JSON, so that dates and NumPy's types become plain values; floats stay exact.
    return json.loads(json.dumps(rows, default=str))


def frame_of(records: list[Record], found: doubts.Doubts) -> pd.DataFrame:
    """Their rows, with each estimate's own caveats and the doubts that bear on it."""
    rows = []
    for record in records:
        if not record.holds_effects:
            rows += record.rows
            continue
        for row in record.rows:
            if "caveats" in row:
                row = row | columns_for(Caveat(**entry) for entry in row["caveats"])
            # In version 1, all but the main effects have their doubts in the text already.
            is_due = record.format_version > 1 or record.analysis == doubts.YEARLY
            rows.append(doubts.joined(row, found) if is_due else row)
    frame = pd.DataFrame(rows)
    frame = frame.astype({name: kind for name, kind in NUMBER_TYPES.items() if name in frame})
    if len({record.estimator for record in records}) > 1 and set(COLUMNS) <= set(frame.columns):
        # A model that is added for one estimator is recorded by every estimator's job.
        frame = frame.drop_duplicates([*effects.KEY_COLUMNS, "estimate"], ignore_index=True)
    return frame


def doubts_among(records: list[Record]) -> doubts.Doubts:
    tables = (
        frame_of([r for r in records if r.analysis == name and r.holds_effects], {})
        for name in (doubts.CHECKS, doubts.YEARLY, doubts.PANELS)
    )
    checks = next(tables)
    if "role" not in checks:
        return {}
    return doubts.find(*(effects.combine([table]) for table in (checks, *tables)))


def read_record(path: Path) -> Record | None:
    """None if it is damaged or gone."""
    try:
        status = path.stat()
        return _parsed(path, (status.st_ino, status.st_mtime_ns, status.st_size))
    except FileNotFoundError:
        return None


@lru_cache(4096)
def _parsed(path: Path, version: tuple[int, ...]) -> Record | None:
    try:
        values = json.loads(path.read_bytes())
        if values["format_version"] <= FORMAT_VERSION:
            return Record(**values)
    except ValueError, KeyError, TypeError:
        return None
    raise InputError(f"{path} was written by a newer mobex. Upgrade to read it.")


class _Kind(NamedTuple):
    """Stored records of one kind get their doubts from the same others."""

    origin: str
    is_outdated: bool
    is_trial: bool
    years: tuple[int | None, ...]  # that they span, if they are of no one year

    def weighs(self, other: _Kind, year: int | None) -> bool:
        """Whether another record, of some year, can cast doubt on them."""
        return (
            other.origin == self.origin != RETIRED
            and (self.is_outdated or not other.is_outdated)
            and (self.is_trial or not other.is_trial)
            and (not self.years or year in (None, *self.years))
        )


def read_results(out: str | os.PathLike[str]) -> dict[str, pd.DataFrame]:
    """Everything recorded in an output folder, by analysis.

    A row is `outdated` if the study had changed since, by the last time that it was run. Neither
    such a row nor a `trial` is in effects.csv.
    """
    records = []
    for path in sorted(Path(out, "results").glob("*.json")):
        if (record := read_record(path)) is None:
            raise InputError(f"{path} is damaged. `mobex run` sets it aside, and makes it again.")
        records.append(record)
    if not records:
        raise InputError(f"{out} holds no recorded results.")
    listing = Path(out, "results", OUTDATED)
    outdated = listing.read_text("utf-8").splitlines() if listing.exists() else []

    def kind(record: Record) -> _Kind:
        # Version 1 cannot tell which of its records had the same inputs.
        is_old = record.format_version == 1 and record.fingerprint != RETIRED
        origin = "version 1" if is_old else record.fingerprint
        return _Kind(origin, record.stamp in outdated, record.trial, tuple(record.years or ()))

    kinds = {record: kind(record) for record in records}
    tables: dict[str, list[pd.DataFrame]] = {record.analysis: [] for record in records}
    for own in dict.fromkeys(kinds.values()):
        found = doubts_among([r for r in records if own.weighs(kinds[r], r.year)])
        alike = [record for record in records if kinds[record] == own]
        for name in dict.fromkeys(record.analysis for record in alike):
            rows = frame_of([r for r in alike if r.analysis == name], found)
            marks = {"outdated": own.is_outdated, "trial": own.is_trial}
            # A table of the user's own may have such a column already.
            tables[name].append(rows.assign(**{k: v for k, v in marks.items() if k not in rows}))
    return {name: pd.concat(parts, ignore_index=True) for name, parts in tables.items()}
