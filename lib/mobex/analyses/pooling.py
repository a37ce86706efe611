"""The mean effect over the years, allowing for the same areas recurring."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobex.analyses.linearised import Linearised
from mobex.analyses.stacking import pooled_row
from mobex.core import effects
from mobex.core.caveats import Caveat
from mobex.core.effects import Effect
from mobex.core.policies import Policy, Shift
from mobex.estimators.protocols import Weighted
from mobex.study.study import Study

# Effects for a unit or an interquartile range are slopes, taken over this share of that range.
STEP = 0.05


class Yearly(NamedTuple):
    """One year's estimate, with its uncertainty in two parts."""

    effect: Effect
    scores: pd.Series  # by area; their squares sum to the variance from each area's own noise
    shared_sd: float  # from spatial effects and the prior

    @classmethod
    def of(cls, model: Linearised, policy: Policy) -> Yearly:
        effect, weights = model.fit.estimate(model.fit.contrast(policy)), model.weights(policy)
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
    effect = Effect.from_influence(Weighted(estimate, influence), sum(e.n for e in yearly))
    return effect.with_caveats(caveat for one in yearly for caveat in one.caveats)


class _Quote(NamedTuple):
    """A way to quote the effect: `factor` times that of a small `probe`."""

    scale: str
    probe: Shift
    factor: float

    @property
    def whole(self) -> Shift:
        """The change that the number then claims to describe."""
        if self.scale == "outcome":
            return self.probe
        amounts = {name: self.factor * step for name, step in dict(self.probe.by or {}).items()}
        return Shift(by=amounts, name=self.probe.name)


def _quotes(study: Study, exposures: str) -> list[_Quote]:
    steps = STEP * study.ranges(exposures)
    return [
        _Quote("outcome", study.shift(exposures), 1.0),
        _Quote("per_iqr", Shift(by=steps.to_dict()), 1 / STEP),
        *(_Quote("per_unit", Shift(by={n: s}, name=n), 1 / s) for n, s in steps.items()),
    ]


def estimate(study: Study, yearly: pd.DataFrame, checks: pd.DataFrame) -> pd.DataFrame:
    """For each exposure set, from the stored `basis` fits of the years in the `yearly` effects."""
    rows = []
    for name, own in (
        effects.headline(yearly).query("estimator == 'basis'").groupby("exposures", sort=False)
    ):
        years, clear = list(effects.by_year(own)), own["estimate"][effects.excludes_zero(own)]
        caveats = []
        if clear.min() < 0 < clear.max():
            caveats.append(Caveat("years_disagree"))
        if set(years) - effects.by_year(checks[checks["exposures"] == name]).keys():
            caveats.append(Caveat("unchecked"))
        quotes, sections, parts = _quotes(study, name), [], []
        for year in years:
            model = Linearised(study.fit(year, "basis", name))
            sections.append(model.fit.data)
            parts.append([Yearly.of(model, quote.probe) for quote in quotes])
        of_data = [caveat for data in reversed(sections) for caveat in data.caveats]
        labels = {"estimator": "basis", "variant": "pooled", "spatial": model.fit.spatial}
        for quote, estimates in zip(quotes, zip(*parts, strict=True), strict=True):
            judged = sections if quote.scale == "outcome" else sections[-1:]
            row = pooled_row(
                study, judged, quote.whole, pooled(estimates).with_caveats(of_data), **labels
            )
            if quote.scale != "outcome":
                row.pop("truth", None)
            rows.append(
                effects.rescaled(effects.with_caveats(row, caveats), quote.factor, quote.scale)
            )
    return effects.frame(rows)
