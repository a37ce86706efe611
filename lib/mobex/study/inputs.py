"""A study's tables and flows, checked and joined on unit and year."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from mobex.errors import InputError, examples, unknown
from mobex.mobility import Network
from mobex.study.ids import Spellings, require_overlap
from mobex.study.schema import Columns, Flows
from mobex.study.source import Source


@dataclass(frozen=True)
class Inputs:
    columns: Columns
    units: pd.Index  # every id in any table, sorted
    values: dict[str, pd.Series]  # by column; indexed by unit, or by year and unit
    files: dict[str, str]  # by column: where it came from
    table_years: list[int]
    network: Network

    def table(self, year: int | None, columns: Sequence[str]) -> pd.DataFrame:
        """A row for every unit, with NaN where it has no value in that year."""
        return pd.DataFrame({name: self._in_year(name, year) for name in columns}, index=self.units)

    def has_year(self, column: str, year: int) -> bool:
        index = self.values[column].index
        return index.nlevels == 1 or bool((index.get_level_values(0) == year).any())

    def sd(self, column: str) -> float:
        """A column's SD among units, averaged over the years."""
        values = self.values[column].sort_index()
        return float(
            values.std() if values.index.nlevels == 1 else values.groupby(level=0).std().mean()
        )

    def _in_year(self, column: str, year: int | None) -> pd.Series:
        values = self.values[column]
        if values.index.nlevels == 1:
            return values
        return values[values.index.get_level_values(0) == year].droplevel(0)


def join(
    tables: Sequence[Source],
    flow_tables: Sequence[Source],
    columns: Columns,
    exposures: Sequence[str],
    flows: Flows,
    rates: bool = False,
    traits: Sequence[str] = (),
) -> Inputs:
    """Read the columns that the study uses. With `rates`, a negative outcome is an error.

    `traits` are further columns, of numbers or text, that no model needs.
    """
    ids = [table.ids(columns.unit) for table in tables]
    pairs = pd.concat(
        [_read_pairs(table, flows, columns.year) for table in flow_tables], ignore_index=True
    )
    spelled = Spellings([*ids, pairs["origin"], pairs["destination"]])
    ids = [spelled(column) for column in ids]
    pairs = pairs.assign(origin=spelled(pairs["origin"]), destination=spelled(pairs["destination"]))
    keys = [_keys(table, unit, columns.year) for table, unit in zip(tables, ids, strict=True)]

    wanted = [columns.outcome, *exposures, *columns.covariates, columns.population, columns.region]
    values, files = {}, {}
    for name in dict.fromkeys(filter(None, [*wanted, *traits])):
        holders = [i for i, table in enumerate(tables) if name in table]
        if not holders:
            headers = dict.fromkeys(header for table in tables for header in table.frame.columns)
            names = examples(table.name for table in tables)
            raise InputError(f"{names}: {unknown('column', name, headers)}")
        files[name] = examples(tables[i].name for i in holders)
        pieces = [
            _read_column(tables[i], name, columns, exposures, rates).set_axis(keys[i])
            for i in holders
        ]
        values[name] = _combine(pieces, name, files[name])

    years = sorted({int(year) for key in keys if key.nlevels == 2 for year in key.unique(0)})
    if columns.year and not years:
        raise InputError(f"{tables[0].name}: {unknown('column', columns.year, tables[0].frame)}")
    with_outcome = values[columns.outcome].index.get_level_values(-1).to_series(name=columns.unit)
    for table, unit in zip(tables, ids, strict=True):
        require_overlap(unit, table.name, with_outcome, files[columns.outcome])
    for end, header in {"origin": flows.origin, "destination": flows.destination}.items():
        require_overlap(pairs[end].rename(header), flows.file, with_outcome, files[columns.outcome])

    units = pd.Index(pd.concat(ids).unique(), name=columns.unit).sort_values()
    network = Network.from_flows(pairs, flows.time_away, flows.file)
    return Inputs(columns, units, values, files, years, network)


def _read_pairs(table: Source, flows: Flows, year_column: str | None) -> pd.DataFrame:
    if year_column and year_column in table and table.labels(year_column).nunique() > 1:
        raise InputError(
            f"{table.name}, column {year_column!r}: one set of flows serves every year. Keep one "
            "year's rows, or remove the column to add the years up."
        )
    origin, destination = table.ids(flows.origin), table.ids(flows.destination)
    weight = table.numbers(flows.weight, negative=False)
    table.refuse(weight.isna(), "missing values", flows.weight)
    return pd.DataFrame({"origin": origin, "destination": destination, "weight": weight})


def _keys(table: Source, ids: pd.Series, year_column: str | None) -> pd.Index:
    if year_column and year_column in table:
        keys = pd.MultiIndex.from_arrays([table.years(year_column), ids])
        problem = f"more than one row has the same {ids.name!r} and {year_column!r}"
    else:
        keys = pd.Index(ids)
        expected = f"no column {year_column!r}" if year_column else "no `columns.year` in the study"
        problem = f"more than one row has the same {ids.name!r}, and there is {expected}"
    table.refuse(pd.Series(keys.duplicated(keep=False), ids.index), problem)
    return keys


def _read_column(
    table: Source, name: str, columns: Columns, exposures: Sequence[str], rates: bool
) -> pd.Series:
    if name == columns.region:
        return table.labels(name)
    if name == columns.population or (name == columns.outcome and rates):
        return table.numbers(name, negative=False)
    return table.numbers(name) if name in (columns.outcome, *exposures) else table.covariate(name)


def _combine(pieces: list[pd.Series], name: str, files: str) -> pd.Series:
    """One column from several tables, which may share rows if they agree on them."""
    pieces = [piece.dropna() for piece in pieces if piece.notna().any()]
    if not pieces:
        raise InputError(f"{files}, column {name!r}: every value is missing.")
    if len(pieces) == 1:
        return pieces[0]
    if len({str(piece.dtype) for piece in pieces}) > 1:
        raise InputError(f"{files}, column {name!r}: numbers in one table and text in another.")
    if years := {year for p in pieces if p.index.nlevels == 2 for year in p.index.unique(0)}:
        every_year = sorted(years)
        pieces = [
            piece if piece.index.nlevels == 2 else pd.concat(dict.fromkeys(every_year, piece))
            for piece in pieces
        ]
    stacked = pd.concat(pieces)
    combined = stacked[~stacked.index.duplicated()]
    differs = stacked.to_numpy() != combined.reindex(stacked.index).to_numpy()
    if differs.any():
        raise InputError(
            f"{files}, column {name!r}: the tables give different values for "
            f"{examples(stacked.index[differs], 3)}. Keep the column in one of them."
        )
    return combined
