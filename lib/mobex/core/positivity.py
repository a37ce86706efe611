"""Whether the data hold areas that look like the shifted ones (appendix I.2).

Exposures T = (W, G) are taken as normal around a cubic function of the covariates. Whitened,
their residuals are independent with variance one, and a shift's length there is its distance D.
"""

import dataclasses
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mobex.core.caveats import Caveat
from mobex.core.contrasts import Part, contrast
from mobex.core.cross_section import CrossSection
from mobex.core.designs import Mobility, design_of
from mobex.core.policies import Policy
from mobex.estimators.design import Contrast, Design, Exposures
from mobex.estimators.linear import Regression, standardised

EDGE = 0.99
MOST_BEYOND_EDGE = 0.9
# A policy that someone may act on is held to this too.
MOST_CHANGE_BEYOND_EDGE = 0.5
# When each unit moves its own way, this many of them are set against this many rows, not all n.
SAMPLED_UNITS, REFERENCE_ROWS = 5000, 2000
# A combination of exposures that the covariates leave less of its variance than this is fixed by
# them, but for rounding. A change is not identified if more than this share of it lies that way.
LEAST_FREE_VARIANCE, MOST_FIXED_SHARE = 0.002, 0.1


class Reach(NamedTuple):
    """How far a contrast goes, over the units that it moves."""

    distance: float = 0.0
    share_outside_range: float = 0.0
    share_beyond_edge: float = 0.0
    # A cap barely moves most of the areas that it moves at all, so this weights them by distance.
    change_beyond_edge: float = 0.0


class Support:
    """Where the observed exposures lie, given the covariates."""

    def __init__(self, design: Design) -> None:
        self.observed, self.order = design.observed.stacked(), design.order
        covariates = standardised(design.covariates)
        for degree in (3, 1):
            mean = Regression(np.hstack([covariates**power for power in range(1, degree + 1)]))
            if 2 * mean.rank < len(self.observed):
                break
        spread = np.tile(design.observed.home.std(axis=0), 1 + design.has_away)
        residuals = mean.weighted_residuals(self.observed) / spread
        variances, directions = np.linalg.eigh(
            residuals.T @ residuals / (len(residuals) - mean.rank)
        )
        # A direction in which nothing varies is kept, so that a shift along it is very far.
        whitening = directions / np.sqrt(np.maximum(variances, 1e-12))
        self.residuals, self.whitening = residuals @ whitening, whitening / spread[:, None]

    def density_ratio(self, state: Exposures) -> np.ndarray:
        """The paper's ratio: each unit's density at the state, over that as observed."""
        step = (state.stacked() - self.observed) @ self.whitening
        return np.exp(-np.einsum("ij,ij->i", step, self.residuals + step / 2))

    def _beyond_edge(self, step: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Whether each row's step lands past nearly all units, in its own direction."""
        length = np.linalg.norm(step, axis=1, keepdims=True)
        headings = step / np.where(length > 0, length, 1)
        landing = np.einsum("ij,ij->i", self.residuals[rows] + step, headings)
        if np.ptp(headings, axis=0).max() < 1e-3:
            return landing > np.quantile(self.residuals @ headings[0], EDGE)
        reference = self.residuals[_spread(self.order, REFERENCE_ROWS)]
        return (headings @ reference.T < landing[:, None]).mean(axis=1) >= EDGE

    def check(self, contrast: Contrast) -> Reach:
        """Both of the contrast's states must be supported."""
        before, after = contrast.before.stacked(), contrast.after.stacked()
        changed = after != before
        moved = self.order[changed.any(axis=1)[self.order]]
        if not len(moved):
            return Reach()
        outside = (after < self.observed.min(axis=0)) | (after > self.observed.max(axis=0))
        if np.ptp((after - self.observed)[moved], axis=0).max() > 1e-9 * np.abs(after).max():
            moved = _spread(moved, SAMPLED_UNITS)
        first, second = (
            (s[moved] - self.observed[moved]) @ self.whitening for s in (before, after)
        )
        distance = np.linalg.norm(second - first, axis=1)
        beyond = self._beyond_edge(first, moved) | self._beyond_edge(second, moved)
        shares = (outside[changed].mean(), beyond.mean(), distance @ beyond / distance.sum())
        return Reach(float(np.median(distance)), *map(float, shares))


def _spread(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: -(-len(rows) // most)]


# The fits of one cross-section share it.
@lru_cache(3)
def support(data: CrossSection, mobility: Mobility = True) -> Support:
    """For changes between two years, among the later year's levels: a policy acts on those."""
    if data.earlier is not None:
        levels = data.covariates.add(data.earlier.covariate_matrix(), fill_value=0)
        data = dataclasses.replace(data, covariates=levels, earlier=None)
    return Support(design_of(data, mobility))


def _fixed_by_covariates(data: CrossSection, change: np.ndarray) -> list[str]:
    """The exposures whose sum, or the like, a change dW would move although a covariate is it."""
    left = data.unexplained_home
    variances, directions = np.linalg.eigh(left.T @ left / len(left))
    fixed = directions[:, variances < LEAST_FREE_VARIANCE]
    steps = change / data.home.std().to_numpy()
    if np.linalg.norm(steps @ fixed) <= MOST_FIXED_SHARE * np.linalg.norm(steps):
        return []
    return list(data.home.columns[np.linalg.norm(fixed, axis=1) > MOST_FIXED_SHARE])


def caveats(
    data: CrossSection, policy: Policy, part: Part = "total", mobility: Mobility = True
) -> tuple[Caveat, ...]:
    """What the data themselves say against any estimate of a policy's effect."""
    found, states = list(data.caveats), contrast(data, policy, part, with_away=mobility is True)
    if names := _fixed_by_covariates(data, states.after.home - data.home.to_numpy()):
        found.append(Caveat("not_identified", {"exposures": list(map(data.called, names))}))
    reach = support(data, mobility).check(states)
    if reach.change_beyond_edge > MOST_CHANGE_BEYOND_EDGE and not policy.is_probe:
        details = {"share": reach.change_beyond_edge, "of": "the change lands"}
        found.append(Caveat("extrapolates", details))
    elif reach.share_beyond_edge > MOST_BEYOND_EDGE:
        details = {"share": reach.share_beyond_edge, "of": "shifted areas lie"}
        found.append(Caveat("extrapolates", details))
    return tuple(found)
