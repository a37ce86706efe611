"""Tables in any format, as `Source`s: whole, or a piece at a time."""

import csv
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import dataset

from mobex.base.errors import InputError
from mobex.inputs.file_schema import IdColumns, TableFile
from mobex.inputs.formats import statistical, text, workbooks
from mobex.inputs.formats.layout import body_of
from mobex.inputs.marks import comparable
from mobex.inputs.source import Source, id_columns

TEXT = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")
PARQUET = (".parquet", ".pq")
EXCEL = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
WORKBOOK_SIGNATURES = (b"\xd0\xcf\x11\xe0", b"PK")
CHUNK_ROWS = 1_000_000


@contextmanager
def reading(path: Path, *more_errors: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a file into ours."""
    usual = (OSError, EOFError, ValueError, csv.Error, pa.ArrowException)
    try:
        yield
    except InputError:
        raise
    except usual + more_errors as error:
        raise InputError(f"{path.name} cannot be read: {str(error).strip()}") from None


def is_text(path: Path) -> bool:
    if path.suffix.lower() != ".xls":
        return path.name.lower().endswith(TEXT)
    # What CDC WONDER exports as "XLS" is text with tabs.
    with path.open("rb") as file:
        return not file.read(4).startswith(WORKBOOK_SIGNATURES)


def read_table(path: Path, options: TableFile, known: IdColumns | None) -> Source:
    """The whole table. Columns that it is `known` to have tell the header from any titles."""
    key = None if known is None else id_columns(known)[0]
    with reading(path):
        if is_text(path):
            source = body_of(text.read(path, options, key), key)
        elif path.suffix.lower() in EXCEL:
            source = body_of(workbooks.read(path, options, key), key)
        else:
            source = _typed(path, options)
    return source.under(options)


def read_chunks(
    path: Path, options: TableFile, key: str, columns: Collection[str]
) -> Iterator[Source]:
    """Some columns of a table that may be larger than memory."""
    wanted = {comparable(c) for c in (*columns, *options.where, *options.where_not)}
    with reading(path):
        if is_text(path):
            for source in text.chunks(path, options, key, wanted):
                yield body_of(source, key).under(options, whole=False)
        elif path.suffix.lower() in PARQUET:
            for source in _parquet_chunks(path, wanted):
                yield source.under(options, whole=False)
        else:
            yield read_table(path, options, key)


def _parquet_chunks(path: Path, wanted: set[str]) -> Iterator[Source]:
    table, rows_before = dataset.dataset(path, partitioning="hive"), 0
    columns = [name for name in table.schema.names if comparable(name) in wanted]
    ahead = {"batch_readahead": 1, "fragment_readahead": 1}
    options = dataset.ParquetFragmentScanOptions(pre_buffer=False)
    for batch in table.to_batches(
        columns=columns, batch_size=CHUNK_ROWS, fragment_scan_options=options, **ahead
    ):
        source = Source.of(batch.to_pandas(ignore_metadata=True), path.name)
        source.frame.index += rows_before
        source.headers, rows_before = table.schema.names, rows_before + len(batch)
        yield source


def _typed(path: Path, options: TableFile) -> Source:
    suffix = path.suffix.lower()
    if suffix in PARQUET:
        return Source.of(pd.read_parquet(path), path.name)
    # The readers of these formats raise whatever their parsers meet.
    with reading(path, Exception):
        if suffix in statistical.READSTAT:
            return statistical.read_stata_or_sas(path, options.encoding)
        if suffix == ".rds":
            return statistical.read_rds(path, options.encoding)
    raise InputError(
        f"{path.name}: tables must be CSV, TSV, Parquet, Excel, Stata, SAS or RDS files."
    )
