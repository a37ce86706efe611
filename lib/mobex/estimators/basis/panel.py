"""The basis model on one of a panel's three comparisons; for rates, on the log scale."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import xarray as xr
from scipy import sparse

from mobex.estimators.basis import gibbs
from mobex.estimators.basis.model import BasisModel, BasisOptions
from mobex.estimators.basis.terms import Terms
from mobex.estimators.basis.timescales import Part, Timescales
from mobex.estimators.basis.year_to_year import YearToYear
from mobex.estimators.design import Contrast, Design, Exposures, Years
from mobex.estimators.protocols import SPARE_ROWS

# By degree. The three comparisons share the work of dividing their panel.
_divided: WeakKeyDictionary[Years, dict[int, tuple[Terms, np.ndarray, Timescales]]]
_divided = WeakKeyDictionary()


class PanelBasis(BasisModel):
    """Straight lines unless a `degree` is given: change within an area spans little of a curve."""

    def __init__(self, design: Design, options: BasisOptions, seed: int) -> None:
        assert design.years is not None
        self.years, degree = design.years, options.degree or 1
        known = _divided.setdefault(self.years, {})
        if degree not in known:
            # The entry must not hold on to its own key.
            apart = dataclasses.replace(design, years=dataclasses.replace(self.years))
            terms = Terms(apart, degree)
            known[degree] = terms, (observed := terms.fitted()), Timescales(apart, observed)
        terms, self.observed, self.timescales = known[degree]
        super().__init__(design, options, seed, terms)
        self.gives_ratios = self.years.on_log_scale

    @cached_property
    def _part(self) -> Part:
        return self.timescales.part(self.design.comparison)

    def why_unsupported(self, called: Callable[[str], str]) -> str:
        comparison, needed = self.design.comparison, self.column_count() + SPARE_ROWS
        if (count := self.timescales.kept(comparison).sum()) < needed:
            years = {"between": "", "long_run": " with two years or more"}
            having = years.get(comparison, " with three years or more")
            return f"it has {count} usable areas{having}, and needs {needed}"
        outcome = self._part.outcome
        if outcome.std() < 1e-9 * (1 if self.gives_ratios else self.design.outcome.std()):
            return "the outcome has no such variation"
        varies = self.timescales.leaves_some_of(comparison, self.terms.linear)
        if varies.all():
            return ""
        name = called(self.design.exposure_names[varies.argmin()])
        return f"{name} has no such variation beyond what the years and the covariates explain"

    def _of_areas(self, part: Part, outcome: np.ndarray, columns: np.ndarray) -> Design:
        """A cross-section, with one row for each of the part's areas."""
        design, size, count = self.design, len(outcome), len(self.groups)
        regions = None
        if design.regions is not None:
            regions = np.zeros(len(part.kept), int)
            regions[self.years.area] = design.regions
        return Design(
            outcome=outcome,
            observed=Exposures(columns[:, self.terms.linear], np.zeros((size, 0))),
            time_at_home=np.ones(size),
            covariates=columns[:, count:],
            noise=part.noise,
            exposure_names=design.exposure_names,
            covariate_names=design.covariate_names,
            graph=design.graph and design.graph.among(part.kept),
            regions=None if regions is None else regions[part.kept],
        )

    def _year_to_year(self, part: Part) -> tuple[gibbs.Statistics, float]:
        fullest = int(self.timescales.present.sum(axis=1)[1:-1].argmax()) + 1
        columns = part.columns[fullest, :, : len(self.groups)]
        year = self._of_areas(part, part.outcome[fullest], columns)
        return YearToYear(self.timescales, part, year, fullest, self.options).statistics(
            self.terms.linear
        )

    def sample(self) -> Iterator[xr.DataTree]:
        part = self._part
        if self.design.comparison == "year_to_year":
            data, scale = self._year_to_year(part)
        else:
            design = self._of_areas(part, part.outcome, part.columns)
            *_, data, scale = self.reduce(design, part.columns[:, : len(self.groups)])
        # The priors are for columns with an SD of one, and a trend's is far less.
        sds = part.columns[..., self.terms.linear].reshape(-1, len(self.terms.linear)).std(axis=0)
        sds = np.resize(sds[self.terms.exposure], len(self.groups))
        data = data.through(np.diag(1 / sds))
        for posterior, _ in self.posteriors(data, scale, self.prior(data)):
            posterior["coefficients"] = posterior["coefficients"] / sds
            yield xr.DataTree.from_dict({"posterior": posterior[["coefficients", "sigma"]]})

    def monitored(self, trace: xr.DataTree) -> Iterator[np.ndarray]:
        """Draws of sums of coefficients that are like the total effect and its parts."""
        shifts = np.zeros((2, len(self.groups)))
        shifts[0, self.terms.linear] = 1
        if self.design.has_away:
            shifts[1, len(self.terms.exposure) + self.terms.linear] = 1
        away = 1 - self.design.time_at_home.mean()
        combinations = np.array([[1, away], [1, 0], [1, self.design.has_away]]) @ shifts
        return (trace["posterior"]["coefficients"].to_numpy() @ one for one in combinations)

    def _mean_rate(self, draws: np.ndarray, state: Exposures, contrast: Contrast) -> np.ndarray:
        """Draws of the observed rates' mean, each times its ratio under a state.

        Its log is all but linear in the coefficients over their posterior, and is taken to be.
        """
        rows, rates = contrast.rows, contrast.shares * self.design.outcome[contrast.rows]
        if all(map(np.array_equal, state, self.design.observed, strict=True)) or not rates.any():
            return np.full(draws.shape[:2], rates.sum())
        moves, centre = self.terms.at(state, rows) - self.observed[rows], draws.mean(axis=(0, 1))
        rates = rates * np.exp(moves @ centre)
        return rates.sum() * np.exp((draws - centre) @ (rates @ moves) / rates.sum())

    def _mean_rates(self, trace: xr.DataTree, contrast: Contrast) -> list[np.ndarray]:
        draws = trace["posterior"]["coefficients"].to_numpy()
        return [self._mean_rate(draws, state, contrast) for state in contrast[:2]]

    def contrast(self, trace: xr.DataTree, contrast: Contrast) -> np.ndarray:
        if not self.gives_ratios:
            return super().contrast(trace, contrast)
        before, after = self._mean_rates(trace, contrast)
        return after - before

    def ratio(self, trace: xr.DataTree, contrast: Contrast) -> np.ndarray:
        before, after = self._mean_rates(trace, contrast)
        return after / before

    def area_changes(self, trace: xr.DataTree, contrast: Contrast) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and SD of each area's contrast, to first order in the coefficients."""
        draws = trace["posterior"]["coefficients"].to_numpy().reshape(-1, len(self.groups))
        centre, area = draws.mean(axis=0), self.years.area
        means, slopes = np.zeros(len(area)), np.zeros(self.observed.shape)
        for sign, state in zip((-1, 1), contrast[:2], strict=True):
            moves = self.terms.at(state) - self.observed
            value, slope = moves @ centre, moves
            if self.gives_ratios:
                value = self.design.outcome * np.exp(value)
                slope = value[:, None] * moves
            means, slopes = means + sign * value, slopes + sign * slope
        averaging = sparse.csr_array((1 / np.bincount(area)[area], (area, np.arange(len(area)))))
        slopes = averaging @ slopes
        variances = np.einsum("ij,ij->i", slopes @ np.atleast_2d(np.cov(draws.T)), slopes)
        return averaging @ means, np.sqrt(variances.clip(0))
