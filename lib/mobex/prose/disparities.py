"""Exposure by population group, in sentences and tables."""

import pandas as pd

from mobex.analyses.disparities import PLACES
from mobex.base import words
from mobex.base.output import Output
from mobex.prose.disclosure import screen, screened
from mobex.prose.tables import laid_out
from mobex.prose.text import say
from mobex.study.study import Study

HEADINGS = {"home": "at home", "away": "away", "experienced": "as experienced"}


def _exposure_years(study: Study, outcome_year: float) -> str:
    return words.span(study.exposure_years(int(outcome_year)))


def _shown(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    years = rows["year"].map(lambda year: _exposure_years(study, year), na_action="ignore")
    rows = rows.assign(exposure=rows["exposure"].map(study.label), year=years)
    return rows.rename(columns=HEADINGS | {"year": "year of exposure"})


@screened
def group_table(study: Study, groups: pd.DataFrame) -> Output:
    """From `disparities.by_group`."""
    rows = _shown(study, groups[["year", "exposure", "group", *PLACES]])
    return laid_out(study, rows, "Mean exposure of each group's people", digits=4)


@screened
def gap_table(study: Study, gaps: pd.DataFrame) -> Output:
    """From `disparities.gaps`."""
    rows = _shown(study, gaps.drop(columns=["change", "areas_without_counts"]))
    rows["travel changes the gap by, %"] = 100 * gaps["change"]
    return laid_out(study, rows, "Gaps in exposure between groups")


def widest_gaps(study: Study, gaps: pd.DataFrame) -> list[str]:
    """For each exposure in the last year of some screened gaps."""
    sentences = []
    last = gaps[gaps["year"].fillna(0) == gaps["year"].fillna(0).max()]
    for exposure, rows in last.groupby("exposure", sort=False):
        row, unit = rows.loc[rows["home"].idxmax()], study.settings.units.get(exposure, "")
        if pd.isna(row["change"]):
            sentences.append(f"The groups do not differ in {study.called(exposure)} at home.")
            continue
        home, felt = (f"{words.number(row[k])} {unit}".strip() for k in ("home", "experienced"))
        change = f"{'narrows' if row['change'] < 0 else 'widens'} it by {abs(row['change']):.1%}"
        sentences.append(
            f"At home, {study.called(exposure)} is {home} higher for {row['more_exposed']} than "
            "for "
            f"{row['less_exposed']}, which is the widest gap. As experienced it is {felt}, so "
            f"travel {'reverses it' if row['change'] < -1 else change}."
        )
    if year := last["year"].fillna(0).max():
        sentences.insert(0, f"These are the gaps in the air of {_exposure_years(study, year)}.")
    if lacking := last["areas_without_counts"].max():
        sentences.append(f"They leave out {lacking:,} areas that lack a head count for some group.")
    return sentences


@screened
def describe(study: Study, gaps: pd.DataFrame) -> Output:
    return say(*widest_gaps(study, gaps))


def without_people(study: Study, groups: pd.DataFrame) -> Output:
    """The study's groups that `disparities.by_group` has too little of."""
    shown = set(screen(study, groups).get("group", []))
    absent = [group for group in study.settings.population_groups if group not in shown]
    text = f"This year has no head counts, or too few to show, for {words.listed(absent)}."
    return say(text if absent else "", kind="caution")
