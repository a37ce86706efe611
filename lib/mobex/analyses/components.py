"""The effect of each exposure of a mixture, and of named groups (notebook 07; section 6.4)."""

import dataclasses

import numpy as np
import pandas as pd

from mobex import display, effects
from mobex.analyses import availability, findings, positivity
from mobex.dissent import excludes_zero
from mobex.effects import Effect
from mobex.estimators.design import Contrast, Exposures
from mobex.estimators.protocols import OutcomeModel
from mobex.fitting import Fit
from mobex.policies import Shift
from mobex.simulate.truth import true_effect
from mobex.study.study import Study

CURVE_QUANTILES = (0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99)
# A curve is averaged over this many areas, evenly spread.
CURVE_AREAS = 500


def shifts(study: Study, exposures: str) -> list[Shift]:
    """The study's shift, cut down to each exposure of a mixture and to each group within it."""
    whole = study.shift(exposures)
    amounts = whole.by or {}
    if len(amounts) < 2:
        return []
    named = {name: [name] for name in amounts} | study.settings.components
    return [
        dataclasses.replace(whole, by={member: amounts[member] for member in members}, name=name)
        for name, members in named.items()
        if amounts.keys() >= set(members)
    ]


def estimate(study: Study, year: int | None, estimator: str = "all") -> pd.DataFrame:
    """From the mixture's own fits, with mobility. Each row has its own check of positivity."""
    frames = []
    for name in availability.estimators(study, "single_exposures", estimator):
        for exposures in study.exposure_sets:
            if not (policies := shifts(study, exposures)):
                continue
            fit = study.fit(year, name, exposures)
            for shift in policies:
                rows = fit.effects(shift).assign(**true_effect(study, fit.data.year, shift))
                frames.append(positivity.with_warnings(rows, fit, shift))
    return effects.combined(frames, "components")


def curves(study: Study, year: int | None, estimator: str = "all") -> pd.DataFrame:
    """The mean outcome if one exposure stood at some `level` everywhere, at home or away.

    It is relative to that exposure's median, and the others stay as observed.
    """
    rows = []
    for name in availability.estimators(study, "curves", estimator):
        seen = set[str]()
        for exposures in study.exposure_sets:
            new = [n for n in study.settings.exposures[exposures] if n not in seen]
            seen.update(new)
            if new:
                fit = study.fit(year, name, exposures)
                rows += [row for exposure in new for row in curve(fit, exposure)]
    return pd.DataFrame(rows)


def curve(fit: Fit, exposure: str) -> list[dict[str, object]]:
    assert isinstance(fit.model, OutcomeModel)
    column, observed = fit.data.home.columns.get_loc(exposure), fit.design.observed
    areas = np.arange(0, len(fit.data), max(1, len(fit.data) // CURVE_AREAS))
    shares, rows = np.full(len(areas), 1 / len(areas)), []

    def at(side: int, level: float) -> Exposures:
        state = [values.copy() for values in observed]
        state[side][:, column] = level
        return Exposures(*state)

    for side, place in enumerate(["at home", "away"]):
        median = at(side, fit.data.home[exposure].median())
        for level in np.quantile(observed[side][:, column], CURVE_QUANTILES):
            draws = fit.model.contrast(fit.trace, Contrast(median, at(side, level), areas, shares))
            labels = {"exposure": exposure, "place": place, "level": level}
            rows.append(fit.row(Effect.from_draws(draws, len(areas), in_order=False), **labels))
    return rows


def support(components: pd.DataFrame) -> pd.DataFrame:
    columns = ["exposures", "policy", "distance", "share_beyond_edge"]
    return components.reindex(columns=columns).drop_duplicates(["exposures", "policy"])


def describe(study: Study, components: pd.DataFrame) -> display.Shown:
    """For one year."""
    sentences = []
    for (estimator, exposures), rows in components.groupby(["estimator", "exposures"], sort=False):
        clear = rows[excludes_zero(rows)]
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
