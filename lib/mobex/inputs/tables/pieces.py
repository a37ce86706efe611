"""What one file holds of the columns that a study uses."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from mobex.base.errors import InputError, unknown
from mobex.inputs.file_schema import Table
from mobex.inputs.notes import Note
from mobex.inputs.schema import Columns
from mobex.inputs.source import Source, comparable

# How a column is read, and how it is merged when several rows become one area.
Kind = Literal["label", "count", "rate", "outcome", "error", "share", "number", "covariate"]
KEYS = ["unit", "year", "stratum"]
EQUAL = "equal"
HIDES_SUPPRESSED, HIDES_ZEROS = "Show Suppressed: False", "Show Zero Values: False"
WHOLES = ["total", "all", "all ages", "all races", "both", "both sexes", "overall"]


@dataclass(frozen=True)
class Piece:
    """Part of one column. `rows` has `unit` and `value`, and maybe `year`, `stratum`, `weight`."""

    name: str
    file: str
    rows: pd.DataFrame
    fill: str | None = None
    kind: Kind = "number"
    is_marked: bool = False  # whether its file says that small counts are suppressed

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


def _values(source: Source, header: str, kind: Kind) -> pd.Series:
    if kind == "label":
        return source.labels(header)
    if kind == "covariate":
        return source.covariate(header)
    values = source.numbers(header, negative=kind in ("outcome", "number"))
    if kind == "share":
        source.refuse(values > 1, "a share of time lies between 0 and 1", header)
    return values


def strata_of(source: Source, headers: list[str]) -> pd.Series:
    labels = [source.labels(header) for header in headers]
    for header, label in zip(headers, labels, strict=True):
        source.refuse(label.isna(), "the stratum is empty", header)
        problem = "a total would be counted twice. Keep the other rows, with the table's `where`"
        source.refuse(label.str.lower().isin(WHOLES), problem, header)
    return labels[0].str.cat(labels[1:], ", ") if labels[1:] else labels[0]


def _require_all_strata(source: Source, population: str | None) -> None:
    """CDC WONDER's footnotes tell which rows an export leaves out."""
    if HIDES_SUPPRESSED in source.footnotes:
        raise InputError(
            f"{source.name} leaves out its suppressed rows, whose deaths would pass for zero. "
            "Export it with 'Show Suppressed Values'."
        )
    if HIDES_ZEROS in source.footnotes and population in source:
        raise InputError(
            f"{source.name} leaves out its rows without deaths, and so the people in them. "
            "Export it with 'Show Zero Values'."
        )


def _keys(
    source: Source, entry: Table, year: int | None, columns: Columns, strata: list[str]
) -> pd.DataFrame:
    ids = source.ids(entry.unit or columns.unit)
    keys, named = ids.astype("category").to_frame("unit"), [repr(ids.name)]
    year_header = entry.year or columns.year
    if columns.year and year_header and (entry.year or year_header in source):
        keys["year"] = source.years(year_header)
        named.append(repr(year_header))
    elif columns.year and year is not None:
        keys["year"] = year
    headers = [entry.columns.get(name, name) for name in strata]
    if any(header in source for header in headers):
        _require_all_strata(source, entry.columns.get(str(columns.population), columns.population))
        keys["stratum"] = strata_of(source, headers)
        named.append("stratum")
    expected = f"no column {year_header!r}" if columns.year else "no `columns.year` in the study"
    source.refuse(
        keys.duplicated(keep=False),
        f"more than one row has the same {' and '.join(named)}"
        + f", and there is {expected}" * ("year" not in keys),
    )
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
        yield f"Of the {len(source.frame):,} rows of {source.name}, {marks} have no {header}."
    for footnote, rows in {HIDES_SUPPRESSED: "suppressed", HIDES_ZEROS: "zero"}.items():
        if is_outcome and footnote in source.footnotes:
            yield f"{source.name} leaves out its {rows} rows."


def contents_of(
    source: Source,
    entry: Table,
    file_year: int | None,
    columns: Columns,
    kinds: Mapping[str, Kind],
    strata: list[str],
) -> Contents:
    keys = _keys(source, entry, file_year, columns, strata)
    weights = _weights(source, entry, columns) if entry.crosswalk or "stratum" in keys else {}
    pieces, notes = [], list[Note]()
    for name, kind in kinds.items():
        for year, header in _headers(source, entry.columns.get(name, name)).items():
            rows = keys.assign(value=_values(source, header, kind))
            if year is not None:
                if not columns.year:
                    raise InputError(f"{source.name}: a column for each year needs `columns.year`.")
                # A long table may repeat its wide columns in every year.
                rows = rows.assign(year=year).drop_duplicates()
            if weights:
                nearest = min(weights, key=lambda other: abs((other or 0) - (year or 0)))
                rows["weight"] = weights[nearest]
            fill = entry.fill.get(name) if isinstance(entry.fill, dict) else entry.fill
            withheld = list(_withheld(source, header, name == columns.outcome))
            merged_as = "count" if name in entry.sums else kind
            pieces.append(Piece(name, source.name, rows, fill, merged_as, bool(withheld)))
            notes += map(Note, withheld)
    ids = pd.Series(keys["unit"].cat.categories, name=source.identifiers[0])
    return Contents(source.name, ids, list(map(str, source.frame.columns)), pieces, notes)
