"""Content hashes, which decide whether something stored is still current."""

import hashlib
import json
from functools import cache
from pathlib import Path

import numpy as np

LIBRARY = Path(__file__).parent
LARGE_BYTES = 10_000_000


def digest(*parts: object) -> str:
    """A short hash of arrays and of anything that JSON can hold."""
    combined = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            combined.update(f"{part.dtype}{part.shape}".encode())
            combined.update(part.tobytes())
        else:
            combined.update(json.dumps(part, sort_keys=True, default=str).encode())
    return combined.hexdigest()[:20]


def file_digest(path: Path) -> str:
    """The SHA-256 of a file. A large one is read again only once it has changed."""
    status = path.stat()
    version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _remembered(path, version) if status.st_size > LARGE_BYTES else _sha256(path)


@cache
def _remembered(path: Path, version: tuple[int, ...]) -> str:
    return _sha256(path)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def source_digest(*patterns: str) -> str:
    """A hash of the library's own files that match the glob patterns."""
    files = sorted({path for pattern in patterns for path in LIBRARY.glob(pattern)})
    return digest([file_digest(path) for path in files])
