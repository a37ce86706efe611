"""Several years' areas as one set of rows, a year after another."""

import contextlib
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from mobex.base import output
from mobex.base.errors import InputError, NoChangeError
from mobex.base.words import span
from mobex.core.cross_section import UNIT_FIELDS, CrossSection, graph_of
from mobex.core.policies import Policy
from mobex.estimators.design import Graph, Years

COMPARISONS = {
    "between": "variation between areas",
    "long_run": "long-run change within areas",
    "year_to_year": "year-to-year change within areas",
}


@dataclass(frozen=True, eq=False, repr=False)
class Panel(CrossSection):
    """Its series and frames have a row for each area and year. A policy acts in every year."""

    sections: tuple[CrossSection, ...] = ()

    @classmethod
    def of(cls, sections: Sequence[CrossSection]) -> Self:
        last = sections[-1]
        fields = {field.name: getattr(last, field.name) for field in dataclasses.fields(last)}
        for name in (name for name in UNIT_FIELDS if fields[name] is not None):
            fields[name] = pd.concat([getattr(data, name) for data in sections])
        by_code = {caveat.code: caveat for data in sections for caveat in data.selection}
        fields |= {"year": None, "selection": tuple(by_code.values())}
        return cls(**fields, sections=tuple(sections))

    @property
    def years(self) -> list[int | None]:
        return [data.year for data in self.sections]

    @cached_property
    def _numbered(self) -> tuple[np.ndarray, pd.Index]:
        return pd.factorize(self.units, sort=True)

    @property
    def areas(self) -> pd.Index:
        """Those that are in any year."""
        return self._numbered[1]

    def layout(self) -> Years:
        return Years(
            area=self._numbered[0],
            period=np.repeat(np.arange(len(self.sections)), list(map(len, self.sections))),
            times=np.array(self.years, float),
            people=None if self.population is None else self.population.to_numpy(float),
            on_log_scale=self.rate_per is not None and self.outcome.min() >= 0,
        )

    @cached_property
    def graph(self) -> Graph | None:
        """Among the `areas`."""
        first = np.unique(self._numbered[0], return_index=True)[1]
        return graph_of(self.neighbours, self.home.iloc[first], self.outcome.iloc[first])

    def changed_by(self, policy: Policy) -> dict[CrossSection, tuple[np.ndarray, np.ndarray]]:
        """dW and dG in the years where it changes anything, as a cap need not in the cleanest."""
        changes = {}
        for data in self.sections:
            with contextlib.suppress(NoChangeError):
                changes[data] = data.change(policy, self.home_sd)
        return changes or {data: data.change(policy, self.home_sd)}

    def change(self, policy: Policy, sd: pd.Series | None = None) -> tuple[np.ndarray, np.ndarray]:
        changes = self.changed_by(policy)
        yearly = [changes.get(data, np.zeros((2, *data.home.shape))) for data in self.sections]
        home, away = (np.vstack(side) for side in zip(*yearly, strict=True))
        return home, away

    def check_identified(self) -> None:
        """Each comparison checks its own kind of variation."""

    def _of_one_year(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("Change each of a panel's `sections`, and join them with Panel.of.")

    replace = subset = changes_since = _of_one_year

    def summary(self) -> output.Output:
        facts = {
            "Years": span(self.years),
            "Areas": f"{len(self.areas):,}, in {len(self):,} rows",
            **self._variables(),
        }
        return output.facts(f"Panel: {self.called(self.name)}", facts)
