"""The effect of the study's shift, with and without mobility (notebook 05; section 6.2)."""

from collections.abc import Sequence

import pandas as pd

from mobex.analyses import positivity
from mobex.effects import PARTS, averages
from mobex.fitting import MODELS, Fit
from mobex.simulate.truth import Truth
from mobex.study.study import Study


def fit_models(study: Study, year: int | None, estimator: str = "all") -> list[Fit]:
    """Each exposure set with mobility, with time at home only, and without mobility."""
    return [
        study.fit(year, name, exposures, mobility=mobility)
        for name in study.resolve_estimators(estimator)
        for exposures in study.exposure_sets
        for mobility in MODELS
    ]


def estimate(study: Study, fits: Sequence[Fit]) -> pd.DataFrame:
    """The rows of effects.csv. A simulated study's also have the `truth`."""
    truths = {year: Truth(study, year) for year in {f.data.year for f in fits} if study.simulated}
    frames = []
    for fit in fits:
        shift, parts = study.shift(fit.data.name), PARTS if fit.mobility is True else PARTS[:1]
        frame = fit.effects(shift, part=parts, average=averages(fit.data))
        unsupported = frame["part"].map(positivity.warnings(fit, shift, parts))
        frame["warning"] = (frame["warning"] + "; " + unsupported).str.strip("; ")
        if truth := truths.get(fit.data.year):
            frame["truth"] = [truth.effect(shift, r.part, r.average) for r in frame.itertuples()]
        frames.append(frame)
    return pd.concat(frames, ignore_index=True).assign(analysis="main_effects")
