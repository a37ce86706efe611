"""The areas described: by level of exposure, and against those left out (notebook 01)."""

import numpy as np
import pandas as pd

from mobex import disclosure, display
from mobex.analyses.exposures import featured
from mobex.study.cross_section import CrossSection
from mobex.study.study import Study

THIRDS = ["lowest third", "middle third", "highest third"]


def _variables(study: Study, year: int | None) -> pd.DataFrame:
    """For every place, with an indicator for each category of a text covariate."""
    inputs, columns, years = study.inputs, study.settings.columns, study.exposure_years(year)
    exposures = inputs.mean_table(years, study.settings.all_exposures).rename(columns=study.label)
    names = dict.fromkeys(filter(None, [columns.population, *columns.covariates]))
    parts = [exposures, (100 * inputs.time_at_home(years)).rename("time at home, %")]
    for name, values in inputs.table(year, list(names)).items():
        if pd.api.types.is_numeric_dtype(values):
            parts.append(values)
        else:
            parts.append(
                100
                * pd.get_dummies(values.dropna(), dtype=float).add_prefix(
                    f"% of areas with {name} "
                )
            )
    return pd.concat(parts, axis=1).reindex(inputs.places)


def _described(values: pd.DataFrame) -> pd.Series:
    """Means and SDs, which unlike medians and ranges are never one area's value."""

    def cell(column: pd.Series) -> str:
        if column.count() < disclosure.FEWEST:
            return ""
        decimals = display.decimals_for(2 * (column.std() or abs(column.mean())))
        return "{} ({})".format(
            *(display.number(x, decimals=decimals) for x in (column.mean(), column.std()))
        )

    return pd.Series(
        {"areas": f"{len(values):,}"} | {name: cell(column) for name, column in values.items()}
    )


def by_exposure(study: Study, data: CrossSection) -> display.Shown:
    """The usual Table 1."""
    values, exposure = _variables(study, data.year).loc[data.units], study.label(featured(study))
    outcome = f"outcome: {study.scale.label}"
    values.insert(0, outcome, study.scale.factor * data.outcome)
    order = np.argsort(values[exposure].fillna(values[exposure].median()).to_numpy(), kind="stable")
    groups = {"all": order} | dict(zip(THIRDS, np.array_split(order, 3), strict=True))
    table = pd.DataFrame({name: _described(values.iloc[rows]) for name, rows in groups.items()})
    if not disclosure.may_show_split(data, groups.values()):
        # All of it, since the other groups' means would give away a hidden one.
        table = table.drop(outcome)
    return display.table(
        table.rename_axis("mean (SD)"), f"Table 1. The analysed areas, by {exposure}"
    )


def excluded(study: Study, data: CrossSection) -> display.Shown:
    """Among the areas in the study's regions. Their outcome is never shown."""
    lost = [step.lost for step in data.join.steps if step.requirement != "region"]
    values = _variables(study, data.year)
    kept, left_out = values.loc[data.units], values.loc[lost[0].append(lost[1:])]
    if len(left_out) < disclosure.FEWEST:
        return display.say("Too few areas are left out to describe." if len(left_out) else "")
    gap = (left_out.mean() - kept.mean()) / np.sqrt((left_out.var() + kept.var()) / 2)
    table = pd.DataFrame({"included": _described(kept), "excluded": _described(left_out)})
    table["difference, in SDs"] = gap.where(left_out.count() >= disclosure.FEWEST).map(
        "{:z.2f}".format, "ignore"
    )
    return display.table(table.rename_axis("mean (SD)"), "Included against excluded areas")
