"""From the pieces of every file to each column's values: combined, derived, and made rates."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from mobex.base.errors import InputError, examples, unknown
from mobex.base.ids import prefixes
from mobex.inputs import deriving
from mobex.inputs.faults import Faults
from mobex.inputs.marks import comparable
from mobex.inputs.notes import Note
from mobex.inputs.roles import Roles
from mobex.inputs.tables import merging, strata
from mobex.inputs.tables.pieces import Piece
from mobex.inputs.tables.repeats import hides_small_counts
from mobex.inputs.tables.standardising import standardised, strata_cells, unstated_strata
from mobex.inputs.tables.values import Values, combined


class StudyColumns:
    """`values` has every column; `cells`, the events and people of each outcome with strata."""

    def __init__(
        self,
        roles: Roles,
        pieces: Mapping[str, list[Piece]],
        places: pd.Index,
        years: list[int],
        standard: pd.Series | None,
        chosen: Mapping[str, Sequence[str]],
    ) -> None:
        self.roles, self.places, self.years = roles, places, years
        self.values, self.cells = dict[str, Values](), dict[str, pd.DataFrame]()
        self.pieces, self.standard, self.notes = dict(pieces), standard, list[Note]()
        if chosen.keys() & set(roles.outcome.strata):
            self._choose_strata(chosen)
        if roles.outcome.strata:
            self._check_strata()
        self.files = {
            name: examples(dict.fromkeys(piece.file for piece in self.pieces_behind(name)))
            for name in [*pieces, *roles.formulas]
            if name != self._prefix_region
        }
        self._derive(self._combine())
        self._count_people()
        if roles.outcome.kind == "count":
            self._make_rates()

    @property
    def _prefix_region(self) -> str | None:
        return self.roles.columns.region if self.roles.columns.region_prefix else None

    def pieces_behind(self, name: str | None) -> list[Piece]:
        sources = self.roles.formulas.sources(name) if name else []
        return [piece for source in sources for piece in self.pieces.get(source, [])]

    def is_marked(self, name: str) -> bool:
        """Whether its file says that small counts are suppressed, or a term of its sum shows it."""
        formula, is_count = self.roles.formulas.get(name), self.roles.kinds[name] == "count"
        if formula is not None and formula.is_sum and is_count:
            terms = {term: pd.DataFrame(self.values[term]).stack() for term in formula.columns}
            cells = pd.DataFrame(terms).dropna(how="all")
            if any(hides_small_counts(cells[term].dropna(), len(cells)) for term in cells):
                return True
        return any(piece.is_marked for piece in self.pieces_behind(name))

    def _choose_strata(self, chosen: Mapping[str, Sequence[str]]) -> None:
        columns = self.roles.outcome.strata
        labelled = [p for own in self.pieces.values() for p in own if "stratum" in p.rows]
        labels = pd.Series([s for p in labelled for s in p.rows["stratum"].unique()], dtype="str")
        for column, held in strata.levels_of(labels, columns).items():
            for level in chosen.get(column, []):
                if not (held == comparable(level)).any():
                    complaint = unknown("value", level, held.unique())
                    raise InputError(f"`restrict.where.{column}`: {complaint}")

        self._keep_strata(lambda labels: strata.are_chosen(labels, columns, chosen))

    def _keep_strata(self, are_kept: Callable[[pd.Series], np.ndarray]) -> None:
        def kept(piece: Piece) -> Piece:
            if "stratum" not in piece.rows:
                return piece
            return dataclasses.replace(piece, rows=piece.rows[are_kept(piece.rows["stratum"])])

        self.pieces = {name: list(map(kept, own)) for name, own in self.pieces.items()}
        if self.standard is not None:
            self.standard = self.standard[are_kept(self.standard.index.to_series())]

    def _check_strata(self) -> None:
        """Refuse those that overlap, and leave out those without people."""
        people = self._by_stratum(str(self.roles.columns.population))
        for events in map(self._by_stratum, self.roles.outcomes):
            if events.keys != people.keys or "stratum" not in events.keys:
                raise InputError(
                    f"`outcome.strata`: {events.name!r} in {events.file} and {people.name!r} in "
                    f"{people.file} must each have a row for every area, year and stratum, with "
                    f"the columns {examples(self.roles.outcome.strata)}."
                )
            unstated, notes = unstated_strata(events, people)
            self.notes += notes
        strata.require_distinct_people(people.rows, self.roles.outcome.strata, people.file)
        self.notes += strata.rare_strata_notes(people.rows, people.file)
        self._keep_strata(lambda labels: ~labels.isin(unstated).to_numpy())

    def _count_people(self) -> None:
        """Find `outcome_years`, and turn person-years into people."""
        roles, outcome = self.roles, self.roles.outcome
        events = [piece for name in roles.outcomes for piece in self.pieces_behind(name)]
        if len(pooled := {piece.years_pooled for piece in events}) > 1 and not outcome.years:
            raise InputError(
                f"{examples(dict.fromkeys(piece.file for piece in events))} cover different "
                f"numbers of years ({examples(sorted(pooled))}). Export periods of one length."
            )
        self.outcome_years = outcome.years or pooled.pop()
        if self.outcome_years != 1 and outcome.per:
            text = (
                f"The outcome covers {self.outcome_years:g} years. Rates, populations and events "
                "are given for one year of them."
            )
            self.notes.append(Note(text))
        population = str(roles.columns.population)
        if self.outcome_years == 1 and all(
            p.years_pooled == 1 for p in self.pieces_behind(population)
        ):
            return
        for name in roles.formulas.sources(population):
            if roles.kinds.get(name) == "count" and name in self.pieces:
                self.pieces[name] = list(map(self._as_people, self.pieces[name]))
        # Other formulas, such as deaths over person-years, keep the files' own numbers.
        as_read = dict(self.values)
        self._derive(self._combine())
        self.values |= {name: values for name, values in as_read.items() if name != population}

    def _as_people(self, piece: Piece) -> Piece:
        outcome, years = self.roles.outcome, piece.years_pooled
        if outcome.years and (outcome.person_years or years != 1):
            years = outcome.years
        return dataclasses.replace(piece, rows=piece.rows.assign(value=piece.rows["value"] / years))

    def _combine(self) -> list[Piece]:
        """Fill in the columns that are read, and give the pieces that they came from."""
        roles, faults, merged = self.roles, Faults(), list[Piece]()
        measured = {
            source
            for name in [*roles.outcomes, str(roles.columns.standard_error)]
            for source in roles.formulas.sources(name)
            if source == name or source not in [*roles.columns.covariates, roles.columns.population]
            if name not in roles.exposures
        }
        for name, own in self.pieces.items():
            with faults.gathered():
                if name in measured:
                    own = [dataclasses.replace(piece, fill=None) for piece in own]
                if any("stratum" in piece.rows for piece in own):
                    whole = merging.stacked(own)
                    own = [merging.merged(whole, whole.keys[:-1])]
                self.values[name] = combined(own, self.places, self.years, self.files[name])
                merged += own
        faults.raise_any()
        if region := self._prefix_region:
            length = roles.columns.region_prefix or 0
            self.values[region] = prefixes(self.places.to_series(), length)
            self.files[region] = self.files[roles.columns.outcome]
        return merged

    def _derive(self, merged: list[Piece]) -> None:
        for name, formula in self.roles.formulas.items():
            deriving.require_like_with_like(name, formula, merged)
            kind = self.roles.kinds[name]
            self.values[name] = deriving.derived_values(formula, self.values, kind)
            self.notes += deriving.undefined_notes(name, formula, self.values)
            self.notes += deriving.constant_notes(name, formula, self.values[name])
            if name in self.roles.with_a_role:
                deriving.require_fit_for_role(name, self.values[name], kind)

    def _by_stratum(self, name: str) -> Piece:
        if (formula := self.roles.formulas.get(name)) is None:
            return merging.stacked(self.pieces[name])
        return deriving.derived_strata(name, formula, list(map(self._by_stratum, formula.columns)))

    def _make_rates(self) -> None:
        outcome, population = self.roles.outcome, str(self.roles.columns.population)
        for name in self.roles.outcomes:
            if outcome.strata:
                rate = self._standardised(name)
            else:
                rate = _ratio(self.values[name], self.values[population])
            self.values[name] = rate * ((outcome.per or 1) / self.outcome_years)

    def _standardised(self, name: str) -> Values:
        outcome, population = self.roles.outcome, str(self.roles.columns.population)
        events, people = self._by_stratum(name), self._by_stratum(population)
        if population in self.roles.formulas:
            whole = [merging.merged(people, people.keys[:-1])]
            self.values[population] = combined(whole, self.places, self.years, people.file)
        self.cells[name] = cells = strata_cells(events, people)
        rate = standardised(events, cells, outcome.standardise, self.standard)
        return combined([dataclasses.replace(rate, fill=None)], self.places, self.years, rate.file)


def _ratio(events: Values, people: Values) -> Values:
    """Either may be yearly. Where there are no people, there is no rate."""
    people = people.where(people > 0)
    return people.rdiv(events, axis=0) if people.ndim > events.ndim else events.div(people, axis=0)
