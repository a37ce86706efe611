"""A panel's variation in three parts, which confounders reach differently.

With each year's level taken out, an area's values are its mean, plus its trend times the time from
its middle year, plus the rest. Those give the comparisons `between`, `long_run` and `year_to_year`.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from mobex.estimators.design import Design
from mobex.estimators.linear import Regression, weighted_gram, whitening
from mobex.estimators.precision import variance_function

# The log scale is reached by so many steps of Newton's method, which go no further than this.
STEPS, FARTHEST = 3, 4.0


class Split(NamedTuple):
    means: np.ndarray  # (areas, columns)
    trends: np.ndarray  # (areas, columns)
    rest: np.ndarray  # (years, areas, columns), with zeros where an area is absent


class Part(NamedTuple):
    """One comparison's regression. Its arrays are (areas, ...), or (years, areas, ...)."""

    kept: np.ndarray  # which of all the areas it has
    outcome: np.ndarray
    columns: np.ndarray  # Z, and then the covariates; any that lacks such variation is zero
    noise: np.ndarray | None  # (areas,): as in `Design`


class _Projection:
    """Weighted least squares of any number of outcomes on the same columns."""

    def __init__(self, columns: np.ndarray, weights: np.ndarray) -> None:
        self.columns, self.weights = columns.reshape(-1, *columns.shape[-2:]), weights
        gram = sum(weighted_gram(year, weights) for year in self.columns)
        scale = 1 / np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), np.inf))
        self.root = scale[:, None] * whitening(scale[:, None] * gram * scale)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        cross = np.tensordot((self.weights * values).reshape(self.columns.shape[:2]), self.columns)
        return (self.columns @ (self.root @ (self.root.T @ cross))).reshape(values.shape)


class Timescales:
    def __init__(self, design: Design, terms: np.ndarray) -> None:
        assert design.years is not None
        self.design, self.years, self.term_count = design, design.years, terms.shape[1]
        self.present = self._table(np.ones(len(terms)))
        self.counts, times = self.present.sum(axis=0), self.years.times[:, None]
        self.times = self.present * (times - (self.present * times).sum(axis=0) / self.counts)
        self.spans = (self.times**2).sum(axis=0)
        columns = self._table(np.hstack([terms, design.covariates]))
        sizes = _sizes(columns)
        self.parts = self.split(columns)
        for part in self.parts:
            # Only rounding error is left of a column that lacks this kind of variation.
            part[..., _sizes(part) < 1e-10 * sizes] = 0
        # Years that no area links, as when ids are recoded, have levels that cannot be compared.
        era = connected_components(self.present @ self.present.T)[1][self.present.argmax(axis=0)]
        eras = np.equal.outer(era, np.unique(era)[1:])
        self.parts = self.parts._replace(means=np.hstack([self.parts.means, eras]))
        self.outcome = self._table(design.outcome)
        self.people = self.present if self.years.people is None else self._table(self.years.people)

    def _table(self, values: np.ndarray) -> np.ndarray:
        """(years, areas, ...), from a value for each row."""
        table = np.zeros((len(self.years.times), self.years.area.max() + 1, *values.shape[1:]))
        table[self.years.period, self.years.area] = values
        return table

    def split(self, table: np.ndarray) -> Split:
        """Of (years, areas, columns), which is overwritten."""
        present, counts = self.present, self.counts[:, None]
        # The years' levels by least squares with a level for each area, since areas come and go.
        links = np.diag(present.sum(axis=1)) - present @ (present.T / counts)
        sums = table.sum(axis=0)
        levels = np.linalg.lstsq(links, table.sum(axis=1) - present @ (sums / counts), 1e-12)[0]
        means = (sums - present.T @ levels) / counts
        trends = np.einsum("ta,tac->ac", self.times, table) - self.times.T @ levels
        trends /= np.where(self.spans > 0, self.spans, np.inf)[:, None]
        for year, level, is_present, time in zip(table, levels, present, self.times, strict=True):
            year -= level + means + time[:, None] * trends
            year[is_present == 0] = 0
        trends -= trends.sum(axis=0) / max(np.count_nonzero(self.spans), 1)
        return Split(means - means.mean(axis=0), trends, table)

    def _balanced(self, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rates for the areas and factors for the years whose products have the observed totals."""
        events, at_risk = self.people * self.outcome, self.people * factors
        of_years = np.ones(len(events))
        for _ in range(10):
            of_areas = _ratio(events.sum(axis=0), of_years @ at_risk)
            of_years = _ratio(events.sum(axis=1), at_risk @ of_areas)
        return of_areas, of_years

    def _noise(self, rates: np.ndarray | None) -> np.ndarray | None:
        """What each area's variance in a year goes with; given its rate, that of the log."""
        if rates is not None and self.years.people is not None:
            return _ratio(self.counts, self.people.sum(axis=0) * rates, np.inf)
        if self.design.noise is None:
            return None
        noise = np.bincount(self.years.area, self.design.noise) / self.counts
        return noise if rates is None else _ratio(noise, rates**2, np.inf)

    @cached_property
    def _area_rates(self) -> np.ndarray | None:
        return self._balanced(self.present)[0] if self.years.on_log_scale else None

    def kept(self, comparison: str) -> np.ndarray:
        """An area without any event says nothing about change."""
        if comparison == "between":
            return self.counts > 0
        has_years = self.counts >= (2 if comparison == "long_run" else 3)
        return has_years if self._area_rates is None else has_years & (self._area_rates > 0)

    def _rough_weights(self, rates: np.ndarray | None) -> np.ndarray:
        noise = self._noise(rates)
        if noise is None:
            return np.ones(len(self.counts))
        return 1 / (noise + np.median(noise[np.isfinite(noise)]))

    @cached_property
    def _projections(self) -> tuple[_Projection, _Projection]:
        weights = self._rough_weights(self._area_rates)
        return (
            _Projection(self.parts.trends, weights * self.spans * self.kept("long_run")),
            _Projection(self.parts.rest, weights * self.kept("year_to_year")),
        )

    @cached_property
    def _changes(self) -> Split:
        """Of the outcome or, for a rate y, of eta + y / exp(eta) - 1 at a fitted log rate eta.

        That is the log to first order, is unbiased however few the events, and exists at zero.
        """
        if not self.years.on_log_scale:
            return self.split(self.outcome[:, :, None].copy())
        (of_trends, of_rest), fitted = self._projections, np.zeros(self.outcome.shape)
        for _ in range(STEPS):
            of_areas, of_years = self._balanced(np.exp(fitted))
            expected = np.outer(of_years, of_areas) * np.exp(fitted)
            logs = self.present * (fitted + _ratio(self.outcome, expected, 1) - 1)
            split = self.split(logs[:, :, None])
            fitted = self.times * of_trends(split.trends[:, 0]) + of_rest(split.rest[:, :, 0])
            fitted = fitted.clip(-FARTHEST, FARTHEST)
        return split

    def _between(self) -> Part:
        outcome, rates = self._changes.means[:, 0], self._area_rates
        if rates is not None:
            weights, ones = (
                self._rough_weights(np.full(len(rates), rates.mean())),
                np.ones(len(rates)),
            )
            projection = _Projection(np.column_stack([ones, self.parts.means]), weights)
            relative, fitted = rates / rates.mean(), np.zeros_like(ones)
            for _ in range(2 * STEPS):
                fitted = projection(fitted + relative / np.exp(fitted) - 1).clip(
                    -FARTHEST, FARTHEST
                )
            outcome, rates = fitted + relative / np.exp(fitted) - 1, np.exp(fitted)
        noise = self._noise(rates)
        noise = None if noise is None else noise / self.counts
        return Part(self.kept("between"), outcome, self.parts.means, noise)

    @cached_property
    def _yearly_variances(self) -> np.ndarray:
        """Of each area's outcome in a year, up to a factor, as the rest shows it."""
        kept, noise = self.kept("year_to_year"), self._noise(self._area_rates)
        if noise is None:
            return np.ones(len(kept))
        if not kept.any():
            return noise
        rest = self._changes.rest[:, :, 0]
        squares = ((rest - self._projections[1](rest)) ** 2).sum(axis=0)
        return variance_function(squares[kept] / (self.counts[kept] - 2), noise[kept])(noise)

    def columns(self, comparison: str) -> np.ndarray:
        columns = dict(zip(("between", "long_run", "year_to_year"), self.parts, strict=True))
        kept = self.kept(comparison)
        return columns[comparison] if kept.all() else columns[comparison][..., kept, :]

    def part(self, comparison: str) -> Part:
        if comparison == "between":
            return self._between()
        kept, columns = self.kept(comparison), self.columns(comparison)
        variances = self._yearly_variances[kept]
        if comparison == "long_run":
            return Part(kept, self._changes.trends[kept, 0], columns, variances / self.spans[kept])
        return Part(kept, self._changes.rest[:, kept, 0], columns, variances)

    def leaves_some_of(self, comparison: str, terms: np.ndarray) -> np.ndarray:
        """Whether each of some of Z's columns varies on this scale, apart from the covariates."""
        columns = self.columns(comparison)
        columns = columns.reshape(-1, columns.shape[-1])
        # A national panel needs no more rows than this to show it.
        columns = columns[:: 1 + len(columns) // 50_000]
        return Regression(columns[:, self.term_count :]).leaves_some_of(columns[:, terms])


def _sizes(values: np.ndarray) -> np.ndarray:
    """Each column's root mean square."""
    rows = values.reshape(-1, values.shape[-1])
    return np.sqrt(np.einsum("ij,ij->j", rows, rows) / len(rows))


def _ratio(above: np.ndarray, below: np.ndarray, otherwise: float = 0.0) -> np.ndarray:
    return np.divide(above, below, out=np.full(below.shape, float(otherwise)), where=below > 0)
