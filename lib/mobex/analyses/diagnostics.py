"""Whether a fit did its job: convergence for samplers, balance for weights."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mobex.convergence import Diagnostics, arviz
from mobex.errors import UnsupportedShiftError
from mobex.estimators.linear import varies
from mobex.estimators.protocols import Weights
from mobex.fitting import MODELS, Fit
from mobex.policies import Policy
from mobex.study.study import Study


def _labels(fit: Fit) -> dict[str, object]:
    return {"estimator": fit.estimator, "exposures": fit.data.name, "model": MODELS[fit.mobility]}


def convergence(study: Study, fits: Sequence[Fit]) -> pd.DataFrame:
    """ArviZ's diagnostics for the total effect and the residual SD of each sampled fit."""
    rows = []
    for fit in (fit for fit in fits if fit.is_sampled):
        effect = fit.effect(study.shift(fit.data.name))
        sigma = Diagnostics.of(fit.posterior["sigma"].to_numpy())
        row = _labels(fit) | {"iterations": int(fit.posterior.attrs["iterations"])}
        if effect.ess is not None:
            error = np.asarray(arviz().mcse(effect.by_chain)).item() * study.scale.factor
            row |= {"ESS": effect.ess, "R-hat": f"{effect.r_hat:.3f}", "Monte Carlo error": error}
        if "diverging" in fit.posterior.attrs:
            row["diverging"] = f"{fit.posterior.attrs['diverging']:.1%}"
        rows.append(row | {"ESS of sigma": sigma.ess, "R-hat of sigma": f"{sigma.r_hat:.3f}"})
    return pd.DataFrame(rows)


def balance(fit: Fit, policy: Policy, found: Weights | None = None) -> pd.DataFrame:
    """How far the observed areas differ from the shifted ones, before and after weighting.

    Differences of means are in SDs. The weights match means by construction but not variances,
    so `variance_ratio` (weighted over shifted) is the check that can fail.
    """
    weights, design = (found or fit.weights(policy)).values, fit.design
    observed = design.predictors(design.observed)
    kept = varies(observed)
    observed, shifted = observed[:, kept], design.predictors(fit.contrast(policy).after)[:, kept]
    weighted_mean = np.average(observed, axis=0, weights=weights)
    weighted_variance = np.average((observed - weighted_mean) ** 2, axis=0, weights=weights)
    return pd.DataFrame(
        {
            "variable": np.array(design.predictor_names())[kept],
            "unweighted": (observed.mean(axis=0) - shifted.mean(axis=0)) / observed.std(axis=0),
            "weighted": (weighted_mean - shifted.mean(axis=0)) / observed.std(axis=0),
            "variance_ratio": weighted_variance / shifted.var(axis=0),
        }
    )


def weights(study: Study, fits: Sequence[Fit]) -> pd.DataFrame:
    """The size and balance of each weighting fit's weights."""
    rows = []
    for fit in (fit for fit in fits if not fit.is_sampled):
        shift = study.shift(fit.data.name)
        try:
            found = fit.weights(shift)
        except UnsupportedShiftError:
            rows.append(_labels(fit) | {"features": "none can be balanced"})
            continue
        gaps = balance(fit, shift, found)
        rows.append(
            _labels(fit)
            | {
                "features": found.features,
                "areas": len(fit.data),
                "effective areas": found.effective_size,
                "largest weight": found.values.max(),
                "largest gap in means (SD)": f"{gaps['weighted'].abs().max():.4f}",
            }
        )
    return pd.DataFrame(rows)
