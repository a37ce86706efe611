"""Content hashes, which decide whether something stored is still current."""

import ast
import hashlib
import json
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np

from mobex.base.storage import cached_arrays

LIBRARY = Path(__file__).parents[1]
# The packages that draws depend on; those that any other number does too; and a page's looks.
SAMPLING = ("numpy", "scipy", "numba", "arviz", "pymc", "pytensor")
CALCULATING = (
    *SAMPLING,
    *("pandas", "pyarrow", "pymc-bart", "scikit-learn", "xarray"),
    *("geopandas", "shapely", "pyproj", "libpysal", "exactextract", "rasterio", "zipcodes"),
    *("charset-normalizer", "pyogrio", "pyreadstat", "python-calamine", "rdata"),
    *("cftime", "simpleeval"),
)
DRAWING = ("matplotlib", "seaborn")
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
def _library_files(patterns: tuple[str, ...]) -> list[Path]:
    return sorted({path for pattern in patterns for path in LIBRARY.glob(pattern)})


@cache
def source_digest(*patterns: str) -> str:
    """A hash of the library's own files that match the glob patterns."""
    return digest([file_digest(path) for path in _library_files(patterns)])


def logic_of(source: str) -> str:
    """Some Python without its comments, layout, docstrings or the wording of its errors."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
            node.exc.args = []
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[1:] if ast.get_docstring(node, clean=False) else node.body
    return ast.unparse(tree)


@cache
def _logic_digests() -> dict[Path, str]:
    """Parsing the library would delay every kernel, so the result is kept beside its bytecode."""
    paths = _library_files(("**/*.py",))

    def parsed() -> dict[str, np.ndarray]:
        return {"digests": np.array([digest(logic_of(path.read_text("utf-8"))) for path in paths])}

    try:
        found = cached_arrays(LIBRARY / f"__pycache__/logic-{source_digest('**/*.py')}.npz", parsed)
    except OSError:  # The library may be installed read-only.
        found = parsed()
    return dict(zip(paths, found["digests"].tolist(), strict=True))


@cache
def version_of(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None


def code_digest(patterns: tuple[str, ...], packages: tuple[str, ...] = CALCULATING) -> str:
    """A hash of the logic in some of the library's files, and of the packages that they use."""
    logic = [_logic_digests()[path] for path in _library_files(patterns)]
    return digest(logic, [version_of(package) for package in packages])


def library_digest() -> str:
    return code_digest(("**/*.py",), CALCULATING + DRAWING)
