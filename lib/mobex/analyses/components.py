"""The parts of a mixture, and exposure-response curves (section 6.4)."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from mobex.core.effects import Effect, Row
from mobex.core.fitting import Fit
from mobex.core.policies import Shift
from mobex.estimators.design import Contrast, Exposures
from mobex.estimators.protocols import OutcomeModel

CURVE_QUANTILES = (0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99)
# A curve is averaged over this many areas, evenly spread.
CURVE_AREAS = 500


def shifts(whole: Shift, parts: Mapping[str, Sequence[str]]) -> list[Shift]:
    """A mixture's shift, cut down to each of the named parts that it holds."""
    amounts = whole.by or {}
    return [
        dataclasses.replace(whole, by={member: amounts[member] for member in members}, name=name)
        for name, members in parts.items()
        if len(amounts) > 1 and amounts.keys() >= set(members)
    ]


def curves(fits: Iterable[Fit]) -> pd.DataFrame:
    """For each estimator with draws, each exposure's `curve` from the first fit that has it."""
    found: dict[tuple[str, str], list[Row]] = {}
    for fit in (fit for fit in fits if fit.is_sampled):
        for exposure in fit.data.home:
            if (fit.estimator, exposure) not in found:
                found[fit.estimator, exposure] = curve(fit, exposure)
    return pd.DataFrame([row for rows in found.values() for row in rows])


def curve(fit: Fit, exposure: str) -> list[Row]:
    """The mean outcome if one exposure stood at some `level` everywhere, at home or away.

    It is relative to that exposure's median, and the others stay as observed.
    """
    assert isinstance(fit.model, OutcomeModel)
    column, observed = fit.data.home.columns.get_loc(exposure), fit.design.observed
    step = max(1, len(fit.data) // CURVE_AREAS)
    areas = fit.design.order[step // 2 :: step]
    shares, rows = np.full(len(areas), 1 / len(areas)), []

    caveats = [*fit.data.caveats, *fit.doubts]
    if "omega" in fit.posterior:  # The draws that convergence is judged on.
        caveats += Effect.from_draws(fit.posterior["omega"].to_numpy(), len(areas)).caveats

    def at(side: int, level: float) -> Exposures:
        state = [values.copy() for values in observed]
        state[side][:, column] = level
        return Exposures(*state)

    for side, place in enumerate(["at home", "away"]):
        median = at(side, fit.data.home[exposure].median())
        for level in np.quantile(observed[side][:, column], CURVE_QUANTILES):
            draws = fit.model.contrast(fit.trace, Contrast(median, at(side, level), areas, shares))
            effect = Effect.from_draws(draws, len(areas), in_order=False).with_caveats(caveats)
            rows.append(fit.row(effect, exposure=exposure, place=place, level=level))
    return rows
