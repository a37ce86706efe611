"""Whether a fit did its job: convergence for samplers, balance for weights."""

from collections.abc import Sequence

import arviz
import numpy as np
import pandas as pd

from mobex.base.errors import UnsupportedShiftError
from mobex.core.fitting import Fit
from mobex.core.policies import Policy
from mobex.estimators.convergence import Diagnostics
from mobex.estimators.linear import varies
from mobex.study.study import Study


def chains(fit: Fit, policy: Policy) -> pd.DataFrame:
    """The draws of the total effect and of the residual SD: `quantity`, `chain` and `value`."""
    effect = fit.effect(policy)
    name = "Total effect" if effect.ess is not None else "Effect, in no order"
    quantities = {name: effect.by_chain, "Residual SD (σ)": fit.posterior["sigma"].to_numpy()}
    parts = (
        pd.DataFrame({"quantity": name, "chain": number, "value": draws})
        for name, by_chain in quantities.items()
        for number, draws in enumerate(np.asarray(by_chain), 1)
    )
    return pd.concat(parts).assign(fit=fit.title, estimator=fit.estimator, **fit.data.behind())


def convergence(study: Study, fits: Sequence[Fit]) -> pd.DataFrame:
    """ArviZ's diagnostics for the total effect and the residual SD of each sampled fit."""
    rows = []
    for fit in (fit for fit in fits if fit.is_sampled):
        effect, attributes = fit.effect(study.shift(fit.data.name)), fit.posterior.attrs
        sigma = Diagnostics.of(fit.posterior["sigma"].to_numpy())
        row = {"fit": fit.title, "iterations": attributes.get("iterations")}
        if effect.ess is not None:
            error = np.asarray(arviz.mcse(effect.by_chain)).item() * study.scale.factor
            row |= {"ESS": effect.ess, "R-hat": effect.r_hat, "Monte Carlo error": error}
        if "diverging" in attributes:
            row["% diverging"] = 100 * attributes["diverging"]
        rows.append(row | {"ESS of sigma": sigma.ess, "R-hat of sigma": sigma.r_hat})
    return pd.DataFrame(rows)


def balance(fit: Fit, policy: Policy) -> pd.DataFrame:
    """How far the observed areas differ from the shifted ones, before and after weighting.

    Differences of means are in SDs. The weights match means by construction but not variances,
    so `variance_ratio` (weighted over shifted) is the check that can fail. The frame's `attrs`
    hold the `weights`; it is empty if there are none.
    """
    try:
        found, design = fit.weights(policy), fit.design
    except UnsupportedShiftError:
        return pd.DataFrame()
    weights, observed = found.values, design.predictors(design.observed)
    kept = varies(observed)
    observed, shifted = observed[:, kept], design.predictors(fit.contrast(policy).after)[:, kept]
    weighted_mean = np.average(observed, axis=0, weights=weights)
    weighted_variance = np.average((observed - weighted_mean) ** 2, axis=0, weights=weights)
    gaps = pd.DataFrame(
        {
            "variable": np.array(design.predictor_names())[kept],
            "unweighted": (observed.mean(axis=0) - shifted.mean(axis=0)) / observed.std(axis=0),
            "weighted": (weighted_mean - shifted.mean(axis=0)) / observed.std(axis=0),
            "variance_ratio": weighted_variance / shifted.var(axis=0),
            "contributors": np.count_nonzero(observed, axis=0),
            "fit": fit.title,
            "estimator": fit.estimator,
        }
    )
    gaps.attrs["weights"] = found
    return gaps


def weights(study: Study, fits: Sequence[Fit]) -> pd.DataFrame:
    """The size of each weighting fit's weights."""
    rows = []
    for fit in (fit for fit in fits if "weights" in fit.can):
        row = {"fit": fit.title, "areas": len(fit.data), "features": "none can be balanced"}
        if len(gaps := balance(fit, study.shift(fit.data.name))):
            found = gaps.attrs["weights"]
            row |= {"features": found.features, "effective areas": found.effective_size}
            row["largest weight"] = found.values.max()
            row["largest gap in means (SD)"] = gaps["weighted"].abs().max().round(4)
        rows.append(row)
    return pd.DataFrame(rows)
