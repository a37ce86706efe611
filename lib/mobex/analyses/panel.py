"""Models that use several years at once (section 6.5, figure 5)."""

import dataclasses

import numpy as np
import pandas as pd

from mobex.analyses import usual_model
from mobex.analyses.stacking import Stack, pooled_row
from mobex.base.errors import InputError, UnsupportedComparisonError
from mobex.core import effects
from mobex.core.cross_section import CrossSection
from mobex.core.effects import Effect
from mobex.core.models import unsampled
from mobex.core.panel import COMPARISONS, Panel
from mobex.core.policies import Policy
from mobex.estimators.basis.model import BasisModel, BasisOptions
from mobex.estimators.basis.ridge import Ridge
from mobex.estimators.linear import Regression
from mobex.estimators.protocols import Weighted
from mobex.study.study import Study


def why_unsupported(study: Study, panel: Panel) -> dict[str, str]:
    """The reason, for each comparison that the data cannot support."""
    reasons = {}
    for comparison in COMPARISONS:
        try:
            unsampled(panel, "basis", comparison=comparison, **study.options("basis"))
        except UnsupportedComparisonError as error:
            reasons[comparison] = error.reason
    return reasons


def year_pairs(study: Study) -> list[tuple[int, int]]:
    """Each analysed year and lag for which the earlier year has data too."""
    if not study.has("yearly_exposures"):
        return []
    pairs = []
    for lag in study.settings.panel_lags:
        years = [year for year in study.years if year and year - lag in study.years_with_data]
        if not years:
            first, last = study.years_with_data[0], study.years[-1]
            raise InputError(
                f"{study.path.name}: `panel_lags` holds {lag}, but no analysed year has data from "
                f"{lag} years before it. The panel runs from {first} to {last}."
            )
        pairs += [(year, lag) for year in years]
    return sorted(pairs)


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
    # The paper's form, in which a national study's rows take a third of the memory.
    options = (options or BasisOptions()).model_copy(update={"covariate_curves": False})
    model = BasisModel(design, options, seed)
    for trace in model.sample():
        posterior = Effect.from_draws(model.contrast(trace, contrast), rows)
        if not posterior.caveats:
            break

    outcome_weights = Ridge.of(model, trace).outcome_weights(contrast)
    scores = outcome_weights * trace["units"]["residual"].to_numpy()
    cluster, clustered_by = stack.clusters(outcome_weights)
    count = cluster.max() + 1
    # Levels that lie within the clusters cost the sandwich no degrees of freedom.
    fitted = model.column_count() + (0 if clustered_by == "region" else levels.max())
    influence = np.bincount(cluster, scores) * np.sqrt(
        count / (count - 1) * rows / max(rows - fitted, 1)
    )
    clustered = Effect.from_influence(
        Weighted(posterior.estimate, influence, count - 1), rows
    ).with_caveats(posterior.caveats)
    return dataclasses.replace(clustered, ess=posterior.ess, r_hat=posterior.r_hat), clustered_by


def stacked(study: Study, exposures: str, policy: Policy, mobility: bool = True) -> pd.DataFrame:
    """`stacked_effect` over the study's years, as a row with what it is `clustered_by`."""
    years = [study.cross_section(year, exposures) for year in study.years]
    options = BasisOptions(**study.settings.options.get("basis", {}))
    effect, clusters = stacked_effect(years, policy, mobility, options, study.settings.seed)
    labels = {"estimator": "basis", "variant": "stacked", "mobility": mobility}
    return effects.frame(
        [pooled_row(study, years, policy, effect, clustered_by=clusters, **labels)]
    )


def by_lag(panel: pd.DataFrame) -> pd.DataFrame:
    """The differenced rows, with each lag in words as the `series`."""
    rows = panel[panel["lag"].notna()].sort_values(["lag", "year"])
    return rows.assign(series=[f"change over {lag} years" for lag in rows["lag"]])


def of_all_years(panel: pd.DataFrame) -> pd.DataFrame:
    """The three comparisons and the usual model, as quoted, each in words as the `series`."""
    names = COMPARISONS | {usual_model.VARIANT: "the usual model, with area and year effects"}
    rows = panel[panel["variant"].isin(names) & (panel["policy"] != "shift")]
    return rows.assign(series=rows["variant"].map(names))
