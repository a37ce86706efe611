"""Joining tables, grids and flows, whichever way each spells its ids."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from mobex.base.errors import InputError, examples, unknown
from mobex.base.ids import Spellings, prefixes, require_overlap, unpadded
from mobex.core.mobility import Network
from mobex.inputs.file_schema import Flows
from mobex.inputs.flows.reading import FlowData
from mobex.inputs.inputs import Inputs
from mobex.inputs.limits import require_within
from mobex.inputs.notes import Note
from mobex.inputs.schema import Columns, Outcome, Restriction
from mobex.inputs.tables import merging
from mobex.inputs.tables.pieces import Contents, Kind, Piece
from mobex.inputs.tables.standardising import standardised, strata_cells
from mobex.inputs.tables.values import Values, combined


def column_kinds(
    columns: Columns,
    outcome: Outcome,
    flows: Flows,
    exposures: Sequence[str],
    traits: Sequence[str] = (),
    other_outcomes: Sequence[str] = (),
) -> dict[str, Kind]:
    """Each column to be read. `traits` are further columns, of numbers or text."""
    by_kind: dict[str, Kind] = {"count": "count", "other": "outcome"}
    roles: list[tuple[Sequence[str | None], Kind]] = [
        ([columns.outcome], by_kind.get(outcome.kind, "rate")),
        (other_outcomes, "count" if outcome.kind == "count" else "outcome"),
        (exposures, "number"),
        ([*columns.covariates, *traits], "covariate"),
        ([columns.population], "count"),
        ([columns.standard_error], "error"),
        ([flows.time_at_home], "share"),
        ([columns.region], "label"),
    ]
    kinds = {name: kind for names, kind in roles for name in names if name}
    kinds |= {name: kind for names, kind in roles[:3] for name in names if name}
    return {n: k for n, k in kinds.items() if not (columns.region_prefix and n == columns.region)}


@dataclasses.dataclass(frozen=True)
class Join:
    columns: Columns
    kinds: Mapping[str, Kind]
    flows: Flows
    outcome: Outcome = Outcome()  # noqa: RUF009 (frozen)
    restriction: Restriction = Restriction()  # noqa: RUF009
    standard: pd.Series | None = None
    other_outcomes: Sequence[str] = ()

    def __call__(
        self,
        tables: Sequence[Contents],
        flows: FlowData,
        grids: Callable[[pd.Index], Contents] | None = None,
    ) -> Inputs:
        """`grids` gives the exposures of whichever places it is asked for."""
        flow_places = [pairs.places.to_series() for pairs in flows.by_year.values()]
        spelled = Spellings(*(table.ids for table in tables), *flow_places)
        ids = [spelled(table.ids) for table in tables]
        units = places = pd.Index(pd.concat(ids).unique(), name=self.columns.unit).sort_values()
        require_within("areas", len(units), examples(table.name for table in tables))
        sources = list(tables)
        if grids is not None:
            sources.append(grids(units.union(spelled(pd.concat(flow_places)).unique())))
            places = units.union(sources[-1].ids).rename(units.name)
        pieces = self._pieces(sources, spelled)
        years = sorted(
            {int(y) for own in pieces.values() for p in own for y in _years(p.rows)},
        )
        if self.columns.year and not years:
            complaint = unknown("column", self.columns.year, tables[0].headers)
            raise InputError(f"{tables[0].name}: {complaint}")
        files = {name: examples(dict.fromkeys(p.file for p in own)) for name, own in pieces.items()}
        values, cells = self._values(pieces, places, years, files)

        outcome_file = files[self.columns.outcome]
        has_outcome = pd.DataFrame(values[self.columns.outcome]).notna().any(axis=1)
        with_outcome = places[has_outcome].to_series()
        for table, own in zip(tables, ids, strict=True):
            require_overlap(own, table.name, with_outcome, outcome_file)
        networks = {}
        for year, pairs in flows.by_year.items():
            pairs = pairs.renamed(spelled(pairs.places.to_series()))
            ends = {"origin": pairs.matrix.sum(axis=1), "destination": pairs.matrix.sum(axis=0)}
            for end, totals in ends.items():
                used = pairs.places[totals > 0].to_series(name=str(getattr(self.flows, end)))
                require_overlap(used, self.flows.file, with_outcome, outcome_file)
            networks[year] = self._in_time(Network.from_matrix(*pairs), pd.Index(with_outcome))

        notes = [note for source in sources for note in source.notes] + flows.notes
        notes += [
            Note(
                f"Years without {name} take it from the area's other years (`fill: {own[0].fill}`)."
            )
            for name, own in pieces.items()
            if own[0].fill and self.kinds[name] == "number"
        ]
        if len(spelled.ambiguous):
            text = (
                "Some ids appear both with and without leading zeros in one column, and are taken "
                "as different places."
            )
            notes.append(Note(text, examples(spelled.ambiguous, 3)))
        listed = [
            piece.rows["unit"].unique().astype("str") for piece in pieces[self.columns.outcome]
        ]
        inputs = Inputs(
            columns=self.columns,
            outcome=self.outcome,
            units=units,
            places=places,
            listed=units[units.isin(np.concatenate(listed))],
            values=values,
            cells=cells,
            marked={name for name, own in pieces.items() if any(p.is_marked for p in own)},
            files=files,
            table_years=years,
            networks=networks,
            time_at_home_column=self.flows.time_at_home,
            restriction=self.restriction,
            notes=notes,
        )
        require_regions(inputs, self.restriction.regions, "`restrict.regions`")
        return inputs

    def _pieces(self, sources: Sequence[Contents], spelled: Spellings) -> dict[str, list[Piece]]:
        pieces = defaultdict(list)
        for piece in (piece for source in sources for piece in source.pieces):
            codes, ids = pd.factorize(piece.rows["unit"])
            positions, ids = pd.factorize(spelled(pd.Series(ids, dtype="str")))
            rows = piece.rows.assign(unit=pd.Categorical.from_codes(positions[codes], ids))
            pieces[piece.name].append(dataclasses.replace(piece, rows=rows))
        for name in self.kinds:
            if name not in pieces:
                headers = dict.fromkeys(header for source in sources for header in source.headers)
                names = examples(source.name for source in sources)
                raise InputError(f"{names}: {unknown('column', name, headers)}")
        return pieces

    def _values(
        self,
        pieces: dict[str, list[Piece]],
        places: pd.Index,
        years: list[int],
        files: dict[str, str],
    ) -> tuple[dict[str, Values], dict[str, pd.DataFrame]]:
        """Each column's values, and each outcome's cells if it has strata."""
        columns, outcome, values, cells = self.columns, self.outcome, {}, {}
        outcomes = [columns.outcome, *self.other_outcomes]
        for name, own in pieces.items():
            if name in (*outcomes, columns.standard_error):
                own = [dataclasses.replace(piece, fill=None) for piece in own]
            if outcome.strata and name in outcomes:
                people = merging.stacked(pieces[str(columns.population)])
                events = merging.stacked(own)
                cells[name] = strata_cells(events, people)
                own = [standardised(events, cells[name], outcome.standardise, self.standard)]
            elif any("stratum" in piece.rows for piece in own):
                whole = merging.stacked(own)
                own = [merging.merged(whole, whole.keys[:-1])]
            values[name] = combined(own, places, years, files[name])
        for name in outcomes if outcome.kind == "count" else []:
            if not outcome.strata:
                values[name] = _ratio(values[name], values[str(columns.population)])
            values[name] *= outcome.per
        if columns.region_prefix and columns.region:
            values[columns.region] = prefixes(places.to_series(), columns.region_prefix)
            files[columns.region] = files[columns.outcome]
        return values, cells

    def _in_time(self, network: Network, units: pd.Index) -> Network:
        """With tau as a share of time, whatever the flows count."""
        flows, origins = self.flows, network.time_at_home.index.intersection(units)
        at_home = len(origins.difference(network.never_home))
        if 2 * at_home <= len(origins) and not flows.time_at_home:
            raise InputError(
                f"{flows.file}: {at_home:,} of {len(origins):,} origins have a row whose "
                "destination is the origin, so the rest would spend no time at home. Add each "
                "area's home-to-home flow, or name a column in `flows.time_at_home`."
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


def _ratio(events: Values, people: Values) -> Values:
    """Either may be yearly. Where there are no people, there is no rate."""
    people = people.where(people > 0)
    return people.rdiv(events, axis=0) if people.ndim > events.ndim else events.div(people, axis=0)


def require_regions(inputs: Inputs, regions: Sequence[str], key: str) -> None:
    for region in regions:
        known = inputs.latest(str(inputs.columns.region)).dropna().drop_duplicates().sort_values()
        if not unpadded(pd.Series([region])).isin(unpadded(known)).any():
            raise InputError(f"{key}: {unknown('region', region, known)}")
