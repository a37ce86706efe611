"""E(Y) = X theta + sum over exposures of tau phi(W) beta + (1 - tau) phi(G) (beta + zeta)."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from pydantic import Field

from mobex.base.errors import InputError
from mobex.estimators import chains
from mobex.estimators.basis import gibbs
from mobex.estimators.basis.errors import errors_of
from mobex.estimators.basis.terms import Terms
from mobex.estimators.design import Areas, Contrast, Design
from mobex.estimators.linear import whitening
from mobex.estimators.options import SamplerOptions, Schedule
from mobex.estimators.precision import precision_weights
from mobex.estimators.protocols import OutcomeModel


class BasisOptions(SamplerOptions):
    default_schedule = Schedule(iterations=3000, burn_in=500, thin=1)

    degree: int | None = Field(default=None, ge=1, le=6)
    shrinkage: bool = True


class BasisModel(OutcomeModel):
    options_class = BasisOptions
    can = OutcomeModel.can | {"spatial", "unit_effects", "sensitivity", "changes", "region_effects"}
    slope_step = 1e-4
    options: BasisOptions

    @classmethod
    def description(cls, options: Any) -> str:
        curves = "natural cubic splines"
        if options.degree:
            curves = f"polynomials of degree {options.degree}"
        if options.shrinkage:
            curves += " and a horseshoe prior on the difference between home and away"
        return f"a Bayesian regression with {curves}"

    def __init__(self, design: Design, options: BasisOptions, seed: int) -> None:
        super().__init__(design, options, seed)
        self.terms = Terms(design, options.degree)
        shared = np.full_like(self.terms.exposure, gibbs.SHARED)
        deviations = self.terms.exposure if options.shrinkage else np.full_like(shared, gibbs.FLAT)
        self.groups = np.concatenate([shared, deviations]) if design.has_away else shared

    def column_count(self) -> int:
        return 1 + self.design.covariates.shape[1] + len(self.groups)

    def precision_weights(self, columns: np.ndarray) -> np.ndarray:
        everything = np.hstack([columns, self.design.covariates])
        return precision_weights(self.design, everything, self.options.precision_weights)

    def _run_chain(
        self, data: gibbs.Statistics, schedule: Schedule, rng: np.random.Generator
    ) -> gibbs.Draws:
        state, kept = gibbs.State.dispersed(rng, self.groups), np.array(schedule.kept)
        return gibbs.run_chain(rng, data, self.groups, gibbs.NoisePrior(), state, kept)

    def sample(self) -> Iterator[xr.DataTree]:
        design, columns = self.design, self.terms.fitted()
        weights, scale = self.precision_weights(columns), design.outcome.std()
        outcome = (design.outcome - design.outcome.mean()) / scale
        errors = errors_of(design, weights)
        settings, data = errors.statistics(np.column_stack([columns, outcome]))
        flat = self.groups == gibbs.FLAT
        if whitening(data.gram[0][np.ix_(flat, flat)], at_least=len(outcome)).shape[1] < flat.sum():
            raise InputError(
                "These data cannot tell home from away exposure without the prior that ties "
                "them together. Leave `shrinkage` on."
            )
        for schedule in self.options.schedules():
            rng, *generators = chains.generators(self.seed, 1 + self.options.chains)
            runs = chains.run_each(partial(self._run_chain, data, schedule), generators)
            draws = gibbs.Draws._make(map(np.array, zip(*runs, strict=True)))
            sigma = scale * draws.sigma
            if design.graph is None:
                # Given the rest, a flat intercept leaves a mean residual that is pure noise.
                extra = {"mean_residual": ((), rng.normal(0, sigma / math.sqrt(len(outcome))))}
            else:
                extra = {"sigma_spatial": ((), sigma * np.sqrt(data.ratio[draws.cell]))}
            posterior = chains.posterior_group(
                schedule,
                coefficients=(("term",), scale * draws.coefficients),
                sigma=((), sigma),
                **extra,
            )
            setting = settings[np.bincount(draws.cell.ravel()).argmax()]
            left_over = scale * (outcome - columns @ draws.coefficients.mean(axis=(0, 1)))
            residual, spatial_effect = errors.adjustment(design.covariates, setting).split(
                left_over
            )
            penalty = ("term", np.median(draws.penalty, axis=(0, 1)))
            groups = {
                "posterior": posterior.assign_coords(term=self.terms.names()),
                "units": chains.units_group(residual, spatial_effect, weights),
                "typical": xr.Dataset({"penalty": penalty}, attrs=setting._asdict()),
            }
            yield xr.DataTree.from_dict(groups)

    def contrast(self, trace: xr.DataTree, contrast: Contrast) -> np.ndarray:
        return trace["posterior"]["coefficients"].to_numpy() @ self.terms.change(contrast)

    def unit_changes(self, trace: xr.DataTree, areas: Areas) -> np.ndarray:
        before, after = self.terms.of_areas(areas)
        changes = after - before
        draws = trace["posterior"]["coefficients"].to_numpy().reshape(-1, changes.shape[1])
        squares = np.einsum("ij,ij->i", changes @ (draws.T @ draws / len(draws)), changes)
        return np.array([changes @ draws.mean(axis=0), squares])
