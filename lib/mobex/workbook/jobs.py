"""The workbook's notebooks, and the runs of them that a study calls for."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import jupytext
from nbformat import NotebookNode

from mobex.analyses import availability
from mobex.digests import digest, library_digest
from mobex.dissent import RIVAL_ANALYSES
from mobex.errors import InputError
from mobex.study.study import Study
from mobex.workbook import places
from mobex.workbook.results import record_name

SUMMARY = "summary"


@dataclass(frozen=True)
class Notebook:
    path: Path
    content: NotebookNode

    @classmethod
    def read(cls, path: Path) -> "Notebook":
        try:
            content = jupytext.read(path)
        except ValueError as error:
            raise InputError(f"{path} cannot be read as a notebook: {error}") from None
        for cell in content.cells:
            if cell.cell_type == "code":
                # Saved outputs may be another study's, and must not reach this one's report.
                cell.outputs = []
        return cls(path, content)

    @property
    def name(self) -> str:
        """`main_effects` for 05_main_effects."""
        return self.path.stem.partition("_")[2]

    def runs_unasked(self, study: Study) -> bool:
        """The appendices, A1 onwards, run on request, and `cross_check: true` is such a request."""
        asked = self.name == "cross_check" and study.settings.cross_check
        return self.path.stem[0].isdigit() or asked

    @property
    def weighs_others(self) -> bool:
        """Whether it draws a conclusion from what other notebooks have recorded for its year."""
        return self.name in ("policy", "robustness")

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


def find_notebooks() -> dict[str, Notebook]:
    """By name: a whole workbook's own; or else the package's, and over those any of the user's."""
    own = _in_folder(places.workbook_folder() / "notebooks")
    found = own if "data_prep" in own else _in_folder(places.PACKAGED / "notebooks") | own
    return dict(sorted(found.items(), key=lambda item: item[1].path.stem))


def _in_folder(folder: Path) -> dict[str, Notebook]:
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

    def namesakes(self) -> set[Path]:
        """What is recorded under its name, by whatever run."""
        return self.study.results.named(self.notebook.name, self.year, self.estimator)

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
        ]
        if self.year is not None:
            # Notebook 09 does more in the last year.
            parts.append(self.year == study.years[-1])
        elif self.estimator is None:
            parts.append(study.estimators)
        if self.notebook.weighs_others:
            main_effects, panels = RIVAL_ANALYSES
            rivals = study.results.named(main_effects, self.year) | {
                study.results.path(panels, None, name) for name in ("basis", "bart")
            }
            parts += [study.results.digest_of(path.name) for path in sorted(rivals)]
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
