"""How much each exposure varies, as one figure for all of a study's years."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from mobex.study.study import Study


def mean_yearly_spreads(study: Study, exposures: str) -> pd.DataFrame:
    """By exposure: the mean of the years' `sd` and `iqr`, among areas that are ever analysed.

    The SD is over all years in the tables, so that a shift stays the same whichever are analysed.
    The range is quoted to readers, and so is of the study's own years.
    """
    analysed = [study.selection(year, exposures).report.kept for year in study.years_with_data]
    units, names = analysed[0].append(analysed[1:]).unique(), study.settings.exposures[exposures]
    sds = {name: pd.DataFrame(study.inputs.values[name].loc[units]).std().mean() for name in names}
    yearly = (study.inputs.mean_table(study.exposure_years(y), names) for y in study.years)
    ranges = [values.loc[units].quantile([0.25, 0.75]).diff().iloc[-1] for values in yearly]
    return pd.DataFrame({"sd": sds, "iqr": pd.DataFrame(ranges).mean()})
