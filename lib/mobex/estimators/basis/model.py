"""E(Y) = X theta + sum over exposures of tau phi(W) beta + (1 - tau) phi(G) (beta + zeta)."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from cachetools import LRUCache
from pydantic import Field

from mobex.base.digests import digest
from mobex.base.errors import InputError
from mobex.estimators import chains
from mobex.estimators.basis import gibbs
from mobex.estimators.basis.errors import IndependentErrors, Setting, SpatialModel, errors_of
from mobex.estimators.basis.prior import Prior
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
    away_sd: float = Field(default=1.5, ge=0, allow_inf_nan=False)
    covariate_curves: bool = True
    spatial_model: SpatialModel = "distance"

    @property
    def adjusts_flexibly(self) -> bool:
        """With the covariates' curves and a propensity score, which the paper's forms lack."""
        return self.covariate_curves and not self.degree


class Reduced(NamedTuple):
    """A regression as the sampler sees it, with the outcome in units of `scale`."""

    errors: IndependentErrors
    settings: list[Setting]
    data: gibbs.Statistics
    scale: float


# `basis`, `ipw` and `dr` search for the same spatial variances, for each year and model.
_searched: LRUCache[str | None, tuple[np.ndarray, list[Setting], gibbs.Statistics]] = LRUCache(48)


class BasisModel(OutcomeModel):
    options_class = BasisOptions
    can = OutcomeModel.can | {
        *("spatial", "unit_effects", "sensitivity"),
        *("changes", "region_effects", "panel"),
    }
    slope_step = 1e-4
    options: BasisOptions

    @classmethod
    def create(cls, design: Design, options: Any, seed: int) -> BasisModel:
        from mobex.estimators.basis.panel import PanelBasis

        return (cls if design.years is None else PanelBasis)(design, options, seed)

    @classmethod
    def description(cls, options: Any) -> str:
        curves = "natural cubic splines"
        if options.degree:
            curves = f"polynomials of degree {options.degree}"
        if options.shrinkage:
            curves += " and a horseshoe prior on the difference between home and away"
        return f"a Bayesian regression with {curves}"

    def __init__(
        self, design: Design, options: BasisOptions, seed: int, terms: Terms | None = None
    ) -> None:
        super().__init__(design, options, seed)
        self.terms = terms or Terms(design, options.degree, options.adjusts_flexibly)
        shared = np.full_like(self.terms.exposure, gibbs.SHARED)
        deviations = self.terms.exposure if options.shrinkage else np.full_like(shared, gibbs.FLAT)
        self.groups = np.concatenate([shared, deviations]) if design.has_away else shared

    def column_count(self) -> int:
        return 1 + self.design.covariates.shape[1] + len(self.groups)

    def precision_weights(self, design: Design, columns: np.ndarray) -> np.ndarray:
        everything, options = np.hstack([columns, design.covariates]), self.options
        in_distance = options.spatial_model == "distance"
        return precision_weights(design, everything, options.precision_weights, in_distance)

    def reduce(self, design: Design, columns: np.ndarray) -> Reduced:
        model, scale = self.options.spatial_model, float(design.outcome.std())
        key = design.graph and digest(
            design.digest(), columns, model, self.options.precision_weights
        )
        if (known := _searched.get(key)) is not None:
            weights, settings, data = known
            return Reduced(errors_of(design, weights, model), settings, data, scale)
        errors = errors_of(design, self.precision_weights(design, columns), model)
        outcome = (design.outcome - design.outcome.mean()) / scale
        found = errors.statistics(np.column_stack([columns, outcome]))
        if key:
            _searched[key] = (errors.weights, *found)
        return Reduced(errors, *found, scale)

    def prior(self, data: gibbs.Statistics) -> Prior:
        flat = self.groups == gibbs.FLAT
        if (
            whitening(data.gram[0][np.ix_(flat, flat)], at_least=data.degrees_of_freedom).shape[1]
            < flat.sum()
        ):
            raise InputError(
                "These data cannot tell home from away exposure without the prior that ties "
                "them together. Leave `shrinkage` on."
            )
        return Prior.of(self.groups, data, self.options.away_sd)

    def posteriors(
        self, data: gibbs.Statistics, scale: float, prior: Prior
    ) -> Iterator[tuple[xr.Dataset, gibbs.Draws]]:
        """For each schedule: in the outcome's units, and as the sampler has them."""
        for schedule in self.options.schedules():
            rng, *generators = chains.generators(self.seed, 1 + self.options.chains)
            runs = chains.run_each(
                partial(prior.run_chain, data, np.array(schedule.kept)), generators
            )
            draws = gibbs.Draws._make(map(np.array, zip(*runs, strict=True)))
            sigma, size = scale * draws.sigma, len(self.design.outcome)
            if self.design.graph is None:
                # Given the rest, a flat intercept leaves a mean residual that is pure noise.
                extra = {"mean_residual": ((), rng.normal(0, sigma / math.sqrt(size)))}
            else:
                extra = {"sigma_spatial": ((), sigma * np.sqrt(data.ratio[draws.cell]))}
            posterior = chains.posterior_group(
                schedule,
                coefficients=(("term",), scale * draws.coefficients),
                sigma=((), sigma),
                **extra,
            )
            yield posterior.assign_coords(term=self.terms.names()), draws

    def sample(self) -> Iterator[xr.DataTree]:
        design, columns = self.terms.adjusting, self.terms.fitted()
        errors, settings, data, scale = self.reduce(design, columns)
        prior = self.prior(data)
        for posterior, draws in self.posteriors(data, scale, prior):
            setting = settings[np.bincount(draws.cell.ravel()).argmax()]
            fitted = columns @ posterior["coefficients"].to_numpy().mean(axis=(0, 1))
            adjustment = errors.adjustment(design.covariates, setting)
            residuals = adjustment.split(design.outcome - design.outcome.mean() - fitted)
            penalty = prior.precision(np.median(draws.penalty, axis=(0, 1)))
            groups = {
                "posterior": posterior,
                "units": chains.units_group(*residuals, errors.weights),
                "typical": xr.Dataset(
                    {"penalty": (("term", "other_term"), penalty)}, attrs=setting._asdict()
                ),
            }
            yield xr.DataTree.from_dict(groups)

    def contrast(self, trace: xr.DataTree, contrast: Contrast) -> np.ndarray:
        return trace["posterior"]["coefficients"].to_numpy() @ self.terms.change(contrast)

    def group_departures(
        self, trace: xr.DataTree, labels: np.ndarray
    ) -> Callable[[Contrast], np.ndarray] | None:
        from mobex.estimators.basis.group_slopes import MOST_SLOPES, GroupSlopes
        from mobex.estimators.basis.ridge import Ridge

        if "typical" not in trace or (labels.max() + 1) * len(self.terms.linear) > MOST_SLOPES:
            return None
        rng, count = np.random.default_rng(self.seed), trace["posterior"]["sigma"].size
        return GroupSlopes(Ridge.of(self, trace), labels, rng, count).departures

    def unit_changes(self, trace: xr.DataTree, areas: Areas) -> np.ndarray:
        before, after = self.terms.of_areas(areas)
        changes = after - before
        draws = trace["posterior"]["coefficients"].to_numpy().reshape(-1, changes.shape[1])
        squares = np.einsum("ij,ij->i", changes @ (draws.T @ draws / len(draws)), changes)
        return np.array([changes @ draws.mean(axis=0), squares])
