"""The runs of notebooks that a study calls for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from mobex.estimators import estimator_class
from mobex.study.features import unmet
from mobex.study.records import record_name
from mobex.study.study import Study
from mobex.workbook.notebooks import Notebook


@dataclass(frozen=True, eq=False)
class Job:
    """One run of one notebook."""

    study: Study
    notebook: Notebook
    year: int | None = None
    estimator: str | None = None
    is_early: bool = False  # for the summary, when it runs before the notebooks that it reads

    @property
    def name(self) -> str:
        return record_name(self.notebook.path.stem, self.year, self.estimator)

    @property
    def executed_path(self) -> Path:
        return self.study.out / "executed" / f"{self.name}.ipynb"

    @property
    def parameters(self) -> dict[str, object]:
        values = {"study": str(self.study.path), "out": str(self.study.out)}
        by_name = values | {"year": self.year, "estimator": self.estimator, "early": self.is_early}
        return {name: value for name, value in by_name.items() if name in self.notebook.parameters}

    @property
    def is_slow(self) -> bool:
        return self.notebook.is_slow or bool(
            self.estimator and estimator_class(self.estimator).is_slow
        )

    def waits_for(self, other: Job) -> bool:
        same_year = None in (self.year, other.year) or self.year == other.year
        return same_year and other.notebook.name in self.notebook.reads

    def would_record(self, analysis: str, year: int | None, estimator: str | None) -> bool:
        """Whether such a record goes under this job's name."""
        labels = (self.year in (None, year), self.estimator in (None, estimator))
        return analysis == self.notebook.name and all(labels)


def plan(
    study: Study,
    notebooks: Iterable[Notebook],
    years: Sequence[int | None],
    estimators: Sequence[str],
) -> list[Job]:
    """Each notebook, for every year and estimator that it takes and that meet its needs."""
    jobs = []
    for notebook in notebooks:
        its_years = years if "year" in notebook.parameters else [None]
        its_estimators = estimators if "estimator" in notebook.parameters else [None]
        jobs += [Job(study, notebook, *run) for run in product(its_years, its_estimators)]
    return [job for job in jobs if not unmet(study, job.notebook.needs, job.estimator)]
