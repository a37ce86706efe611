"""The effect of each exposure of a mixture, and of named groups (notebook 07; section 6.4)."""

import pandas as pd

from mobex import display, effects
from mobex.analyses import availability, findings, positivity
from mobex.policies import Shift
from mobex.simulate.truth import true_effect
from mobex.study.study import Study


def shifts(study: Study, exposures: str) -> list[Shift]:
    """The study's shift, cut down to each exposure of a mixture and to each group within it."""
    amounts = study.shift(exposures).by or {}
    if len(amounts) < 2:
        return []
    named = {name: [name] for name in amounts} | study.settings.components
    return [
        Shift(by={member: amounts[member] for member in members}, name=name)
        for name, members in named.items()
        if amounts.keys() >= set(members)
    ]


def estimate(study: Study, year: int | None, estimator: str = "all") -> pd.DataFrame:
    """From the mixture's own fits, with mobility. Each row has its own check of positivity."""
    frames = []
    for name in availability.estimators(study, "components", estimator):
        for exposures in study.exposure_sets:
            if not (policies := shifts(study, exposures)):
                continue
            fit = study.fit(year, name, exposures)
            for shift in policies:
                rows = fit.effects(shift).assign(**true_effect(study, fit.data.year, shift))
                frames.append(positivity.with_warnings(rows, fit, shift))
    return effects.combined(frames, "components")


def support(components: pd.DataFrame) -> pd.DataFrame:
    columns = ["exposures", "policy", "distance", "share_beyond_edge"]
    return components.reindex(columns=columns).drop_duplicates(["exposures", "policy"])


def describe(study: Study, components: pd.DataFrame) -> display.Shown:
    """For one year."""
    sentences = []
    for (estimator, exposures), rows in components.groupby(["estimator", "exposures"], sort=False):
        clear = rows[(rows["lower"] > 0) | (rows["upper"] < 0)]
        listed = "; ".join(
            f"{row['policy']}, {findings.quote(study, row)}" for _, row in clear.iterrows()
        )
        sentences.append(
            f"By {estimator}, these parts of {exposures} have intervals that exclude zero, in "
            f"{study.scale.label}: {listed}."
            if listed
            else f"By {estimator}, no part of {exposures} has an interval that excludes zero."
        )
    return display.say(*sentences)
