"""Each check of the primary estimate in a few words, for the abstract."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mobex.analyses.panel import of_all_years
from mobex.base.errors import examples
from mobex.core.effects import TAIL, by_year, excludes_zero, headline
from mobex.core.panel import COMPARISONS
from mobex.core.positivity import MOST_BEYOND_EDGE
from mobex.prose import checks
from mobex.prose.tables import quoted_scale
from mobex.prose.text import quote
from mobex.prose.verdict import Evidence, direction, without_doubts
from mobex.study import doubts
from mobex.study.study import Study


class Check(NamedTuple):
    passed: bool
    words: str


def _in(failed: int, tried: int) -> str:
    return f" in {failed} of {tried} years" if tried > 1 else ""


def _specifications(evidence: Evidence) -> Iterator[Check]:
    years, rows = by_year(evidence.checks), doubts.with_role(evidence.checks, doubts.SPECIFICATION)
    if conflicts := evidence.conflicts():
        choices = pd.concat(conflicts.values())["choice"].value_counts().index
        where = _in(len(conflicts), len(years))
        yield Check(False, f"the sign turns{where}, with {examples(choices, 2)}")
    elif len(rows):
        yield Check(
            True, f"none of {rows['choice'].nunique()} specifications clearly turns the sign"
        )
    if any(map(doubts.lacks_spatial_check, years.values())):
        yield Check(False, "no model allows for neighbours or regions")
    failed = [own for own in map(doubts.failed_controls, years.values()) if len(own)]
    if failed:
        named = examples(pd.concat(failed)["choice"].unique(), 2)
        yield Check(False, f"a placebo is not null{_in(len(failed), len(years))} ({named})")
    elif count := doubts.with_role(evidence.checks, doubts.PLACEBO)["choice"].nunique():
        yield Check(True, f"{count} placebos are null" if count > 1 else "the placebo is null")


def _other_estimates(study: Study, evidence: Evidence, primary: pd.Series) -> Iterator[Check]:
    yearly, side = headline(evidence.yearly), direction(primary)
    sides = np.array([direction(row) for _, row in yearly.iterrows()])
    if side and len(sides) > 1:
        of_all, agreeing = f"of {len(sides)} estimates by year and method", (sides == side).sum()
        if opposed := (sides == -side).sum():
            yield Check(False, f"{opposed} {of_all} clearly point the other way")
        elif 2 * agreeing < len(sides):
            yield Check(False, f"only {agreeing} {of_all} clearly agree")
        else:
            yield Check(True, f"{agreeing} {of_all} clearly agree")
    rows = of_all_years(evidence.panels).dropna(subset="estimate")
    others = rows[rows["variant"].isin(COMPARISONS) & (rows["variant"] != study.settings.primary)]
    for _, row in others.iterrows():
        found = quote(without_doubts(row), quoted_scale(study, others).factor)
        gap = abs(row["estimate"] - primary["estimate"]) / np.hypot(row["sd"], primary["sd"])
        if gap > -ndtri(TAIL) or (side and direction(row) != side):
            yield Check(False, f"{row['series']} gives {found}")
        elif side:
            yield Check(True, f"{row['series']} agrees")


def _assumptions(evidence: Evidence, primary: pd.Series) -> Iterator[Check]:
    rows = evidence.sensitivity
    rows = rows[(rows["variant"] == "benchmark") & (rows["estimator"] == primary["estimator"])]
    if len(rows) and direction(primary):
        confounder = "a confounder as strong as a measured covariate"
        if count := (~excludes_zero(rows)).sum():
            yield Check(False, f"{confounder} could explain it{_in(count, len(rows))}")
        else:
            yield Check(True, f"{confounder} would not explain it")
    if len(evidence.positivity):
        is_within = evidence.positivity["share_beyond_edge"].max() <= MOST_BEYOND_EDGE
        yield Check(
            is_within, f"a small shift {'stays within' if is_within else 'leaves'} the data"
        )
    if len(planted := evidence.self_check):
        holds = checks.intervals_hold(planted).all()
        share = planted["coverage"].mean() if holds else planted["coverage"].min()
        yield Check(holds, f"intervals hold a planted effect {share:.0%} of the time")


def of(study: Study, evidence: Evidence, primary: pd.Series) -> list[Check]:
    evidence = evidence.of_set(study, primary["exposures"])
    return [
        *_specifications(evidence),
        *_other_estimates(study, evidence, primary),
        *_assumptions(evidence, primary),
    ]
