"""The horseshoe Gibbs sampler. It sees only sums of squares, so its cost does not grow with n."""

import math
from typing import NamedTuple

import numpy as np

from mobex.estimators.compiled import entry_point, helper

# In `groups`: a coefficient of beta, or one with a flat prior. Zeta's hold their exposure's number.
SHARED, FLAT = -1, -2


class Statistics(NamedTuple):
    """Z'Z, Z'y, y'y and n - p, once the covariates are projected out."""

    gram: np.ndarray
    cross: np.ndarray
    squares: float
    freedom: int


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
    def dispersed(cls, rng: np.random.Generator, groups: np.ndarray) -> "State":
        sizes = (1, 1, 1, max(groups.max() + 1, 0))
        return cls(*(rng.lognormal(size=size) for size in sizes))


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
    return 1 / (state.shared[0] if group == SHARED else state.overall[0] * state.local[group])


@helper
def _draw_noise_and_coefficients(
    rng: np.random.Generator,
    data: Statistics,
    groups: np.ndarray,
    prior: NoisePrior,
    state: State,
    factor: np.ndarray,
    coefficients: np.ndarray,
) -> None:
    """Draw sigma^2 with the coefficients integrated out, then (beta, zeta) jointly."""
    unexplained, freedom = data.squares, data.freedom
    # One loop gives the Cholesky factor L of Z'Z + prior precisions, and L^-1 Z'y.
    for i in range(groups.size):
        for j in range(i + 1):
            entry = data.gram[i, j]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = entry / factor[j, j]
        factor[i, i] = math.sqrt(entry + _prior_precision(state, groups[i]))
        entry = data.cross[i]
        for k in range(i):
            entry -= factor[i, k] * coefficients[k]
        coefficients[i] = entry / factor[i, i]
        unexplained -= coefficients[i] ** 2
        freedom -= groups[i] == FLAT
    unexplained = max(unexplained, 1e-14 * data.squares)
    state.noise[0] = _inverse_gamma(rng, prior.shape + freedom / 2, prior.rate + unexplained / 2)
    for i in range(groups.size - 1, -1, -1):
        entry = coefficients[i] + math.sqrt(state.noise[0]) * rng.standard_normal()
        for k in range(i + 1, groups.size):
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
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients and sigma at the `kept` iterations, which count from 1."""
    factor = np.empty_like(data.gram)
    draws, sigma = np.empty((kept.size, groups.size)), np.empty(kept.size)
    iteration = 0
    for draw in range(kept.size):
        while iteration < kept[draw]:
            _draw_noise_and_coefficients(rng, data, groups, prior, state, factor, draws[draw])
            _draw_scales(rng, groups, draws[draw], state)
            iteration += 1
        sigma[draw] = math.sqrt(state.noise[0])
    return draws, sigma
