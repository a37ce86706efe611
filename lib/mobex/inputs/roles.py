"""Which columns a study reads, and what it takes each for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from mobex.base.errors import InputError
from mobex.inputs.deriving import Formulas
from mobex.inputs.schema import Columns, Outcome
from mobex.inputs.tables.pieces import Kind


@dataclass(frozen=True)
class Roles:
    columns: Columns
    outcome: Outcome
    exposures: Sequence[str]
    time_at_home: str | None = None
    traits: Sequence[str] = ()  # further columns, of numbers or text
    other_outcomes: Sequence[str] = ()
    categorical: Sequence[str] = ()
    formulas: Formulas = field(default_factory=Formulas)

    @property
    def outcomes(self) -> list[str]:
        return [self.columns.outcome, *self.other_outcomes]

    @cached_property
    def with_a_role(self) -> dict[str, Kind]:
        """Of a column's roles, the first here decides its kind."""
        columns, outcome = self.columns, self.outcome
        by_kind: dict[str, Kind] = {"count": "count", "other": "outcome"}
        roles: list[tuple[Sequence[str | None], Kind]] = [
            (self.exposures, "number"),
            ([columns.outcome], by_kind.get(outcome.kind, "rate")),
            (self.other_outcomes, "count" if outcome.kind == "count" else "outcome"),
            ([columns.region, columns.name], "label"),
            ([self.time_at_home], "share"),
            ([columns.standard_error], "error"),
            ([columns.population, *columns.head_counts], "count"),
            (self.categorical, "category"),
            ([*columns.covariates, *self.traits], "covariate"),
        ]
        kinds = dict[str, Kind]()
        for names, kind in roles:
            kinds |= {name: kind for name in names if name and name not in kinds}
        for name in self.categorical:
            if kinds[name] not in ("category", "label"):
                raise InputError(f"`categorical` names {name!r}, whose role needs numbers.")
        return kinds

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """Of every column, be it read or derived."""
        kinds = self.formulas.with_ingredients(self.with_a_role)
        if self.columns.region_prefix:
            del kinds[str(self.columns.region)]
        return kinds

    @property
    def in_files(self) -> dict[str, Kind]:
        return {name: kind for name, kind in self.kinds.items() if name not in self.formulas}
