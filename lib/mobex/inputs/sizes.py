"""Refusing files that are absent or too large, before anything is hashed or unpacked."""

import zipfile
import zlib
from pathlib import Path

from pyarrow import dataset

from mobex.inputs.faults import Faults
from mobex.inputs.file_schema import File, Flows, TableFile
from mobex.inputs.files import Folder, files_in, parts_of
from mobex.inputs.formats import PARQUET, is_text, reading
from mobex.inputs.limits import require_within

GZIP_SIGNATURE = b"\x1f\x8b"
SAMPLE_BYTES, UNPACKED_SAMPLE_BYTES = 1 << 16, 1 << 22


def require_usable_files(settings: object, folder: Folder) -> None:
    faults = Faults()
    for named in files_in(settings):
        with faults.gathered():
            _require_within_limits(named, [found.path for found in folder.find(named.file)])
    faults.raise_any()


def _require_within_limits(named: File, paths: list[Path]) -> None:
    if not isinstance(named, TableFile):
        return  # A grid is read a window at a time.
    rows_of_flows = 0.0
    for path in paths:
        with reading(path, zlib.error, zipfile.BadZipFile):
            rows, size = _rows_and_bytes(path)
            can_stream = is_text(path) or path.suffix.lower() in PARQUET
        if isinstance(named, Flows) and named.format in ("long", "lodes") and can_stream:
            rows_of_flows += rows
            continue
        require_within("rows in a table", rows, path.name)
        require_within("bytes in a table or map", size, path.name)
    require_within("rows of flows", rows_of_flows, named.file)


def _rows_and_bytes(path: Path) -> tuple[float, float]:
    """Rows are exact for Parquet, an estimate for text, and otherwise 0. Bytes are unpacked."""
    size = sum(part.stat().st_size for part in parts_of(path))
    if path.suffix.lower() in PARQUET:
        return dataset.dataset(path).count_rows(), size
    if path.is_dir():
        return 0, size
    if not is_text(path) and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return 0, sum(member.file_size for member in archive.infolist())
    with path.open("rb") as file:
        sample = stored = file.read(SAMPLE_BYTES)
    used = len(stored)
    if stored.startswith(GZIP_SIGNATURE):
        # The size in a gzip file's trailer wraps around at 4 GB, so its start is the better guide.
        stream = zlib.decompressobj(wbits=31)
        sample = stream.decompress(stored, UNPACKED_SAMPLE_BYTES)
        used -= len(stream.unconsumed_tail) + len(stream.unused_data)
    lines = sample.count(b"\n") if is_text(path) else 0
    return lines * size / max(used, 1), len(sample) * size / max(used, 1)
