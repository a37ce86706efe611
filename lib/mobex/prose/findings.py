"""What the estimates say, in sentences that are computed from them."""

from itertools import combinations

import numpy as np
import pandas as pd

from mobex.analyses import gate
from mobex.base import words
from mobex.base.output import NOTHING, Output
from mobex.core.caveats import caveats_of
from mobex.core.effects import differ, excludes_zero, headline
from mobex.core.panel import COMPARISONS
from mobex.prose import disclosure
from mobex.prose.disclosure import screened
from mobex.prose.names import of_estimator
from mobex.prose.tables import laid_out, numbers, quoted_scale, with_models, without_shared_caveats
from mobex.prose.text import amounts_in_words, is_in_doubt, quote, say, shift_in_words
from mobex.study.study import Study


def _range(study: Study, values: pd.Series) -> str:
    ends = values.agg(["min", "max"]) * study.scale.factor
    decimals = words.decimals_for(ends.abs().max() / 5)
    low, high = (words.number(end, decimals=decimals) for end in ends)
    return low if low == high else f"between {low} and {high}"


def _truth(study: Study, rows: pd.DataFrame) -> str:
    known = "truth" in rows and rows["truth"].notna().any()
    return f" The simulation's true effect is {_range(study, rows['truth'])}." if known else ""


def _agreement(study: Study, rows: pd.DataFrame) -> str:
    """What several estimates have in common. Conclusions are left to `verdict`."""
    rows = rows.dropna(subset="estimate")
    if rows.empty:
        return "There are no estimates."
    above, below, total = (rows["lower"] > 0).sum(), (rows["upper"] < 0).sum(), len(rows)
    text = (
        f"Each estimate of the change in {study.scale.label} is {_range(study, rows['estimate'])}."
        f"{_truth(study, rows)} 95% intervals above zero: {above} of {total}. Below zero: {below}."
    )
    warned = sum(is_in_doubt(row) for _, row in rows.iterrows())
    return f"{text} Estimates with a warning: {warned}; see the table." if warned else text


def _scope(rows: pd.DataFrame) -> str:
    """Which areas the estimates speak for, where that is not all of them."""
    caveats = (caveat for row in rows.to_dict("records") for caveat in caveats_of(row))
    sizes = [caveat.details["people"] for caveat in caveats if caveat.code == "larger_areas"]
    if not sizes:
        return ""
    low, high = min(sizes), max(sizes)
    size = f"{low:,.0f} people" if low == high else f"{low:,.0f} to {high:,.0f} people, by year"
    return (
        f"Small counts are suppressed, so the estimates speak only for areas of at least {size}. "
        "Choosing areas by their size is safe; keeping all that have a count would fake an effect."
    )


@screened
def main_effects(study: Study, totals: pd.DataFrame) -> Output:
    """A paragraph for each estimator and exposure set of one year."""
    paragraphs, factor = [], study.scale.factor
    for (estimator, name), rows in with_models(totals).groupby(
        ["estimator", "exposures"], sort=False
    ):
        first, *others = (row for _, row in rows.iterrows())
        if pd.isna(first["estimate"]):
            paragraphs.append(
                f"There is no estimate by {of_estimator(estimator)} for {study.called(name)}. "
                f"{first['warning']}"
            )
            continue
        reading = "The interval includes zero, so these data do not settle the direction."
        if excludes_zero(first):
            reading = "The interval excludes zero; the summary says whether other models agree."
        more = "; ".join(f"{row['model']}, {quote(row, factor)}" for row in others)
        paragraphs.append(
            f"By {of_estimator(estimator)}, {first['model']}, the shift of {study.called(name)} "
            f"changes {study.scale.label} by "
            f"{quote(first, factor)}. {reading}"
            + (f" The other models give: {more}." if more else "")
            + _truth(study, rows)
        )
    return say(*paragraphs, _scope(totals))


@screened
def all_years(study: Study, effects: pd.DataFrame, exposures: str) -> Output:
    """Over every year and estimator, with mobility."""
    rows = headline(effects[effects["exposures"] == exposures])
    question = f"What would {shift_in_words(study, exposures)} do?"
    return say(question, _agreement(study, rows), _scope(rows))


@screened
def pooled(study: Study, rows: pd.DataFrame) -> Output:
    """From `pooling.estimate`, for the study's shift. The main table has the larger amounts."""
    rows = rows[(rows["variant"] == "pooled") & rows["scale"].isin(["outcome", "percent"])]
    if rows.empty:
        return NOTHING
    is_percent, (short, footnote) = rows["scale"] == "percent", without_shared_caveats(rows)
    factors = is_percent.map({True: 1.0, False: study.scale.factor})
    units = is_percent.map({True: "% of the mean outcome", False: study.scale.label})
    labels = rows[["exposures"]]
    export = labels.join(numbers(rows, factors, units))
    changes = [quote(row, factors[place]) for place, row in short.iterrows()]
    frame = labels.assign(change=changes, **{"in": units}, truth=export.get("truth"))
    title = "The mean of the shift's yearly effects by Bayesian regression, with 95% intervals"
    return laid_out(study, frame, title, export=export, footnote=footnote)


def groups(study: Study, cells: pd.Series) -> Output:
    sizes = disclosure.large_groups(study, cells).value_counts(sort=False)
    if sizes.empty:
        return NOTHING
    sentences = [f"The areas fall into {(sizes > 0).sum()} groups."]
    if (sizes == 0).any():
        few = "no area, or too few to show" if disclosure.leaves_areas_out(study) else "no area"
        sentences.append(
            f"These have {few}, and so no estimate: {'; '.join(sizes.index[sizes == 0])}."
        )
    # Where areas are left out, this would tell whether a group too small to show had any.
    if cells.isna().any() and not disclosure.leaves_areas_out(study):
        sentences.append("Some areas are in no group.")
    return say(*sentences)


@screened
def most_affected(study: Study, effects: pd.DataFrame) -> Output:
    """From `gate.estimate`, for one year."""
    sentences = []
    for _, gap in effects[effects["variant"] == "difference"].iterrows():
        ranked = gate.ranks(effects[effects["estimator"] == gap["estimator"]])["group"]
        reading = "" if excludes_zero(gap) else " The data do not show that the two differ."
        sentences.append(
            f"By {of_estimator(gap['estimator'])}, more pollution does most harm in areas with "
            f"{ranked.iloc[0]}, "
            f"and least in those with {ranked.iloc[-1]}. The first effect less the second is "
            f"{quote(gap, study.scale.factor)} {study.scale.label}.{reading}"
        )
    return say(*sentences)


@screened
def components(study: Study, effects: pd.DataFrame) -> Output:
    """For one year."""
    sentences, effects = [], effects.dropna(subset="estimate")
    for (estimator, exposures), rows in effects.groupby(["estimator", "exposures"], sort=False):
        clear = rows[excludes_zero(rows)].iterrows()
        listed = "; ".join(
            f"{study.called(row['policy'])}, {quote(row, study.scale.factor)}" for _, row in clear
        )
        sentences.append(
            f"By {of_estimator(estimator)}, these parts of {study.called(exposures)} have "
            f"intervals that exclude zero, in {study.scale.label}: {listed}."
            if listed
            else f"By {of_estimator(estimator)}, no part of {study.called(exposures)} has an "
            "interval that excludes zero."
        )
    return say(*sentences)


@screened
def panels(study: Study, effects: pd.DataFrame) -> Output:
    """For the differenced models together, and for the stacked one."""
    rows, label = effects[effects["mobility"]], study.scale.label
    sentences = [
        f"{study.called(name)}, from changes within areas. {_agreement(study, own)}"
        for name, own in rows[rows["lag"].notna()].groupby("exposures", sort=False)
    ]
    for position, row in rows[rows["variant"] == "stacked"].iterrows():
        text = (
            "Comparing areas within a region and year, the shift of "
            f"{study.called(row['exposures'])} "
            f"changes {label} by {quote(row, study.scale.factor)}."
        )
        if pd.notna(clusters := row.get("clustered_by")) and clusters:
            text += f" The interval is clustered by {clusters}."
        sentences.append(text + _truth(study, rows.loc[[position]]))
    return say(*sentences)


def _disagreeing(rows: pd.DataFrame) -> list[tuple[str, str]]:
    """The pairs of comparisons that differ by more than noise; they rest on separate variation."""
    pairs = combinations((row for _, row in rows.iterrows()), 2)
    return [(one["variant"], other["variant"]) for one, other in pairs if differ(one, other)]


@screened
def comparisons(study: Study, quoted: pd.DataFrame) -> Output:
    """From `panel.of_all_years`: what the three comparisons' agreement, or its lack, means."""
    meanings = {
        ("between", "long_run"): "Comparing areas and following them over the long run disagree: "
        "either lasting differences between areas, or trends that go with pollution, confound one.",
        ("between", "year_to_year"): "Change from year to year disagrees with comparing areas. "
        "That is expected of an effect that takes years to build, and also of confounding.",
        ("long_run", "year_to_year"): "Change from year to year disagrees with the long run. "
        "Slow effects, yearly errors in exposure, and the weather or the economy can each do that.",
    }
    paragraphs = []
    for name, rows in quoted[quoted["variant"].isin(COMPARISONS)].groupby("exposures", sort=False):
        scale = quoted_scale(study, rows)
        each = [f"{row['series']}, {quote(row, scale.factor)}" for _, row in rows.iterrows()]
        readings = [meanings[pair] for pair in _disagreeing(rows)]
        if len(rows) > 1 and not readings:
            readings = ["They differ by no more than noise, which is weak comfort if any is vague."]
        start = f"{scale.title} for {amounts_in_words(study, name)}: {'; '.join(each)}."
        paragraphs.append(" ".join([start, *readings]))
    return say(*paragraphs)


@screened
def neighbours(study: Study, effects: pd.DataFrame) -> Output:
    """With and without spatial effects, for one year."""
    sentences, factor = [], study.scale.factor
    for estimator, rows in headline(effects).groupby("estimator", sort=False):
        if rows["spatial"].nunique() < 2:
            continue
        with_it, without = (rows[rows["spatial"] == on].iloc[0] for on in (True, False))
        sentence = (
            f"By {of_estimator(estimator)}, the change in {study.scale.label} is "
            f"{quote(with_it, factor)} with neighbours allowed for, and {quote(without, factor)} "
            "without."
        )
        if without["estimate"] < with_it["lower"] or without["estimate"] > with_it["upper"]:
            sentence += " So large a move suggests that something regional confounds the effect."
        sentences.append(sentence)
    return say(*sentences)


@screened
def cross_check(study: Study, effects: pd.DataFrame, pairs: dict[str, str]) -> Output:
    """Each of mobex's samplers against its peer."""
    rows, sentences = effects.set_index("estimator"), []
    for pair in pairs.items():
        ours, theirs = (rows.loc[name] for name in pair)
        gap = abs(ours["estimate"] - theirs["estimate"])
        error = np.sqrt(sum(row["sd"] ** 2 / row["ess"] for row in (ours, theirs)))
        size = f"{gap / error:.1f} Monte Carlo errors; under about three is agreement"
        if np.isnan(error):
            size = f"{gap / ours['sd']:.1f} posterior SDs"
        both = " and ".join(
            f"{of_estimator(name)} gives {quote(rows.loc[name], study.scale.factor)}"
            for name in pair
        )
        sentences.append(f"For the study's shift, {both}. They differ by {size}.")
    return say(*sentences)


def largest_gap(trials: pd.DataFrame) -> Output:
    """From `bias_trials`, which belong to no study."""
    gap = (trials["formula"] - trials["simulated"]).abs().max()
    return say(
        f"Formula and simulation differ by at most {gap:.4f}, over {len(trials)} simulated cases."
    )
