"""The true effect of a policy in a simulated study."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from mobex.core.contrasts import Average, Part, contrast_from
from mobex.core.cross_section import CrossSection
from mobex.core.panel import Panel
from mobex.core.policies import Policy
from mobex.estimators.linear import Regression
from mobex.inputs.inputs import Inputs
from mobex.inputs.sections import Selection
from mobex.simulate.response import COMPONENTS, SUSCEPTIBILITY, TOTAL, excess_deaths


class Truth:
    """What the simulation's own formula gives for one year, with no noise and no model."""

    def __init__(self, inputs: Inputs, year: int | None, lags: Sequence[int]) -> None:
        names = list(COMPONENTS.index)
        self.data = Selection(inputs, inputs.columns, names, "truth", year, lags).analysed()
        self.traits = inputs.table(year, SUSCEPTIBILITY).loc[self.data.units]

    @cached_property
    def _make_up(self) -> np.ndarray:
        """Each component's share of extra PM2.5: as between areas with the same covariates."""
        components = Regression(self.data.covariate_matrix().to_numpy()).weighted_residuals(
            self.data.home.to_numpy()
        )
        total = components.sum(axis=1)
        return total @ components / (total @ total)

    def __call__(
        self,
        fitted: CrossSection,
        policy: Policy,
        part: Part = "total",
        average: Average = "units",
        rows: np.ndarray | slice = slice(None),
        sd: pd.Series | None = None,
    ) -> float:
        """The effect on some of the fitted units, in deaths per 100. `sd` is by default W's."""
        places, sd = fitted.places, fitted.home_sd if sd is None else sd
        change = pd.DataFrame(policy.change(places, sd), places.index, places.columns)
        names = [*COMPONENTS.index, TOTAL]
        change = change.reindex(self.data.places.index, columns=names, fill_value=0.0)
        moves = change[COMPONENTS.index].to_numpy() + np.outer(change[TOTAL], self._make_up)
        changes = moves[self.data.place_rows], self.data.mapping(moves)
        own = self.data.units.get_indexer(fitted.units[rows])
        before, after, _, shares = contrast_from(self.data, changes, part, average, own)
        others = (self.data.time_at_home.to_numpy(), self.traits)
        return float(
            shares @ (excess_deaths(*after, *others) - excess_deaths(*before, *others))[own]
        )


def mean_truth(
    of_year: Callable[[int | None], Truth | None],
    panel: CrossSection,
    policy: Policy,
    part: Part,
    average: Average,
    rows: np.ndarray,
) -> float:
    """The same over some of a panel's rows."""
    assert isinstance(panel, Panel)
    years, changed = panel.layout(), panel.changed_by(policy)
    sizes = (
        years.people if average == "people" and years.people is not None else np.ones(len(panel))
    )
    total = 0.0
    for period, data in enumerate(panel.sections):
        own, truth = rows[years.period[rows] == period], of_year(data.year)
        if truth is not None and data in changed and len(own):
            first = np.searchsorted(years.period, period)
            in_year = truth(data, policy, part, average, own - first, panel.home_sd)
            total += sizes[own].sum() * in_year
    return total / sizes[rows].sum()
