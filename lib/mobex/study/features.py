"""What an analysis may need: something of the study, or an ability of the estimator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from mobex.base.errors import InputError, unknown
from mobex.estimators import estimator_class
from mobex.estimators.protocols import ABILITIES

if TYPE_CHECKING:
    from mobex.study.study import Study

# Every entry is needed. Of an entry that is a list, any one will do.
Needs = Sequence[str | Sequence[str]]


class Feature(NamedTuple):
    key: str  # of the study file, which turns it on
    is_present: Callable[[Study], object]


FEATURES = {
    "outcome": Feature("columns.outcome", lambda study: study.settings.columns.outcome),
    "population_groups": Feature(
        "population_groups", lambda study: study.settings.population_groups
    ),
    "subgroups": Feature("subgroups", lambda study: study.settings.subgroups),
    "mixture": Feature(
        "exposures", lambda study: any(len(own) > 1 for own in study.settings.exposures.values())
    ),
    "panel_lags": Feature("panel_lags", lambda study: study.settings.panel_lags),
    "years": Feature("years", lambda study: len(study.years) > 1),
    "yearly_exposures": Feature(
        "tables", lambda study: all(map(study.inputs.is_yearly, study.settings.all_exposures))
    ),
    "regions": Feature("columns.region", lambda study: study.settings.columns.region),
    "neighbours": Feature(
        "geometry", lambda study: study.settings.geometry or study.settings.neighbours
    ),
    "population": Feature("columns.population", lambda study: study.settings.columns.population),
    "policies": Feature("policies", lambda study: study.policies),
    "cross_check": Feature("cross_check", lambda study: study.settings.cross_check),
}


def unmet(study: Study, needs: Needs, estimator: str | None = None) -> list[str]:
    """The needs that are not met. Without an estimator, any of its abilities counts as met."""

    def is_met(need: str) -> bool:
        if need in FEATURES:
            return bool(FEATURES[need].is_present(study))
        if need not in ABILITIES:
            raise InputError(f"`needs`: {unknown('need', need, [*FEATURES, *ABILITIES])}")
        return estimator is None or need in estimator_class(estimator).can

    choices = ([entry] if isinstance(entry, str) else entry for entry in needs)
    return [need for choice in choices if not any(map(is_met, choice)) for need in choice]
