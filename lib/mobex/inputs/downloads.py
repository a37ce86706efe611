"""Public files that a study fetches on first use."""

import os
from pathlib import Path

from mobex.base.digests import file_digest
from mobex.base.errors import InputError
from mobex.base.storage import lock
from mobex.inputs.file_schema import Download, Downloads

FOLDER_VARIABLE = "MOBEX_DOWNLOADS"


def fetch(downloads: Downloads, beside: Path, study_name: str) -> dict[str, Path]:
    """Each file's path, by name. A file that is already there is checked, and never replaced."""
    import pooch

    if named := os.environ.get(FOLDER_VARIABLE):
        folder = Path(named).expanduser().absolute()
    elif downloads.folder:
        folder = beside / Path(downloads.folder).expanduser()
    else:
        folder = pooch.os_cache("mobex") / study_name
    absent = {name: file for name, file in downloads.files.items() if not (folder / name).exists()}
    for name, file in absent.items():
        try:
            with lock(folder / name):
                pooch.retrieve(file.url, file.sha256, name, folder)
        except OSError:
            raise InputError(_instructions(name, absent, folder)) from None
        except ValueError:
            raise InputError(f"{name}: what {file.url} sent has the wrong checksum.") from None
    for name, file in downloads.files.items():
        if file_digest(folder / name) != file.sha256:
            raise InputError(
                f"{folder / name} does not have the study's checksum. Move it away, and it will "
                f"be downloaded again from {file.url}"
            )
    return {name: folder / name for name in downloads.files}


def _instructions(failed: str, absent: dict[str, Download], folder: Path) -> str:
    wanted = [f"  {n}, from {file.url}" for n, file in absent.items() if not (folder / n).exists()]
    return "\n".join(
        [
            f"{failed} could not be downloaded. Put these files in {folder}:",
            *wanted,
            f"Or name a folder that holds them, in `downloads.folder` or ${FOLDER_VARIABLE}.",
        ]
    )
