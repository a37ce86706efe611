"""Policies in plain words and tables, for readers who are not statisticians."""

import pandas as pd

from mobex.analyses.policy import INSIDE, OUTSIDE, REGION
from mobex.base import words
from mobex.base.output import NOTHING, Output
from mobex.core.caveats import caveats_of
from mobex.prose import scales
from mobex.prose.disclosure import screened
from mobex.prose.names import of_estimator
from mobex.prose.tables import laid_out, numbers, rounded, without_shared_caveats
from mobex.prose.text import is_in_doubt, quote, say, shift_in_words
from mobex.study.outcome_scale import OutcomeScale
from mobex.study.study import Study

PART_NAMES = {
    "total": "in all",
    "direct": "through the air at home",
    "spillover": "through the air away from home",
}
COMPARISONS = {"linear": "a straight-line model", "independent": "a model of independent areas"}
OVERVIEW = ["all", INSIDE, OUTSIDE]
HEADINGS = {"overview": "effect", "subgroups": "group", "regions": "region"}
TOP = 10
# Why no conclusion is drawn, by the code of a caveat. The first that applies is given.
WITHHELD = {
    "opposite_sign": "The models disagree on whether it helps or harms, so no conclusion is drawn.",
    "extrapolates": "No areas like these have such air today, so the number rests on the model's "
    "shape and not on data. No conclusion is drawn.",
    "unchecked": "No conclusion is drawn until the robustness notebook has run for this year.",
}


def lines(study: Study, rows: pd.DataFrame, scale: str | None = None) -> pd.DataFrame:
    """The rows on one scale (by default the main one), each with its `line` in words."""
    rows = rows[rows["scale"] == (scale or scales.for_policies(study)[0])]
    line = rows["part"].map(PART_NAMES).where(rows["group"] == "all", rows["group"])
    by_another = "in all, by " + rows["variant"].replace(COMPARISONS)
    return rows.assign(line=line.where(rows["variant"] == "main", by_another))


def totals(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """Each estimator's total and each simpler model's, once, as a `model`."""
    rows = lines(study, rows).query("group == 'all' and part == 'total'")
    simpler = rows["variant"].replace(COMPARISONS)
    rows = rows.assign(model=rows["estimator"].where(rows["variant"] == "main", simpler))
    rows = rows.drop_duplicates(["policy", "year", "model"])
    return rows.sort_values("variant", key=lambda variant: variant != "main", kind="stable")


def _kind(rows: pd.DataFrame) -> pd.Series:
    kinds = pd.Series("subgroups", rows.index).mask(rows["group"].isin(OVERVIEW), "overview")
    return kinds.mask(rows["is_region"].astype(bool), "regions")


@screened
def table(study: Study, rows: pd.DataFrame, of: str = "overview") -> Output:
    """One policy's `overview`, `subgroups` or `regions`: each line on the main scale, and as a
    percentage where that may be shown."""
    rows = rows[_kind(rows) == of]
    if rows.empty:
        return NOTHING
    if of == "regions":
        rows = rows.assign(group=rows["group"].str.removeprefix(REGION))
    (name, scale), (short, footnote) = scales.for_policies(study), without_shared_caveats(rows)
    main, heading = lines(study, rows).set_index("line"), HEADINGS[of]
    frame, export = pd.DataFrame(index=main.index.rename(heading)), []
    titles = {name: (scale.title, scale.factor), "percent": ("Change, % of observed", 1.0)}
    for key, (title, factor) in titles.items():
        own = lines(study, short, key).set_index("line")
        frame[title] = pd.Series(
            {line: quote(row, factor) for line, row in own.iterrows()}, dtype="str"
        )
        export.append(numbers(lines(study, rows, key).set_index("line"), factor, title))
    if "truth" in main:
        frame["truth"] = scale.factor * main["truth"]
    frame["areas"] = main["n"]
    by = "" if of == "overview" else f" in each {heading}"
    title = f"{rows['policy'].iloc[0]}{by}, by {of_estimator(rows['estimator'].iloc[0])}"
    values = pd.concat(export).rename_axis(heading).reset_index()
    return laid_out(study, frame, f"{title}, with 95% intervals", export=values, footnote=footnote)


def in_words(study: Study, name: str) -> str:
    """One of the study file's policies, such as `capping pm25 at 9 µg/m³ in Ohio`."""
    named = study.policies[name]
    settings = named.settings

    def amount(name: str, value: float) -> str:
        return f"{value:g} {study.settings.units.get(name, '')}".strip()

    actions = [
        f"capping {study.called(name)} at {amount(name, at)}" for name, at in settings.cap.items()
    ]
    actions += [
        f"{'cutting' if by < 0 else 'raising'} {study.called(name)} by {amount(name, abs(by))}"
        for name, by in settings.shift.items()
    ]
    actions += [
        f"{'cutting' if by < 1 else 'raising'} {study.called(name)} by {100 * abs(1 - by):.3g}%"
        for name, by in settings.scale.items()
    ]
    text = words.listed(
        actions
        or [
            f"changing {words.listed(list(map(study.called, named.moved)))} as the policy's table "
            "says"
        ]
    )
    places = list(map(study.called, settings.regions))
    if settings.units:
        places.append(f"{len(settings.units):,} listed areas")
    if places or actions:
        text += f" in {words.listed(places)}" if places else " everywhere"
    if settings.floor is None:
        return text
    floors = settings.floor
    floors = floors if isinstance(floors, dict) else dict.fromkeys(named.moved, floors)
    levels = [f"{amount(name, at)} of {study.called(name)}" for name, at in floors.items()]
    return f"{text}, but not below {words.listed(levels)}"


def _conclusion(study: Study, total: pd.Series, scale: OutcomeScale) -> str:
    codes = {caveat.code for caveat in caveats_of(total)}
    if reasons := [reason for code, reason in WITHHELD.items() if code in codes]:
        return reasons[0]
    if is_in_doubt(total):
        return "The note in square brackets casts doubt on the number, so no conclusion is drawn."
    if study.results.doubts(None, total["exposures"]):
        return "The checks of other years raise doubts, so no conclusion is drawn; see the summary."
    if total["lower"] <= 0 <= total["upper"]:
        return "The interval includes zero, so these data do not show whether it would help."
    return (
        f"If no cause of both pollution and {study.settings.outcome.label or 'the outcome'} has "
        "been missed, the policy would "
        f"{'do harm' if total['estimate'] * scale.harm > 0 else 'help'}. That is one year's "
        "answer; the summary sets it beside any other years' and methods'."
    )


@screened
def describe(study: Study, rows: pd.DataFrame) -> Output:
    """One policy under one estimator."""
    (kind, scale), rows = scales.for_policies(study), lines(study, rows).set_index("line")
    total = rows.loc[PART_NAMES["total"]]
    reach = f"It changes the air in {total['share_of_areas_moved']:.0%} of the analysed areas"
    if study.has("population"):
        reach += f", home to {total['share_of_people_moved']:.0%} of their people"
    if total["policy"] in study.policies:
        reach = f"The policy is {in_words(study, total['policy'])}. {reach}"
    answer = f"{scale.title}: {quote(total, scale.factor)}."
    others = [
        f"{COMPARISONS.get(row['variant'], row['variant'])} gives {quote(row, scale.factor)}"
        for _, row in rows[rows["variant"] != "main"].iterrows()
    ]
    beyond = ""
    if OUTSIDE in rows.index:
        # Events add up over groups, and a mean does not.
        theirs = "Their part" if kind == "gain" else "Among them, the change"
        beyond = (
            "The targeted area is where the policy applies or, if it applies everywhere, where it "
            "changes the air. People who live outside it are affected only when they travel in. "
            f"{theirs} is {quote(rows.loc[OUTSIDE], scale.factor)}."
        )
    return say(
        f"{reach}.",
        f"{answer} For comparison, {words.listed(others)}." if others else answer,
        _conclusion(study, total, scale),
        beyond,
        f"How far beyond experience does it go? {total['change_beyond_edge']:.0%} of the whole "
        "change takes an area to air that is very rare among similar areas. Above half, a number "
        "is marked as extrapolating; the parts at home and away are each judged alone.",
    )


@screened
def best_places(study: Study, ranked: pd.DataFrame) -> Output:
    """From `targeting.ranking`."""
    top, (name, scale) = ranked.head(TOP), scales.for_policies(study)
    gain = scale.label if name == "gain" else f"gain in the mean of {scale.label}"
    intervals = [words.interval(*row) for row in top[["everyone", "lower", "upper"]].to_numpy()]
    frame = top[["rank", "region"]].assign(**{gain: intervals})
    if top["counts_visitors"].all():
        frame["of_which_visitors"] = top["everyone"] - top["residents"]
        frame["rank_by_residents_alone"] = top["rank_by_residents"]
    frame, title = frame.rename_axis("place").reset_index(), "The places where a cut would do most"
    if top["name"].notna().all():
        frame["place"] = [f"{name} ({unit})" for unit, name in top["name"].items()]
    values = top[["everyone", "lower", "upper"]].rename(columns={"everyone": "estimate"})
    export = rounded(frame.drop(columns=gain).join(values.reset_index(drop=True)), 3)
    export = export.assign(unit=gain, warning=top["warning"].to_numpy())
    return laid_out(study, frame, title, export=export, footnote=without_shared_caveats(top)[1])


@screened
def where_to_act(study: Study, ranked: pd.DataFrame, size: float) -> Output:
    """`size` is the cut's, in SDs."""
    cut = f"The cut is {shift_in_words(study, size=size)}, in one place at a time."
    if not ranked["counts_visitors"].all():
        cut += " These data cannot settle the spillover, so places are ranked by residents alone."
    if (ranked["lower"].head(TOP) > 0).mean() <= 0.5 or is_in_doubt(ranked.iloc[0]):
        unclear = (
            "It is not clear that this would help even in the first places, so the ranking is no "
            "guide to action."
        )
        return say(cut, unclear, kind="caution")
    if not ranked["counts_visitors"].all():
        return say(cut)
    best = ranked.head(max(TOP, len(ranked) // 20))
    missed = (best["rank_by_residents"] > len(best)).sum()
    share = 1 - best["residents"].sum() / best["everyone"].sum()
    text = (
        f"A ranking by residents alone would leave out {missed:,} of the best {len(best):,} places."
    )
    if 0 < share < 1:
        text += f" In those, about {share:.0%} of the gain goes to visitors."
    return say(cut, text)
