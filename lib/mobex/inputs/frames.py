"""A study's inputs from two frames in memory, through the same checks and join as files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from mobex.base.errors import InputError
from mobex.base.validation import validated
from mobex.core.cross_section import Neighbours
from mobex.inputs.deriving import Formulas
from mobex.inputs.file_schema import Flows, Table
from mobex.inputs.flows.layouts import long_trips
from mobex.inputs.flows.reading import FlowData
from mobex.inputs.flows.totals import Totals
from mobex.inputs.inputs import Inputs
from mobex.inputs.joining import Join
from mobex.inputs.neighbours import ListedNeighbours, ShapeNeighbours
from mobex.inputs.roles import Roles
from mobex.inputs.schema import Columns, Outcome
from mobex.inputs.source import Source
from mobex.inputs.tables.pieces import contents_of

if TYPE_CHECKING:
    from geopandas import GeoDataFrame, GeoSeries


def _given(arguments: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in arguments.items() if value is not None}


def join_frames(
    table: pd.DataFrame,
    flows: pd.DataFrame,
    exposures: list[str],
    named: Mapping[str, object],
    per: float | None,
    time: Mapping[str, object] = {},
    derive: Mapping[str, str] = {},
    categorical: Sequence[str] = (),
) -> Inputs:
    """`named` is a study file's `columns`; `time`, the keys that turn flows of people into time."""
    if not exposures:
        raise InputError("`exposures` must name at least one column.")
    columns = validated(Columns, _given(named), "from_frames")
    columns.check_roles(exposures)
    outcome = validated(Outcome, {} if per is None else {"kind": "rate", "per": per}, "from_frames")
    measures = {"file": "flows", "measures": "people" if _given(time) else "time"}
    settings, totals = validated(Flows, measures | _given(time), "from_frames"), Totals("flows")
    roles = Roles(
        columns,
        outcome,
        exposures,
        settings.time_at_home,
        categorical=[categorical] if isinstance(categorical, str) else categorical,
        formulas=Formulas.of(derive),
    )
    source = Source.of(table, "table")
    contents = contents_of(source, Table(file=""), None, columns, roles.in_files, [])
    totals.add(long_trips(Source.of(flows, "flows"), settings))
    return Join(roles, settings)([contents], FlowData.of({None: totals}))


def neighbours_of(
    pairs: pd.DataFrame | None, geometry: GeoDataFrame | GeoSeries | None, units: pd.Index
) -> Neighbours | None:
    if pairs is not None:
        return ListedNeighbours(pairs, units)
    if geometry is None:
        return None
    from mobex.inputs.geometry import shapes_in_frame

    shapes = shapes_in_frame(geometry, units)
    return ShapeNeighbours(lambda: shapes)
