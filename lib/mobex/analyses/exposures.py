"""Exposure at home against exposure away (appendix I.1, figures 1 and 14)."""

import pandas as pd

from mobex.base.ids import among
from mobex.base.words import span
from mobex.study.study import Study


def by_area(study: Study, year: int | None) -> pd.DataFrame:
    """For each `exposure` in every `unit`, analysed or not: `time_at_home` (tau), `home` (W),
    `away` (G), and `experienced`, which is tau W + (1 - tau) G."""
    inputs, years = study.inputs, study.exposure_years(year)
    frames: dict[str, pd.DataFrame] = {}
    network, column = inputs.network(years), inputs.columns.region
    for name, members in study.settings.exposures.items():
        places = inputs.mean_table(years, members).dropna()
        units = inputs.in_scope(places.index)
        travelling = units[among(units, network.time_at_home.index)]
        away = network.mapping(travelling, places.index)(places.to_numpy())
        labels = {
            "time_at_home": inputs.time_at_home(years).reindex(units),
            "region": inputs.latest(column)[units] if column else None,
            "analysed": among(units, study.selection(year, name).report.kept),
        }
        for exposure, values in pd.DataFrame(away, travelling, members).reindex(units).items():
            own = {"home": places[exposure][units], "away": values}
            frames.setdefault(exposure, pd.DataFrame(own | labels, units))
    areas = pd.concat(frames, names=["exposure", "unit"]).reset_index()
    experienced = areas["away"] + areas["time_at_home"] * (areas["home"] - areas["away"])
    return areas.assign(experienced=experienced, year=study.resolve_year(year))


def of_all_years(study: Study) -> pd.DataFrame:
    """`by_area` for each of the study's years, with the years whose exposure that is."""
    columns = ["unit", "year", "exposure_years", "exposure", "time_at_home"]
    yearly = (
        by_area(study, year).assign(exposure_years=span(study.exposure_years(year)) if year else "")
        for year in study.years
    )
    return pd.concat(yearly)[[*columns, "home", "away", "experienced"]]


def compare(areas: pd.DataFrame) -> pd.DataFrame:
    """From `by_area`: a row for each exposure, among the analysed areas."""
    rows = [
        {
            "exposure": exposure,
            "mean_at_home": values["home"].mean(),
            "mean_away": values["away"].mean(),
            "correlation": values["home"].corr(values["away"]),
            "share_higher_away": (values["away"] > values["home"]).mean(),
            "year": values["year"].iloc[0],
        }
        for exposure, values in areas[areas["analysed"]].groupby("exposure", sort=False)
    ]
    return pd.DataFrame(rows)


def featured(study: Study) -> str:
    """The exposure that figures show first: one that the study also analyses alone, if any."""
    return min(study.settings.exposures.values(), key=len)[0]
