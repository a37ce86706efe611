"""Reading CSV, Parquet and map files into a `Source`."""

import glob
from collections.abc import Collection
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa

from mobex.errors import InputError
from mobex.study.source import Source, comparable

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")
PARQUET_SUFFIXES = (".parquet", ".pq")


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
            return _below_header(_read_cells(path), path.name, id_column)
    except (OSError, pa.ArrowException, duckdb.Error) as error:
        raise InputError(f"{path.name} cannot be read: {_first_lines(error)}") from None
    raise InputError(f"{path.name}: tables must be CSV or Parquet files.")


def _read_cells(path: Path) -> pd.DataFrame:
    # The sniffer finds the delimiter. It may not skip or comment out rows: those would be lost.
    with duckdb.connect() as connection:
        cells = connection.read_csv(
            glob.escape(str(path)),
            all_varchar=True,
            header=False,
            skiprows=0,
            comment="",
            quotechar='"',
            null_padding=True,
            parallel=False,
            hive_partitioning=False,
        )
        return cells.to_arrow_table().to_pandas()


def _below_header(cells: pd.DataFrame, name: str, id_column: str) -> Source:
    """The header is the first row that names the id column; any title above it is passed over."""
    cells = cells.set_axis(cells.index + 1).dropna(how="all")
    if cells.empty:
        raise InputError(f"{name} is empty.")
    top = cells.head(50).fillna("").map(comparable)
    header_row = (top == comparable(id_column)).any(axis=1).idxmax()
    header, body = cells.loc[header_row], cells.loc[header_row + 1 :]
    source = Source(body.set_axis(header.fillna(""), axis=1), name, typed=False)
    surplus = body.loc[:, header.bfill().isna()].apply(lambda cell: cell.str.strip().str.len() > 0)
    source.refuse(
        surplus.any(axis=1),
        "some rows have more cells than the header. A value that holds the separator, such as "
        "1,234, needs quotes",
    )
    return source


def _first_lines(error: Exception, ends: Collection[str] = ("Possible", "The search")) -> str:
    """A library's message, up to where it starts to give advice about its own options."""
    message = " ".join(str(error).split())
    for end in ends:
        message = message.partition(end)[0]
    hint = " Save it as UTF-8." if "unicode" in message.lower() else ""
    return message[:300].strip() + hint
