"""The headline effect under other reasonable choices, one at a time."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from mobex.analyses.linearised import Linearised
from mobex.analyses.model_checks import most_influential
from mobex.base.errors import InputError
from mobex.core import effects
from mobex.core.cross_section import CrossSection
from mobex.core.effects import Effect
from mobex.core.policies import Policy
from mobex.estimators import parse_options
from mobex.study.doubts import SPECIFICATION
from mobex.study.study import Study

TIME_AWAY_FACTORS = (0.5, 1.5)
FIT_ARGUMENTS = ("mobility", "spatial", "seed")


class Specification:
    """A `choice` in words, which completes "the estimate changes with ...", and what it changes.

    That is any option of the estimator, or the data: other `covariates` or `lags`, a factor on
    everyone's `time_away`, `region_effects`, or `without_influential` areas. It is passed over if
    the study lacks what it `needs`, or if it comes to the main model.
    """

    def __init__(
        self,
        choice: str,
        *,
        needs: Sequence[str] = (),
        covariates: Sequence[str] | None = None,
        lags: Sequence[int] | None = None,
        time_away: float | None = None,
        region_effects: bool = False,
        without_influential: bool = False,
        **options: Any,
    ) -> None:
        if region_effects:  # They take the place of spatial effects.
            options.setdefault("spatial", False)
        self.choice, self.needs, self.options = choice, needs, options
        self.columns: dict[str, Any] = (
            {} if covariates is None else {"covariates": list(covariates)}
        )
        self.lags, self.time_away = lags, time_away
        self.region_effects, self.without_influential = region_effects, without_influential

    def data(self, study: Study, main: Linearised, policy: Policy) -> CrossSection:
        data = main.fit.data
        if self.columns or self.lags:
            data = study.variation(data.year, data.name, lags=self.lags, **self.columns)
        if self.time_away is not None:
            data = data.replace(
                time_at_home=(1 - self.time_away * (1 - data.time_at_home)).clip(lower=0)
            )
        if self.without_influential:
            data = data.subset(~data.units.isin(most_influential(main, policy).index))
            data.check_variation()
        if self.region_effects:
            if data.region is None or data.region.nunique() < 2:
                raise InputError("Region effects need two regions or more.")
            data = dataclasses.replace(data, region_effects=True)
        return data


def other_lags(study: Study, year: int | None) -> list[int]:
    """The study's `other_lags`, or the two beside its own, as far as the data reach."""
    own, names, year = study.settings.lags, study.settings.all_exposures, study.resolve_year(year)
    if year is None or not study.has("yearly_exposures"):
        return []
    return [
        lag
        for lag in study.settings.other_lags or [own[0] - 1, own[-1] + 1]
        if lag >= 0 and [lag] != own and all(study.inputs.has_year(n, year - lag) for n in names)
    ]


def other_time_away(study: Study) -> dict[str, float]:
    """Each other value in words, and the factor on everyone's time away."""
    if not (stated := study.settings.flows and study.settings.flows.time_away):
        return {f"{factor:g} times as long": factor for factor in TIME_AWAY_FACTORS}
    values = study.settings.other_time_away or [min(stated * f, 1) for f in TIME_AWAY_FACTORS]
    return {f"{value:.3g}": value / stated for value in values if value != stated}


def estimate(
    study: Study, main: Linearised, policy: Policy, specifications: Mapping[str, Specification]
) -> pd.DataFrame:
    """The main model's row, and one for each `variant`. One that cannot be fitted is empty."""
    first, estimator = main.fit, main.fit.estimator
    headline = first.effect(policy)
    rows = [first.row(headline, choice="the study's own choices")]
    for variant, one in specifications.items():
        if not study.has(*one.needs):
            continue
        # A mistyped option or column is the reader's to mend, and no failing of the data.
        parse_options(estimator, {k: v for k, v in one.options.items() if k not in FIT_ARGUMENTS})
        study.selection(first.data.year, first.data.name, **one.columns)
        try:
            fit = study.fit_to(one.data(study, main, policy), estimator, **one.options)
            fit.truth = first.truth
            effect = fit.effect(policy)
        except InputError:
            fit, effect = first, Effect.refused("these data cannot support that model", 0)
        if effect.estimate != headline.estimate:
            rows.append(fit.row(effect, variant=variant, choice=one.choice))
    return effects.frame(rows).assign(role=SPECIFICATION)
