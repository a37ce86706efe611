"""Whether mobility changes the answer, and whether the real flows are needed."""

import dataclasses
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from mobex.analyses.linearised import Linearised
from mobex.core import effects
from mobex.core.cross_section import CrossSection
from mobex.core.designs import MODELS
from mobex.core.effects import Effect
from mobex.core.fitting import Fit
from mobex.core.mobility import ExposureMapping
from mobex.core.policies import Policy
from mobex.estimators.design import adjacency

OVERALL = f"{MODELS[True]} minus {MODELS[False]}"


def differences(models: list[Linearised], policy: Policy) -> dict[str, Effect]:
    """Between each two of the models in `MODELS`, fitted to the same data; mobility's comes first.

    The outcomes' noise is shared, and mostly cancels. What the prior adds to the first model's
    uncertainty does not.
    """
    full, found = models[0], {}
    fitted = [model.fit.effect(policy) for model in models]
    weights = [model.weights(policy) for model in models]
    from_prior = max(0.0, fitted[0].sd ** 2 - full.ridge.variance(weights[0]))
    for one, other in combinations(range(len(models)), 2):
        variance = full.ridge.variance(weights[one] - weights[other])
        if one == 0:
            variance += from_prior
        name = " minus ".join(MODELS[models[i].fit.mobility] for i in (one, other))
        found[name] = full.normal_effect(fitted[one].estimate - fitted[other].estimate, variance)
    return found


def on_network(data: CrossSection, edges: np.ndarray | None) -> CrossSection:
    """As if people divided their time away equally among their neighbours. With none, G = W."""
    links = adjacency(np.zeros((0, 2), int) if edges is None else edges, len(data))
    links = links + sparse.diags_array((links.sum(axis=1) == 0).astype(float))
    shares = sparse.coo_array(links / links.sum(axis=1)[:, None])
    alpha = sparse.csr_array(
        (shares.data, (shares.row, data.place_rows[shares.col])), data.mapping.alpha.shape
    )
    mapping = ExposureMapping(alpha, np.zeros(len(data)))
    return dataclasses.replace(data, mapping=mapping).replace(away=mapping(data.places.to_numpy()))


def difference_rows(fits: Sequence[Fit], policy: Policy) -> pd.DataFrame:
    """`differences`, as rows."""
    found, full = differences([Linearised(fit) for fit in fits], policy), fits[0]
    labels = {"variant": "difference", "role": "difference"}
    return effects.frame(
        full.row(effect.with_caveats(full.caveats(policy)), group=name, choice=name, **labels)
        for name, effect in found.items()
    )


def excess_spillover(fit: Fit, policy: Policy) -> pd.DataFrame:
    """The spillover beyond its due, were an hour away like one at home; and both as shares."""
    total, spillover = (fit.effect(policy, part) for part in ("total", "spillover"))
    away = float(1 - fit.data.time_at_home.mean())
    draws = np.asarray(spillover.by_chain) - away * np.asarray(total.by_chain)
    excess = Effect.from_draws(draws, total.n).with_caveats(fit.caveats(policy, "spillover"))
    share = np.nan if total.lower <= 0 <= total.upper else spillover.estimate / total.estimate
    labels = {"variant": "excess", "part": "spillover", "role": "excess"}
    return effects.frame([fit.row(excess, share=share, time_away=away, **labels)])
