"""What each of the study's policies would do, and for whom (notebook 11)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pandas as pd

from mobex import disclosure, effects
from mobex.analyses import availability, gate, positivity, verdict
from mobex.effects import PARTS, Part
from mobex.errors import NoChangeError
from mobex.fitting import Fit
from mobex.policies import Policy
from mobex.simulate.truth import true_effect
from mobex.study.outcome_scale import OutcomeScale
from mobex.study.study import Study

INSIDE, OUTSIDE = "inside the targeted area", "outside it"
# Simpler forms of `basis` that stand beside every answer, by variant.
COMPARISONS = {"linear": "a straight-line model", "independent": "a model of independent areas"}


def counts_events(study: Study) -> bool:
    """An adjusted rate times a population is no number of events."""
    return study.settings.outcome.is_crude and study.settings.columns.population is not None


def main_scale(study: Study) -> tuple[str, OutcomeScale]:
    """The `scale` that a policy is told in, and how to label it."""
    if not counts_events(study):
        return "outcome", study.scale
    gain = "avoided" if study.scale.higher_is_worse else "gained"
    label = f"{study.settings.outcome.label or 'cases'} {gain} a year"
    return "gain", OutcomeScale(label, 1.0, higher_is_worse=False, is_change=False)


def gain_factor(study: Study, people: float | None = None) -> float:
    """Turns a change in the mean outcome into a gain: in events a year, given a population."""
    sign = -1.0 if study.scale.higher_is_worse else 1.0
    return sign if people is None else sign * people / (study.inputs.events_per or 1)


def comparison_fits(study: Study, year: int | None, exposures: str) -> dict[str, Fit]:
    fits = {"linear": study.fit(year, "basis", exposures, degree=1)}
    if fits["linear"].spatial:
        fits["independent"] = study.fit(year, "basis", exposures, spatial=False)
    return fits


@dataclass
class Assessment:
    """One policy under one fit."""

    study: Study
    fit: Fit
    policy: Policy
    comparisons: dict[str, Fit]
    cells: pd.Series | None = None
    doubts: str = ""  # from the robustness checks of its exposures
    rows: pd.DataFrame = field(init=False)

    def __post_init__(self) -> None:
        data = self.fit.data
        self.moved = data.change(self.policy)[0].any(axis=1)
        reached = self.policy.reaches(data.places.index)[data.place_rows]
        inside = self.moved if self.policy.where is None else reached
        sides = {INSIDE: np.flatnonzero(inside), OUTSIDE: np.flatnonzero(~inside)}
        splits = [{"all": np.arange(len(data))}, sides if 0 < inside.sum() < len(data) else {}]
        if self.cells is not None and self.cells.notna().any():
            splits.append(effects.group_rows(data, self.cells))
        self.groups = {name: rows for split in splits for name, rows in split.items()}
        # An effect and its percentage give away a baseline, and the rest give a hidden one.
        self._showable = {
            name
            for split in splits
            if disclosure.may_show_split(data, split.values())
            for name in split
        }
        wanted: list[tuple[str, Part]] = [("all", part) for part in PARTS]
        wanted += [(name, "total") for name in self.groups if name != "all"]
        rows = [self._row(self.fit, *labels) for labels in wanted]
        rows += [
            self._row(fit, "all", "total") | {"variant": name}
            for name, fit in self.comparisons.items()
        ]
        table = positivity.with_warnings(effects.frame(rows), self.fit, self.policy, strict=True)
        # The comparisons are forms of basis, but are filed with the answer that they stand beside.
        table = table.assign(estimator=self.fit.estimator)
        self.rows = effects.frame(
            scaled
            for row in self._with_dissent(table).to_dict("records")
            for scaled in self._scales(row)
        )

    def _row(self, fit: Fit, group: str, part: Part) -> dict[str, object]:
        rows, average = self.groups[group], effects.averages(fit.data)[-1]
        effect = fit.group_effect(self.policy, rows, part, average)
        labels = {"policy": self.policy.name, "group": group, "part": part, "average": average}
        truth = true_effect(self.study, fit.data.year, self.policy, part, average, rows)
        return fit.row(effect, **labels) | truth

    def _with_dissent(self, table: pd.DataFrame) -> pd.DataFrame:
        totals = table.query("group == 'all' and part == 'total'").set_index("variant")["estimate"]
        opposed = [COMPARISONS[name] for name in totals.index[totals * totals["main"] < 0]]
        dissent = f"{' and '.join(opposed)} gives the opposite sign" if opposed else ""
        warnings = effects.warned(table, dissent).where(
            table["variant"] == "main", table["warning"]
        )
        warnings = effects.warned(table.assign(warning=warnings), self.doubts)
        return table.assign(warning=warnings, opposed=bool(opposed))

    def _scales(self, row: dict[str, object]) -> Iterator[dict[str, object]]:
        """As it is; as events a year; and as a percentage of the observed outcome."""
        data, rows = self.fit.data, self.groups[str(row["group"])]
        (people, baseline), factors = disclosure.coarse_totals(data, rows), {"outcome": 1.0}
        if people and data.events_per:
            factors["gain"] = gain_factor(self.study, people)
        if baseline and data.outcome.min() >= 0 and row["group"] in self._showable:
            factors["percent"] = 100 / baseline
        for scale, factor in factors.items():
            yield effects.rescaled(row, factor) | {"scale": scale}


def assess(
    study: Study, year: int | None, estimator: str = "all"
) -> tuple[list[Assessment], list[str]]:
    """Each policy under each estimator; and a message for each that changes nothing this year."""
    found, idle = [], {}
    for named, name in product(
        study.policies.values(), availability.estimators(study, "policy", estimator)
    ):
        try:
            policy = named.in_year(year)
            study.cross_section(year, named.exposures).change(policy)
        except NoChangeError as error:
            idle[named.name] = str(error)
            continue
        fit = study.fit(year, name, named.exposures)
        comparisons = comparison_fits(study, year, named.exposures)
        doubts = verdict.doubts(study, year, named.exposures)
        found.append(Assessment(study, fit, policy, comparisons, gate.groups(study, year), doubts))
    return found, list(idle.values())


def estimate(assessments: list[Assessment]) -> pd.DataFrame:
    return effects.combined((one.rows for one in assessments), "policy")


def check(study: Study, years: Sequence[int | None]) -> None:
    """Refuse a policy that makes a concentration negative, or changes nothing in any year."""
    for named in study.policies.values():
        idle = []
        for year in years:
            try:
                study.cross_section(year, named.exposures).change(named.in_year(year))
            except NoChangeError as error:
                idle.append(error)
        if len(idle) == len(years) >= len(study.years):
            raise idle[-1]
