"""What one job of a batch run reads and records, written down for whoever started it."""

import json
import os
from pathlib import Path
from typing import Any

FILE_VARIABLE, ESTIMATOR_VARIABLE = "MOBEX_JOURNAL", "MOBEX_ESTIMATOR"


def in_batch() -> bool:
    return FILE_VARIABLE in os.environ


def batch_estimator() -> str | None:
    """The estimator that this job is for, if it is for one."""
    return os.environ.get(ESTIMATOR_VARIABLE) or None


def note(kind: str, name: str, digest: str) -> None:
    if in_batch():
        with open(os.environ[FILE_VARIABLE], "a", encoding="utf-8") as file:
            file.write(json.dumps([kind, name, digest]) + "\n")


def read(path: Path) -> dict[str, Any]:
    """Digests by name: of each study as `loaded`, of what was `read`, and of the `records`.

    The `fits` that were used have only their names.
    """
    found: dict[str, dict[str, str]] = {"loaded": {}, "read": {}, "records": {}, "fits": {}}
    for line in path.read_text("utf-8").splitlines(keepends=True) if path.exists() else []:
        if line.endswith("\n"):
            kind, name, digest = json.loads(line)
            found[kind][name] = digest
    return found
