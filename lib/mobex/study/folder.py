"""Whose an output folder is, so that nobody's files are overwritten."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mobex.base.errors import InputError, examples
from mobex.base.storage import lock, write_json
from mobex.core.effects import COLUMNS
from mobex.study.records import read_record

if TYPE_CHECKING:
    from mobex.study.study import Study

OWNER, BY_AREA = ".study.json", "exposure_by_area.csv"
# What mobex replaces in an output folder. Its caches are named for hashes, and replace nothing.
WRITTEN = ("effects.csv", "manifest.json", "report", "results", "executed", "simulated", BY_AREA)


def claim(study: Study) -> None:
    """Mark the study's output folder as its own, unless it holds someone else's work."""
    path = study.out / OWNER
    owner = {
        "name": study.name,
        "file": str(study.path.resolve()),
        "identity": study.provenance.identity,
    }
    with suppress(ValueError):  # On another drive.
        owner["relative"] = os.path.relpath(study.path.resolve(), study.out.resolve())
    if (stored := _json(path)) == owner:
        return
    if found := _another_study(stored, owner) if stored else _other_work(study):
        raise InputError(
            f"{study.out} holds {found}, which mobex would overwrite. Choose another folder with "
            "`--out` (in Python, `out`), or another `name`; or move what is there."
        )
    with lock(path):
        write_json(path, owner)


def _json(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        values = json.loads(path.read_bytes())
        return values if isinstance(values, dict) else {}
    return {}


def _another_study(stored: dict[str, Any], owner: dict[str, str]) -> str:
    """A study stays itself when it is edited, moved or copied, and whatever it is then called."""
    if any(stored.get(key) == owner[key] for key in ("file", "relative") if key in owner):
        return ""
    has_moved = not Path(stored["file"]).exists()
    if stored["name"] == owner["name"] and (has_moved or stored["identity"] == owner["identity"]):
        return ""
    return f"the results of another study, {stored['name']} ({stored['file']})"


def _other_work(study: Study) -> str:
    """In a folder without that mark: the user's own, or one that an earlier mobex wrote."""
    out, manifest = study.out, _json(study.out / "manifest.json")
    if {"format_version", "settings", "inputs"} <= manifest.keys():
        settings, now = manifest["settings"], study.settings.model_dump(mode="json")
        same_data = settings["columns"]["outcome"] == now["columns"]["outcome"] and [
            table["file"] for table in settings["tables"]
        ] == [table["file"] for table in now["tables"]]
        if settings["name"] == study.name and (study.simulated or same_data or study.has_own_out):
            return ""
        return f"the results of another study, {settings['name']}"
    records = [read_record(path) for path in out.glob("results/*.json")]
    sets = {row.get("exposures") for record in records if record for row in record.rows}
    if not study.has_own_out and sets - {None, *study.exposure_sets}:
        return "the results of another study"
    is_ours = {
        "effects.csv": _starts_with(out / "effects.csv", ",".join(COLUMNS)),
        BY_AREA: _starts_with(out / BY_AREA, "unit,year,exposure_years,exposure,"),
        "results": all(records),
        "executed": all(path.stem[1:2].isdigit() for path in out.glob("executed/*.ipynb")),
        "simulated": _starts_with(out / "simulated/README.txt", "SIMULATED DATA, made by mobex"),
    }
    present = (out / name for name in WRITTEN if not is_ours.get(name))
    return examples(p.name for p in present if p.is_file() or (p.is_dir() and any(p.iterdir())))


def _starts_with(path: Path, text: str) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(text)) == text.encode()
    return False
