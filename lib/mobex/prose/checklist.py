"""Each check of the primary estimate in a few words, for the abstract."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobex.analyses.panel import of_all_years
from mobex.base.errors import examples
from mobex.core.effects import by_year, differ, excludes_zero, headline
from mobex.core.panel import COMPARISONS
from mobex.core.positivity import MOST_BEYOND_EDGE
from mobex.prose import checks
from mobex.prose.names import of_estimator
from mobex.prose.tables import quoted_scale
from mobex.prose.text import quote
from mobex.prose.verdict import Evidence, direction, expected_of_shift, without_doubts
from mobex.study import doubts
from mobex.study.study import Study

AGAINST, UNSETTLED, PASSED = "Against it", "Unsettled", "Passed"


class Check(NamedTuple):
    outcome: str
    words: str


def _in(failed: int, tried: int) -> str:
    return f" in {failed} of {tried} years" if tried > 1 else ""


def _specifications(evidence: Evidence) -> Iterator[Check]:
    years, rows = by_year(evidence.checks), doubts.with_role(evidence.checks, doubts.SPECIFICATION)
    if conflicts := evidence.conflicts():
        choices = pd.concat(conflicts.values())["choice"].value_counts().index
        where = _in(len(conflicts), len(years))
        named = " or with ".join([*choices[:2], "others"] if len(choices) > 2 else choices)
        yield Check(AGAINST, f"the sign turns{where}, with {named}")
    elif len(rows):
        yield Check(
            PASSED, f"none of {rows['choice'].nunique()} specifications clearly turns the sign"
        )
    if any(map(doubts.lacks_spatial_check, years.values())):
        yield Check(AGAINST, "no model allows for neighbours or regions")
    failed = [own for own in map(doubts.failed_controls, years.values()) if len(own)]
    if failed:
        named = examples(pd.concat(failed)["choice"].unique(), 2)
        yield Check(AGAINST, f"a placebo is not null{_in(len(failed), len(years))} ({named})")
    elif len(tried := doubts.with_role(evidence.checks, doubts.PLACEBO)):
        count = tried["choice"].nunique()
        text = f"{count} placebos are null" if count > 1 else "the placebo is null"
        yield Check(PASSED, f"{text}, allowing for chance" if excludes_zero(tried).any() else text)


def _yearly_estimates(study: Study, evidence: Evidence, primary: pd.Series) -> Iterator[Check]:
    yearly = headline(evidence.yearly).dropna(subset="estimate")
    side = expected_of_shift(study, primary)
    sides = np.array([direction(row) for _, row in yearly.iterrows()])
    if side and len(sides) > 1:
        of_all, agreeing = f"of {len(sides)} estimates by year and method", (sides == side).sum()
        if opposed := (sides == -side).sum():
            yield Check(AGAINST, f"{opposed} {of_all} clearly point the other way")
        elif 2 * agreeing < len(sides):
            yield Check(UNSETTLED, f"{len(sides) - agreeing} {of_all} include no effect")
        else:
            yield Check(PASSED, f"{agreeing} {of_all} clearly agree")


def _other_comparisons(study: Study, evidence: Evidence, primary: pd.Series) -> Iterator[Check]:
    side, rows = direction(primary), of_all_years(evidence.panels).dropna(subset="estimate")
    others = rows[rows["variant"].isin(COMPARISONS) & (rows["variant"] != study.settings.primary)]
    for _, row in others.iterrows():
        found = quote(without_doubts(row), quoted_scale(study, others).factor)
        if differ(row, primary):
            yield Check(AGAINST, f"{row['series']} disagrees, at {found}")
        elif side and direction(row) != side:
            yield Check(UNSETTLED, f"{row['series']} is too vague to confirm it, at {found}")
        elif side:
            yield Check(PASSED, f"{row['series']} agrees")


def _confounder(row: pd.Series) -> str:
    strengths = row["strength_with_exposures"], row["strength_with_outcome"]
    if strengths == (1, 1):
        return "a confounder as strong as a measured covariate"
    return (
        f"a confounder with {strengths[0]:g} times a measured covariate's tie to the exposures, "
        f"and {strengths[1]:g} times its tie to the outcome,"
    )


def _assumptions(evidence: Evidence, primary: pd.Series) -> Iterator[Check]:
    own = evidence.sensitivity[evidence.sensitivity["estimator"] == primary["estimator"]]
    rows, worst = (own[own["variant"] == name] for name in ("benchmark", "worst_case"))
    if len(rows) and direction(primary):
        confounder = _confounder(rows.iloc[0])
        if count := (~excludes_zero(rows)).sum():
            yield Check(AGAINST, f"{confounder} could explain it{_in(count, len(rows))}")
        elif not excludes_zero(worst).all():
            yield Check(UNSETTLED, f"{confounder} could explain it, but only in the worst case")
        else:
            yield Check(PASSED, f"{confounder} would not explain it")
    if len(evidence.positivity):
        is_within = evidence.positivity["share_beyond_edge"].max() <= MOST_BEYOND_EDGE
        yield Check(
            PASSED if is_within else AGAINST,
            f"a small shift {'stays within' if is_within else 'leaves'} the data",
        )


def _coverage(evidence: Evidence) -> Iterator[Check]:
    if len(planted := evidence.self_check):
        holds = checks.intervals_hold(planted).all()
        share = planted["coverage"].mean() if holds else planted["coverage"].min()
        text = f"intervals hold a planted effect {share:.0%} of the time"
        if len(planted) > 1:
            text += ", over all years" if holds else ", in the worst year"
        yield Check(PASSED if holds else AGAINST, text)


def of(study: Study, evidence: Evidence, primary: pd.Series) -> list[Check]:
    evidence = evidence.of_set(study, primary["exposures"])
    specifications, coverage = list(_specifications(evidence)), list(_coverage(evidence))
    if primary["estimator"] != "basis":
        # The robustness notebook tries that one model, whichever gives the primary estimate.
        by = f"by {of_estimator('basis')}"
        specifications += [one for one in coverage if one.outcome == AGAINST]
        specifications = [Check(one.outcome, f"{by}, {one.words}") for one in specifications]
        coverage = [Check(UNSETTLED, f"intervals are tested on a planted effect only {by}")]
    yearly = [
        *specifications,
        *_yearly_estimates(study, evidence, primary),
        *_assumptions(evidence, primary),
        *coverage,
    ]
    if study.settings.primary == "long_run":
        # Those test comparisons between areas, and so can cast doubt but give no support.
        yearly = [
            Check(AGAINST, f"comparing areas, {one.words}")
            for one in yearly
            if one.outcome == AGAINST
        ]
        yearly.append(
            Check(UNSETTLED, "no placebo or other specification is tried on the long run")
        )
    return [*yearly, *_other_comparisons(study, evidence, primary)]
