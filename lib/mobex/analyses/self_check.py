"""What this study can detect, and whether its intervals hold a known effect on its own design."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mobex.analyses.linearised import Linearised
from mobex.core.effects import TAIL
from mobex.core.policies import Policy
from mobex.estimators.basis.gibbs import Statistics
from mobex.estimators.basis.model import BasisModel

POWER = 0.8
# An effect of this many SDs of its estimate has an interval that excludes zero with that power.
DETECTABLE = float(ndtri(1 - TAIL) + ndtri(POWER))
DATA_SETS, AT_ONCE, KEPT = 200, 50, np.arange(101, 701)
# The planted air is this many times as harmful away as at home, which the prior does not expect.
AWAY_FACTOR = 2.0


class Spillover(NamedTuple):
    detectable: float  # the smallest, by the data alone, with no prior on its slopes
    expected: float  # with AWAY_FACTOR, and the total at the far limit of its interval

    @classmethod
    def of(cls, main: Linearised, policy: Policy) -> Spillover:
        fit, ridge = main.fit, main.ridge
        is_shrunk = np.ones(len(ridge.penalty), bool)
        is_shrunk[len(ridge.terms.exposure) + ridge.terms.linear] = False
        own = ridge.gram - ridge.penalty + np.diag(np.diag(ridge.penalty) * is_shrunk + 1e-9)
        change = ridge.terms.change(fit.contrast(policy, "spillover"))
        sd = ridge.sigma * np.sqrt(change @ np.linalg.solve(own, change))
        total = fit.estimate(fit.contrast(policy))
        largest = max(abs(total.lower), abs(total.upper))
        at_home = float(fit.data.time_at_home.mean())
        away = AWAY_FACTOR * (1 - at_home)
        return cls(DETECTABLE * float(sd), largest * away / (at_home + away))

    @property
    def can_be_settled(self) -> bool:
        return self.detectable <= self.expected


def planted(main: Linearised, policy: Policy, data_sets: int = DATA_SETS) -> pd.DataFrame:
    """One row: the `coverage` of the total effect, and the smallest effects that are detectable.

    Each SIMULATED outcome is a known effect plus the study's own residuals with random signs. The
    curves and their prior are fitted again to each, at the spatial variances that were found.
    """
    fit, ridge, rng = main.fit, main.ridge, np.random.default_rng(main.fit.seed)
    assert isinstance(fit.model, BasisModel)
    change, linear = ridge.terms.change(fit.contrast(policy)), ridge.terms.linear
    truth = DETECTABLE * fit.estimate(fit.contrast(policy)).sd
    known = np.zeros(len(change))
    known[linear] = np.sign(change[linear])
    known[len(ridge.terms.exposure) + linear] = (AWAY_FACTOR - 1) * known[linear]
    known *= truth / (change @ known)

    degrees_of_freedom, gram = ridge.own.degrees_of_freedom, ridge.gram - ridge.penalty
    residuals = (fit.units["residual"] + fit.units["spatial_effect"]).to_numpy() / ridge.sigma
    # Fitting has made the residuals smaller than the errors.
    residuals *= np.sqrt(len(residuals) / (degrees_of_freedom - len(ridge.terms.exposure)))
    found = []
    for start in range(0, data_sets, AT_ONCE):
        count = min(AT_ONCE, data_sets - start)
        outcomes = ridge.errors.resembling(rng, count, ridge.setting, residuals)
        outcomes += (ridge.columns @ known / ridge.sigma)[:, None]
        sums = outcomes.T @ ridge.adjusted, (outcomes * ridge.own(outcomes)).sum(axis=0)
        for cross, squares in zip(*sums, strict=True):
            products = np.block([[gram, cross[:, None]], [cross, squares]])
            data = Statistics.of(products[None], [0], [0], [1], degrees_of_freedom)
            draws = fit.model.prior(data).run_chain(data, KEPT, rng).coefficients @ change
            found.append([draws.mean(), *np.quantile(draws, [TAIL, 1 - TAIL])])
    estimate, lower, upper = ridge.sigma * np.transpose(found)
    spillover = Spillover.of(main, policy)
    row = {
        "year": fit.data.year,
        "exposures": fit.data.name,
        "data_sets": data_sets,
        "coverage": np.mean((lower <= truth) & (truth <= upper)),
        "detectable_total": DETECTABLE * np.sqrt(np.mean((estimate - truth) ** 2)),
        "detectable_spillover": spillover.detectable,
        "expected_spillover": spillover.expected,
        "spillover_can_be_settled": spillover.can_be_settled,
    }
    return pd.DataFrame([row | fit.data.behind()])
