"""Estimates that allow for an unmeasured confounder (notebook 09; figures 10 and 11)."""

import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mobex import display, effects
from mobex.analyses import availability, findings, positivity
from mobex.analyses.confounding import Benchmarks, Bound, bias_draws, robustness_value
from mobex.dissent import excludes_zero
from mobex.effects import Effect
from mobex.fitting import Fit
from mobex.policies import Shift
from mobex.simulate.truth import true_effect
from mobex.study.study import Study

SERIES = {"main": "as fitted", "confounded": "with a confounder", "worst_case": "worst case"}


@dataclass
class Sensitivity:
    """One fit, against a confounder `strength` times as strong as each covariate."""

    fit: Fit
    policy: Shift
    benchmarks: Benchmarks
    strength: tuple[float, float] = (1.0, 1.0)  # with the exposures, and with the outcome

    def __post_init__(self) -> None:
        units = self.fit.units
        self.effect = self.fit.effect(self.policy)
        self.residual_sd = float((units["residual"] + units["spatial_effect"]).std())
        self.step = self.benchmarks.step(self.fit)
        self.distance = float(np.linalg.norm(self.step))

    @property
    def bounds(self) -> dict[str, Bound]:
        rows = self.benchmarks.table.itertuples()
        return {row.covariate: Bound.like(row.a, row.y, *self.strength) for row in rows}

    def at(self, strength: tuple[float, float]) -> "Sensitivity":
        """The same fit, against a confounder of another strength."""
        other = copy.copy(self)
        other.strength = strength
        return other

    def worst_bias(self, bound: Bound) -> float:
        return bound.worst_bias(self.residual_sd, self.distance)

    def rows(self) -> list[dict[str, object]]:
        """As fitted; with a confounder like the strongest covariate, on average; and at worst."""
        effect, fit = self.effect, self.fit
        robustness = robustness_value(effect.estimate, self.residual_sd, self.distance)
        rows = [fit.row(effect, robustness_value=robustness)]
        if not self.bounds:
            return rows
        strongest, bound = next(iter(self.bounds.items()))
        assert effect.by_chain is not None
        rng, gamma = np.random.default_rng(fit.seed), bound.gamma(self.residual_sd)
        d, shape = self.benchmarks.d[strongest], effect.by_chain.shape
        bias = bias_draws(rng, d, self.step, bound, gamma, effect.n, shape)
        margin = self.worst_bias(bound)
        # Added noise would flatter the diagnostics, so they stay those of the fit.
        blurred = Effect.from_draws(effect.by_chain - bias, effect.n, in_order=False)
        varied = {
            "confounded": {
                "estimate": blurred.estimate,
                "lower": blurred.lower,
                "upper": blurred.upper,
                "sd": blurred.sd,
            },
            "worst_case": {
                "lower": effect.lower - margin,
                "upper": effect.upper + margin,
                "sd": np.nan,
            },
        }
        harshest = max(self.bounds, key=lambda name: self.worst_bias(self.bounds[name]))
        benchmark = {
            "benchmark": strongest + " (plain benchmark)" * bound.plain,
            "harshest": "" if harshest == strongest else harshest,
            "harshest_bias": self.worst_bias(self.bounds[harshest]),
        }
        return rows + [
            rows[0] | values | benchmark | {"variant": name} for name, values in varied.items()
        ]


def analyse(
    study: Study,
    year: int | None,
    estimator: str = "all",
    strength: tuple[float, float] = (1.0, 1.0),
) -> list[Sensitivity]:
    """For each exposure set and estimator, with mobility. The basis model ranks the covariates."""
    names, cases = availability.estimators(study, "sensitivity", estimator), []
    for exposures in study.exposure_sets if names else []:
        shift = study.shift(exposures)
        benchmarks = Benchmarks(study.fit(year, "basis", exposures), shift)
        cases += [
            Sensitivity(study.fit(year, name, exposures), shift, benchmarks, strength)
            for name in names
        ]
    return cases


def estimate(study: Study, cases: list[Sensitivity]) -> pd.DataFrame:
    frames = []
    for case in cases:
        rows = positivity.with_warnings(effects.frame(case.rows()), case.fit, case.policy)
        frames.append(rows.assign(**true_effect(study, case.fit.data.year, case.policy)))
    return effects.combined(frames, "sensitivity")


def labelled(sensitivity: pd.DataFrame) -> pd.DataFrame:
    return sensitivity.assign(series=sensitivity["variant"].map(SERIES))


def benchmark_table(study: Study, case: Sensitivity) -> display.Shown:
    moves = case.benchmarks.table.set_index("covariate")["moves_estimate"]
    rows = [
        {
            "covariate": name,
            "leaving it out moves basis by": moves[name] * study.scale.factor,
            "R² with exposures": f"{bound.with_exposures:.3f}",
            "R² with outcome": f"{bound.with_outcome:.3f}",
            "kind": "plain benchmark" if bound.plain else "bound",
            "worst bias": case.worst_bias(bound) * study.scale.factor,
        }
        for name, bound in case.bounds.items()
    ]
    name = f"{case.fit.estimator}, {case.fit.data.name}"
    title = f"{name}: a confounder like each covariate, in {study.scale.label}"
    return display.table(pd.DataFrame(rows), title)


def describe(study: Study, sensitivity: pd.DataFrame) -> display.Shown:
    """For one year."""
    sentences = []
    for (estimator, exposures), rows in sensitivity.groupby(["estimator", "exposures"], sort=False):
        fitted, worst = rows.iloc[0], rows.iloc[-1]
        sentence = (
            f"By {estimator}, a confounder that explained {fitted['robustness_value']:.1%} of "
            "what is left of both the exposures and the outcome could bring the effect of "
            f"{exposures} to zero. "
        )
        if len(rows) == 1:
            sentences.append(sentence + "The study has no covariate to compare that with.")
            continue
        verdict = "excludes" if excludes_zero(worst) else "includes"
        harshest = display.number(worst["harshest_bias"] * study.scale.factor)
        more = f" One like {worst['harshest']} could do more, and move the estimate by {harshest}."
        sentences.append(
            f"{sentence}Benchmarked on {worst['benchmark']}, the worst case is "
            f"{findings.quote(study, worst)} {study.scale.label}, which {verdict} zero."
            + more
            * bool(worst["harshest"])
        )
    return display.say(*sentences)
