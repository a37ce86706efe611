"""Joining tables, grids and flows, whichever way each spells its ids."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from mobex.base.errors import InputError, examples, unknown
from mobex.base.ids import Spellings, among, labels_by_prefix, require_overlap
from mobex.core.mobility import Network
from mobex.inputs.faults import Faults
from mobex.inputs.file_schema import Flows
from mobex.inputs.flows.reading import FlowData
from mobex.inputs.flows.totals import Pairs
from mobex.inputs.inputs import Inputs
from mobex.inputs.limits import require_within
from mobex.inputs.marks import usual_spellings
from mobex.inputs.notes import Note
from mobex.inputs.roles import Roles
from mobex.inputs.schema import Restriction
from mobex.inputs.tables.columns import StudyColumns
from mobex.inputs.tables.pieces import Contents, Piece
from mobex.inputs.tables.values import Values, last_known


@dataclasses.dataclass(frozen=True)
class Join:
    roles: Roles
    flows: Flows
    restriction: Restriction = Restriction()  # noqa: RUF009 (frozen)
    standard: pd.Series | None = None

    def __call__(
        self,
        tables: Sequence[Contents],
        flows: FlowData,
        grids: Callable[[pd.Index], Contents] | None = None,
    ) -> Inputs:
        """`grids` gives the exposures of whichever places it is asked for."""
        columns = self.roles.columns
        flow_places = [pairs.places.to_series() for pairs in flows.by_year.values()]
        spelled = Spellings(*(table.ids for table in tables), *flow_places)
        ids = [spelled(table.ids) for table in tables]
        units = places = pd.Index(pd.concat(ids).unique(), name=columns.unit).sort_values()
        require_within("areas", len(units), examples(table.name for table in tables))
        sources = list(tables)
        if grids is not None:
            sources.append(grids(units.union(spelled(pd.concat(flow_places)).unique())))
            places = units.union(sources[-1].ids).rename(units.name)
        notes = [note for source in sources for note in source.notes] + flows.notes
        pieces = self._pieces(sources, spelled, notes)
        years = sorted({int(y) for own in pieces.values() for p in own for y in _years(p.rows)})
        if columns.year and not years:
            complaint = unknown("column", columns.year, tables[0].headers)
            raise InputError(
                f"{tables[0].name}: {complaint} If no table has years, remove `columns.year`."
            )
        own = StudyColumns(self.roles, pieces, places, years, self.standard, self.restriction.where)

        outcome_file, faults = own.files[columns.outcome], Faults()
        has_outcome = pd.DataFrame(own.values[columns.outcome]).notna().any(axis=1)
        with_outcome, networks = places[has_outcome].to_series(), {}
        for table, its_ids in zip(tables, ids, strict=True):
            with faults.gathered():
                require_overlap(its_ids, table.name, with_outcome, outcome_file)
        for year, pairs in flows.by_year.items():
            pairs = pairs.renamed(spelled(pairs.places.to_series()))
            with faults.gathered():
                networks[year] = self._network(pairs, with_outcome, outcome_file)
            notes += self._common_destinations(pairs, places)
        faults.raise_any()

        rows_of_outcome = [
            piece.rows["unit"].unique().astype("str")
            for piece in own.pieces_behind(columns.outcome)
        ]
        listed = units[units.isin(np.concatenate(rows_of_outcome))]
        if columns.region:
            own.values[columns.region] = _with_unlisted(own.values[columns.region], listed)
        inputs = Inputs(
            columns=columns,
            outcome=self.roles.outcome,
            units=units,
            places=places,
            listed=listed,
            values=own.values,
            cells=own.cells,
            marked={name for name in self.roles.outcomes if own.is_marked(name)},
            files=own.files,
            table_years=years,
            networks=networks,
            time_at_home_column=self.flows.time_at_home,
            restriction=self.restriction,
            notes=list(dict.fromkeys([*notes, *own.notes, *self._notes(pieces, spelled)])),
            outcome_years=own.outcome_years,
        )
        require_regions(inputs, self.restriction.regions, "`restrict.regions`")
        for column, values in inputs.chosen_areas.items():
            _require_values(inputs, column, values, f"`restrict.where.{column}`", "value")
        return inputs

    def _notes(self, pieces: dict[str, list[Piece]], spelled: Spellings) -> list[Note]:
        filled = {s for name in self.roles.exposures for s in self.roles.formulas.sources(name)}
        notes = [
            Note(f"Years without {name} take it from the area's other years (`fill: {fill}`).")
            for name, own in pieces.items()
            if (fill := own[0].fill) and name in filled
        ]
        if len(spelled.ambiguous):
            text = (
                "Some ids appear both with and without leading zeros, or zeros after a decimal "
                "point, in one column, and are taken as different places."
            )
            notes.append(Note(text, examples(spelled.ambiguous, 3)))
        return notes

    def _pieces(
        self, sources: Sequence[Contents], spelled: Spellings, notes: list[Note]
    ) -> dict[str, list[Piece]]:
        """By column, with one spelling of each id and category."""
        pieces = defaultdict(list)
        for piece in (piece for source in sources for piece in source.pieces):
            codes, ids = pd.factorize(piece.rows["unit"])
            positions, ids = pd.factorize(spelled(pd.Series(ids, dtype="str")))
            rows = piece.rows.assign(unit=pd.Categorical.from_codes(positions[codes], ids))
            pieces[piece.name].append(dataclasses.replace(piece, rows=rows))
        for name in self.roles.in_files:
            if name not in pieces:
                headers = dict.fromkeys(header for source in sources for header in source.headers)
                names = examples(source.name for source in sources)
                raise InputError(f"{names}: {unknown('column', name, headers)}")
        # A table that gives a shared header another name has left that one to the other tables.
        return {
            name: _spelled_alike([piece for piece in own if not piece.is_renamed] or own, notes)
            for name, own in pieces.items()
        }

    def _network(self, pairs: Pairs, with_outcome: pd.Series, outcome_file: str) -> Network:
        ends = {"origin": pairs.matrix.sum(axis=1), "destination": pairs.matrix.sum(axis=0)}
        for end, totals in ends.items():
            used = pairs.places[totals > 0].to_series(name=str(getattr(self.flows, end)))
            require_overlap(used, self.flows.file, with_outcome, outcome_file)
        return self._in_time(Network.from_matrix(*pairs), pd.Index(with_outcome))

    def _common_destinations(self, pairs: Pairs, places: pd.Index) -> list[Note]:
        """Censuses give a code of its own to working at home, which looks like a place."""
        leaving, arriving = pairs.matrix.sum(axis=1), pairs.matrix.sum(axis=0)
        odd = (leaving == 0) & (arriving > 0.05 * arriving.sum()) & ~among(pairs.places, places)
        origins = pairs.matrix[:, np.flatnonzero(odd)].astype(bool).sum(axis=0)
        codes = pairs.places[odd][origins > 0.9 * np.count_nonzero(leaving)]
        text = (
            f"In {self.flows.file}, nearly every area has travel to a destination that is in no "
            'table, and where nobody lives. If that code means "works at home", list it under '
            "`flows.at_home`; as it is, it counts as time away."
        )
        return [Note(text, examples(codes))] if len(codes) else []

    def _in_time(self, network: Network, units: pd.Index) -> Network:
        """With tau as a share of time, whatever the flows count."""
        flows, origins = self.flows, network.time_at_home.index.intersection(units)
        at_home = len(origins.difference(network.never_home))
        if 2 * at_home <= len(origins) and not flows.time_at_home:
            raise InputError(
                f"{flows.file}: {at_home:,} of {len(origins):,} origins have a row whose "
                "destination is the origin, so the rest would spend no time at home. Add each "
                "area's home-to-home flow, list the code that means home under `flows.at_home`, "
                "or name a column in `flows.time_at_home`."
            )
        if flows.mean_time_at_home:
            staying = network.time_at_home[origins].mean()
            if staying > flows.mean_time_at_home:
                raise InputError(
                    f"{flows.file}: on average {staying:.1%} never leave their home area, so "
                    f"`mean_time_at_home` cannot be as low as {flows.mean_time_at_home}."
                )
            return network.with_time_away((1 - flows.mean_time_at_home) / (1 - staying))
        return network.with_time_away(flows.time_away) if flows.time_away else network


def _years(rows: pd.DataFrame) -> Sequence[int]:
    return rows["year"].unique() if "year" in rows else []


def _spelled_alike(pieces: list[Piece], notes: list[Note]) -> list[Piece]:
    if any(is_numeric_dtype(p.rows["value"]) and p.rows["value"].notna().any() for p in pieces):
        return pieces
    usual = usual_spellings(pd.concat(piece.rows["value"] for piece in pieces))
    if not usual:
        return pieces
    text = f"Categories of {pieces[0].name} that differ only in case or spacing are taken as one."
    notes.append(Note(text, examples(usual, 3)))
    return [dataclasses.replace(p, rows=p.rows.replace({"value": usual})) for p in pieces]


def _require_values(
    inputs: Inputs, column: str, values: Sequence[str], key: str, kind: str
) -> None:
    for value in values:
        if not inputs.has_value(column, [value]).any():
            known = inputs.latest(column).dropna().drop_duplicates().sort_values()
            raise InputError(f"{key}: {unknown(kind, value, known)}")


def require_regions(inputs: Inputs, regions: Sequence[str], key: str) -> None:
    _require_values(inputs, str(inputs.columns.region), regions, key, "region")


def _with_unlisted(regions: Values, listed: pd.Index) -> Values:
    """An area whose row is omitted has lost its region, whose policies must still reach it."""
    known = last_known(regions)
    lacking = known.isna() & ~among(known.index, listed)
    if not lacking.any():
        return regions
    return regions.mask(lacking, labels_by_prefix(known, known.index), axis=0)
