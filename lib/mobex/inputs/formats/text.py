"""Delimited text, streamed through Arrow. Every cell stays text, so that ids keep their zeros."""

import csv
import dataclasses
import gzip
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import numpy as np
import pandas as pd
from pyarrow import csv as arrow_csv
from pyarrow import string

from mobex.base.errors import InputError
from mobex.inputs.file_schema import TableFile
from mobex.inputs.formats.layout import MOST_TITLE_LINES, filled_count, holds, names_key
from mobex.inputs.marks import comparable
from mobex.inputs.numerals import decimal_mark
from mobex.inputs.source import Source

# In order of preference: left to itself, the detector takes some accented UTF-8 for Korean.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = ",;\t|"
SAMPLE_BYTES = 1 << 22
CHUNK_BYTES = 1 << 24


def encoding_of(content: bytes, name: str) -> str:
    readings = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=10)
    if not readings:
        raise InputError(f"{name} is not text in a known encoding. Save it as UTF-8.")
    return min((reading.encoding for reading in readings), key=ENCODINGS.index)


def _start(path: Path, size: int = -1) -> bytes:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        return file.read(size)


class Layout(NamedTuple):
    encoding: str
    separator: str
    title_lines: int
    header: list[str]
    width: int  # the usual number of cells in a row


def _split(line: str, separator: str) -> list[str]:
    if separator not in line and len(line) > csv.field_size_limit():
        return [line]  # A wide table, tried with the wrong separator.
    return next(csv.reader(io.StringIO(line), delimiter=separator, skipinitialspace=True), [])


def _layout(path: Path, options: TableFile, key: str | None, sample: bytes) -> Layout:
    """The header is the first line that names the key or, failing that, the first widest one."""
    encoding = options.encoding or encoding_of(sample, path.name)
    text = io.TextIOWrapper(io.BytesIO(sample), encoding)
    lines = [line.lstrip("\ufeff") for line in islice(text, 2 * MOST_TITLE_LINES)] or [""]
    rows = [
        (number, separator, _split(line, separator))
        for (number, line), separator in product(
            enumerate(lines[:MOST_TITLE_LINES]), options.separator or SEPARATORS
        )
    ]
    naming = [row for row in rows if names_key(row[2], key)]
    if naming:
        rows = [row for row in naming if row[0] == naming[0][0]]
    elif key is None:
        # Among numbers with decimal commas, a comma is no separator.
        lines_with = Counter(separator for _, separator, cells in rows if len(cells) > 1)
        best = max(reversed(SEPARATORS + (options.separator or "")), key=lines_with.__getitem__)
        rows = [row for row in rows if row[1] == best] or rows
    above, separator, header = max(rows, key=lambda row: filled_count(row[2]))
    while header and not header[-1].strip():
        header.pop()
    widths = Counter(len(_split(line, separator)) for line in lines[above:])
    return Layout(encoding, separator, above, header, max(widths.most_common(1)[0][0], len(header)))


def _frames(path: Path, layout: Layout, kept: list[int]) -> Iterator[pd.DataFrame]:
    """Cells by position, in rows numbered as in a spreadsheet. Rows of odd width come last."""
    names, odd_rows = [str(position) for position in range(layout.width)], {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd_rows[row.number] = _split(row.text, layout.separator)
        return "skip"

    batches = arrow_csv.open_csv(
        path,
        arrow_csv.ReadOptions(
            # With threads, Arrow would not number the rows that it sets aside.
            use_threads=False,
            block_size=CHUNK_BYTES,
            skip_rows=layout.title_lines,
            column_names=names,
            encoding=layout.encoding,
        ),
        arrow_csv.ParseOptions(
            delimiter=layout.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, string()), include_columns=[names[i] for i in kept]
        ),
    )
    last = layout.title_lines
    for batch in batches:
        numbers = pd.RangeIndex(last + 1, last + 1 + len(batch) + len(odd_rows))
        numbers = numbers.difference(np.fromiter(odd_rows, int))[: len(batch)]
        last = numbers.max() if len(batch) else last
        yield batch.to_pandas().set_axis(numbers).set_axis(kept, axis=1)
    odd = pd.DataFrame(list(odd_rows.values()), list(odd_rows), dtype="str")
    yield odd.reindex(columns=[*kept, *range(layout.width, odd.shape[1])]).astype("str").fillna("")


def _source(path: Path, layout: Layout, cells: pd.DataFrame) -> Source:
    """The cells under their header, refusing what would shift columns or swallow rows."""
    named, separator = len(layout.header), re.escape(layout.separator)
    if len(cells) and cells.index[0] == layout.title_lines + 1:
        cells = cells.iloc[1:]
    body = cells.loc[:, cells.columns < named]
    source = Source(body.rename(columns=layout.header.__getitem__), path.name, typed=False)
    source.headers = layout.header
    for position, column in cells.items():
        if position >= named:
            source.refuse(
                column.str.strip().str.len() > 0,
                "some rows have more cells than the header. A value that holds the separator, "
                "such as 1,234, needs quotes",
            )
        elif holds(column, b"\n"):
            source.refuse(
                column.str.contains(rf"\n(?:[^\n]*?{separator}){{{min(named - 1, 500)}}}"),
                "a quote that is not closed takes in the rows below it",
            )
    return source


def _with_decimal(source: Source, layout: Layout, decimal: str | None) -> Source:
    in_doubt = (layout.separator, decimal) == (";", ".")
    return dataclasses.replace(source, decimal=decimal, points_in_doubt=in_doubt)


def read(path: Path, options: TableFile, key: str | None) -> Source:
    layout = _layout(path, options, key, _start(path))
    if not layout.header:
        raise InputError(f"{path.name} has no rows.")
    cells = pd.concat(_frames(path, layout, list(range(layout.width)))).sort_index()
    source = _source(path, layout, cells)
    return _with_decimal(source, layout, decimal_mark(source.frame, layout.separator))


def chunks(path: Path, options: TableFile, key: str, wanted: set[str]) -> Iterator[Source]:
    """The first column, and those whose comparable names are wanted."""
    sample = _start(path, SAMPLE_BYTES)
    if len(sample) < SAMPLE_BYTES:
        yield read(path, options, key)
        return
    # Whole lines, so that no character is cut in two.
    end = sample.rfind(b"\n") + 1
    layout = _layout(path, options, key, sample[: end + (sample[end : end + 1] == b"\0")])
    kept = [
        position
        for position in range(layout.width)
        if not 0 < position < len(layout.header) or comparable(layout.header[position]) in wanted
    ]
    decimal = None
    for cells in _frames(path, layout, kept):
        source = _source(path, layout, cells)
        decimal = decimal or decimal_mark(source.frame, layout.separator)
        yield _with_decimal(source, layout, decimal)
