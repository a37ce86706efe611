"""From joined inputs to one year's cross-section: the areas analysed, and why not the rest."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from mobex.base.errors import InputError
from mobex.base.ids import among, prefixes
from mobex.base.words import span
from mobex.core import cross_section
from mobex.core.caveats import Caveat
from mobex.core.join_report import SCOPE, JoinReport
from mobex.inputs import suppression
from mobex.inputs.inputs import Inputs, exposure_years
from mobex.inputs.schema import Columns


class CrossSection(cross_section.CrossSection):
    """One year's areas, with everything that a fit needs."""

    @staticmethod
    def from_frames(table: pd.DataFrame, flows: pd.DataFrame, **roles: Any) -> CrossSection:
        """From a row per unit, and flows (`origin`, `destination`, `weight`).

        Name the columns as `unit`, `outcome`, `exposures` and any `covariates`, `population`,
        `standard_error` and `region`; `region_prefix`, `derive` and `categorical` are as in a
        study file. With `per`, the outcome is a crude rate: events for that many people.

        The weights are time, or else people, with one of `time_away`, `mean_time_at_home` and
        `time_at_home`. `neighbours` has two columns, with the ids of adjacent units; without it,
        they come from `geometry`, whose ids are its `unit` column or its index.
        """
        from mobex.inputs.in_memory import sections_of

        (data,) = sections_of(table, flows, year=None, exposure_lag=0, **roles)
        data.check_variation()
        return data


def unlisted_areas(inputs: Inputs, years: Sequence[int | None]) -> pd.Index:
    """Areas of the other tables or the flows that might be the study's, but have no outcome row."""
    others = inputs.units.union(inputs.network(years).time_at_home.index).difference(inputs.listed)
    if not (column := inputs.columns.region) or others.empty:
        return others
    regions = inputs.latest(column)
    theirs = regions.reindex(others)
    if length := inputs.columns.region_prefix:
        theirs = prefixes(others.to_series(), length)
    return others[theirs.isna() | theirs.isin(regions[inputs.in_scope(inputs.listed)])]


def counts_of(inputs: Inputs, year: int | None, column: str) -> suppression.Counts | None:
    """The events behind an outcome, where they can be told."""
    outcome, population = inputs.outcome, inputs.columns.population
    is_own = column == inputs.columns.outcome
    # An adjusted rate gives them only roughly: enough to find a size, but not to detect a limit.
    is_rate = outcome.kind == "rate" or (
        outcome.kind == "adjusted_rate" and column in inputs.marked
    )
    if not population or not (outcome.kind == "count" or (is_own and is_rate)):
        return None
    table = inputs.table(year, [column, population]).loc[inputs.in_scope(inputs.listed)]
    if column not in inputs.cells:
        events = table[column] * table[population] / outcome.per * inputs.outcome_years
        return suppression.Counts(
            pd.DataFrame({"stratum": "", "events": events, "people": table[population]})
        )
    cells, people = _cells(inputs, year, column), whole_population(inputs, year, column)
    return suppression.Counts(cells.assign(people=cells["unit"].map(people)))


def _cells(inputs: Inputs, year: int | None, column: str) -> pd.DataFrame:
    cells = inputs.cells[column]
    return cells[cells["year"] == year] if "year" in cells else cells


def whole_population(inputs: Inputs, year: int | None, column: str) -> pd.Series:
    """Of the listed areas. A stratum whose row is omitted is taken to have its usual share."""
    name = str(inputs.columns.population)
    people = inputs.table(year, [name])[name][inputs.in_scope(inputs.listed)]
    if column not in inputs.cells:
        return people
    cells = _cells(inputs, year, column)
    is_unknown = cells["people"].isna()
    sizes = cells[~cells["unit"].isin(cells["unit"][is_unknown])].groupby("stratum")["people"].sum()
    lost = cells["stratum"].map(sizes / sizes.sum()).where(is_unknown).groupby(cells["unit"]).sum()
    return people / (1 - lost[lost < 1].reindex(people.index, fill_value=0))


@dataclass(frozen=True, eq=False)
class Selection:
    """Exposures are the mean of those from `lags` years before the outcome's `year`."""

    inputs: Inputs
    columns: Columns  # the inputs' own, or with another outcome or other covariates
    exposures: list[str]
    name: str
    year: int | None = None
    lags: Sequence[int] = (0,)
    labels: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @cached_property
    def _years(self) -> list[int | None]:
        return exposure_years(self.year, self.lags)

    @cached_property
    def _exposure(self) -> pd.DataFrame:
        return self.inputs.mean_table(self._years, self.exposures)

    @cached_property
    def _table(self) -> pd.DataFrame:
        columns = self.columns
        names = [columns.outcome, columns.standard_error, *columns.covariates]
        names += [columns.population, columns.region]
        return self.inputs.table(self.year, [name for name in names if name])

    @cached_property
    def suppression(self) -> suppression.Suppression:
        inputs, columns = self.inputs, self.columns
        key = self.year, columns.outcome, inputs.flow_year(self._years)
        if key not in inputs.suppressions:
            table = self._table.loc[inputs.in_scope(inputs.listed)]
            inputs.suppressions[key] = suppression.find(
                table[columns.outcome],
                whole_population(inputs, self.year, columns.outcome)
                if columns.population
                else None,
                counts_of(inputs, self.year, columns.outcome),
                columns.outcome in inputs.marked,
                unlisted_areas(inputs, self._years),
            )
        return inputs.suppressions[key]

    @cached_property
    def report(self) -> JoinReport:
        key = repr((self.columns, self.exposures, self.year, self.lags, self.labels))
        if key not in self.inputs.joins:
            self.inputs.joins[key] = self._joined()
        return self.inputs.joins[key]

    def _joined(self) -> JoinReport:
        inputs, columns, table = self.inputs, self.columns, self._table
        report, (in_table, in_region) = JoinReport(inputs.units, self.labels), SCOPE
        if inputs.restriction.regions:
            report.require(
                in_region, inputs.in_regions(inputs.restriction.regions), "another region"
            )
        for column, values in inputs.chosen_areas.items():
            report.require(in_region, inputs.has_value(column, values), f"another {column}")
        omitted = self.suppression.omitted
        own = inputs.listed if omitted is None else inputs.listed.union(omitted)
        if not among(report.kept, own).all():
            reason = f"no row in {inputs.files[columns.outcome]}"
            report.require(in_table, pd.Series(True, own), reason)
        report.require_values("outcome", table.filter([columns.outcome, columns.standard_error]))
        when = f" in {span(self._years)}" if any(self.lags) else ""
        report.require_values("exposures", self._exposure, when)
        report.require_values("covariates", table[columns.covariates])
        if columns.population:
            people = table[columns.population]
            report.require(
                "population", people > 0, f"no {report.called(columns.population)}, or zero"
            )
            if fewest := inputs.restriction.min_population:
                report.require("population", people >= fewest, f"fewer than {fewest:,g} people")
            if fewest := self.suppression.least_population:
                reason = f"fewer than {fewest:,.0f} people, among whom counts are suppressed"
                report.require("population", people >= fewest, reason)
        lacking = "no flows from it"
        if inputs.time_at_home_column:
            lacking += f", or no {inputs.time_at_home_column}"
        report.require("flows", inputs.time_at_home(self._years).notna(), lacking)
        return report

    def require_regions_of_omitted(self) -> None:
        """Or else a region's policy would pass those areas by, and its map would show which."""
        omitted, column = self.suppression.omitted, str(self.columns.region)
        if omitted is None or omitted.empty or self.columns.region_prefix:
            return
        if self.inputs.latest(column).reindex(omitted).isna().all():
            raise InputError(
                f"{self.inputs.files[column]} omits the areas with small counts, so their "
                f"{column!r} is unknown, and a policy for a region would miss them. Take that "
                "column from a table of all areas, or list the policy's areas as `units`."
            )

    def analysed(self, neighbours: cross_section.Neighbours | None = None) -> CrossSection:
        """The areas that meet every requirement."""
        data = self.of_units(self.report.kept, neighbours)
        data.check_variation()
        return data

    def all_areas(self) -> CrossSection:
        """With the areas that are left out too, as far as they have exposures and flows.

        It is not for fitting. An unknown population is guessed from the area's flows.
        """
        inputs, units = self.inputs, self.report.kept.union(self.report.left_out)
        known = self._exposure.dropna().index.intersection(inputs.time_at_home(self._years).index)
        data = self.of_units(units[among(units, known)], None)
        if data.population is None:
            return data
        outflow = inputs.network(self._years).outflow[data.units]
        guess = outflow * (data.population / outflow).median()
        return dataclasses.replace(data, population=data.population.fillna(guess))

    def of_units(
        self, units: pd.Index, neighbours: cross_section.Neighbours | None
    ) -> CrossSection:
        inputs, columns, network = self.inputs, self.columns, self.inputs.network(self._years)
        places, table = self._exposure.dropna(), self._table.loc[units]
        own = self.report.kept.append(self.report.left_out)
        mapping = network.mapping(units, places.index)
        mapping = dataclasses.replace(mapping, is_closed=bool(among(network.places, own).all()))
        selection: tuple[Caveat, ...] = ()
        if least := self.suppression.least_population:
            selection = (Caveat("larger_areas", {"people": least}),)
        elif self.suppression.is_present:
            selection = (Caveat("selected_on_outcome"),)
        return CrossSection(
            outcome=table[columns.outcome],
            home=places.loc[units],
            away=pd.DataFrame(mapping(places.to_numpy()), units, self.exposures),
            time_at_home=inputs.time_at_home(self._years).reindex(units),
            covariates=table[columns.covariates],
            population=table[columns.population] if columns.population else None,
            region=table[columns.region] if columns.region else None,
            places=places,
            mapping=mapping,
            join=self.report,
            files=inputs.files,
            name=self.name,
            year=self.year,
            neighbours=neighbours,
            standard_error=table[columns.standard_error] if columns.standard_error else None,
            events_per=inputs.events_per,
            rate_per=inputs.outcome.per if columns.outcome == inputs.columns.outcome else None,
            outcome_years=inputs.outcome_years,
            selection=selection,
            labels=self.labels,
        )
