"""Counts of events, through PyMC: the basis model for the log of the rate."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import xarray as xr

from mobex.base.errors import InputError
from mobex.estimators import chains
from mobex.estimators.design import Areas, Contrast, Design, Exposures
from mobex.estimators.linear import Regression, varies
from mobex.estimators.options import Schedule
from mobex.estimators.pymc_basis import Inputs, PymcBasis, PymcOptions, thinned

DRAWS_AT_ONCE = 100


class PymcCounts(PymcBasis):
    """log E(events) = log(people) + X theta + Z b. Effects are on the rate, in its own units."""

    required_variables = ("coefficients", "theta")
    gives_ratios = True

    def __init__(self, design: Design, options: PymcOptions, seed: int) -> None:
        if design.people is None:
            raise InputError(
                f"`likelihood: {options.likelihood}` needs events and a population: an outcome of "
                "`kind: count` or `rate` without strata or, in from_frames, `per`."
            )
        super().__init__(design, options, seed)
        self.people, self.events = design.people, np.rint(design.outcome * design.people)

    @cached_property
    def _inputs(self) -> Inputs:
        # An area's information grows with its expected events.
        weights = self.people / self.people.mean()
        # Straight lines for the covariates, so that `unit_changes` can extend them to any area.
        regression = Regression(self.design.covariates, weights)
        overall = self.events.sum() / self.people.sum()
        # The priors' scale is the SD of the rates, relative to their mean.
        spread = np.sqrt(np.average((self.design.outcome / overall - 1) ** 2, weights=weights))
        inputs = self.adjusted_inputs(regression, self.events)
        return inputs._replace(offset=np.log(overall * self.people), prior_scale=float(spread))

    def inputs(self) -> Inputs:
        return self._inputs

    def _rates(
        self, posterior: xr.Dataset, state: Exposures, rows: np.ndarray | slice = slice(None)
    ) -> Iterator[np.ndarray]:
        """Each unit's rate in a state, as (draws, rows), for some draws at a time."""
        inputs, terms = self._inputs, self.terms
        moved = inputs.columns[rows] + terms.at(state, rows) - terms.at(self.design.observed, rows)
        return self._rates_at(posterior, np.hstack([moved, inputs.covariates[rows]]))

    def _rates_at(self, posterior: xr.Dataset, columns: np.ndarray) -> Iterator[np.ndarray]:
        draws = np.concatenate([posterior["coefficients"], posterior["theta"]], axis=2)
        draws, overall = draws.reshape(-1, columns.shape[1]), self.events.sum() / self.people.sum()
        for start in range(0, len(draws), DRAWS_AT_ONCE):
            yield overall * np.exp(draws[start : start + DRAWS_AT_ONCE] @ columns.T)

    def trace_of(self, result: xr.DataTree, schedule: Schedule) -> dict[str, xr.Dataset]:
        posterior = chains.posterior_group(
            schedule,
            coefficients=(("term",), thinned(result, "coefficients", schedule)),
            theta=(("covariate",), thinned(result, "theta", schedule)),
        )
        weights, total, spreads = self._inputs.weights, np.zeros(len(self.design.outcome)), []
        for rates in self._rates(posterior, self.design.observed):
            total += rates.sum(axis=0)
            spreads += list(np.sqrt((self.design.outcome - rates) ** 2 @ weights / len(weights)))
        shape = posterior["theta"].shape[:2]
        posterior["sigma"] = (("chain", "draw"), np.reshape(spreads, shape))
        residual = self.design.outcome - total / len(spreads)
        return {
            "posterior": posterior,
            "units": chains.units_group(residual, np.zeros_like(residual), weights),
        }

    def _means(self, trace: xr.DataTree, contrast: Contrast) -> list[np.ndarray]:
        posterior = trace["posterior"].to_dataset()
        means = (
            [rates @ contrast.shares for rates in self._rates(posterior, state, contrast.rows)]
            for state in (contrast.before, contrast.after)
        )
        return [np.concatenate(parts).reshape(posterior["sigma"].shape) for parts in means]

    def contrast(self, trace: xr.DataTree, contrast: Contrast) -> np.ndarray:
        before, after = self._means(trace, contrast)
        return after - before

    def ratio(self, trace: xr.DataTree, contrast: Contrast) -> np.ndarray:
        before, after = self._means(trace, contrast)
        return after / before

    def unit_changes(self, trace: xr.DataTree, areas: Areas) -> np.ndarray:
        posterior, inputs = trace["posterior"].to_dataset(), self._inputs
        # Apart from Z, the model's columns are linear in the covariates, and so extend to any area.
        fitted = self.design.covariates
        centre, spread = fitted.mean(axis=0), np.where(varies(fitted), fitted.std(axis=0), 1)
        known, wanted = (
            np.column_stack([np.ones(len(values)), (values - centre) / spread])
            for values in (fitted, areas.covariates)
        )
        rest = np.hstack([inputs.columns - self.terms.fitted(), inputs.covariates])
        rest = wanted @ np.linalg.lstsq(known, rest)[0]
        padding = ((0, 0), (0, inputs.covariates.shape[1]))
        states = (
            self._rates_at(posterior, rest + np.pad(terms, padding))
            for terms in self.terms.of_areas(areas)
        )
        totals = np.zeros((2, len(wanted)))
        for before, after in zip(*states, strict=True):
            totals += [((after - before) ** power).sum(axis=0) for power in (1, 2)]
        return totals / posterior["sigma"].size
