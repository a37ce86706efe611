"""Whether mobility changes the answer, and whether the real flows are needed (notebook 12)."""

import dataclasses
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from mobex import display, effects
from mobex.analyses import findings, positivity
from mobex.analyses.linearised import Linearised
from mobex.dissent import excludes_zero
from mobex.effects import Effect
from mobex.estimators.design import adjacency
from mobex.fitting import MODELS, Fit
from mobex.mobility import ExposureMapping
from mobex.policies import Policy
from mobex.study.cross_section import CrossSection
from mobex.study.study import Study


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
        variance = full.ridge.variance(weights[one] - weights[other]) + from_prior * (one == 0)
        name = " minus ".join(MODELS[models[i].fit.mobility] for i in (one, other))
        found[name] = full.normal_effect(fitted[one].estimate - fitted[other].estimate, variance)
    return found


def on_network(data: CrossSection, edges: np.ndarray) -> CrossSection:
    """As if people divided their time away equally among their neighbours. With none, G = W."""
    links = adjacency(edges, len(data))
    links = links + sparse.diags_array((links.sum(axis=1) == 0).astype(float))
    shares = sparse.coo_array(links / links.sum(axis=1)[:, None])
    alpha = sparse.csr_array(
        (shares.data, (shares.row, data.place_rows[shares.col])), data.mapping.alpha.shape
    )
    mapping = ExposureMapping(alpha, np.zeros(len(data)))
    return dataclasses.replace(data, mapping=mapping).replace(away=mapping(data.places.to_numpy()))


def _excess_spillover(fit: Fit, policy: Policy) -> tuple[Effect, float, float]:
    """The spillover beyond its due, were an hour away like an hour at home; and both shares."""
    total, spillover = (fit.effect(policy, part) for part in ("total", "spillover"))
    away = float(1 - fit.data.time_at_home.mean())
    excess = Effect.from_draws(
        np.asarray(spillover.by_chain) - away * np.asarray(total.by_chain), total.n
    )
    clear = not total.lower <= 0 <= total.upper
    return excess, spillover.estimate / total.estimate if clear else np.nan, away


def estimate(study: Study, main: Linearised) -> pd.DataFrame:
    fit, data, shift = main.fit, main.fit.data, study.shift()
    simpler = [Linearised(study.fit(data.year, "basis", mobility=m)) for m in list(MODELS)[1:]]
    rows = [
        fit.row(effect, variant="difference", group=name, choice=name, role="difference")
        for name, effect in differences([main, *simpler], shift).items()
    ]
    excess, share, away = _excess_spillover(fit, shift)
    rows.append(
        fit.row(
            excess, variant="excess", part="spillover", role="excess", share=share, time_away=away
        )
    )
    networks = {"flows": ("the real flows", fit)}
    edges = {"no_network": ("the air at home (G = W)", np.zeros((0, 2), int))}
    if data.graph is not None:
        edges = {"adjacent_network": ("the adjacent areas", data.graph.edges)} | edges
    for variant, (choice, pairs) in edges.items():
        networks[variant] = choice, study.fit_to(on_network(data, pairs), "basis", shrinkage=True)
    frames = [positivity.with_warnings(effects.frame(rows), fit, shift)]
    for variant, (choice, one) in networks.items():
        parts = one.effects(shift, part=["total", "spillover"])
        labels = {"variant": variant, "choice": choice, "role": "network"}
        frames.append(positivity.with_warnings(parts.assign(**labels), one, shift))
    return effects.combined(frames, "robustness")


def describe(study: Study, rows: pd.DataFrame) -> display.Shown:
    """For one year."""
    gaps, excess = rows[rows["role"] == "difference"], rows[rows["role"] == "excess"].iloc[0]
    from_air, overall, from_time = excludes_zero(gaps)
    causes = ["the air away from home"] * from_air + ["adjusting for time at home"] * from_time
    change = f"Mobility changes the estimate by {findings.quote(study, gaps.iloc[1])}, "
    change += "which is more than noise." if overall else "which is within noise."
    change += f" Taken apart, it is clearly moved by {display.listed(causes)}." * bool(causes)
    share = "The total effect is too uncertain to be divided"
    if pd.notna(excess["share"]):
        share = f"The spillover is {excess['share']:.0%} of the total effect"
    reading = ""
    if excludes_zero(excess):
        reading = " Either an hour away is unlike one at home, or it stands in for regional causes."
    return display.say(
        change,
        f"People are away {excess['time_away']:.0%} of the time. {share}. Its excess over a share "
        f"in proportion to time is {findings.quote(study, excess)}.{reading}",
    )
