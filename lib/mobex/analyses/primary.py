"""The data and the rows behind the front page's one answer. The study file alone chooses it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import pandas as pd

from mobex.analyses.quoting import quoted
from mobex.base.errors import UnsupportedComparisonError, UnsupportedShiftError
from mobex.core import effects
from mobex.core.cross_section import CrossSection
from mobex.core.effects import Effect
from mobex.core.fitting import Fit
from mobex.core.panel import Panel
from mobex.estimators import estimator_class
from mobex.study.study import Study

FULL, WITHOUT_MOBILITY = "full", "without_mobility"
TOGETHER = "all together"
UNBALANCED = "no weights make these areas resemble ones with more exposure"


def estimator(study: Study) -> str:
    return "basis" if study.settings.primary == "long_run" else study.estimators[0]


def is_of_all_years(study: Study) -> bool:
    can_fit_all = study.has("years") and "panel" in estimator_class(estimator(study)).can
    return can_fit_all or study.settings.primary == "long_run"


def data(study: Study) -> list[CrossSection]:
    """For each exposure set: all the study's years, as one panel.

    An estimator that fits one year at a time gets the last.
    """
    if is_of_all_years(study):
        return [study.panel(name) for name in study.exposure_sets]
    return [study.cross_section(None, name) for name in study.exposure_sets]


def _fit(study: Study, data: CrossSection, adjusted: bool = True, **options: Any) -> Fit:
    if not adjusted:
        data = dataclasses.replace(data, covariates=data.covariates[[]])
    if isinstance(data, Panel):
        return study.fit_to(data, estimator(study), comparison=study.settings.primary, **options)
    fit = study.fit_to(data, estimator(study), **options)
    fit.truth = study.truth(data.year)
    return fit


def estimate(
    study: Study, data: CrossSection, models: Mapping[str, Mapping[str, Any]]
) -> pd.DataFrame:
    """A row for each model and `pollutant`, and first one for all of a mixture together.

    A model has `fit`'s options, its heading as `column`, and `adjusted=False` for no covariates.
    """
    names = list(data.home.columns)
    slopes = {TOGETHER: study.slope(data.name)} if len(names) > 1 else {}
    slopes |= {name: study.slope(data.name, only=name) for name in names}
    rows = []
    for variant, model in models.items():
        options = {key: value for key, value in model.items() if key != "column"}
        try:
            fit = _fit(study, data, variant=variant, **options)
            found = {name: quoted(fit, slope) for name, slope in slopes.items()}
        except (UnsupportedComparisonError, UnsupportedShiftError) as error:
            reason = error.reason if isinstance(error, UnsupportedComparisonError) else UNBALANCED
            labels = {"estimator": estimator(study), "exposures": data.name, "variant": variant}
            row = Effect.refused(reason, 0).row(**labels, mobility=False, spatial=False)
            found = {n: effects.frame([row | {"policy": s.name}]) for n, s in slopes.items()}
        rows += [own.assign(pollutant=name, column=model["column"]) for name, own in found.items()]
    return effects.combine(rows)


def of_set(summary: pd.DataFrame, exposures: str, variant: str = FULL) -> pd.Series | None:
    """The one row that stands for an exposure set."""
    rows = summary[(summary["exposures"] == exposures) & (summary["variant"] == variant)]
    return rows.iloc[0] if len(rows) else None


def size(data: CrossSection) -> pd.DataFrame:
    """One row: the `years`, the `areas` and all years' `events`."""
    sections = data.sections if isinstance(data, Panel) else (data,)
    events = data.events
    row = {
        "years": [section.year for section in sections],
        "areas": data.units.nunique(),
        "events": None if events is None else events.sum() * data.outcome_years,
    }
    return pd.DataFrame([row | data.behind()])
