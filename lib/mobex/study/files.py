"""Finding a study's files, and reading CSV and Parquet tables."""

import csv
import glob
import gzip
import io
from itertools import islice, product
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa

from mobex.errors import InputError
from mobex.study.numerals import decimal_mark
from mobex.study.source import Source, comparable

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")
PARQUET_SUFFIXES = (".parquet", ".pq")
# In order of preference: left to itself, the detector takes some accented UTF-8 for Korean.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = ",;\t|"
MOST_TITLE_LINES = 50


def find(folder: Path, pattern: str) -> list[Path]:
    """The file, or the files that match a glob, relative to the study file's folder."""
    path = folder / Path(pattern).expanduser()
    if path.exists():
        return [path]
    if matches := sorted(glob.glob(pattern, root_dir=folder)):
        return [folder / match for match in matches]
    raise InputError(f"{pattern}: no such file. Paths are relative to {folder}.")


def parts(path: Path) -> list[Path]:
    """The files that make up one input: a shapefile and a Parquet folder have several."""
    if path.is_dir():
        return sorted(part for part in path.rglob("*") if part.is_file())
    if path.suffix.lower() == ".shp":
        return sorted(path.parent.glob(glob.escape(path.stem) + ".*"))
    return [path]


def read_table(path: Path, id_column: str) -> Source:
    """The whole table. Every cell of a CSV file is text, so that ids keep their zeros."""
    name = path.name.lower()
    try:
        if name.endswith(PARQUET_SUFFIXES):
            return Source.of(pd.read_parquet(path), path.name)
        if name.endswith(TEXT_SUFFIXES):
            return _read_text(path, id_column)
    except InputError:
        raise
    except (OSError, EOFError, ValueError, csv.Error, pa.ArrowException) as error:
        raise InputError(f"{path.name} cannot be read: {str(error).strip()}") from None
    raise InputError(f"{path.name}: tables must be CSV or Parquet files.")


def _read_text(path: Path, id_column: str) -> Source:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    readings = list(charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=10))
    if not readings:
        raise InputError(f"{path.name} is not text in a known encoding. Save it as UTF-8.")
    decoded = min(readings, key=lambda reading: ENCODINGS.index(reading.encoding))
    text = io.StringIO(str(decoded), newline=None)
    above, separator, header = _find_header(list(islice(text, MOST_TITLE_LINES)), id_column)
    text.seek(0)
    cells = pd.read_csv(
        text,
        sep=separator,
        skiprows=above,
        names=range(len(header) + 1),  # one more, which should stay empty
        dtype="str",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    ).iloc[1:]
    cells = cells.set_axis(cells.index + above + 1)
    filled = cells.apply(lambda column: column.str.strip().str.len() > 0)
    named = max((i + 1 for i, name in enumerate(header) if name.strip()), default=0)
    body = cells.loc[filled.any(axis=1)].iloc[:, :named].set_axis(header[:named], axis=1)
    source = Source(body, path.name, typed=False, decimal=decimal_mark(body, separator))
    source.refuse(
        filled.iloc[:, named:].any(axis=1),
        "some rows have more cells than the header. A value that holds the separator, such as "
        "1,234, needs quotes",
    )
    if '"' in text.getvalue():
        swallowed = cells.apply(
            lambda column: column.str.contains(rf"\n(?:[^\n]*?[{separator}]){{{named - 1}}}")
        )
        source.refuse(
            swallowed.any(axis=1), "a quote that is not closed takes in the rows below it"
        )
    return source


def _find_header(lines: list[str], id_column: str) -> tuple[int, str, list[str]]:
    """The first line that names the id column: its number, its separator and its cells.

    Without one, the widest line stands in, so that the complaint can list its columns.
    """
    rows = [
        (number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for (number, line), separator in product(enumerate(lines or [""]), SEPARATORS)
    ]
    naming = (row for row in rows if comparable(id_column) in map(comparable, row[2]))
    return next(naming, None) or max(rows, key=lambda row: len(row[2]))
