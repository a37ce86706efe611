"""The report's conclusion, which goes only as far as every check supports it."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from mobex.base.errors import examples
from mobex.base.output import Output
from mobex.base.words import span
from mobex.core.caveats import Caveat, caveats_of, columns_for
from mobex.core.effects import by_year, excludes_zero, frame
from mobex.prose import disclosure
from mobex.prose.text import quote, say
from mobex.study import doubts
from mobex.study.study import Study

NO_CLAIM = "no claim of harm or of benefit"
Years = dict[int | None, pd.DataFrame]


def when(years: Years, among: Years) -> str:
    if None in years:
        return ""
    return " in every year" if len(years) == len(among) > 1 else f" in {span(list(years))}"


def _own_caveats(row: pd.Series) -> list[Caveat]:
    """Without the doubts from other estimates, which are what the conclusion sets out."""
    return [c for c in caveats_of(row) if c.casts_doubt and c.code not in doubts.CODES]


def without_doubts(row: pd.Series) -> pd.Series:
    """For a sentence that stands beside the doubts themselves."""
    return pd.Series(
        {**row, **columns_for(c for c in caveats_of(row) if c.code not in doubts.CODES)}
    )


def _disagreement(study: Study, against: Years, years: Years) -> str:
    choice = Counter(rows["choice"].iloc[0] for rows in against.values()).most_common(1)[0][0]
    year = [year for year, rows in against.items() if rows["choice"].iloc[0] == choice][-1]
    main, other = (
        quote(pd.Series({**row, **columns_for(_own_caveats(row))}), study.scale.factor)
        for row in (years[year].query("variant == 'main'").iloc[0], against[year].iloc[0])
    )
    text = (
        f"Reasonable specifications disagree in sign{when(against, years)}, so the data support "
        f"{NO_CLAIM}. The choice that matters most is {choice}, which turns {main} into {other}"
    )
    text += f" in {year}." if year else "."
    others = dict.fromkeys(c for rows in against.values() for c in rows["choice"] if c != choice)
    return f"{text} The sign also turns with {examples(others, 3)}." if others else text


def _agreement(study: Study, years: Years) -> str:
    """When no year's specifications disagree, and no placebo fails."""
    rows = doubts.with_role(pd.concat(years.values()), doubts.SPECIFICATION)
    mains, period = rows[rows["variant"] == "main"], when(years, years)
    clear = mains[excludes_zero(mains)]
    if clear.empty:
        return f"The main interval includes zero{period}, so the data support {NO_CLAIM}."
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
        f"All {rows['choice'].nunique()} specifications agree on that{period}, {ending}"
    )


def _qualifications(checks: pd.DataFrame) -> list[str]:
    """What qualifies a conclusion without ruling it out."""
    years, sentences = by_year(checks), []
    failed = {year: rows for year, rows in years.items() if len(doubts.failed_controls(rows))}
    if failed and doubts.failed_controls(checks).empty:
        sentences.append(
            f"A placebo is not null{when(failed, years)}. Over {len(years)} years that may be "
            "chance, but those years alone support no claim."
        )
    if years and len(untried := checks["choice"][checks["estimate"].isna()].unique()):
        sentences.append(f"These could not be tried in some or all years: {examples(untried)}.")
    return sentences


class Evidence(NamedTuple):
    """The recorded rows of the notebooks that bear on a conclusion."""

    checks: pd.DataFrame
    yearly: pd.DataFrame
    panels: pd.DataFrame
    sensitivity: pd.DataFrame = frame([])
    positivity: pd.DataFrame = frame([])
    self_check: pd.DataFrame = frame([])

    def of_set(self, study: Study, name: str) -> Evidence:
        own = (rows[rows["exposures"] == name] if len(rows) else rows for rows in self)
        return Evidence._make(disclosure.screen(study, rows) for rows in own)

    def conflicts(self) -> Years:
        others = doubts.clear_alternatives(self.yearly, self.panels)
        found = {
            y: doubts.conflicting_estimates(own, others) for y, own in by_year(self.checks).items()
        }
        return {year: rows for year, rows in found.items() if len(rows)}

    def lacks_checks(self, years: Iterable[int | None] = ()) -> bool:
        """For any year that has estimates, or of some others."""
        wanted = {*by_year(self.yearly), *years}
        return self.checks.empty or bool(wanted - by_year(self.checks).keys())


def _reasons(study: Study, evidence: Evidence) -> list[str]:
    """Why there can be no conclusion."""
    checks, years, against = evidence.checks, by_year(evidence.checks), evidence.conflicts()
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
    if evidence.lacks_checks():
        reasons.append(
            "No conclusion is drawn until the robustness notebook has run for every year here."
        )
    mains = checks.query("variant == 'main'").iterrows()
    if caveats := [caveat for _, row in mains for caveat in _own_caveats(row)]:
        reasons.append(
            f"The main estimate has a warning ({caveats[0]}), so no conclusion is drawn."
        )
    return reasons


def direction(row: pd.Series) -> int:
    """The side of no effect on which a row's whole interval lies, or zero."""
    null = float(row["scale"] == "ratio")
    return int(row["lower"] > null) - int(row["upper"] < null)


def expected_of_shift(study: Study, primary: pd.Series) -> int:
    """The direction of the study's shift by the primary estimate, which is for more exposure."""
    return direction(primary) if study.settings.shift_sd > 0 else -direction(primary)


def in_short(study: Study, evidence: Evidence, primary: pd.Series) -> tuple[str, bool]:
    """The conclusion from a primary estimate, and whether it is withheld."""
    evidence = evidence.of_set(study, primary["exposures"])
    if evidence.lacks_checks(study.years):
        return "This report is incomplete, and draws no conclusion until its checks are in.", True
    mains = evidence.checks.query("variant == 'main'")
    expected = expected_of_shift(study, primary)
    opposed = any(direction(row) * expected < 0 for _, row in mains.iterrows())
    if _reasons(study, evidence) or _own_caveats(primary) or opposed:
        return f"The checks leave too much doubt: these data support {NO_CLAIM}.", True
    if not direction(primary):
        return f"The interval includes no effect, so these data support {NO_CLAIM}.", True
    effect = "does harm" if direction(primary) == study.scale.harm else "is a benefit"
    return f"If no confounder has been missed, more exposure {effect}.", False


def conclusion(
    study: Study, evidence: Evidence, exposures: str | None = None, primary: pd.Series | None = None
) -> Output:
    """On one exposure set: from its `primary` estimate or, without one, from the yearly ones."""
    own = evidence.of_set(study, exposures or study.exposure_sets[0])
    sentences, is_withheld = _reasons(study, own), True
    if not sentences and primary is not None:
        claim, is_withheld = in_short(study, evidence, primary)
        sentences = [claim]
    elif not sentences:
        sentences, is_withheld = [_agreement(study, by_year(own.checks))], False
    kind = "caution" if is_withheld else "finding"
    return say(*sentences, *_qualifications(own.checks), kind=kind)
