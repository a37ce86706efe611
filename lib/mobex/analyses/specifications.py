"""The headline effect under other reasonable choices, one at a time (notebook 12)."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobex import disclosure, effects
from mobex.analyses import positivity
from mobex.analyses.linearised import Linearised
from mobex.dissent import SPECIFICATION, UNMAPPED
from mobex.effects import Effect
from mobex.errors import InputError
from mobex.fitting import Fit
from mobex.simulate.truth import true_effect
from mobex.study.cross_section import CrossSection
from mobex.study.study import Study

INFLUENTIAL_SHARE = 0.01
TIME_AWAY_FACTORS = (0.5, 1.5)


class Specification(NamedTuple):
    variant: str
    choice: str  # completes "the estimate changes with ..."
    fit: Callable[[], Fit]


def influential_count(data: CrossSection) -> int:
    return max(disclosure.FEWEST, round(INFLUENTIAL_SHARE * len(data)))


def other_lags(study: Study, data: CrossSection) -> list[int]:
    """The study's `other_lags`, or the two beside its own, as far as the data reach."""
    own, names, year = study.settings.lags, data.home.columns, data.year
    lags = study.settings.other_lags or [own[0] - 1, own[-1] + 1]
    if year is None or not all(map(study.inputs.is_yearly, names)):
        return []
    return [
        lag
        for lag in lags
        if lag >= 0 and [lag] != own and all(study.inputs.has_year(n, year - lag) for n in names)
    ]


def _time_away(study: Study, data: CrossSection) -> Iterator[tuple[str, float]]:
    """Each other value in words, and the factor on everyone's time away."""
    stated = study.settings.flows and study.settings.flows.time_away
    if stated:
        values = study.settings.other_time_away or [min(stated * f, 1) for f in TIME_AWAY_FACTORS]
        yield from ((f"{value:.3g}", value / stated) for value in values if value != stated)
    elif (data.time_at_home < 1).any():
        yield from ((f"{factor:g} times as long", factor) for factor in TIME_AWAY_FACTORS)


def specifications(study: Study, main: Linearised) -> Iterator[Specification]:
    data, options = main.fit.data, study.options("basis")

    def on(change: Callable[[], CrossSection] = lambda: data, **more: object) -> Callable[[], Fit]:
        return lambda: study.fit_to(change(), "basis", **more)

    def without_influential() -> CrossSection:
        order = np.argsort(-abs(main.influence(study.shift(main.fit.data.name))))
        return data.subset(np.sort(order[influential_count(data) :]))

    yield Specification("main", "the study's own choices", lambda: main.fit)
    if main.fit.spatial:
        yield Specification("independent", "leaving out spatial effects", on(spatial=False))
    elif data.neighbours is not None:
        yield Specification("spatial", "adding spatial effects", on(spatial=True))
    if data.region is not None and data.region.nunique() > 1:
        by_region = partial(dataclasses.replace, data, region_effects=True)
        yield Specification(
            "region_effects", "comparing only within regions", on(by_region, spatial=False)
        )
    elif data.neighbours is None:
        yield Specification(UNMAPPED, "allowing for neighbours or regions", on(spatial=True))
    if options.get("degree") != 1:
        yield Specification("linear", "straight lines for curves", on(degree=1))
    if main.fit.design.noise is not None:
        weighted = not options.get("precision_weights", True)
        labels = (
            ("weighted", "weighting by precision")
            if weighted
            else ("unweighted", "counting all areas alike")
        )
        yield Specification(*labels, on(precision_weights=weighted))
    choice = f"leaving out the {influential_count(data):,} most influential areas"
    yield Specification("without_influential", choice, on(without_influential))
    for name, columns in study.settings.adjustment_sets.items():
        adjusted = partial(study.variation, data.year, data.name, covariates=columns)
        yield Specification(f"adjusted: {name}", f"the adjustment set {name}", on(adjusted))
    for lag in other_lags(study, data):
        lagged = partial(study.variation, data.year, data.name, lags=[lag])
        yield Specification(f"lag {lag}", f"an exposure lag of {lag}", on(lagged))
    for words, factor in _time_away(study, data):
        at_home = (1 - factor * (1 - data.time_at_home)).clip(lower=0)
        yield Specification(
            f"time_away {words}",
            f"time away set to {words}",
            on(partial(data.replace, time_at_home=at_home)),
        )


def estimate(study: Study, main: Linearised) -> pd.DataFrame:
    """A row for each. One that these data cannot fit has no numbers, and says why."""
    shift, rows = study.shift(main.fit.data.name), []
    for variant, choice, fit_it in specifications(study, main):
        try:
            fit = fit_it()
            effect = fit.effect(shift)
        except InputError:
            fit, effect = main.fit, Effect.refused("these data cannot support that model", 0)
        rows.append(fit.row(effect, variant=variant, choice=choice, role=SPECIFICATION))
    table = effects.frame(rows).assign(**true_effect(study, main.fit.data.year, shift))
    return positivity.with_warnings(table, main.fit, shift)
