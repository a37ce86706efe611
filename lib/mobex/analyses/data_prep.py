"""What the joins kept, and what the analysed areas are like."""

from collections import defaultdict

import numpy as np
import pandas as pd

from mobex.analyses.exposures import featured
from mobex.core.cross_section import FEWEST_SHOWN, CrossSection
from mobex.core.join_report import SCOPE
from mobex.study.study import Study

THIRDS = ["lowest third", "middle third", "highest third"]
SHARE = "% of areas with "
# A quartile is the mean of so many areas around it, lest it be one area's own value.
AROUND = FEWEST_SHOWN
QUARTILES = {"lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75}


def joins(study: Study) -> pd.DataFrame:
    """The join report of every exposure set and year, one step a row."""
    reports = []
    for year in study.years:
        for name in study.exposure_sets:
            data = study.cross_section(year, name)
            labels = {"exposures": name, "outcome_year": year}
            reports.append(data.join.frame().assign(**labels, travel=data.travel_without_exposure))
    return pd.concat(reports, ignore_index=True)


def lost_regions(study: Study) -> dict[str, list[str]]:
    """By reason, such as a missing covariate: the regions that lose every area in a year."""
    if not (column := study.settings.columns.region):
        return {}
    regions, lost = study.inputs.latest(column), defaultdict[str, set[str]](set)
    # A region that never has an outcome is no part of the study.
    studied = set(regions[study.inputs.latest(study.inputs.columns.outcome).notna()].dropna())
    for year in study.years:
        report = study.selection(year).report
        for step in (step for step in report.steps if step.requirement not in SCOPE):
            lost[step.reason] |= studied & set(regions[step.lost]) - set(regions[report.kept])
    return {reason: sorted(names) for reason, names in lost.items() if names}


def _variables(study: Study, year: int | None) -> pd.DataFrame:
    """For every place, with an indicator for each category of a text covariate."""
    inputs, columns, years = study.inputs, study.settings.columns, study.exposure_years(year)
    exposures = inputs.mean_table(years, study.settings.all_exposures).rename(columns=study.label)
    names = dict.fromkeys(filter(None, [columns.population, *columns.covariates]))
    parts = [exposures, (100 * inputs.time_at_home(years)).rename("time at home, %")]
    for name, values in inputs.table(year, list(names)).items():
        if not pd.api.types.is_numeric_dtype(values):
            indicators = pd.get_dummies(values.dropna(), dtype=float)
            values = 100 * indicators.rename(columns=study.called)
            values = values.add_prefix(f"{SHARE}{study.called(name)} ")
        else:
            values = values.rename(study.called(name))
        parts.append(values)
    return pd.concat(parts, axis=1).reindex(inputs.places)


def _quartiles(values: pd.Series) -> pd.Series:
    """Missing where they would rest on too few areas."""
    ordered, found = np.sort(values.dropna().to_numpy(float)), dict.fromkeys(QUARTILES, np.nan)
    if len(ordered) < 4 * AROUND:
        return pd.Series(found)
    for name, share in QUARTILES.items():
        start = round(share * (len(ordered) - 1)) - AROUND // 2
        near = ordered[start : start + AROUND]
        if near.all() or not near.any():
            found[name] = near.mean()
    return pd.Series(found)


def _described(groups: dict[str, pd.DataFrame]) -> pd.DataFrame:
    parts = (
        pd.DataFrame(
            {
                "column": name,
                "areas": len(values),
                "mean": values.mean(),
                "sd": values.std(),
                "contributors": (values.abs() > 0).sum(),
                **values.apply(_quartiles).T,
            }
        )
        for name, values in groups.items()
    )
    return pd.concat(parts).rename_axis("variable").reset_index()


def by_exposure(study: Study, data: CrossSection) -> pd.DataFrame:
    """Table 1: each `variable` among all analysed areas, and in each third of an exposure.

    `missing` counts the study's areas, analysed or not, that lack it.
    """
    everywhere = _variables(study, data.year)
    if study.has("outcome"):
        outcome = study.inputs.table(data.year, [study.inputs.columns.outcome]).squeeze(axis=1)
        everywhere.insert(0, f"outcome: {study.scale.label}", study.scale.factor * outcome)
    values = everywhere.loc[data.units]
    missing = everywhere.loc[data.units.append(data.join.left_out)].isna().sum()
    exposure = values[study.label(featured(study))]
    order = np.argsort(exposure.fillna(exposure.median()).to_numpy(), kind="stable")
    thirds = dict(zip(THIRDS, np.array_split(order, 3), strict=True))
    rows = _described({"all": values} | {name: values.iloc[own] for name, own in thirds.items()})
    rows["missing"] = rows["variable"].map(missing)
    # With the whole, any two thirds give away the third.
    return rows.assign(siblings=rows["variable"].where(rows["column"] != "all"))


def excluded(study: Study, data: CrossSection) -> pd.DataFrame:
    """The same for the analysed areas and those left out, whose outcome is never shown."""
    values = _variables(study, data.year)
    rows = _described(
        {"included": values.loc[data.units], "excluded": values.loc[data.join.left_out]}
    )
    return rows.assign(siblings=rows["variable"]) if len(data.join.left_out) else rows[:0]
