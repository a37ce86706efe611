"""E(Y) = X theta + sum over exposures of tau phi(W) beta + (1 - tau) phi(G) (beta + zeta)."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import xarray as xr
from pydantic import Field

from mobex.errors import InputError
from mobex.estimators import chains
from mobex.estimators.basis import gibbs
from mobex.estimators.design import Contrast, Design, Exposures
from mobex.estimators.linear import Regression, whitening
from mobex.estimators.options import SamplerOptions, Schedule
from mobex.estimators.precision import precision_weights
from mobex.estimators.protocols import OutcomeModel
from mobex.estimators.splines import Basis, expand


class BasisOptions(SamplerOptions):
    default_schedule = Schedule(iterations=3000, burn_in=500, thin=1)

    degree: int | None = Field(default=None, ge=1, le=6)
    shrinkage: bool = True


class BasisModel(OutcomeModel):
    options_class = BasisOptions

    def __init__(self, design: Design, options: BasisOptions) -> None:
        self.design, self.options = design, options
        self.bases = [Basis(column, options.degree) for column in design.observed.home.T]
        exposure = np.repeat(np.arange(len(self.bases)), [basis.size for basis in self.bases])
        shared = np.full_like(exposure, gibbs.SHARED)
        deviations = exposure if options.shrinkage else np.full_like(exposure, gibbs.FLAT)
        self.groups = np.concatenate([shared, deviations]) if design.has_away else shared

    def column_count(self) -> int:
        return 1 + self.design.covariates.shape[1] + len(self.groups)

    def columns(self, state: Exposures, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Z, whose coefficients are beta and then zeta."""
        at_home = self.design.time_at_home[rows, None]
        home = at_home * expand(self.bases, state.home[rows])
        if not self.design.has_away:
            return home
        away = (1 - at_home) * expand(self.bases, state.away[rows])
        return np.hstack([home + away, away])

    def _statistics(self) -> gibbs.Statistics:
        design, columns = self.design, self.columns(self.design.observed)
        everything = np.hstack([columns, design.covariates])
        weights = precision_weights(design, everything, self.options.precision_weights)
        adjustment = Regression(design.covariates, weights)
        columns = adjustment.weighted_residuals(columns)
        outcome = adjustment.weighted_residuals(design.outcome / design.outcome.std())
        gram, flat = columns.T @ columns, self.groups == gibbs.FLAT
        if whitening(gram[np.ix_(flat, flat)]).shape[1] < flat.sum():
            raise InputError(
                "These data cannot tell home from away exposure without the prior that ties "
                "them together. Leave `shrinkage` on."
            )
        freedom = len(outcome) - adjustment.rank
        return gibbs.Statistics(gram, columns.T @ outcome, float(outcome @ outcome), freedom)

    def _run_chain(
        self, data: gibbs.Statistics, schedule: Schedule, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        state = gibbs.State.dispersed(rng, self.groups)
        kept = np.array(schedule.kept)
        return gibbs.run_chain(rng, data, self.groups, gibbs.NoisePrior(), state, kept)

    def sample(self, seed: int) -> Iterator[xr.DataTree]:
        data, scale = self._statistics(), self.design.outcome.std()
        for schedule in self.options.schedules():
            run = partial(self._run_chain, data, schedule)
            draws = chains.run_each(run, chains.generators(seed, self.options.chains))
            coefficients, sigma = (scale * np.array(part) for part in zip(*draws, strict=True))
            posterior = chains.posterior_group(
                schedule, coefficients=(("term",), coefficients), sigma=((), sigma)
            )
            yield xr.DataTree.from_dict({"posterior": posterior.assign_coords(term=self._terms())})

    def _terms(self) -> list[str]:
        return [
            f"{symbol} {name} {column + 1}"
            for symbol in (["beta", "zeta"] if self.design.has_away else ["beta"])
            for name, basis in zip(self.design.exposure_names, self.bases, strict=True)
            for column in range(basis.size)
        ]

    def contrast(self, trace: xr.DataTree, contrast: Contrast) -> np.ndarray:
        before, after, rows, shares = contrast
        change = shares @ (self.columns(after, rows) - self.columns(before, rows))
        return trace["posterior"]["coefficients"].to_numpy() @ change
