"""What the checks found: positivity, confounding, noise, placebos and influence."""

from typing import Any

import numpy as np
import pandas as pd

from mobex.analyses.mobility_matters import OVERALL
from mobex.base import words
from mobex.base.output import NOTHING, Output
from mobex.core.caveats import caveats_of
from mobex.core.effects import excludes_zero
from mobex.core.positivity import EDGE, MOST_BEYOND_EDGE
from mobex.prose.disclosure import screened
from mobex.prose.names import of_estimator
from mobex.prose.tables import laid_out, numbers
from mobex.prose.text import quote, say
from mobex.study import doubts
from mobex.study.study import Study

MOST_YEARS_QUOTED = 3


@screened
def positivity(study: Study, checks: pd.DataFrame) -> Output:
    """From `positivity.check`, for one year or several."""
    sentences = []
    for name, rows in checks.groupby("exposures", sort=False):
        worst = rows.groupby("part", sort=False)["share_beyond_edge"].max()
        failed = worst.index[worst > MOST_BEYOND_EDGE]
        verdict = (
            f"Estimates of these parts extrapolate, and should not be trusted: {', '.join(failed)}."
            if len(failed)
            else f"That is within the limit of {MOST_BEYOND_EDGE:.0%}, as are both of its parts."
        )
        sentences.append(
            f"{study.called(name)}: the whole shift puts {worst.iloc[0]:.1%} of areas beyond the "
            "edge of the "
            f"data, where {1 - EDGE:.0%} lie without any shift. {verdict}"
        )
        caveats = (caveat for row in rows.to_dict("records") for caveat in caveats_of(row))
        sentences += dict.fromkeys(f"It is {c}." for c in caveats if c.code == "not_identified")
    return say(*sentences, kind="caution" if checks["warning"].any() else "finding")


@screened
def confounding(study: Study, effects: pd.DataFrame) -> Output:
    """From `Sensitivity.effects`, for one year."""
    first, factor = effects.iloc[0], study.scale.factor
    sentences = [
        "In multiples of a covariate's, the confounder's strength is "
        f"{first['strength_with_exposures']:g} with the exposures and "
        f"{first['strength_with_outcome']:g} with the outcome."
    ]
    for (estimator, exposures), rows in effects.groupby(["estimator", "exposures"], sort=False):
        rows = rows.set_index("variant")
        sentence = (
            f"By {of_estimator(estimator)}, a confounder that explained "
            f"{rows['robustness_value'].iloc[0]:.1%} "
            f"of what is left of both the exposures and the outcome could bring the effect of "
            f"{study.called(exposures)} to zero. "
        )
        if len(rows) == 1:
            sentences.append(sentence + "The study has no covariate to compare that with.")
            continue
        plain, worst = rows.loc["benchmark"], rows.loc["worst_case"]
        sentence += (
            f"By the plain benchmark, one like {study.called(plain['like'])} would do most: it "
            "gives "
            f"{quote(plain, factor)} {study.scale.label}, which "
            f"{'excludes' if excludes_zero(plain) else 'includes'} zero. "
        )
        if np.isinf(worst["upper"]):
            sentence += (
                f"The worst case has no bound, for a confounder like {study.called(worst['like'])}."
            )
        else:
            sentence += (
                f"The worst case, for one like {study.called(worst['like'])}, is "
                f"{quote(worst, factor)}."
            )
        sentences.append(sentence)
    return say(*sentences)


@screened
def confounders(study: Study, by_covariate: pd.DataFrame) -> Output:
    """From `Sensitivity.by_covariate`."""
    rows, factor = by_covariate.set_index("covariate"), study.scale.factor
    worst = factor * rows["worst_case"]
    columns = {
        "leaving it out moves the estimate by": factor * rows["moves_estimate"],
        "R² with exposures": rows["with_exposures"].map("{:.3f}".format),
        "R² with outcome": rows["with_outcome"].map("{:.3f}".format),
        "bias by the plain benchmark": factor * rows["benchmark"],
        "bias in the worst case": worst.astype(object).mask(np.isinf(worst), "no bound"),
    }
    name = f"{rows['estimator'].iloc[0]}, {rows['exposures'].iloc[0]}"
    return laid_out(
        study,
        pd.DataFrame(columns),
        f"{name}: a confounder like each covariate, in {study.scale.label}",
    )


@screened
def noisy_mobility(study: Study, replicates: pd.DataFrame) -> Output:
    heaviest = replicates[replicates["level"] == replicates["level"].max()]
    means = heaviest.groupby("noise_in", sort=False)["estimate"].mean() * study.scale.factor
    clean = words.number(replicates["estimate"].iloc[0] * study.scale.factor)
    results = ", ".join(
        f"{words.number(mean)} with noise in {kind}" for kind, mean in means.items()
    )
    return say(
        f"The heaviest noise is {heaviest['away_noise'].mean():.2f} SDs of exposure away, and "
        f"{heaviest['tau_noise'].mean():.2f} SDs of time at home. It takes the mean estimate from "
        f"{clean} {study.scale.label} to {results}."
    )


@screened
def placebo_table(study: Study, rows: pd.DataFrame) -> Output:
    is_own = rows["scale"] == "outcome"
    factors = is_own.map({True: study.scale.factor, False: 1.0})
    units = is_own.map({True: study.scale.label, False: "SDs of the control"})
    labels = rows[["exposures", "choice"]].rename(columns={"choice": "placebo"})
    quoted = [quote(row, factor) for (_, row), factor in zip(rows.iterrows(), factors, strict=True)]
    return laid_out(
        study,
        labels.assign(**{"effect of the shift": quoted, "in": units}),
        "Effects that should be zero, with 95% intervals",
        export=labels.join(numbers(rows, factors, units)),
    )


@screened
def placebos(study: Study, checks: pd.DataFrame) -> Output:
    """From all of one year's checks."""
    sentences, any_failed = [], False
    for name, rows in checks.groupby("exposures", sort=False):
        failed, tried = doubts.failed_controls(rows), doubts.with_role(rows, doubts.PLACEBO)
        any_failed |= bool(len(failed))
        if len(failed):
            names = words.listed(list(failed["choice"]))
            sentences.append(
                f"{study.called(name)}: these should be null and are not: {names}. That is a sign "
                "of confounding."
            )
        elif len(borderline := tried[excludes_zero(tried)]):
            sentences.append(
                f"{study.called(name)}: the interval just excludes zero for "
                f"{words.listed(list(borderline['choice']))}. Among {len(tried)} placebos that can "
                "be chance, so it does not count against the estimate."
            )
        elif len(tried):
            sentences.append(
                f"{study.called(name)}: no placebo differs from zero, of {len(tried)} tried."
            )
    if "next_year" not in set(checks["variant"]):
        sentences.append("Next year's exposure: skipped, because the tables do not have it.")
    if not study.settings.negative_controls:
        sentences.append("Negative controls: skipped. The key `negative_controls` turns them on.")
    return say(*sentences, kind="caution" if any_failed else "finding")


@screened
def mobility(study: Study, checks: pd.DataFrame) -> Output:
    """From the rows of `mobility_matters`, for one year."""
    gaps, excess = (
        checks[checks["role"] == "difference"],
        checks[checks["role"] == "excess"].iloc[0],
    )
    (from_air, overall, from_time), factor = excludes_zero(gaps), study.scale.factor
    change = f"Mobility changes the estimate by {quote(gaps.iloc[1], factor)}, which is "
    change += "more than noise." if overall else "within noise."
    causes = {"the air away from home": from_air, "adjusting for time at home": from_time}
    if clear := [cause for cause, is_clear in causes.items() if is_clear]:
        change += f" Taken apart, it is clearly moved by {words.listed(clear)}."
    share = "The total effect is too uncertain to be divided"
    if pd.notna(excess["share"]):
        share = f"The spillover is {excess['share']:.0%} of the total effect"
    reading = ""
    if excludes_zero(excess):
        reading = " Either an hour away is unlike one at home, or it stands in for regional causes."
    return say(
        change,
        f"People are away {excess['time_away']:.0%} of the time. {share}. Its excess over a share "
        f"in proportion to time is {quote(excess, factor)}.{reading}",
    )


@screened
def mobility_over_years(study: Study, checks: pd.DataFrame) -> Output:
    """From the robustness checks of any number of years."""
    gaps = doubts.with_role(checks, "difference")
    gaps = gaps[gaps["group"] == OVERALL]
    if gaps.empty:
        return NOTHING
    each = [
        quote(row, study.scale.factor) + ("" if pd.isna(row["year"]) else f" in {row['year']}")
        for _, row in gaps.tail(MOST_YEARS_QUOTED).iterrows()
    ]
    clear = excludes_zero(gaps).sum()
    reading = "more than noise" if clear else "within noise"
    if clear and len(gaps) > 1:
        reading += f" in {clear} of the {len(gaps)} years"
    return say(
        f"By {of_estimator('basis')}, allowing for mobility changes the estimate by "
        f"{words.listed(each)}, in {study.scale.label}. That is {reading}."
    )


@screened
def influence(study: Study, summary: pd.DataFrame) -> Output:
    """From `model_checks.influence`."""
    row = summary.iloc[0]
    text = (
        f"The {row['areas']:,.0f} most influential areas are {row['share_of_areas']:.1%} of all, "
        f"and carry {row['share_of_noise']:.0%} of the estimate's noise."
    )
    if "relative_size" in row:
        text += f" Their mean population is {row['relative_size']:.1f} times that of all areas."
    return say(text)


@screened
def self_check(study: Study, found: pd.DataFrame) -> Output:
    """From `self_check.planted`, for one year."""
    row, label = found.iloc[0], study.scale.label
    total, spillover, expected = (
        words.number(study.scale.factor * row[key], 2)
        for key in ("detectable_total", "detectable_spillover", "expected_spillover")
    )
    when = "" if pd.isna(row["year"]) else f" in {row['year']}"
    sentences = [
        f"In {row['data_sets']} simulated outcomes on this study's own areas{when}, the 95% "
        f"interval by {of_estimator('basis')} held the planted effect {row['coverage']:.0%} of "
        "the time."
        + ("" if intervals_hold(row) else " That is too seldom: take the intervals as too narrow."),
        f"For the study's shift, the smallest total effect that it would detect four times in five "
        f"is {total} {label}, and the smallest spillover is {spillover}.",
    ]
    if not row["spillover_can_be_settled"]:
        sentences.append(
            f"These data cannot settle the spillover{when}: were the air away twice as harmful as "
            f"at home, it would be at most {expected}."
        )
    return say(*sentences, kind="finding" if intervals_hold(row) else "caution")


def intervals_hold(self_check: pd.Series | pd.DataFrame) -> Any:
    """Whether the coverage is within three of its standard errors of 95%."""
    return self_check["coverage"] >= 0.95 - 3 * np.sqrt(0.95 * 0.05 / self_check["data_sets"])
