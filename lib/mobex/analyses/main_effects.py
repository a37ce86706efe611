"""The effect of the study's shift, with and without mobility (notebook 05; section 6.2)."""

from collections.abc import Sequence

import pandas as pd

from mobex import display, effects
from mobex.analyses import findings, positivity
from mobex.effects import PARTS, averages, combined
from mobex.fitting import MODELS, Fit
from mobex.simulate.truth import true_effect
from mobex.study.study import Study


def fit_models(study: Study, year: int | None, estimator: str = "all") -> list[Fit]:
    """Each exposure set with mobility, with time at home only, and without mobility."""
    return [
        study.fit(year, name, exposures, mobility=mobility)
        for name in study.resolve_estimators(estimator)
        for exposures in study.exposure_sets
        for mobility in MODELS
    ]


def rate_ratios(rows: pd.DataFrame) -> display.Shown:
    """From the models of counts, if there are any."""
    ratios = findings.select(rows, average="people", scale="ratio")
    text = [findings.quote_as_is(row) for _, row in ratios.iterrows()]
    return display.table(ratios[["exposures", "model"]].assign(rate_ratio=text), "Rate ratios")


def estimate(study: Study, fits: Sequence[Fit]) -> pd.DataFrame:
    """The rows of effects.csv. A simulated study's also have the `truth`."""
    frames = []
    for fit in fits:
        shift, parts = study.shift(fit.data.name), PARTS if fit.mobility is True else PARTS[:1]
        frame = fit.effects(shift, part=parts, average=averages(fit.data))
        frame = positivity.with_warnings(frame, fit, shift)
        truths = [
            true_effect(study, fit.data.year, shift, r.part, r.average) for r in frame.itertuples()
        ]
        frame = frame.join(pd.DataFrame(truths))
        frames.append(frame)
        if getattr(fit.options, "likelihood", "normal") != "normal":
            ratio = fit.row(fit.rate_ratio(shift), average="people", scale="ratio")
            frames.append(positivity.with_warnings(effects.frame([ratio]), fit, shift))
    return combined(frames, "main_effects")
