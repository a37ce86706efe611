"""The one place where the report draws a conclusion, and only as far as every check supports it."""

from collections import Counter

import pandas as pd

from mobex import display, dissent
from mobex.analyses import findings, placebos
from mobex.errors import examples
from mobex.study.study import Study

NO_CLAIM = "no claim of harm or of benefit"


def _when(years: list[int | None], of: int) -> str:
    if years == [None]:
        return ""
    return f" in {examples(years, 20)}" if len(years) < of or of == 1 else " in every year"


def _disagreement(
    study: Study, against: dict[int | None, pd.DataFrame], by_year: dict[int | None, pd.DataFrame]
) -> str:
    choice = Counter(rows["choice"].iloc[0] for rows in against.values()).most_common(1)[0][0]
    year = [year for year, rows in against.items() if rows["choice"].iloc[0] == choice][-1]
    main = by_year[year].query("variant == 'main'").iloc[0]
    others = list(
        dict.fromkeys(c for rows in against.values() for c in rows["choice"] if c != choice)
    )
    return (
        f"Reasonable specifications disagree in sign{_when(list(against), len(by_year))}, so the "
        f"data support {NO_CLAIM}. The choice that matters most is {choice}, which turns "
        f"{findings.quote(study, main)} into {findings.quote(study, against[year].iloc[0])}"
        f"{_when([year], 1)}." + f" The sign also turns with {examples(others, 3)}." * bool(others)
    )


def _agreement(study: Study, by_year: dict[int | None, pd.DataFrame]) -> str:
    """When no year's specifications disagree, and no placebo fires."""
    rows = pd.concat(by_year.values()).dropna(subset="estimate")
    mains = rows[rows["variant"] == "main"]
    clear = mains[dissent.excludes_zero(mains)]
    when = _when(list(by_year), len(by_year))
    if clear.empty:
        return f"The main interval includes zero{when}, so the data support {NO_CLAIM}."
    if clear["estimate"].min() < 0 < clear["estimate"].max():
        return f"The years disagree in sign, so the data support {NO_CLAIM}."
    harm = (clear["estimate"].iloc[0] > 0) == study.scale.higher_is_worse
    direction = "harm" if harm else "benefit"
    if len(clear) < len(mains):
        return (
            f"The evidence depends on the year. It points to {direction} in "
            f"{examples(clear['year'], 20)}, and does not settle the direction in the others."
        )
    weak = list(rows["choice"][~dissent.excludes_zero(rows)].unique())
    return (
        f"If no confounder has been missed, the shift {'does harm' if harm else 'is a benefit'}. "
        f"All {rows['choice'].nunique()} specifications agree on that{when}, "
        + (
            f"though an interval includes zero with {examples(weak, 3)}."
            if weak
            else "and every interval excludes zero."
        )
    )


def conclusion(
    study: Study, robustness: pd.DataFrame, main_effects: pd.DataFrame | None = None
) -> display.Shown:
    """For the years in `robustness`. With the `main_effects`, it answers for theirs too."""
    main_effects = robustness[:0] if main_effects is None else main_effects
    by_year = dissent.specifications_by_year(robustness)
    against = {year: dissent.opposed(rows, main_effects) for year, rows in by_year.items()}
    against = {year: rows for year, rows in against.items() if len(rows)}
    doubts = [_disagreement(study, against, by_year)] if against else []
    if len(failed := placebos.fired(robustness)):
        doubts.append(
            f"An effect that should be zero is not ({examples(failed['choice'].unique(), 3)}). "
            "That is a sign of confounding"
            + f", so the data support {NO_CLAIM}" * (not against)
            + "."
        )
    estimated = {None if pd.isna(year) else int(year) for year in main_effects["year"]}
    if not by_year or estimated - by_year.keys():
        doubts.append(
            "No conclusion is drawn until the robustness notebook has run for every year here."
        )
    if (
        by_year
        and (warned := pd.concat(by_year.values()).query("variant == 'main'")["warning"]).any()
    ):
        doubts.append(
            f"The main estimate has a warning ({warned.max()}), so no conclusion is drawn."
        )
    return (
        display.say(*doubts, kind="caution") if doubts else display.say(_agreement(study, by_year))
    )
