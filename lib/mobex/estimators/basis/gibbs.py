"""The horseshoe Gibbs sampler. It sees only sums of squares, so its cost does not grow with n."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mobex.estimators.compiled import entry_point, helper

# In `groups`: a coefficient of beta, one with a flat prior, or one that is N(0, sigma^2). Zeta's
# hold their exposure's number.
SHARED, FLAT, UNIT = -1, -2, -3


class Statistics(NamedTuple):
    """Z'Z, Z'y, y'y and n - p, once the covariates and any spatial effects are integrated out.

    The first axis runs over cells: values of the spatial variances. Without those there is one.
    """

    gram: np.ndarray
    cross: np.ndarray
    squares: np.ndarray
    ratio: np.ndarray  # of the spatial variance to sigma^2; the spatial SD is half-normal(1)
    log_weight: np.ndarray
    proposal: np.ndarray  # how often to try each cell
    degrees_of_freedom: int

    @classmethod
    def of(
        cls,
        products: np.ndarray,
        ratio: ArrayLike,
        log_weight: ArrayLike,
        proposal: ArrayLike,
        degrees_of_freedom: int,
    ) -> Statistics:
        """From each cell's matrix of products of (Z, y)."""
        sums = (products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1])
        proposal = np.asarray(proposal)
        parts = (*sums, ratio, log_weight, proposal / proposal.sum())
        return cls._make(
            [*(np.array(part, float, order="C") for part in parts), degrees_of_freedom]
        )

    def through(self, mapping: np.ndarray) -> Statistics:
        """Of the columns Z @ mapping."""
        return self._replace(gram=mapping.T @ self.gram @ mapping, cross=self.cross @ mapping)


class NoisePrior(NamedTuple):
    """sigma^2 ~ IG(shape, rate). Zeros give the scale-free prior 1 / sigma^2."""

    shape: float = 0.0
    rate: float = 0.0


class State(NamedTuple):
    """The variances, each in an array so that a chain can run on."""

    noise: np.ndarray  # sigma^2, (1,)
    shared: np.ndarray  # sigma_beta^2, (1,)
    overall: np.ndarray  # nu^2, (1,)
    local: np.ndarray  # lambda^2, (exposures,)

    @classmethod
    def dispersed(cls, rng: np.random.Generator, groups: np.ndarray) -> State:
        sizes = (1, 1, 1, max(groups.max() + 1, 0))
        return cls(*(rng.lognormal(size=size) for size in sizes))


class Draws(NamedTuple):
    coefficients: np.ndarray
    sigma: np.ndarray
    cell: np.ndarray
    penalty: np.ndarray  # each coefficient's prior precision, times sigma^2


@helper
def _inverse_gamma(rng: np.random.Generator, shape: float, rate: float) -> float:
    return rate / rng.standard_gamma(shape)


@helper
def _half_cauchy_variance(
    rng: np.random.Generator, current: float, terms: int, squares: float
) -> float:
    """Update a variance whose root is half-Cauchy, through its inverse-gamma auxiliary."""
    auxiliary = _inverse_gamma(rng, 1.0, 1 + 1 / current)
    return _inverse_gamma(rng, (1 + terms) / 2, 1 / auxiliary + squares / 2)


@helper
def _prior_precision(state: State, group: int) -> float:
    if group == FLAT:
        return 0.0
    if group == UNIT:
        return 1.0
    return 1 / (state.shared[0] if group == SHARED else state.overall[0] * state.local[group])


@helper
def _collapse(
    data: Statistics,
    cell: int,
    groups: np.ndarray,
    prior: NoisePrior,
    state: State,
    factor: np.ndarray,
) -> tuple[float, float, float]:
    """Integrate out the coefficients: sigma^2's shape and rate, and the cell's log posterior.

    `factor` receives the Cholesky factor L of Z'Z + prior precisions, and L^-1 Z'y as a last row.
    """
    size, log_weight = groups.size, data.log_weight[cell]
    unexplained, degrees_of_freedom = data.squares[cell], data.degrees_of_freedom
    if data.ratio[cell] > 0:
        # The half-normal density of the spatial SD, as one of the angle, has a factor of sigma.
        degrees_of_freedom -= 1
    for i in range(size + 1):
        for j in range(min(i + 1, size)):
            entry = data.gram[cell, i, j] if i < size else data.cross[cell, j]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = entry / factor[j, j]
            else:
                factor[i, i] = math.sqrt(entry + _prior_precision(state, groups[i]))
    for i in range(size):
        unexplained -= factor[size, i] ** 2
        if groups[i] == FLAT:
            degrees_of_freedom -= 1
        log_weight -= math.log(factor[i, i])
    shape = prior.shape + degrees_of_freedom / 2
    rate = prior.rate + max(unexplained, 1e-14 * data.squares[cell]) / 2
    return shape, rate, log_weight - shape * math.log(rate)


@helper
def _propose(rng: np.random.Generator, probabilities: np.ndarray) -> int:
    cell, rest = 0, rng.random() - probabilities[0]
    while rest >= 0 and cell + 1 < probabilities.size:
        cell += 1
        rest -= probabilities[cell]
    return cell


@helper
def _draw_cell_and_noise(
    rng: np.random.Generator,
    data: Statistics,
    cell: int,
    groups: np.ndarray,
    prior: NoisePrior,
    state: State,
    factors: np.ndarray,
) -> int:
    """A Metropolis step that, with one cell and no spatial effects, is an exact draw of sigma^2."""
    shape, rate, current = _collapse(data, cell, groups, prior, state, factors[cell])
    other, log_ratio = _propose(rng, data.proposal), 0.0
    if other != cell:
        shape, rate, proposed = _collapse(data, other, groups, prior, state, factors[other])
        log_ratio = proposed - current + math.log(data.proposal[cell] / data.proposal[other])
    noise = _inverse_gamma(rng, shape, rate)
    log_ratio -= (data.ratio[other] * noise - data.ratio[cell] * state.noise[0]) / 2
    if rng.standard_exponential() < -log_ratio:
        return cell
    state.noise[0] = noise
    return other


@helper
def _draw_coefficients(
    rng: np.random.Generator, factor: np.ndarray, noise: float, coefficients: np.ndarray
) -> None:
    """beta and zeta, jointly."""
    size = coefficients.size
    for i in range(size - 1, -1, -1):
        entry = factor[size, i] + math.sqrt(noise) * rng.standard_normal()
        for k in range(i + 1, size):
            entry -= factor[k, i] * coefficients[k]
        coefficients[i] = entry / factor[i, i]


@helper
def _group_squares(
    groups: np.ndarray, coefficients: np.ndarray, group: int, noise: float
) -> tuple[int, float]:
    terms, squares = 0, 0.0
    for i in range(groups.size):
        if groups[i] == group:
            terms += 1
            squares += coefficients[i] ** 2 / noise
    return terms, squares


@helper
def _draw_scales(
    rng: np.random.Generator, groups: np.ndarray, coefficients: np.ndarray, state: State
) -> None:
    terms, squares = _group_squares(groups, coefficients, SHARED, state.noise[0])
    state.shared[0] = _inverse_gamma(rng, 1 + terms / 2, 1 + squares / 2)
    all_terms, all_squares = 0, 0.0
    for j in range(state.local.size):
        terms, squares = _group_squares(groups, coefficients, j, state.noise[0])
        scaled = squares / state.overall[0]
        state.local[j] = _half_cauchy_variance(rng, state.local[j], terms, scaled)
        all_terms += terms
        all_squares += squares / state.local[j]
    state.overall[0] = _half_cauchy_variance(rng, state.overall[0], all_terms, all_squares)


@entry_point
def run_chain(
    rng: np.random.Generator,
    data: Statistics,
    groups: np.ndarray,
    prior: NoisePrior,
    state: State,
    kept: np.ndarray,
) -> Draws:
    """The draws at the `kept` iterations, which count from 1."""
    size = groups.size
    factors = np.empty((data.ratio.size, size + 1, size))
    coefficients, penalty = np.empty((kept.size, size)), np.empty((kept.size, size))
    sigma, cells = np.empty(kept.size), np.empty(kept.size, np.int64)
    iteration, cell = 0, _propose(rng, data.proposal)
    for draw in range(kept.size):
        while iteration < kept[draw]:
            cell = _draw_cell_and_noise(rng, data, cell, groups, prior, state, factors)
            _draw_coefficients(rng, factors[cell], state.noise[0], coefficients[draw])
            _draw_scales(rng, groups, coefficients[draw], state)
            iteration += 1
        sigma[draw], cells[draw] = math.sqrt(state.noise[0]), cell
        for i in range(size):
            penalty[draw, i] = _prior_precision(state, groups[i])
    return Draws(coefficients, sigma, cells, penalty)
