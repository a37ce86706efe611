"""Effects that should be zero if the model is right. Each gives a row, or none if it cannot run."""

import numpy as np
import pandas as pd

from mobex.analyses.linearised import Linearised
from mobex.analyses.mobility_matters import on_network
from mobex.base.errors import InputError
from mobex.core import effects
from mobex.core.effects import Effect
from mobex.core.policies import Shift
from mobex.study.doubts import PLACEBO
from mobex.study.study import Study


def later_exposure(main: Linearised, later: pd.DataFrame, shift: Shift) -> Effect:
    """The effect of exposure that came after the outcome, beside the real one. By unit id."""
    data = main.fit.data
    later = later.reindex(data.units)[data.home.columns]
    columns = np.column_stack([later.fillna(data.home), later.isna().any(axis=1)])
    return main.added(columns, np.append(shift.amounts(data.home.std()), 0))


def neighbours_exposure(main: Linearised, shift: Shift) -> Effect:
    """The effect of the adjacent areas' air, beyond the time that people spend in it."""
    data = main.fit.data
    assert data.graph is not None
    columns = on_network(data, data.graph.edges).away.to_numpy()
    return main.added(columns, shift.amounts(data.home.std()).to_numpy())


def _as_row(main: Linearised, effect: Effect, variant: str, choice: str) -> pd.DataFrame:
    return effects.frame([main.fit.row(effect, variant=variant, choice=choice, role=PLACEBO)])


def next_year(study: Study, main: Linearised, shift: Shift) -> pd.DataFrame:
    inputs, year, names = study.inputs, main.fit.data.year, list(main.fit.data.home.columns)
    if not year or not all(inputs.is_yearly(n) and inputs.has_year(n, year + 1) for n in names):
        return effects.frame([])
    effect = later_exposure(main, inputs.table(year + 1, names), shift)
    return _as_row(main, effect, "next_year", "next year's exposure")


def adjacent_air(main: Linearised, shift: Shift) -> pd.DataFrame:
    if main.fit.data.graph is None:
        return effects.frame([])
    effect = neighbours_exposure(main, shift)
    return _as_row(main, effect, "adjacent_air", "the adjacent areas' air, beyond travel")


def negative_control(study: Study, main: Linearised, shift: Shift, column: str) -> pd.DataFrame:
    """In SDs of the control."""
    data = main.fit.data
    try:
        control = study.fit_to(study.variation(data.year, data.name, outcome=column), "basis")
        row, sd = control.row(control.effect(shift)), control.data.outcome.std()
    except InputError:
        refused = Effect.refused("it has too few values this year, or they do not vary", 0)
        row, sd = main.fit.row(refused), 1.0
    labels = {"variant": "negative_control", "group": column, "role": PLACEBO}
    row = effects.rescaled(row, 1 / sd, "control_sd") | labels
    return effects.frame([row | {"choice": f"the negative control {study.called(column)}"}])
