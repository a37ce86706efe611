"""Policies in plain words and tables, for readers who are not statisticians."""

import pandas as pd

from mobex import display
from mobex.analyses import findings
from mobex.analyses.policy import COMPARISONS, INSIDE, OUTSIDE, Assessment, main_scale
from mobex.analyses.positivity import EXTRAPOLATES
from mobex.study.outcome_scale import OutcomeScale
from mobex.study.study import Study

PART_NAMES = {
    "total": "in all",
    "direct": "through the air at home",
    "spillover": "through the air away from home",
}


def lines(study: Study, rows: pd.DataFrame, scale: str | None = None) -> pd.DataFrame:
    """The rows on one scale (by default the main one), each with its `line` in words."""
    rows = rows[rows["scale"] == (scale or main_scale(study)[0])]
    line = rows["part"].map(PART_NAMES).where(rows["group"] == "all", rows["group"])
    line = line.where(
        rows["variant"] == "main", "in all, by " + rows["variant"].map(COMPARISONS).astype("str")
    )
    return rows.assign(line=line)


def overview(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """`lines` without the subgroups."""
    rows = lines(study, rows)
    return rows[rows["group"].isin(["all", INSIDE, OUTSIDE])]


def totals(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    return lines(study, rows).query("group == 'all' and part == 'total'")


def by_model(rows: pd.DataFrame) -> pd.DataFrame:
    """From `totals`: each estimator and each comparison once, as a `model`."""
    model = rows["estimator"].where(rows["variant"] == "main", rows["variant"])
    rows = rows.assign(model=model).drop_duplicates(["policy", "year", "model"])
    return rows.sort_values("variant", key=lambda variant: variant != "main", kind="stable")


def table(study: Study, case: Assessment, subgroups: bool = False) -> display.Shown:
    """Each line on the main scale, and as a percentage where that may be shown."""
    (name, scale), columns = main_scale(study), {}
    chosen = case.rows[case.rows["group"].isin(["all", INSIDE, OUTSIDE]) != subgroups]
    for key, title, factor in [
        (name, scale.title, scale.factor),
        ("percent", "Change, % of observed", 1.0),
    ]:
        rows = lines(study, chosen, key).set_index("line")
        columns[title] = pd.Series(
            {line: findings.quote_as_is(row, None, factor) for line, row in rows.iterrows()},
            dtype="str",
        )
    rows = lines(study, chosen).set_index("line")
    if "truth" in rows:
        columns["truth"] = scale.factor * rows["truth"]
    frame = pd.DataFrame(columns).reindex(rows.index).assign(areas=rows["n"])
    title = f"{case.policy.name}, by {case.fit.estimator}, with 95% intervals"
    return display.table(
        frame.dropna(axis=1, how="all").rename_axis("group" if subgroups else "effect"), title
    )


def _reach(study: Study, case: Assessment) -> str:
    data, named = case.fit.data, study.policies.get(case.policy.name)
    people = ""
    if data.population is not None:
        share = data.population[case.moved].sum() / data.population.sum()
        people = f", home to {share:.0%} of the people studied"
    what = f"The policy is {named.in_words()}. " if named else ""
    return f"{what}It changes the air in {case.moved.sum():,} of {len(data):,} areas{people}."


def _conclusion(study: Study, total: pd.Series, scale: OutcomeScale) -> str:
    if total["opposed"]:
        return "The models disagree on whether it helps or harms, so no conclusion is drawn."
    if EXTRAPOLATES in total["warning"]:
        return (
            "No areas like these have such air today, so the number rests on the model's shape "
            "and not on data. No conclusion is drawn."
        )
    if total["warning"]:
        return "The note in square brackets casts doubt on the number, so no conclusion is drawn."
    if total["lower"] <= 0 <= total["upper"]:
        return "The interval includes zero, so these data do not show whether it would help."
    helps = (total["estimate"] > 0) != scale.higher_is_worse
    return (
        f"If no cause of both pollution and {study.settings.outcome.label or 'the outcome'} has "
        f"been missed, the policy would {'help' if helps else 'do harm'}."
    )


def describe(study: Study, case: Assessment) -> display.Shown:
    scale, rows = main_scale(study)[1], lines(study, case.rows).set_index("line")
    total = rows.loc[PART_NAMES["total"]]

    def quoted(row: pd.Series) -> str:
        return findings.quote_as_is(row, None, scale.factor)

    others = [
        f"{COMPARISONS[row['variant']]} gives {quoted(row)}"
        for _, row in rows[rows["variant"] != "main"].iterrows()
    ]
    beyond = ""
    if OUTSIDE in rows.index:
        beyond = (
            "People who live outside the targeted area are affected only when they travel into "
            f"it. Their part is {quoted(rows.loc[OUTSIDE])}."
        )
    return display.say(
        _reach(study, case),
        f"{scale.title}: {quoted(total)}. For comparison, {display.listed(others)}.",
        _conclusion(study, total, scale),
        beyond,
        f"How far beyond experience does it go? {total['change_beyond_edge']:.0%} of the change "
        "takes an area to air that is very rare among similar areas; above half, every number is "
        "marked as extrapolating.",
    )
