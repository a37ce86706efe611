"""Writing files so that no reader ever sees half of one."""

import json
import os
import re
import shutil
import socket
import tempfile
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import psutil
from filelock import FileLock

# A scratch file or folder is named for the machine and the process that it belongs to.
SCRATCH = re.compile(r"(?:\.|mobex-)(?:(?P<host>[0-9a-f]{8})-(?P<pid>\d+)-\w+|[0-9a-f]{32})\.tmp")
# One from another machine counts as abandoned after this many seconds.
LONGEST_WRITE = 3600


def _owner() -> str:
    return f"{zlib.crc32(socket.gethostname().encode()):08x}-{os.getpid()}"


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(".tmp", f"mobex-{_owner()}-")


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{_owner()}-{uuid.uuid4().hex}.tmp")
    try:
        yield scratch
        # Otherwise a power cut could leave the new name on an empty file.
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def _is_abandoned(path: Path) -> bool:
    if not (name := SCRATCH.fullmatch(path.name)):
        return False
    if name["host"] != _owner().partition("-")[0]:
        return path.stat().st_mtime < time.time() - LONGEST_WRITE
    try:
        return psutil.Process(int(name["pid"])).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def remove_abandoned(folder: Path) -> None:
    """The scratch files of killed runs: those in a folder, and in the system's temporary one."""
    for path in [*folder.rglob(".*.tmp"), *Path(tempfile.gettempdir()).glob("mobex-*.tmp")]:
        # Another run may be clearing it too, or it may be another user's.
        with suppress(OSError, psutil.Error):
            if _is_abandoned(path):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with atomically(path) as scratch:
        scratch.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def cached_arrays(path: Path, make: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Arrays that are slow to make: from their file, unless that is absent or damaged."""
    with lock(path):
        with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(path) as stored:
            return dict(stored)
        arrays = make()
        with atomically(path) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
        return arrays


def lock(path: Path) -> FileLock:
    """A lock between processes on `path`, which need not exist."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_name(f".{path.name}.lock"))
