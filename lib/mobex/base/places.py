"""Where a workbook keeps things, seen from its top folder or from inside notebooks/."""

from pathlib import Path

from mobex.base.digests import LIBRARY

# A wheel carries its own notebooks and study files; a checkout has them beside lib/.
PACKAGED = LIBRARY / "packaged" if (LIBRARY / "packaged").is_dir() else LIBRARY.parents[1]
DEMO = Path("params/demo.yml")


def workbook_folder() -> Path:
    """JupyterLab starts a kernel in notebooks/, and everything else starts one level up."""
    here = Path.cwd()
    return here.parent if here.name == "notebooks" else here


def locate(study_file: Path) -> Path:
    """A study file, relative to the current folder or the workbook's; the demo is always found."""
    path = study_file.expanduser()
    candidates = [path, workbook_folder() / path]
    if path == DEMO:
        candidates.append(PACKAGED / DEMO)
    return next((found for found in candidates if found.exists()), path).absolute()


def output_folder(study_name: str, out: Path | None) -> Path:
    return workbook_folder() / (Path("outputs", study_name) if out is None else out.expanduser())
