"""Effects that should be zero if the model is right (notebook 12)."""

import numpy as np
import pandas as pd

from mobex import display, effects
from mobex.analyses import findings
from mobex.analyses.linearised import Linearised
from mobex.analyses.mobility_matters import on_network
from mobex.dissent import PLACEBO, fired
from mobex.effects import Effect
from mobex.errors import InputError
from mobex.policies import Shift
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


def estimate(study: Study, main: Linearised) -> pd.DataFrame:
    fit, data, shift = main.fit, main.fit.data, study.shift(main.fit.data.name)
    names, rows = list(data.home.columns), []
    if data.year and all(
        study.inputs.is_yearly(n) and study.inputs.has_year(n, data.year + 1) for n in names
    ):
        effect = later_exposure(main, study.inputs.table(data.year + 1, names), shift)
        rows.append(fit.row(effect, variant="next_year", choice="next year's exposure"))
    if data.graph is not None:
        effect = neighbours_exposure(main, shift)
        rows.append(
            fit.row(effect, variant="adjacent_air", choice="the adjacent areas' air, beyond travel")
        )
    for column in study.settings.negative_controls:
        labels = {"variant": "negative_control", "group": column, "scale": "control_sd"}
        try:
            control = study.fit_to(study.variation(data.year, data.name, outcome=column), "basis")
            row = effects.rescaled(
                control.row(control.effect(shift), **labels), 1 / control.data.outcome.std()
            )
        except InputError:
            row = fit.row(Effect.refused("it has too few values this year", 0), **labels)
        rows.append(row | {"choice": f"the negative control {column}"})
    return effects.frame(rows).assign(role=PLACEBO)


def table(study: Study, rows: pd.DataFrame) -> display.Shown:
    lines = [
        {
            "placebo": row["choice"],
            "effect of the shift": findings.quote(study, row) if own else findings.quote_as_is(row),
            "in": study.scale.label if own else "SDs of the control",
        }
        for _, row in rows.iterrows()
        for own in [row["scale"] == "outcome"]
    ]
    return display.table(pd.DataFrame(lines), "Effects that should be zero, with 95% intervals")


def describe(study: Study, rows: pd.DataFrame) -> display.Shown:
    """For one year."""
    failed, tried = fired(rows), rows["estimate"].notna().sum()
    verdict = f"No placebo fires, of {tried} tried." * bool(tried)
    if len(failed):
        names = display.listed(list(failed["choice"]))
        verdict = f"These should be null and are not: {names}. That is a sign of confounding."
    return display.say(
        verdict,
        "Next year's exposure: skipped, because the tables do not have it."
        * ("next_year" not in set(rows["variant"])),
        "Negative controls: skipped. The key `negative_controls` turns them on."
        * (not study.settings.negative_controls),
        kind="caution" if len(failed) else "finding",
    )
