"""BART with a level for each area and each year."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd

from mobex.analyses.stacking import Stack, pooled_row
from mobex.base import progress
from mobex.base.digests import digest
from mobex.base.storage import cached_arrays
from mobex.core import effects
from mobex.core.cross_section import CrossSection
from mobex.core.effects import Effect
from mobex.core.fitting import SPARE_ROWS, sampler_digest
from mobex.core.policies import Policy
from mobex.estimators.bart.model import BartOptions
from mobex.estimators.bart.panel import PanelBart
from mobex.estimators.convergence import Diagnostics
from mobex.study.study import Study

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
    if model.degrees_of_freedom < SPARE_ROWS or not model.is_identified:
        return Effect.refused("exposure does not change enough within areas", size)

    def sample() -> dict[str, np.ndarray]:
        progress.task.set("bart, within areas")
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


def estimate(study: Study, exposures: str, policy: Policy) -> pd.DataFrame:
    """`effect` over the study's years, as a row."""
    years = [study.cross_section(year, exposures) for year in study.years]
    options = BartOptions(**study.settings.options.get("bart", {}))
    found = effect(years, policy, options, study.settings.seed, study.out / "fits")
    return effects.frame(
        [pooled_row(study, years, policy, found, estimator="bart", variant="two_way")]
    )
