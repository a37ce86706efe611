"""How much each exposure varies, as one figure for all of a study's years."""

from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from mobex.study.study import Study


def mean_yearly_spreads(study: "Study", exposures: str) -> pd.DataFrame:
    """By exposure: the mean of every year's `sd` and `iqr`, among areas that are ever analysed."""
    analysed = [study.selection(year, exposures).report.kept for year in study.years_with_data]
    units, spreads = analysed[0].append(analysed[1:]).unique(), {}
    for name in study.settings.exposures[exposures]:
        values = pd.DataFrame(study.inputs.values[name].loc[units])
        ranges = values.quantile(0.75) - values.quantile(0.25)
        spreads[name] = {"sd": float(values.std().mean()), "iqr": float(ranges.mean())}
    return pd.DataFrame.from_dict(spreads, "index")
