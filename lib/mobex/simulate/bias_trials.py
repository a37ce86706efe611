"""Monte Carlo checks of the bias formulas (notebook A1): a `formula` and a `simulated` value."""

from itertools import product

import numpy as np
import pandas as pd

from mobex.simulate import bias_formulas as formulas
from mobex.simulate.bias_formulas import Moments

ROWS = 200_000
TAU_SHAPES = [(0.006, 0.006), (1, 1), (148, 1), (1, 148), (30, 10)]


def _exposures(rng: np.random.Generator, rho: float, rows: int) -> tuple[np.ndarray, np.ndarray]:
    home, other = rng.normal(size=(2, rows))
    return home, rho * home + np.sqrt(1 - rho**2) * other


def _slopes(outcome: np.ndarray, *columns: np.ndarray) -> np.ndarray:
    design = np.array(columns)
    return np.linalg.solve(design @ design.T, design @ outcome)


def ignoring_mobility(
    tau: float = 0.75, betas: tuple[float, float] = (1, 2), rows: int = ROWS, seed: int = 1
) -> pd.DataFrame:
    """Section 3.1: the effect that each of three regressions gives, by rho."""
    rng, results = np.random.default_rng(seed), []
    for rho in np.linspace(0, 0.9, 10):
        home, away = _exposures(rng, rho, rows)
        outcome = tau * betas[0] * home + (1 - tau) * betas[1] * away + rng.normal(size=rows)
        weighted = tau * home + (1 - tau) * away
        models = {
            "home and away": (formulas.true_effect(tau, *betas), (home, away)),
            "time-weighted mean": (formulas.time_weighted(tau, rho, *betas), (weighted,)),
            "home only": (formulas.home_only(tau, rho, *betas), (home,)),
        }
        results += [
            (name, rho, exact, _slopes(outcome, *columns).sum())
            for name, (exact, columns) in models.items()
        ]
    return pd.DataFrame(results, columns=["series", "x", "formula", "simulated"])


def _mismeasured(
    rng: np.random.Generator, true_tau: np.ndarray, tau: np.ndarray, rho: float
) -> tuple[np.ndarray, float]:
    """The slopes and the bias from fitting with `tau`, when both true slopes are one.

    The outcome has no noise, which would only add variance.
    """
    home, away = _exposures(rng, rho, len(tau))
    slopes = _slopes(true_tau * home + (1 - true_tau) * away, tau * home, (1 - tau) * away)
    return slopes, slopes @ [tau.mean(), 1 - tau.mean()] - 1


def scaled_tau(c: float = 0.5, rows: int = ROWS, seed: int = 1) -> pd.DataFrame:
    """Figure 6: the bias when the true tau is c times the measured one, by rho."""
    rng, results = np.random.default_rng(seed), []
    for shape in TAU_SHAPES:
        tau = rng.beta(*shape, rows)
        for rho in np.linspace(0, 0.9, 10):
            exact = formulas.scaled_tau_bias(Moments.of_beta(*shape), rho, c)
            results.append((f"Beta{shape}", rho, exact, _mismeasured(rng, c * tau, tau, rho)[1]))
    return pd.DataFrame(results, columns=["series", "x", "formula", "simulated"])


def noisy_tau(rows: int = ROWS, seed: int = 1) -> pd.DataFrame:
    """Figure 7: xi_w, xi_g and the bias (the `panel`), by the variance of the noise in tau."""
    rng, results = np.random.default_rng(seed), []
    for shape, variance in product([(1, 1), (5, 5), (30, 10), (10, 30)], np.linspace(0, 0.08, 9)):
        true_tau, moments = rng.beta(*shape, rows), Moments.of_beta(*shape)
        tau = true_tau + np.sqrt(3 * variance) * rng.uniform(-1, 1, rows)
        slopes, bias = _mismeasured(rng, true_tau, tau, rho=0)
        exact = (
            *formulas.attenuation(moments, variance),
            formulas.noisy_tau_bias(moments, variance),
        )
        panels = (
            "Share left of the home slope",
            "Share left of the away slope",
            "Bias of the effect",
        )
        results += [
            (f"Beta{shape}", variance, *row)
            for row in zip(exact, (*slopes, bias), panels, strict=True)
        ]
    return pd.DataFrame(results, columns=["series", "x", "formula", "simulated", "panel"])
