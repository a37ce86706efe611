"""Tables of what the areas are like."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from mobex.analyses.data_prep import QUARTILES, SHARE
from mobex.analyses.exposures import featured
from mobex.base import words
from mobex.base.output import Output
from mobex.core.cross_section import FEWEST_SHOWN
from mobex.prose.disclosure import leaves_areas_out, screened
from mobex.prose.tables import laid_out, rounded
from mobex.study.study import Study

TOO_FEW = f"A value that rests on fewer than {FEWEST_SHOWN} areas is left out."


def _spread(middle: float, *others: float, scale: float) -> str:
    decimals = words.decimals_for(scale or 2 * abs(middle))
    first, *rest = (words.number(value, decimals=decimals) for value in (middle, *others))
    return f"{first} ({' to '.join(rest)})".replace(" ", "\N{NO-BREAK SPACE}")


def _by_column(described: pd.DataFrame, cell: Callable[[Any], str]) -> pd.DataFrame:
    columns = {
        name: {"areas": f"{own['areas'].iloc[0]:,}"}
        | {r.variable: cell(r) for r in own.itertuples()}
        for name, own in described.groupby("column", sort=False)
    }
    return pd.DataFrame(columns)


def _as_numbers(described: pd.DataFrame) -> pd.DataFrame:
    return rounded(described.rename(columns={"column": "among"}), 3)


@screened
def means(study: Study, described: pd.DataFrame, title: str) -> Output:
    """From `data_prep.excluded`: means and SDs, with a column for each group."""
    frame = _by_column(described, lambda row: _spread(row.mean, row.sd, scale=2 * row.sd))
    if frame.shape[1] == 2:
        one, other = (
            own.set_index("variable") for _, own in described.groupby("column", sort=False)
        )
        gap = (other["mean"] - one["mean"]) / np.sqrt((one["sd"] ** 2 + other["sd"] ** 2) / 2)
        frame["difference, in SDs"] = gap.map("{:z.2f}".format, "ignore")
    export = _as_numbers(described.drop(columns=list(QUARTILES)))
    return laid_out(study, frame.rename_axis("mean (SD)"), title, export=export, footnote=TOO_FEW)


@screened
def table_one(study: Study, described: pd.DataFrame, year: int | None) -> Output:
    """From `data_prep.by_exposure`."""

    def cell(row: Any) -> str:
        if row.variable.startswith(SHARE):
            return f"{row.mean * row.areas / 100:,.0f} ({row.mean:.0f}%)"
        quartiles = row.median, row.lower_quartile, row.upper_quartile
        if np.isnan(quartiles).any():
            return f"mean {_spread(row.mean, row.sd, scale=2 * row.sd)}"
        return _spread(*quartiles, scale=2 * (row.upper_quartile - row.lower_quartile))

    footnote = (
        "Median (quartiles), mean (SD), or number (%). So that none is one area's own value, each "
        f"quartile is the mean of the {FEWEST_SHOWN} areas around it. Missing values are counted "
        f"before areas are left out. {TOO_FEW}"
    )
    if leaves_areas_out(study):
        # Exact counts by category would tell which kinds of area are left out.
        is_share, areas = described["variable"].str.startswith(SHARE), described["areas"]
        shares = (described["mean"] * areas / 100).round(-1).clip(upper=areas) * 100 / areas
        described = described.assign(mean=described["mean"].mask(is_share, shares))
        described.loc[is_share, ["sd", *QUARTILES]] = np.nan
        footnote += " Since some areas are left out, numbers are rounded to the nearest 10."
    frame = _by_column(described, cell)
    frame["missing"] = described.groupby("variable")["missing"].first().map("{:,}".format)
    frame.index = frame.index.str.removeprefix(SHARE).rename("variable")
    title = f"Table 1. The analysed {study.areas_name}{f' in {year}' if year else ''}"
    title += f", by {study.label(featured(study))}"
    return laid_out(study, frame, title, export=_as_numbers(described), footnote=footnote)
