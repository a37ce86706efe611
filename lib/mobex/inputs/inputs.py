"""A study's data, joined on place and year."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

import pandas as pd

from mobex.base.ids import among, as_text
from mobex.core.join_report import JoinReport
from mobex.core.mobility import Network
from mobex.inputs.marks import comparable_codes
from mobex.inputs.notes import Note
from mobex.inputs.schema import Columns, Outcome, Restriction
from mobex.inputs.suppression import Suppression
from mobex.inputs.tables.values import Values, last_known


def exposure_years(year: int | None, lags: Sequence[int]) -> list[int | None]:
    return [None] if year is None else [year - lag for lag in sorted(lags, reverse=True)]


@dataclass(frozen=True, eq=False)
class Inputs:
    columns: Columns
    outcome: Outcome
    units: pd.Index  # every id in any table, sorted
    places: pd.Index  # those, and the destinations whose exposure only a grid gives
    listed: pd.Index  # the units that have a row in the outcome's table, be it empty
    values: dict[str, Values]  # by column; indexed by place, with any years as columns
    cells: dict[str, pd.DataFrame]  # for each outcome with strata: its events and people
    marked: set[str]  # the columns whose files say that small counts are suppressed
    files: dict[str, str]  # by column: where it came from
    table_years: list[int]
    networks: dict[int | None, Network]  # under None, if one serves every year
    time_at_home_column: str | None  # where tau comes from, if not from the flows
    restriction: Restriction
    notes: list[Note]
    # Rates and populations are for one year, so the events behind them are this many times more.
    outcome_years: float = 1
    # Found once for each year, outcome and year of flows, since that takes a fit.
    suppressions: dict[tuple[object, ...], Suppression] = field(default_factory=dict)
    # Likewise for each selection of areas, since every notebook asks about all years.
    joins: dict[str, JoinReport] = field(default_factory=dict)

    @property
    def events_per(self) -> float | None:
        """The denominator of a crude rate."""
        return self.outcome.per if self.outcome.is_crude else None

    def table(self, year: int | None, columns: Sequence[str]) -> pd.DataFrame:
        """A row for every place, with NaN where it has no value in that year."""
        return pd.DataFrame({name: self._in_year(name, year) for name in columns}, self.places)

    def mean_table(self, years: Sequence[int | None], columns: Sequence[str]) -> pd.DataFrame:
        """The mean of some years, for the places that have them all."""
        first, *others = (self.table(year, columns) for year in years)
        return sum(others, first) / len(years)

    def is_yearly(self, column: str) -> bool:
        return isinstance(self.values[column], pd.DataFrame)

    def has_year(self, column: str, year: int) -> bool:
        return bool(self._in_year(column, year).notna().any())

    def latest(self, column: str) -> pd.Series:
        """Each place's last known value."""
        known = last_known(self.values[column])
        return known.rename(column) if self.is_yearly(column) else known

    @property
    def chosen_areas(self) -> dict[str, list[str]]:
        """The part of `restrict.where` that picks areas, and not strata."""
        chosen = self.restriction.where
        return {name: values for name, values in chosen.items() if name not in self.outcome.strata}

    def in_scope(self, places: pd.Index) -> pd.Index:
        """Those that `restrict.regions` and `restrict.where` admit."""
        chosen = list(self.chosen_areas.items())
        if self.restriction.regions:
            chosen.append((str(self.columns.region), self.restriction.regions))
        for column, values in chosen:
            places = places[self.has_value(column, values).reindex(places, fill_value=False)]
        return places

    def has_value(self, column: str, values: Sequence[str]) -> pd.Series:
        """Whether each place's last known value is one of them. 6 is 06, and Ohio is OHIO."""
        held, wanted = self.latest(column), pd.Series(values, dtype="str")
        held, wanted = (comparable_codes(as_text(text)) for text in (held, wanted))
        return held.isin(wanted)

    def in_regions(self, regions: Sequence[str]) -> pd.Series:
        return self.has_value(str(self.columns.region), regions)

    def flow_year(self, years: Sequence[int | None]) -> int | None:
        """The year of the flows nearest to some years of exposure; the earlier, if two are."""
        middle = fmean(year or 0 for year in years)
        return min(sorted(self.networks, key=str), key=lambda year: abs((year or 0) - middle))

    def network(self, years: Sequence[int | None]) -> Network:
        return self.networks[self.flow_year(years)]

    def time_at_home(self, years: Sequence[int | None]) -> pd.Series:
        """tau over some years of exposure, for the places that have it and have flows."""
        from_flows, column = self.network(years).time_at_home, self.time_at_home_column
        if column is None:
            return from_flows
        own = self.mean_table(years, [column])[column]
        return own[among(own.index, from_flows.index)].dropna().rename(from_flows.name)

    def _in_year(self, column: str, year: int | None) -> pd.Series:
        values = self.values[column]
        if not self.is_yearly(column):
            return values
        return values[year] if year in values else values.iloc[:0, 0].reindex(self.places)
