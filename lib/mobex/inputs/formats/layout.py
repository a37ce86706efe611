"""What people and publishers put around a table: titles, empty rows, totals and footnotes."""

import dataclasses
import re
from collections.abc import Iterable, Sequence

import pandas as pd

from mobex.inputs.marks import comparable
from mobex.inputs.numerals import NUMBER_LIKE
from mobex.inputs.source import Source

MOST_TITLE_LINES = 50
TOTALS = ["Total", "TOTAL", "total", "Grand Total", "Grand total", "All", "Sum"]
# What no id looks like, but a footnote does.
PROSE = r"\S\s+\S|:|^\s*[-*#]"
# Eurostat packs several columns into the first, under a header such as sex,geo\TIME_PERIOD.
PACKED = re.compile(r"\s*([\w,]+)[\\/]time(_period)?\s*", re.IGNORECASE)


def _packed_names(header: object) -> list[str]:
    return match[1].split(",") if (match := PACKED.fullmatch(str(header))) else []


def names_key(cells: Iterable[object], key: str | None) -> bool:
    names = (name for cell in cells for name in [cell, *_packed_names(cell)])
    return key is not None and comparable(key) in map(comparable, names)


def filled_count(cells: Sequence[object]) -> int:
    """The header of a table with no known column is its first full line; a corner may be empty."""
    return 1 + sum(bool(str(cell).strip()) for cell in cells[1:])


def holds(column: pd.Series, text: bytes) -> bool:
    """Whether a cell may hold the text. One search of Arrow's buffer beats one for each cell."""
    buffers = (piece.buffers()[2] for piece in column.array.__arrow_array__().chunks)
    return any(buffer is not None and text in buffer.to_pybytes() for buffer in buffers)


def _blank(column: pd.Series) -> pd.Series:
    return (column == "") | column.str.isspace()


def body_of(source: Source, key: str | None) -> Source:
    """The table itself, from the cells under its header."""
    return _without_label_row(_unpacked(_without_notes(source, key)), key)


def _unpacked(source: Source) -> Source:
    frame = source.frame
    if frame.empty or not (names := _packed_names(frame.columns[0])):
        return source
    parts = frame.iloc[:, 0].str.split(",", expand=True).reindex(columns=range(len(names)))
    frame = pd.concat([parts.astype("str").set_axis(names, axis=1), frame], axis=1)
    return dataclasses.replace(source, frame=frame, headers=[*names, *source.headers[1:]])


def _without_label_row(source: Source, key: str | None) -> Source:
    """Under the header may stand what each column means: words, where ids have digits."""
    if key is None or key not in source or len(source.frame) < 2:
        return source
    first, has_digit = source.frame.iloc[0], source.cells(key).head(20).str.contains(r"\d")
    if has_digit.iloc[0] or not has_digit.iloc[1:].all():
        return source
    has_number = first.astype("str").str.strip().str.fullmatch(NUMBER_LIKE).any()
    return source if has_number else dataclasses.replace(source, frame=source.frame.iloc[1:])


def _without_notes(source: Source, key: str | None) -> Source:
    """The rows that hold data. The text of the others becomes the source's `footnotes`."""
    frame = source.frame
    if frame.shape[1] == 0:
        return source
    first, lone = frame.iloc[:, 0], pd.Series(True, frame.index)
    for position in range(1, frame.shape[1]):
        if not lone.any():
            break
        lone &= _blank(frame.iloc[:, position])
    lone_cells = first[lone] if lone.any() else first.iloc[:0]
    # An id alone is an area without values.
    may_be_id = key is None or names_key(frame.columns[:1], key)
    prose = lone_cells.str.contains(PROSE) & (frame.shape[1] > 1)
    notes = lone_cells[_blank(lone_cells) | prose] if may_be_id else lone_cells
    unwanted = notes.index
    if any(holds(first, letter) for letter in (b"l", b"L", b"m")):
        totals = frame.index[first.isin(TOTALS)]
        # "Total" may also be a level of a column such as sex, beside an id.
        if key in source and not may_be_id and comparable(frame.columns[0]) != "notes":
            totals = totals[_blank(source.cells(str(key))[totals])]
        unwanted = unwanted.union(totals)
    kept = frame.drop(unwanted) if len(unwanted) else frame
    return dataclasses.replace(source, frame=kept, footnotes="\n".join(notes[notes != ""]))
