"""The basis model again with noise in tau, in G or in both (appendix I.4, figure 16)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobex.core.fitting import Fit
from mobex.core.policies import Policy
from mobex.estimators.basis.model import BasisModel
from mobex.estimators.basis.ridge import Ridge
from mobex.estimators.basis.terms import by_time
from mobex.estimators.splines import expand

LEVELS = (0.2, 0.6, 1.0)
REPLICATES = 200
KINDS = ("time at home", "exposure away", "both")


class Expanded(NamedTuple):
    """phi of some exposures, and what the policy adds to it."""

    value: np.ndarray
    change: np.ndarray


def blur_shares(rng: np.random.Generator, shares: np.ndarray, level: float) -> np.ndarray:
    """Beta noise that keeps each mean. Exactly 0 and 1 have no such distribution, and stay."""
    if level == 0:
        return shares
    concentration, inside = 200 - 180 * level, (shares > 0) & (shares < 1)
    blurred = shares.copy()
    blurred[inside] = rng.beta(shares[inside] * concentration, (1 - shares[inside]) * concentration)
    return blurred


def blur_columns(rng: np.random.Generator, columns: np.ndarray, level: float) -> np.ndarray:
    """`blur_shares` on each column's own range. A constant column stays."""
    low, span = columns.min(axis=0), np.ptp(columns, axis=0)
    shares = (columns - low) / np.where(span > 0, span, 1)
    return columns + span * (blur_shares(rng, shares, level) - shares)


def replicate(
    fit: Fit, policy: Policy, levels: Sequence[float] = LEVELS, replicates: int = REPLICATES
) -> pd.DataFrame:
    """A row for each estimate: `noise_in`, `level`, `estimate`, and the noise in SDs of tau and G.

    dG and the penalties stay as fitted, so the spread comes from the noise and not from sampling.
    """
    assert isinstance(fit.model, BasisModel)
    ridge, design, contrast = Ridge.of(fit.model, fit.trace), fit.design, fit.contrast(policy)
    # Tau is the last covariate. It varies here, so it joins the columns, unpenalised.
    adjustment = ridge.adjustment(design.covariates[:, :-1])
    outcome, (home, away) = design.outcome - design.outcome.mean(), design.observed
    away_change, rng = contrast.after.away - away, np.random.default_rng(fit.seed)

    def expanded(values: np.ndarray, change: np.ndarray) -> Expanded:
        before = expand(ridge.terms.bases, values)
        return Expanded(before, expand(ridge.terms.bases, values + change) - before)

    home_terms, away_terms = expanded(home, contrast.after.home - home), expanded(away, away_change)

    def estimate(at_home: np.ndarray, noisy: Expanded) -> float:
        columns = by_time(at_home, home_terms.value, noisy.value)
        home_part = contrast.shares * at_home @ home_terms.change
        away_part = contrast.shares * (1 - at_home) @ noisy.change
        change = np.append(home_part + away_part, away_part)
        return ridge.estimate(adjustment, np.column_stack([columns, at_home, outcome]), change)

    def in_sds(noisy: np.ndarray, clean: np.ndarray) -> float:
        spread = clean.std(axis=0)
        return float(np.mean((noisy - clean).std(axis=0) / np.where(spread > 0, spread, np.inf)))

    tau = design.time_at_home
    rows = [("nothing", 0.0, estimate(tau, away_terms), 0.0, 0.0)]
    for level in levels:
        for _ in range(replicates):
            noisy_tau, noisy_away = blur_shares(rng, tau, level), blur_columns(rng, away, level)
            sizes = in_sds(noisy_tau, tau), in_sds(noisy_away, away)
            noisy_terms = expanded(noisy_away, away_change)
            variants = (noisy_tau, away_terms), (tau, noisy_terms), (noisy_tau, noisy_terms)
            rows += [
                (kind, level, estimate(*v), *sizes) for kind, v in zip(KINDS, variants, strict=True)
            ]
    columns = ["noise_in", "level", "estimate", "tau_noise", "away_noise"]
    table = pd.DataFrame(rows, columns=columns)
    # Fixed penalties give nearly the posterior mean. Without noise, it is to be the one published.
    table["estimate"] += fit.estimate(contrast).estimate - table["estimate"][0]
    return table.assign(year=fit.data.year, estimator=fit.estimator)
