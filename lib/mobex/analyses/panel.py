"""Models that use several years at once (notebook 08; section 6.5, figure 5)."""

import dataclasses
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from mobex import display, effects
from mobex.analyses import availability, findings, positivity
from mobex.analyses.stacking import Stack
from mobex.effects import Effect
from mobex.errors import InputError
from mobex.estimators.basis.model import BasisModel, BasisOptions
from mobex.estimators.basis.ridge import Ridge
from mobex.estimators.linear import Regression
from mobex.estimators.protocols import Weighted
from mobex.policies import Policy
from mobex.simulate.truth import mean_truth, true_effect
from mobex.study.cross_section import CrossSection
from mobex.study.study import Study


def year_pairs(study: Study) -> list[tuple[int, int]]:
    """Each analysed year and lag for which the earlier year has data too."""
    pairs = []
    for lag in [] if availability.why_skipped(study, "differencing") else study.settings.panel_lags:
        years = [year for year in study.years if year and year - lag in study.years_with_data]
        if not years:
            first, last = study.years_with_data[0], study.years[-1]
            raise InputError(
                f"{study.path.name}: `panel_lags` holds {lag}, but no analysed year has data from "
                f"{lag} years before it. The panel runs from {first} to {last}."
            )
        pairs += [(year, lag) for year in years]
    return sorted(pairs)


def with_positivity(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """A shift is judged among its own year's exposures; for pooled rows, the last year's."""

    @cache
    def warning(year: int | None, name: str) -> str:
        return positivity.check(study.cross_section(year, name), study.shift(name))["warning"][0]

    labels = zip(rows["year"], rows["exposures"], strict=True)
    warnings = [warning(None if pd.isna(year) else year, name) for year, name in labels]
    return rows.assign(warning=effects.warned(rows, pd.Series(warnings, dtype="str")))


def differenced(study: Study) -> pd.DataFrame:
    """The model of changes for each year, lag and exposure set, with and without mobility."""
    frames = []
    for (year, lag), name, mobility in product(
        year_pairs(study), study.exposure_sets, (True, False)
    ):
        fit, shift = (
            study.fit(year, "basis", name, mobility=mobility, since=year - lag),
            study.shift(name),
        )
        frames.append(fit.effects(shift).assign(lag=lag, **true_effect(study, year, shift)))
    return with_positivity(study, effects.combined(frames, "panel_differencing"))


def differenced_to(study: Study, year: int | None, exposures: str | None = None) -> pd.DataFrame:
    """Of `differenced`, the rows of one year and exposure set with mobility."""
    lags = [] if availability.why_skipped(study, "differencing") else study.settings.panel_lags
    starts = [year - lag for lag in lags if year and year - lag in study.years_with_data]
    fits = (study.fit(year, "basis", exposures, since=start) for start in starts)
    return effects.combined(
        (fit.effects(study.shift(exposures)) for fit in fits), "panel_differencing"
    )


def stacked_effect(
    years: list[CrossSection],
    policy: Policy,
    mobility: bool = True,
    options: BasisOptions | None = None,
    seed: int = 1,
) -> tuple[Effect, str]:
    """One basis model of all years, with a level for each region and year; and its clusters."""
    stack = Stack.of(years, policy, mobility)
    if stack.region is None:
        raise InputError("The stacked model needs a `region` column.")
    levels = pd.factorize(stack.period * (stack.region.max() + 1) + stack.region)[0]
    design, contrast, rows = (
        dataclasses.replace(stack.design, levels=levels),
        stack.contrast,
        len(levels),
    )
    within = Regression(design.covariates, levels=levels)
    too_few = rows < within.rank + 2 * len(design.predictor_names())
    if too_few or not within.leaves_some_of(design.observed.home).all():
        return Effect.refused("exposure does not vary enough within regions", rows), ""
    model = BasisModel(design, options or BasisOptions(), seed)
    for trace in model.sample():
        posterior = Effect.from_draws(model.contrast(trace, contrast), rows)
        if not posterior.warning:
            break

    outcome_weights = Ridge(model, trace).outcome_weights(contrast)
    scores = outcome_weights * trace["units"]["residual"].to_numpy()
    cluster, clustered_by = stack.clusters(outcome_weights)
    count = cluster.max() + 1
    # Levels that lie within the clusters cost the sandwich no degrees of freedom.
    fitted = model.column_count() + (0 if clustered_by == "region" else levels.max())
    influence = np.bincount(cluster, scores) * np.sqrt(
        count / (count - 1) * rows / max(rows - fitted, 1)
    )
    clustered = Effect.from_influence(
        Weighted(posterior.estimate, influence, posterior.warning, count - 1), rows
    )
    return dataclasses.replace(clustered, ess=posterior.ess, r_hat=posterior.r_hat), clustered_by


def stacked(study: Study) -> pd.DataFrame:
    """`stacked_effect` for each exposure set, with and without mobility."""
    if availability.why_skipped(study, "stacked"):
        return effects.frame([])
    options, rows = BasisOptions(**study.settings.options.get("basis", {})), []
    for name in study.exposure_sets:
        years, shift = [study.cross_section(year, name) for year in study.years], study.shift(name)
        truth = mean_truth(study, shift, study.years)
        for mobility in (True, False):
            effect, clusters = stacked_effect(years, shift, mobility, options, study.settings.seed)
            labels = {
                "estimator": "basis",
                "exposures": name,
                "mobility": mobility,
                "spatial": False,
            }
            rows.append(effect.row(variant="stacked", clustered_by=clusters, **labels, **truth))
    return with_positivity(study, effects.combined([effects.frame(rows)], "panel_differencing"))


def by_lag(panel: pd.DataFrame) -> pd.DataFrame:
    """The differenced rows, with each lag in words as the `series`."""
    rows = findings.select(panel[panel["variant"] == "main"]).sort_values(["lag", "year"])
    return rows.assign(series=[f"change over {lag} years" for lag in rows["lag"]])


def describe_differenced(study: Study, panel: pd.DataFrame) -> display.Shown:
    rows = panel[(panel["variant"] == "main") & panel["mobility"]]
    return display.say(
        *(
            f"{name}, from changes within areas. {findings.agreement(study, own)}"
            for name, own in rows.groupby("exposures", sort=False)
        )
    )


def describe_stacked(study: Study, panel: pd.DataFrame) -> display.Shown:
    rows = panel[(panel["variant"] == "stacked") & panel["mobility"]]
    return display.say(
        *(
            f"Comparing areas within a region and year, the shift of {row['exposures']} changes "
            f"{study.scale.label} by {findings.quote(study, row)}."
            + f" The interval is clustered by {row['clustered_by']}."
            * bool(row["clustered_by"])
            for _, row in rows.iterrows()
        )
    )
