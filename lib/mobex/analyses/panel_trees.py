"""BART with a level for each area and each year (notebook 08)."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd

from mobex import display, effects
from mobex.analyses import availability, findings, panel
from mobex.analyses.stacking import Stack
from mobex.convergence import Diagnostics
from mobex.digests import digest
from mobex.effects import Effect
from mobex.estimators.bart.model import BartOptions
from mobex.estimators.bart.panel import PanelBart
from mobex.fitting import SPARE_ROWS, sampler_digest
from mobex.policies import Policy
from mobex.simulate.truth import mean_truth
from mobex.study.cross_section import CrossSection
from mobex.study.study import Study
from mobex.workbook.storage import cached_arrays

# Chains run longer only while the work stays under this many rows times iterations.
MOST_WORK = 1e9


def effect(
    years: list[CrossSection],
    policy: Policy,
    options: BartOptions | None = None,
    seed: int = 1,
    cache: Path | None = None,
) -> Effect:
    """The mean effect over all areas and years. With a `cache` folder, its draws are kept there."""
    stack, options = Stack.of(years, policy, mobility=True), options or BartOptions()
    design, size = dataclasses.replace(stack.design, levels=stack.unit), len(stack.unit)
    model = PanelBart(design, stack.period, options, seed)
    if model.freedom < SPARE_ROWS or not model.is_identified:
        return Effect.refused("exposure does not change enough within areas", size)

    def sample() -> dict[str, np.ndarray]:
        for trace in model.sample():
            draws = model.contrast(trace, stack.contrast)
            work = size * trace["posterior"].attrs["iterations"]
            if Diagnostics.of(draws).converged() or 1.5 * work > MOST_WORK:
                break
        return {"draws": draws}

    key = digest(
        design.digest(), *stack.contrast.after, options.model_dump(), seed, sampler_digest()
    )
    draws = (cached_arrays(cache / f"panel-{key}.npz", sample) if cache else sample())["draws"]
    weights = model.outcome_weights(stack.contrast)
    widening = model.widening(weights, stack.clusters(weights)[0])
    return Effect.from_draws(draws.mean() + widening * (draws - draws.mean()), size)


def estimate(study: Study) -> pd.DataFrame:
    """For the headline exposures, with mobility, over the analysed years."""
    if availability.why_skipped(study, "panel_trees"):
        return effects.frame([])
    years, shift = [study.cross_section(year) for year in study.years], study.shift()
    options = BartOptions(**study.settings.options.get("bart", {}))
    found = effect(years, shift, options, study.settings.seed, study.out / "fits")
    labels = {"estimator": "bart", "exposures": years[0].name, "mobility": True, "spatial": False}
    row = found.row(variant="two_way", **labels, **mean_truth(study, shift, study.years))
    return panel.with_positivity(
        study, effects.combined([effects.frame([row])], "panel_differencing")
    )


def describe(study: Study, rows: pd.DataFrame) -> display.Shown:
    return display.say(
        *(
            f"By trees with a level for each area and year, the shift of {row['exposures']} "
            f"changes {study.scale.label} by {findings.quote(study, row)}."
            + findings.truth(study, rows.loc[[label]])
            for label, row in rows[rows["variant"] == "two_way"].iterrows()
        )
    )
