"""A study's inputs from two frames in memory, through the same checks and join as files."""

from collections.abc import Mapping

import pandas as pd

from mobex.base.errors import InputError
from mobex.base.validation import validated
from mobex.inputs.file_schema import Flows, Table
from mobex.inputs.flows.layouts import long_trips
from mobex.inputs.flows.reading import FlowData
from mobex.inputs.flows.totals import Totals
from mobex.inputs.inputs import Inputs
from mobex.inputs.joining import Join, column_kinds
from mobex.inputs.schema import Columns, Outcome
from mobex.inputs.source import Source
from mobex.inputs.tables.pieces import contents_of


def join_frames(
    table: pd.DataFrame,
    flows: pd.DataFrame,
    exposures: list[str],
    roles: Mapping[str, object],
    per: float | None,
) -> Inputs:
    """`roles` is a study file's `columns`."""
    if not exposures:
        raise InputError("`exposures` must name at least one column.")
    columns = validated(Columns, roles, "from_frames")
    columns.check_roles(exposures)
    outcome = validated(Outcome, {} if per is None else {"kind": "rate", "per": per}, "from_frames")
    in_time, totals = Flows(file="flows", measures="time"), Totals("flows")
    kinds = column_kinds(columns, outcome, in_time, exposures)
    contents = contents_of(Source.of(table, "table"), Table(file=""), None, columns, kinds, [])
    totals.add(long_trips(Source.of(flows, "flows"), in_time))
    return Join(columns, kinds, in_time, outcome)([contents], FlowData.of({None: totals}))
