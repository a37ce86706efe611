"""Rate ratios, from a model of the rate or of its log."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from mobex.base.errors import InputError
from mobex.core.contrasts import Average, Part
from mobex.core.effects import Effect
from mobex.core.policies import Policy, Slope
from mobex.estimators.protocols import OutcomeModel

if TYPE_CHECKING:
    from mobex.core.fitting import Fit


def rate_ratio(fit: Fit, policy: Policy | Slope, part: Part, average: Average) -> Effect:
    if fit.data.rate_per is None or fit.data.earlier is not None:
        raise InputError(
            "A rate ratio needs one year's counts or rates: an `outcome.kind` such as `count` "
            "or, in from_frames, `per`."
        )
    if isinstance(policy, Slope):
        probe, multiple = fit.probe(policy)
        step = rate_ratio(fit, probe, part, average)
        return step.mapped(lambda ratio: np.exp(multiple * (ratio - 1)))
    contrast = fit.contrast(policy, part, average)
    before = contrast.shares @ fit.design.outcome
    if before <= 0:
        raise InputError("A rate ratio needs a mean rate above zero.")
    if part == "spillover":
        before += fit.effect(policy, "direct", average).estimate
    if not fit.gives_ratios:
        return fit.effect(policy, part, average).mapped(lambda change: 1 + change / before)
    assert isinstance(fit.model, OutcomeModel)
    ratio = Effect.from_draws(fit.model.ratio(fit.trace, contrast), len(fit.data))
    if fit.truth is not None:
        change = fit.truth(fit.data, policy, part, average, contrast.rows)
        ratio = dataclasses.replace(ratio, truth=1 + change / before)
    return ratio.with_caveats(fit.caveats(policy, part))
