"""`mobex init`: a workbook of one's own."""

from pathlib import Path

from mobex.base.places import PACKAGED
from mobex.base.storage import write_bytes
from mobex.workbook.notebooks import PAIRS

PATTERNS = (
    "notebooks/*.py",
    "notebooks/*.ipynb",
    "notebooks/jupytext.toml",
    f"notebooks/{PAIRS}",
    "params/*.yml",
)


def start_workbook(folder: Path) -> tuple[int, int]:
    """How many files were written, and how many were there already, and left as they are."""
    files = {
        source.relative_to(PACKAGED): source.read_bytes()
        for pattern in PATTERNS
        for source in sorted(PACKAGED.glob(pattern))
    }
    # Outputs hold residuals and quote rows of the data.
    files[Path("outputs/.gitignore")] = b"*\n"
    # A fresh twin beside an edited notebook would leave it unclear which counts.
    taken = {path.with_suffix("") for path in files if (folder / path).exists()}
    new = {path: content for path, content in files.items() if path.with_suffix("") not in taken}
    for path, content in new.items():
        write_bytes(folder / path, content)
    return len(new), len(files) - len(new)
