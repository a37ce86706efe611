"""Several years as one design, and the clusters that its intervals rest on."""

import dataclasses
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobex.analyses.usual_model import FEWEST_REGIONS
from mobex.core import positivity
from mobex.core.contrasts import contrast
from mobex.core.cross_section import CrossSection
from mobex.core.designs import design_of
from mobex.core.effects import Effect, Row
from mobex.core.panel import Panel
from mobex.core.policies import Policy
from mobex.estimators.design import Contrast, Design, Exposures
from mobex.study.study import Study

# A sandwich interval needs enough clusters that bear on the estimate, and none that decides it.
LARGEST_SHARE = 0.5


class Stack(NamedTuple):
    """`unit`, `region` and `period` number each row's, from 0."""

    design: Design
    contrast: Contrast
    unit: np.ndarray
    region: np.ndarray | None
    period: np.ndarray

    @classmethod
    def of(cls, years: list[CrossSection], policy: Policy, mobility: bool) -> Stack:
        rows = Panel.of(years)
        design, size = design_of(rows, mobility), len(rows)
        shifted = [contrast(data, policy, with_away=mobility).after for data in years]
        after = Exposures._make(map(np.vstack, zip(*shifted, strict=True)))
        return cls(
            design,
            Contrast(design.observed, after, np.arange(size), np.full(size, 1 / size)),
            pd.factorize(rows.units)[0],
            None if rows.region is None else pd.factorize(rows.region, use_na_sentinel=False)[0],
            np.repeat(np.arange(len(years)), [len(data) for data in years]),
        )

    def clusters(self, outcome_weights: np.ndarray) -> tuple[np.ndarray, str]:
        """Regions if they will do, for the estimate that weights the outcomes so; or else areas."""
        if self.region is not None:
            shares = np.bincount(self.region, outcome_weights**2) / (outcome_weights**2).sum()
            if (shares > 1e-12).sum() >= FEWEST_REGIONS and shares.max() < LARGEST_SHARE:
                return self.region, "region"
        return self.unit, "area"


def pooled_row(
    study: Study, years: list[CrossSection], policy: Policy, effect: Effect, **labels: object
) -> Row:
    """An effect over some years as a row. The policy is judged among the last year's exposures."""
    if study.simulated:
        truths = [truth(data, policy) for data in years if (truth := study.truth(data.year))]
        effect = dataclasses.replace(effect, truth=fmean(truths))
    earlier = (caveat for data in reversed(years) for caveat in data.caveats)
    effect = effect.with_caveats([*positivity.caveats(years[-1], policy), *earlier])
    own = {"exposures": years[-1].name, "policy": policy.name, "mobility": True, "spatial": False}
    return effect.row(**(own | labels))
