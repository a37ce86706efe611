"""Estimates that allow for an unmeasured confounder (appendix G; figures 10 and 11)."""

import dataclasses

import numpy as np
import pandas as pd

from mobex.analyses.confounding import (
    Benchmarks,
    Confounder,
    Strength,
    bias_draws,
    robustness_value,
    widening,
)
from mobex.core import effects
from mobex.core.caveats import Caveat
from mobex.core.effects import Effect
from mobex.core.fitting import Fit
from mobex.core.policies import Policy

SERIES = {
    "main": "as fitted",
    "confounded": "with a confounder",
    "benchmark": "plain benchmark",
    "worst_case": "worst case",
}
BIAS_DRAWS = 10_000


class Sensitivity:
    """One fit, against a confounder of some strength relative to each measured covariate."""

    def __init__(self, fit: Fit, policy: Policy, benchmarks: Benchmarks) -> None:
        self.fit, self.benchmarks, self.effect = fit, benchmarks, fit.effect(policy)
        self.residual_sd = float((fit.units["residual"] + fit.units["spatial_effect"]).std())
        self.step = benchmarks.step(fit)
        self.distance = float(np.linalg.norm(self.step))

    def by_covariate(self, strength: Strength = (1.0, 1.0)) -> pd.DataFrame:
        """For a confounder like each: its partial R^2, and the largest bias by either rule."""
        rows = []
        for row in self.benchmarks.table.itertuples():
            plain, bound = (
                rule(row.a, row.y, strength) for rule in (Confounder.benchmark, Confounder.bound)
            )
            biases = (one.largest_bias(self.residual_sd, self.distance) for one in (plain, bound))
            rows.append((row.covariate, row.moves_estimate, *plain, *biases))
        columns = ["covariate", "moves_estimate", *Confounder._fields, "benchmark", "worst_case"]
        labels = {"estimator": self.fit.estimator, "exposures": self.fit.data.name}
        # With these, a confounder's largest bias is `bias_scale` sqrt(RT RY / (1 - RT)).
        fitted = {"estimate": self.effect.estimate, "bias_scale": self.residual_sd * self.distance}
        return pd.DataFrame(rows, columns=columns).assign(**labels, **fitted)

    def _widened(self, margin: float, sd: float = np.nan) -> Effect:
        lower, upper = self.effect.lower - margin, self.effect.upper + margin
        return dataclasses.replace(self.effect, lower=lower, upper=upper, sd=sd)

    def _averaged(self, like: pd.Series) -> Effect:
        """The paper's interval, over its priors on the confounder's ties."""
        effect, confounder = self.effect, Confounder(like["with_exposures"], like["with_outcome"])
        rng, d = np.random.default_rng(self.fit.seed), self.benchmarks.d[like["covariate"]]
        gamma = confounder.gamma(self.residual_sd)
        bias = bias_draws(rng, d, self.step, confounder, gamma, effect.n, (BIAS_DRAWS,))
        return self._widened(
            widening(effect.sd, bias), float(np.sqrt(effect.sd**2 + (bias**2).mean()))
        )

    def effects(self, strength: Strength = (1.0, 1.0)) -> pd.DataFrame:
        """As fitted; on average, with a confounder `like` the covariate that moves the estimate
        most; and widened by the largest bias over all covariates, by either rule."""
        fit, table = self.fit, self.by_covariate(strength)
        rows = [fit.row(self.effect)]
        if len(table):
            first = table.iloc[0]
            rows.append(
                fit.row(self._averaged(first), variant="confounded", like=first["covariate"])
            )
            for rule in ("benchmark", "worst_case"):
                like, bias = table.loc[table[rule].idxmax(), ["covariate", rule]]
                effect = self._widened(bias)
                if np.isinf(bias):
                    effect = effect.with_caveats(
                        [Caveat("no_bound", {"covariate": fit.data.called(like)})]
                    )
                rows.append(fit.row(effect, variant=rule, like=like))
        robustness = robustness_value(self.effect.estimate, self.residual_sd, self.distance)
        ties = {"strength_with_exposures": strength[0], "strength_with_outcome": strength[1]}
        return effects.frame(rows).assign(robustness_value=robustness, **ties)


def labelled(sensitivity: pd.DataFrame) -> pd.DataFrame:
    return sensitivity.assign(series=sensitivity["variant"].replace(SERIES))
