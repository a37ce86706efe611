"""The report's conclusion, which goes only as far as every check supports it."""

from collections import Counter
from functools import lru_cache

import pandas as pd

from mobex import display, dissent, effects
from mobex.analyses import findings, panel, placebos, specifications, summary
from mobex.analyses.linearised import Linearised
from mobex.dissent import RIVAL_ANALYSES
from mobex.errors import examples
from mobex.study.study import Study

NO_CLAIM = "no claim of harm or of benefit"
Years = dict[int | None, pd.DataFrame]


def other_estimates(
    study: Study, year: int | None, exposures: str | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The main effects and the panel models that bear on one year, as far as they have been run."""
    main_effects, panels = (summary.recorded(study, name, year) for name in RIVAL_ANALYSES)
    within_areas = panel.differenced_to(study, year, exposures)
    return main_effects, effects.combined([within_areas, panels[panels["variant"] != "main"]], "")


# A policy page asks for each policy, for the ranking and for its controls.
@lru_cache(2)
def _checks(study: Study, year: int | None, exposures: str) -> pd.DataFrame:
    main = Linearised(study.fit(year, "basis", exposures))
    checks = [specifications.estimate(study, main), placebos.estimate(study, main)]
    return effects.combined(checks, "robustness")


def doubts(study: Study, year: int | None, exposures: str) -> str:
    """The robustness notebook's warning for any exposure set, from the same stored fits."""
    others = dissent.rivals(*other_estimates(study, year, exposures))
    return dissent.warning(_checks(study, year, exposures), others)


def _when(years: Years, among: Years) -> str:
    if None in years:
        return ""
    return " in every year" if len(years) == len(among) > 1 else f" in {display.span(list(years))}"


def _disagreement(study: Study, against: Years, years: Years) -> str:
    choice = Counter(rows["choice"].iloc[0] for rows in against.values()).most_common(1)[0][0]
    year = [year for year, rows in against.items() if rows["choice"].iloc[0] == choice][-1]
    main = years[year].query("variant == 'main'").iloc[0]
    others = dict.fromkeys(c for rows in against.values() for c in rows["choice"] if c != choice)
    return (
        f"Reasonable specifications disagree in sign{_when(against, years)}, so the data support "
        f"{NO_CLAIM}. The choice that matters most is {choice}, which turns "
        f"{findings.quote(study, main)} into {findings.quote(study, against[year].iloc[0])}"
        + f" in {year}" * bool(year)
        + f". The sign also turns with {examples(others, 3)}" * bool(others)
        + "."
    )


def _agreement(study: Study, years: Years) -> str:
    """When no year's specifications disagree, and no placebo fires."""
    rows = dissent.with_role(pd.concat(years.values()), dissent.SPECIFICATION).dropna(
        subset="estimate"
    )
    mains, when = rows[rows["variant"] == "main"], _when(years, years)
    clear = mains[dissent.excludes_zero(mains)]
    if clear.empty:
        return f"The main interval includes zero{when}, so the data support {NO_CLAIM}."
    if clear["estimate"].min() < 0 < clear["estimate"].max():
        return f"The years disagree in sign, so the data support {NO_CLAIM}."
    harm = (clear["estimate"].iloc[0] > 0) == study.scale.higher_is_worse
    if len(clear) < len(mains):
        return (
            f"The evidence depends on the year. It points to {'harm' if harm else 'benefit'} in "
            f"{display.span(list(clear['year']))}, and does not settle the direction in the others."
        )
    ending = "and every interval excludes zero."
    if len(weak := rows["choice"][~dissent.excludes_zero(rows)].unique()):
        ending = f"though an interval includes zero with {examples(weak, 3)}."
    return (
        f"If no confounder has been missed, the shift {'does harm' if harm else 'is a benefit'}. "
        f"All {rows['choice'].nunique()} specifications agree on that{when}, {ending}"
    )


def _asides(years: Years, overall_failed: bool) -> list[str]:
    """What qualifies a conclusion without ruling it out."""
    failed = {year: rows for year, rows in years.items() if len(dissent.fired(rows))}
    untried = dict.fromkeys(
        c for rows in years.values() for c in rows["choice"][rows["estimate"].isna()]
    )
    return [
        f"A placebo fires{_when(failed, years)}. Over {len(years)} years that may be chance, but "
        "those years alone support no claim." * (bool(failed) and not overall_failed),
        f"These could not be tried in some or all years: {examples(untried)}." * bool(untried),
    ]


def conclusion(
    study: Study,
    robustness: pd.DataFrame,
    main_effects: pd.DataFrame | None = None,
    panels: pd.DataFrame | None = None,
) -> display.Shown:
    """For the years in `robustness`. Given other notebooks' estimates, it answers for those too."""
    main_effects, panels = (robustness[:0] if t is None else t for t in (main_effects, panels))
    years, others = dissent.by_year(robustness), dissent.rivals(main_effects, panels)
    against = {year: dissent.opposed(rows, others) for year, rows in years.items()}
    against = {year: rows for year, rows in against.items() if len(rows)}
    reasons = [_disagreement(study, against, years)] if against else []
    if len(failed := dissent.fired(robustness)):
        reasons.append(
            f"An effect that should be zero is not ({examples(failed['choice'].unique(), 3)}). "
            "That is a sign of confounding"
            + f", so the data support {NO_CLAIM}" * (not against)
            + "."
        )
    if (robustness["variant"] == dissent.UNMAPPED).any():
        reasons.append(
            "No conclusion is drawn, since the study has neither neighbours nor regions, and "
            "allowing for those often turns the sign. Give it `geometry` or `columns.region`."
        )
    if not years or dissent.by_year(main_effects).keys() - years.keys():
        reasons.append(
            "No conclusion is drawn until the robustness notebook has run for every year here."
        )
    if (warnings := robustness.query("variant == 'main'")["warning"]).any():
        reasons.append(
            f"The main estimate has a warning ({warnings.max()}), so no conclusion is drawn."
        )
    sentences = [*(reasons or [_agreement(study, years)]), *_asides(years, bool(len(failed)))]
    return display.say(*sentences, kind="caution" if reasons else "finding")
