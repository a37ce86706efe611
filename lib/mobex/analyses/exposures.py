"""Exposure at home against exposure away (notebook 03; appendix I.1, figures 1 and 14)."""

import pandas as pd

from mobex import display
from mobex.display import span
from mobex.study.study import Study


def by_area(study: Study, year: int | None) -> pd.DataFrame:
    """W and G of every exposure in the study: `unit`, `region`, `exposure`, `home`, `away`."""
    frames: dict[str, pd.DataFrame] = {}
    for name in study.exposure_sets:
        data = study.cross_section(year, name)
        for exposure in data.home.columns.difference(list(frames), sort=False):
            values = {
                "region": data.region,
                "home": data.home[exposure],
                "away": data.away[exposure],
            }
            frames[exposure] = pd.DataFrame(values)
    areas = pd.concat(frames, names=["exposure", "unit"]).reset_index()
    areas.attrs["year"] = study.resolve_year(year)
    return areas


def compare(areas: pd.DataFrame) -> pd.DataFrame:
    """From `by_area`: a row for each exposure."""
    rows = [
        {
            "exposure": exposure,
            "mean_at_home": values["home"].mean(),
            "mean_away": values["away"].mean(),
            "correlation": values["home"].corr(values["away"]),
            "share_higher_away": (values["away"] > values["home"]).mean(),
        }
        for exposure, values in areas.groupby("exposure", sort=False)
    ]
    return pd.DataFrame(rows)


def featured(study: Study) -> str:
    """The exposure that figures show first: one that the study also analyses alone, if any."""
    return min(study.settings.exposures.values(), key=len)[0]


def describe(study: Study, year: int | None, comparison: pd.DataFrame) -> display.Shown:
    low, high = comparison["correlation"].agg(["min", "max"])
    correlation = f"{low:.2f}" if f"{low:.2f}" == f"{high:.2f}" else f"{low:.2f} to {high:.2f}"
    higher = comparison["exposure"][comparison["mean_away"] > comparison["mean_at_home"]]
    when = (
        "" if year is None else f"These are the exposures of {span(study.exposure_years(year))}. "
    )
    return display.say(
        f"{when}Across areas, the correlation of exposure at home with exposure away is "
        f"{correlation}. Mean exposure is higher away than at home for "
        f"{', '.join(higher) or 'no pollutant'}."
    )
