"""The mean effect over the years, allowing for the same areas recurring (notebook 13)."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobex import disclosure, display, dissent, effects
from mobex.analyses import findings, positivity
from mobex.analyses.linearised import Linearised
from mobex.effects import Effect
from mobex.estimators.protocols import Weighted
from mobex.fitting import Fit
from mobex.policies import Policy, Shift
from mobex.simulate.truth import mean_truth
from mobex.study.study import Study

# Effects for a unit or an interquartile range are slopes, taken over this share of that range.
STEP = 0.05


class Yearly(NamedTuple):
    """One year's estimate, with its uncertainty in two parts."""

    effect: Effect
    scores: pd.Series  # by area; their squares sum to the variance from each area's own noise
    shared_sd: float  # from spatial effects and the prior

    @classmethod
    def of(cls, model: Linearised, policy: Policy) -> "Yearly":
        effect, weights = model.fit.effect(policy), model.weights(policy)
        own = min(model.ridge.noise_variance(weights), effect.sd**2)
        scores = weights * model.residuals
        scores *= math.sqrt(own) / (np.linalg.norm(scores) or 1.0)
        return cls(effect, pd.Series(scores, model.fit.data.units), math.sqrt(effect.sd**2 - own))


def pooled(years: Iterable[Yearly]) -> Effect:
    """Noise is clustered by area. The rest is taken to repeat exactly, which is the worst case."""
    yearly, scores, shared = zip(*years, strict=True)
    by_area = pd.concat(scores).groupby(level=0).sum().to_numpy()
    influence = np.append(by_area, sum(shared)) / len(yearly)
    estimate = float(np.mean([effect.estimate for effect in yearly]))
    warning = max(effect.warning for effect in yearly)
    return Effect.from_influence(Weighted(estimate, influence, warning), sum(e.n for e in yearly))


def _probes(study: Study, last: Fit) -> dict[tuple[str, str], tuple[Shift, float]]:
    """By (`policy`, `scale`): a small shift, and what its effect is multiplied by."""
    home = last.data.home
    ranges = home.quantile(0.75) - home.quantile(0.25)
    steps = STEP * ranges.where(ranges > 0, home.std())
    probes = {("shift", "outcome"): (study.shift(last.data.name), 1.0)}
    if (ranges > 0).all():
        probes["shift", "per_iqr"] = Shift(by=steps.to_dict()), 1 / STEP
    for name, step in steps.items():
        probes[name, "per_unit"] = Shift(by={name: step}), 1 / step
    return probes


def _of_set(study: Study, name: str, years: list[int | None]) -> pd.DataFrame:
    last = study.fit(years[-1], "basis", name)
    probes, baselines, parts = _probes(study, last), [], []
    for year in years:
        model = Linearised(study.fit(year, "basis", name))
        parts.append([Yearly.of(model, shift) for shift, _ in probes.values()])
        outcome = model.fit.data.outcome
        showable = outcome.min() >= 0 and disclosure.may_show(model.fit.data)
        baselines.append(disclosure.coarse_mean(outcome) if showable else np.nan)
    truths = mean_truth(study, study.shift(name), years)
    rows = []
    for ((policy, scale), (shift, factor)), own in zip(
        probes.items(), zip(*parts, strict=True), strict=True
    ):
        row = last.row(pooled(own), year=None, variant="pooled", policy=policy, scale=scale)
        row |= truths if scale == "outcome" else {}
        row["warning"] = positivity.with_warnings(effects.frame([row]), last, shift)["warning"][0]
        rows.append(effects.rescaled(row, factor))
    if np.isfinite(baselines).all():
        rows.append(
            effects.rescaled(rows[0], 100 / float(np.mean(baselines))) | {"scale": "percent"}
        )
    return effects.frame(rows)


def estimate(study: Study, main_effects: pd.DataFrame) -> pd.DataFrame:
    """From the stored `basis` fits of the years that have been recorded."""
    frames, checked = [], dissent.by_year(study.results.table("robustness"))
    for name, rows in main_effects[main_effects["estimator"] == "basis"].groupby(
        "exposures", sort=False
    ):
        years = [None if pd.isna(year) else int(year) for year in rows["year"].unique()]
        table = _of_set(study, name, years)
        clear = findings.select(rows).query("mobility").loc[dissent.excludes_zero, "estimate"]
        doubts = {
            doubt: rows["warning"].str.contains(doubt).any()
            for doubt in (dissent.DISAGREE, dissent.FIRES, dissent.UNTRIED)
        }
        doubts["the years disagree in sign"] = clear.min() < 0 < clear.max()
        doubts["other specifications not tried"] = (
            name != study.exposure_sets[0] or set(years) - checked.keys()
        )
        doubt = "; ".join(doubt for doubt, holds in doubts.items() if holds)
        frames.append(table.assign(warning=effects.warned(table, doubt)))
    return effects.combined(frames, "summary")


def table(study: Study, rows: pd.DataFrame) -> display.Shown:
    if rows.empty:
        return display.say("The pooled estimate needs the main effects by `basis`.", kind="caution")
    lines = []
    for _, row in rows.iterrows():
        unit, is_percent = (
            study.settings.units.get(row["policy"], "unit"),
            row["scale"] == "percent",
        )
        change = {
            "per_iqr": "an interquartile range more of each",
            "per_unit": f"1 {unit} more of {row['policy']}",
        }
        lines.append(
            {
                "exposures": row["exposures"],
                "for": change.get(row["scale"], "the study's shift"),
                "change": findings.quote_as_is(row) if is_percent else findings.quote(study, row),
                "in": "% of the mean outcome" if is_percent else study.scale.label,
            }
            | (
                {"truth": row["truth"] * (1 if is_percent else study.scale.factor)}
                if "truth" in row
                else {}
            )
        )
    return display.table(pd.DataFrame(lines), "The pooled effect by basis, with 95% intervals")
