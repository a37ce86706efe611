"""The report's conclusion, which goes only as far as every check supports it."""

from collections import Counter

import pandas as pd

from mobex.base.errors import examples
from mobex.base.output import Output
from mobex.base.words import span
from mobex.core.caveats import Caveat, caveats_of, columns_for
from mobex.core.effects import by_year, excludes_zero
from mobex.prose import disclosure
from mobex.prose.text import quote, say
from mobex.study import doubts
from mobex.study.study import Study

NO_CLAIM = "no claim of harm or of benefit"
Years = dict[int | None, pd.DataFrame]


def _when(years: Years, among: Years) -> str:
    if None in years:
        return ""
    return " in every year" if len(years) == len(among) > 1 else f" in {span(list(years))}"


def _own_caveats(row: pd.Series) -> list[Caveat]:
    """Without the doubts from other estimates, which are what the conclusion sets out."""
    return [c for c in caveats_of(row) if c.casts_doubt and c.code not in doubts.CODES]


def _disagreement(study: Study, against: Years, years: Years) -> str:
    choice = Counter(rows["choice"].iloc[0] for rows in against.values()).most_common(1)[0][0]
    year = [year for year, rows in against.items() if rows["choice"].iloc[0] == choice][-1]
    main, other = (
        quote(pd.Series({**row, **columns_for(_own_caveats(row))}), study.scale.factor)
        for row in (years[year].query("variant == 'main'").iloc[0], against[year].iloc[0])
    )
    text = (
        f"Reasonable specifications disagree in sign{_when(against, years)}, so the data support "
        f"{NO_CLAIM}. The choice that matters most is {choice}, which turns {main} into {other}"
    )
    text += f" in {year}." if year else "."
    others = dict.fromkeys(c for rows in against.values() for c in rows["choice"] if c != choice)
    return f"{text} The sign also turns with {examples(others, 3)}." if others else text


def _agreement(study: Study, years: Years) -> str:
    """When no year's specifications disagree, and no placebo fails."""
    rows = doubts.with_role(pd.concat(years.values()), doubts.SPECIFICATION)
    mains, when = rows[rows["variant"] == "main"], _when(years, years)
    clear = mains[excludes_zero(mains)]
    if clear.empty:
        return f"The main interval includes zero{when}, so the data support {NO_CLAIM}."
    if clear["estimate"].min() < 0 < clear["estimate"].max():
        return f"The years disagree in sign, so the data support {NO_CLAIM}."
    harm = clear["estimate"].iloc[0] * study.scale.harm > 0
    if len(clear) < len(mains):
        return (
            f"The evidence depends on the year. It points to {'harm' if harm else 'benefit'} in "
            f"{span(list(clear['year']))}, and does not settle the direction in the others."
        )
    ending = "and every interval excludes zero."
    if len(weak := rows["choice"][~excludes_zero(rows)].unique()):
        ending = f"though an interval includes zero with {examples(weak, 3)}."
    return (
        f"If no confounder has been missed, the shift {'does harm' if harm else 'is a benefit'}. "
        f"All {rows['choice'].nunique()} specifications agree on that{when}, {ending}"
    )


def _qualifications(checks: pd.DataFrame) -> list[str]:
    """What qualifies a conclusion without ruling it out."""
    years, sentences = by_year(checks), []
    failed = {year: rows for year, rows in years.items() if len(doubts.failed_controls(rows))}
    if failed and doubts.failed_controls(checks).empty:
        sentences.append(
            f"A placebo is not null{_when(failed, years)}. Over {len(years)} years that may be "
            "chance, but those years alone support no claim."
        )
    if years and len(untried := checks["choice"][checks["estimate"].isna()].unique()):
        sentences.append(f"These could not be tried in some or all years: {examples(untried)}.")
    return sentences


def conclusion(
    study: Study,
    checks: pd.DataFrame,
    yearly: pd.DataFrame,
    panels: pd.DataFrame,
    exposures: str | None = None,
) -> Output:
    """On one exposure set, from the robustness checks, the main effects and the panel models."""
    name = exposures or study.exposure_sets[0]
    checks, yearly, panels = (
        disclosure.screen(study, rows[rows["exposures"] == name])
        for rows in (checks, yearly, panels)
    )
    years, alternatives = by_year(checks), doubts.clear_alternatives(yearly, panels)
    against = {y: doubts.conflicting_estimates(rows, alternatives) for y, rows in years.items()}
    against = {year: rows for year, rows in against.items() if len(rows)}
    reasons = [_disagreement(study, against, years)] if against else []
    if len(failed := doubts.failed_controls(checks)):
        ending = "." if against else f", so the data support {NO_CLAIM}."
        reasons.append(
            f"An effect that should be zero is not ({examples(failed['choice'].unique(), 3)}). "
            f"That is a sign of confounding{ending}"
        )
    if any(map(doubts.lacks_spatial_check, years.values())):
        reasons.append(
            "No conclusion is drawn, since no model allows for neighbours or regions, and doing so "
            "often turns the sign. Give the study `geometry` or `columns.region`."
        )
    if not years or by_year(yearly).keys() - years.keys():
        reasons.append(
            "No conclusion is drawn until the robustness notebook has run for every year here."
        )
    mains = checks.query("variant == 'main'").iterrows()
    if caveats := [caveat for _, row in mains for caveat in _own_caveats(row)]:
        reasons.append(
            f"The main estimate has a warning ({caveats[0]}), so no conclusion is drawn."
        )
    sentences = [*(reasons or [_agreement(study, years)]), *_qualifications(checks)]
    return say(*sentences, kind="caution" if reasons else "finding")
