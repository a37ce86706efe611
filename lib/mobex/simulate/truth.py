"""The true effect of a policy in a simulated study."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from mobex.effects import Average, Part, contrast_from
from mobex.estimators.linear import Regression
from mobex.policies import Policy
from mobex.simulate.response import COMPONENTS, SUSCEPTIBILITY, TOTAL, excess_deaths
from mobex.study.cross_section import CrossSection
from mobex.study.study import Study


def true_effect(
    study: Study,
    year: int | None,
    policy: Policy,
    part: Part = "total",
    average: Average = "units",
    rows: np.ndarray | None = None,
) -> dict[str, float]:
    """The extra column `truth` for a row of effects; nothing for real data."""
    return (
        {"truth": _truth(study, year).effect(policy, part, average, rows)}
        if study.simulated
        else {}
    )


class Truth:
    """What the simulation's own formula gives for one year, with no noise and no model."""

    def __init__(self, study: Study, year: int | None) -> None:
        names = list(COMPONENTS.index)
        self.data = CrossSection.from_inputs(
            study.inputs, names, "truth", year, study.settings.lags
        )
        self.places = study.inputs.mean_table(study.exposure_years(year), [*names, TOTAL]).dropna()
        self.traits = study.inputs.table(year, SUSCEPTIBILITY).loc[self.data.units]

    @cached_property
    def _make_up(self) -> np.ndarray:
        """Each component's share of extra PM2.5: as between areas with the same covariates."""
        adjustment = Regression(self.data.covariate_matrix().to_numpy())
        components = adjustment.weighted_residuals(self.data.home.to_numpy())
        total = components.sum(axis=1)
        return total @ components / (total @ total)

    def effect(
        self,
        policy: Policy,
        part: Part = "total",
        average: Average = "units",
        rows: np.ndarray | None = None,
    ) -> float:
        """The effect of a policy in the exposures' own units, in deaths per 100."""
        change = pd.DataFrame(
            policy.change(self.places, self.places.std()), self.places.index, self.places.columns
        )
        components = change[COMPONENTS.index] + np.outer(change[TOTAL], self._make_up)
        moves = components.to_numpy()
        changes = moves[self.data.place_rows], self.data.mapping(moves)
        before, after, rows, shares = contrast_from(self.data, changes, part, average, rows)
        others = (self.data.time_at_home.to_numpy(), self.traits)
        change = excess_deaths(*after, *others) - excess_deaths(*before, *others)
        return float(shares @ change[rows])


_truth = lru_cache(1)(Truth)


def mean_truth(study: Study, policy: Policy, years: Sequence[int | None]) -> dict[str, float]:
    """`true_effect`, averaged over some years."""
    return pd.DataFrame([true_effect(study, year, policy) for year in years]).mean().to_dict()
