"""Cross-sections and panels from frames, with no file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from mobex.base.errors import InputError
from mobex.core import panel
from mobex.inputs.frames import join_frames, neighbours_of
from mobex.inputs.sections import CrossSection, Selection

if TYPE_CHECKING:
    from geopandas import GeoDataFrame, GeoSeries


def sections_of(
    table: pd.DataFrame,
    flows: pd.DataFrame,
    *,
    unit: str,
    outcome: str,
    exposures: Sequence[str],
    year: str | None,
    exposure_lag: int,
    covariates: Sequence[str] = (),
    population: str | None = None,
    region: str | None = None,
    neighbours: pd.DataFrame | None = None,
    standard_error: str | None = None,
    per: float | None = None,
    region_prefix: int | None = None,
    time_away: float | None = None,
    mean_time_at_home: float | None = None,
    time_at_home: str | None = None,
    geometry: GeoDataFrame | GeoSeries | None = None,
    derive: Mapping[str, str] | None = None,
    categorical: Sequence[str] = (),
) -> list[CrossSection]:
    """One for each year that has any complete row."""
    if not outcome:
        raise InputError("`outcome` must name a column.")
    names = list(dict.fromkeys([exposures] if isinstance(exposures, str) else exposures))
    columns = {
        "unit": unit,
        "year": year,
        "outcome": outcome,
        "population": population,
        "region": region,
        "region_prefix": region_prefix,
        "covariates": covariates,
        "standard_error": standard_error,
    }
    time = {
        "time_away": time_away,
        "mean_time_at_home": mean_time_at_home,
        "time_at_home": time_at_home,
    }
    inputs = join_frames(table, flows, names, columns, per, time, derive or {}, categorical)
    borders = neighbours_of(neighbours, geometry, inputs.units)
    years: Sequence[int | None] = inputs.table_years if year else [None]
    chosen = [
        Selection(inputs, inputs.columns, names, "+".join(names), one, [exposure_lag])
        for one in years
    ]
    usable = [one for one in chosen if len(one.report.kept)] or chosen[-1:]
    return [one.of_units(one.report.kept, borders) for one in usable]


class Panel(panel.Panel):
    """Several years' areas, for one model of all years."""

    @classmethod
    def from_frames(
        cls,
        table: pd.DataFrame,
        flows: pd.DataFrame,
        *,
        year: str,
        exposure_lag: int = 0,
        **roles: Any,
    ) -> Panel:
        """As CrossSection.from_frames, from a row for each unit and `year`.

        Exposures are those of the same row, or of `exposure_lag` years before.
        """
        if not isinstance(exposure_lag, int) or exposure_lag < 0:
            raise InputError(
                f"`exposure_lag` must be a whole number from 0 up, not {exposure_lag!r}."
            )
        data = cls.of(sections_of(table, flows, year=year, exposure_lag=exposure_lag, **roles))
        # Of the whole: one year may be without events.
        data.check_variation()
        return data
