"""What one file holds of the columns that a study uses."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from mobex.base.errors import InputError, unknown
from mobex.inputs.faults import Faults
from mobex.inputs.file_schema import IdColumns, Table
from mobex.inputs.marks import comparable
from mobex.inputs.notes import Note
from mobex.inputs.schema import Columns
from mobex.inputs.source import Source
from mobex.inputs.tables import wonder
from mobex.inputs.tables.repeats import Causes, why_repeated
from mobex.inputs.tables.strata import strata_of

# How a column is read, and how it is merged when several rows become one area.
Kind = Literal[
    "label", "category", "count", "rate", "outcome", "error", "share", "number", "covariate"
]
KEYS = ["unit", "year", "stratum"]
EQUAL = "equal"


@dataclass(frozen=True)
class Piece:
    """Part of one column. `rows` has `unit` and `value`, and maybe `year`, `stratum`, `weight`."""

    name: str
    file: str
    rows: pd.DataFrame
    fill: str | None = None
    kind: Kind = "number"
    is_marked: bool = False  # whether its file says that small counts are suppressed
    years_pooled: float = 1  # how many years its file says that each row is summed over
    is_renamed: bool = False  # whether its table gives this header another name too
    is_averaged: bool = False  # whether rows with different values have been averaged

    @property
    def keys(self) -> list[str]:
        return [key for key in KEYS if key in self.rows]


@dataclass(frozen=True)
class Contents:
    name: str
    ids: pd.Series  # each once
    headers: list[str]
    pieces: list[Piece]
    notes: list[Note] = field(default_factory=list)


def _headers(source: Source, pattern: str) -> dict[int | None, str]:
    """The column of that name or, for a name with {year}, the column of each year."""
    if "{year}" not in pattern:
        return {None: pattern} if pattern in source else {}
    wide = re.compile(re.escape(comparable(pattern)).replace(r"\{year\}", r"(\d{4})"))
    matches = ((wide.fullmatch(comparable(header)), header) for header in source.frame.columns)
    return {int(match[1]): header for match, header in matches if match}


def headers_in(
    source: Source, entry: Table, kinds: Mapping[str, Kind]
) -> dict[str, dict[int | None, str]]:
    """For each of the study's columns that this table supplies: its headers, by year."""
    ignored = set(map(comparable, entry.ignore))
    patterns = {name: entry.columns.get(name, name) for name in kinds}
    found = {n: _headers(source, p) for n, p in patterns.items() if comparable(p) not in ignored}
    return {name: headers for name, headers in found.items() if headers}


def _values(source: Source, header: str, kind: Kind) -> pd.Series:
    of_text = {"label": source.labels, "category": source.categories, "covariate": source.covariate}
    if kind in of_text:
        return of_text[kind](header)
    values = source.numbers(header, negative=kind in ("outcome", "number"))
    if kind == "share":
        problem = "a share of time lies between 0 and 1. Divide a percentage by 100, with `derive`"
        source.refuse(values > 1, problem, header)
    return values


def _require_ids(source: Source, unit: IdColumns) -> None:
    if isinstance(unit, str) and unit not in source:
        raise InputError(
            f"{source.name}: {unknown('column', unit, source.frame.columns)} Give this table the "
            "header of its ids, as `unit: HEADER`."
        )


def _keys(
    source: Source,
    entry: Table,
    year: int | None,
    columns: Columns,
    strata: list[str],
    values: list[str],
    with_people: bool,
) -> pd.DataFrame:
    ids = source.ids(entry.unit or columns.unit)
    keys, named = ids.astype("category").to_frame("unit"), [repr(ids.name)]
    year_header = entry.year or columns.year
    if columns.year and year_header and not entry.all_years:
        if entry.year or year_header in source:
            keys["year"] = source.years(year_header)
            named.append(repr(year_header))
        elif year is not None:
            keys["year"] = year
    headers = [entry.columns.get(name, name) for name in strata]
    if any(header in source for header in headers):
        wonder.require_all_rows(source, with_people)
        keys["stratum"] = strata_of(source, headers)
        named.append("stratum")
    whole = keys.assign(cause=strata_of(source, entry.add_up)) if entry.add_up else keys
    if (repeated := whole.duplicated(keep=False)).any():
        problem = f"more than one row has the same {' and '.join(named)}"
        if columns.year and "year" not in keys and not entry.all_years:
            problem += f", and there is no column {year_header!r}"
        advice = why_repeated(source, whole, values, columns.has_outcome)
        source.refuse(repeated, f"{problem}. {advice}")
    return keys


def _weights(source: Source, entry: Table, columns: Columns) -> dict[int | None, pd.Series]:
    """By year: what each row counts for, when several become one."""
    if entry.weight == EQUAL:
        return {None: pd.Series(1.0, source.frame.index)}
    name = entry.weight or columns.population or ""
    headers = _headers(source, entry.columns.get(name, name)) if name else {}
    if entry.weight and not headers:
        raise InputError(f"{source.name}: {unknown('column', name, source.frame.columns)}")
    return {year: source.numbers(header, negative=False) for year, header in headers.items()}


def _withheld(source: Source, header: str, is_outcome: bool) -> Iterator[str]:
    if len(counts := source.withheld(header)):
        marks = " and ".join(f"{count:,} marked {mark!r}" for mark, count in counts.items())
        rows = f"{len(source.frame):,} rows of {source.name}"
        yield f"Of the {rows}, {marks} have no {header.strip()}."
    for footnote, rows in {
        wonder.HIDES_SUPPRESSED: "suppressed",
        wonder.HIDES_ZEROS: "zero",
    }.items():
        if is_outcome and footnote in source.footnotes:
            yield f"{source.name} leaves out its {rows} rows."


def _adds_up(name: str, kind: Kind, columns: Columns) -> bool:
    """Over the rows that `add_up` joins: causes of an outcome or, without one, groups of people."""
    if not columns.has_outcome:
        return kind == "count"
    is_people = name in (columns.population, *columns.head_counts)
    return name == columns.outcome or (kind in ("count", "rate") and not is_people)


def contents_of(
    source: Source,
    entry: Table,
    file_year: int | None,
    columns: Columns,
    kinds: Mapping[str, Kind],
    strata: list[str],
) -> Contents:
    supplied, faults = headers_in(source, entry, kinds), Faults()
    used = [header for headers in supplied.values() for header in headers.values()]
    with faults.gathered():
        _require_ids(source, entry.unit or columns.unit)
        source.pass_over_empty_rows(entry.unit or columns.unit, used)
        keys = _keys(
            source, entry, file_year, columns, strata, used, columns.population in supplied
        )
    values = {}
    for name, headers in supplied.items():
        with faults.gathered():
            if None not in headers and not columns.year:
                raise InputError(f"{source.name}: a column for each year needs `columns.year`.")
            values[name] = {year: _values(source, h, kinds[name]) for year, h in headers.items()}
    faults.raise_any()

    weights = _weights(source, entry, columns) if entry.crosswalk or "stratum" in keys else {}
    causes = Causes(source, keys, entry.add_up) if entry.add_up else None
    renamed = {comparable(h) for name, h in entry.columns.items() if name != h}
    pieces, notes, pooled = [], list[Note](), wonder.years_pooled(source)
    for name, headers in supplied.items():
        kind = "count" if name in entry.sums else kinds[name]
        adds_up = _adds_up(name, kind, columns)
        fill = entry.fill.get(name) if isinstance(entry.fill, dict) else entry.fill
        is_renamed = name not in entry.columns and comparable(name) in renamed
        for year, header in headers.items():
            rows = keys.assign(value=values[name][year])
            if weights:
                nearest = min(weights, key=lambda other: abs((other or 0) - (year or 0)))
                rows["weight"] = weights[nearest]
            if causes:
                rows = causes.joined(rows, header, kind if adds_up else None)
            if year is not None:
                # A long table may repeat its wide columns in every year.
                rows = rows.assign(year=year).drop_duplicates(
                    [*keys.columns.union(["year"]), "value"]
                )
            withheld = list(_withheld(source, header, name == columns.outcome))
            is_marked = bool(withheld) or bool(
                causes and kind == "count" and adds_up and causes.hide(values[name][year])
            )
            pieces.append(Piece(name, source.name, rows, fill, kind, is_marked, pooled, is_renamed))
            notes += map(Note, withheld)
    ids = pd.Series(keys["unit"].cat.categories, name=source.identifiers[0])
    headers_held = list(map(str, source.frame.columns))
    return Contents(source.name, ids, headers_held, pieces, source.notes + notes)
