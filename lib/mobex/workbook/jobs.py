"""The workbook's notebooks, and the runs of them that a study calls for."""

import ast
import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import jupytext
from nbformat import NotebookNode

from mobex.analyses import availability
from mobex.digests import digest, file_digest, library_digest
from mobex.errors import InputError
from mobex.study.study import Study
from mobex.workbook.results import record_name

SUMMARY = "summary"


@dataclass(frozen=True)
class Notebook:
    path: Path
    content: NotebookNode

    @classmethod
    def read(cls, path: Path) -> "Notebook":
        try:
            return cls(path, jupytext.read(path))
        except ValueError as error:
            raise InputError(f"{path} cannot be read as a notebook: {error}") from None

    @property
    def name(self) -> str:
        """`main_effects` for 05_main_effects."""
        return self.path.stem.partition("_")[2]

    def runs_unasked(self, study: Study) -> bool:
        """The appendices, A1 onwards, run on request, and `cross_check: true` is such a request."""
        asked = self.name == "cross_check" and study.settings.cross_check
        return self.path.stem[0].isdigit() or asked

    @property
    def may_use_policies(self) -> bool:
        """Errs towards yes: any mention of them in its code, but for the column of that name."""
        code = (cell.source for cell in self.content.cells if cell.cell_type == "code")
        return any(re.search(r'polic(?!y")', source, re.IGNORECASE) for source in code)

    @property
    def title(self) -> str:
        texts = (cell.source for cell in self.content.cells if cell.cell_type == "markdown")
        heading = re.search(r"^# (.+)", "\n".join(texts), re.MULTILINE)
        return heading[1] if heading else self.name

    @property
    def parameters(self) -> set[str]:
        """The names that its `parameters` cell sets; they decide whether it runs per year."""
        cells = (c for c in self.content.cells if "parameters" in c.metadata.get("tags", []))
        try:
            nodes = ast.walk(ast.parse("\n".join(cell.source for cell in cells)))
        except SyntaxError as error:
            raise InputError(f"{self.path}: its parameters cell is not Python: {error}") from None
        return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def find_notebooks(folder: Path) -> dict[str, Notebook]:
    """The numbered notebooks that take a `study`. Of a pair, the file saved last counts."""
    paths = [path for path in folder.glob("[0-9A][0-9]_*") if path.suffix in (".py", ".ipynb")]
    newest = {path.stem: path for path in sorted(paths, key=lambda path: path.stat().st_mtime)}
    notebooks: dict[str, Notebook] = {}
    for notebook in (Notebook.read(newest[stem]) for stem in sorted(newest)):
        if notebook.name in notebooks:
            raise InputError(f"{folder} has two notebooks named {notebook.name!r}; rename one.")
        if "study" in notebook.parameters:
            notebooks[notebook.name] = notebook
    return notebooks


@dataclass(frozen=True)
class Job:
    """One run of one notebook."""

    study: Study
    notebook: Notebook
    year: int | None = None
    estimator: str | None = None

    @property
    def name(self) -> str:
        return record_name(self.notebook.path.stem, self.year, self.estimator)

    @property
    def executed_path(self) -> Path:
        return self.study.out / "executed" / f"{self.name}.ipynb"

    def records(self) -> list[Path]:
        """What is recorded under its name. A run for all years may record each apart."""
        name = glob.escape(record_name(self.notebook.name, self.year, self.estimator))
        results = self.study.out / "results"
        patterns = [f"{name}.json"] + [f"{name}-*.json"] * (self.estimator is None)
        return sorted(path for pattern in patterns for path in results.glob(pattern))

    def record_digest(self) -> str:
        return digest([file_digest(path) for path in self.records()])

    @property
    def parameters(self) -> dict[str, object]:
        study = self.study
        values = {"study": str(study.path), "out": str(study.out)}
        values_by_name = values | {"year": self.year, "estimator": self.estimator}
        return {k: v for k, v in values_by_name.items() if k in self.notebook.parameters}

    def key(self) -> str:
        """A hash of everything that the run depends on."""
        study = self.study
        parts: list[object] = [
            [cell.source for cell in self.notebook.content.cells],
            study.fingerprint(self.year, self.notebook.may_use_policies),
            library_digest(),
            study.estimators if self.estimator is None and self.year is None else None,
        ]
        if self.notebook.name == SUMMARY:
            parts.append(
                [vars(record) for record in study.results.current() if record.analysis != SUMMARY]
            )
        return digest(*parts)


def plan(
    study: Study,
    notebooks: Sequence[Notebook],
    years: Sequence[int | None],
    estimators: Sequence[str],
) -> list[Job]:
    """Each notebook that the study supports, for every year and estimator that it takes."""
    jobs = []
    for notebook in notebooks:
        its_years = years if "year" in notebook.parameters else [None]
        its_estimators: Sequence[str | None] = (
            estimators if "estimator" in notebook.parameters else [None]
        )
        if not availability.why_skipped(study, notebook.name):
            jobs += [Job(study, notebook, *run) for run in product(its_years, its_estimators)]
    return [
        job
        for job in jobs
        if not job.estimator or availability.runs(study, job.notebook.name, job.estimator)
    ]
