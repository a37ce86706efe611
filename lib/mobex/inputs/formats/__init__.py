"""Tables in any format, as `Source`s: whole, or a piece at a time."""

import csv
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import dataset

from mobex.base.errors import InputError
from mobex.inputs.file_schema import IdColumns, TableFile
from mobex.inputs.formats import text, workbooks
from mobex.inputs.formats.layout import without_notes
from mobex.inputs.limits import require_within
from mobex.inputs.source import Source, comparable

TEXT = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")
PARQUET = (".parquet", ".pq")
EXCEL = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
STATISTICS_READERS = {".dta": "read_dta", ".sas7bdat": "read_sas7bdat", ".xpt": "read_xport"}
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


def read_table(path: Path, options: TableFile, known: IdColumns | None) -> Source:
    """The whole table. Columns that it is `known` to have tell the header from any titles."""
    name, key = path.name.lower(), next(iter(known)) if isinstance(known, dict) else known
    with reading(path):
        if name.endswith(TEXT):
            require_within("rows in a table", row_count(path), path.name)
            source = without_notes(text.read(path, options, key), key)
        elif name.endswith(EXCEL):
            source = without_notes(workbooks.read(path, options, key), key)
        else:
            source = _typed(path, options)
    return source.under(options)


def read_chunks(
    path: Path, options: TableFile, key: str, columns: Collection[str]
) -> Iterator[Source]:
    """Some columns of a table that may be larger than memory."""
    name, wanted = path.name.lower(), {comparable(c) for c in (*columns, *options.where)}
    with reading(path):
        if name.endswith(TEXT):
            for source in text.chunks(path, options, key, wanted):
                yield without_notes(source, key).under(options, whole=False)
        elif name.endswith(PARQUET):
            for source in _parquet_chunks(path, wanted):
                yield source.under(options, whole=False)
        else:
            yield read_table(path, options, key)


def row_count(path: Path) -> float:
    """Without reading the file: exact for Parquet, an estimate for text, and otherwise 0."""
    with reading(path):
        if path.name.lower().endswith(PARQUET):
            return dataset.dataset(path).count_rows()
        return text.estimated_rows(path) if path.name.lower().endswith(TEXT) else 0


def _parquet_chunks(path: Path, wanted: set[str]) -> Iterator[Source]:
    table, first_row = dataset.dataset(path, partitioning="hive"), 1
    columns = [name for name in table.schema.names if comparable(name) in wanted]
    ahead = {"batch_readahead": 1, "fragment_readahead": 1}
    options = dataset.ParquetFragmentScanOptions(pre_buffer=False)
    for batch in table.to_batches(
        columns=columns, batch_size=CHUNK_ROWS, fragment_scan_options=options, **ahead
    ):
        frame = batch.to_pandas(ignore_metadata=True)
        frame.index += first_row
        first_row += len(frame)
        yield Source(frame, path.name, typed=True, headers=table.schema.names)


def _typed(path: Path, options: TableFile) -> Source:
    suffix = path.suffix.lower()
    if suffix in PARQUET:
        require_within("rows in a table", row_count(path), path.name)
        return Source.of(pd.read_parquet(path), path.name)
    # The readers of these formats raise whatever their parsers meet.
    with reading(path, Exception):
        if suffix in STATISTICS_READERS:
            import pyreadstat

            frame, about = getattr(pyreadstat, STATISTICS_READERS[suffix])(
                path, encoding=options.encoding
            )
            source = Source.of(frame, path.name)
            source.value_labels = about.variable_value_labels
            return source
        if suffix == ".rds":
            import rdata

            # It warns of each class, such as a tibble's, that it reads as the parent class.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                frame = rdata.read_rds(path, default_encoding=options.encoding or "utf-8")
            if not isinstance(frame, pd.DataFrame):
                raise InputError(f"{path.name} holds no data frame.")
            return Source.of(frame.rename(columns=str), path.name)
    raise InputError(
        f"{path.name}: tables must be CSV, TSV, Parquet, Excel, Stata, SAS or RDS files."
    )
