"""Finding a study's files."""

import fnmatch
import glob
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from mobex.base.digests import file_digest
from mobex.base.errors import InputError
from mobex.inputs.file_schema import File

DATE_PARTS = {"year": r"(?:19|20)\d\d", "month": r"0[1-9]|1[0-2]"}


class Found(NamedTuple):
    """A file, with what its name holds in place of {year} and {month}."""

    path: Path
    year: int | None = None
    month: int | None = None


@dataclass(frozen=True)
class Folder:
    """Where a study's relative paths start, and the files that it has downloaded."""

    path: Path
    downloaded: Mapping[str, Path] = field(default_factory=dict)

    def find(self, pattern: str) -> list[Found]:
        """The file, or the files that match a pattern."""
        expanded = os.path.expanduser(pattern)
        if (path := self.downloaded.get(pattern, self.path / expanded)).exists():
            return [Found(path)]
        expression, found = _expression(expanded), []
        for name in sorted(glob.glob(re.sub("{(year|month)}", "*", expanded), root_dir=self.path)):
            match = expression.match(Path(name).as_posix())
            # Excel keeps a ~$ file beside each open workbook.
            if match and not Path(name).name.startswith("~$"):
                dates = {part: int(digits) for part, digits in match.groupdict().items()}
                found.append(Found(self.path / name, **dates))
        if not found:
            raise InputError(f"{pattern}: no such file. Paths are relative to {self.path}.")
        return found

    def one(self, pattern: str) -> Path:
        if len(found := self.find(pattern)) > 1:
            raise InputError(f"{pattern} must be one file, but {len(found)} match it.")
        return found[0].path

    def parts(self, section: object) -> dict[str, Path]:
        """Every file that some settings name, by a name that holds wherever the study lies."""
        names = {path: name for name, path in self.downloaded.items()}
        return {
            names.get(part) or self._relative(part): part
            for named in files_in(section)
            for found in self.find(named.file)
            for part in parts_of(found.path)
        }

    def _relative(self, path: Path) -> str:
        """On Windows, there is no such path to another drive."""
        same_drive = path.absolute().drive.lower() == self.path.absolute().drive.lower()
        return os.path.relpath(path, self.path) if same_drive else str(path)

    def stamps(self, section: object) -> dict[str, tuple[int, ...]]:
        """These differ once a file has been written to, even if it is then put back as it was."""
        statuses = {name: path.stat() for name, path in self.parts(section).items()}
        return {name: (s.st_mtime_ns, s.st_size) for name, s in statuses.items()}

    def hashes(self, section: object) -> dict[str, str]:
        return {name: file_digest(path) for name, path in self.parts(section).items()}


def _expression(pattern: str) -> re.Pattern[str]:
    expression = fnmatch.translate(Path(pattern).as_posix())
    for part, digits in DATE_PARTS.items():
        mark = re.escape(f"{{{part}}}")
        expression = expression.replace(mark, f"(?P<{part}>{digits})", 1)
        expression = expression.replace(mark, f"(?P={part})")
    return re.compile(expression)


def files_in(section: object) -> Iterator[File]:
    """Each part of some settings that names a file."""
    if isinstance(section, File) and section.file:
        yield section
    if isinstance(section, BaseModel):
        section = vars(section)
    if isinstance(section, dict | list):
        for value in section.values() if isinstance(section, dict) else section:
            yield from files_in(value)


def parts_of(path: Path) -> list[Path]:
    """The files of one input: a shapefile, a TIFF or a Parquet folder may have several."""
    if path.is_dir():
        return sorted(part for part in path.rglob("*") if part.is_file())
    if path.suffix.lower() == ".shp":
        return sorted(path.parent.glob(glob.escape(path.stem) + ".*"))
    beside = [path.with_name(f"{path.name}.aux.xml"), path.with_suffix(".tfw")]
    is_tiff = path.suffix.lower() in (".tif", ".tiff")
    return [path, *(part for part in beside if is_tiff and part.exists())]
