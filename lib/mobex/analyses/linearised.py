"""A basis fit as a weighted sum of outcomes, which gives its estimates a joint distribution."""

from functools import cached_property

import numpy as np

from mobex.base.errors import InputError
from mobex.core.effects import Effect
from mobex.core.fitting import Fit
from mobex.core.policies import Policy
from mobex.estimators.basis.model import BasisModel
from mobex.estimators.basis.ridge import Ridge
from mobex.estimators.protocols import Weighted


class Linearised:
    def __init__(self, fit: Fit) -> None:
        if not isinstance(fit.model, BasisModel) or "typical" not in fit.trace:
            raise InputError(f"This check needs a fit by `basis`, not by `{fit.estimator}`.")
        self.fit, self.ridge = fit, Ridge.of(fit.model, fit.trace)

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.fit.units["residual"].to_numpy()

    def weights(self, policy: Policy) -> np.ndarray:
        """a, such that a'Y is close to the estimate of the policy's total effect."""
        return self.ridge.outcome_weights(self.fit.contrast(policy))

    def influence(self, policy: Policy) -> np.ndarray:
        """By about how much each unit's presence moves the estimate."""
        return self.weights(policy) * self.residuals

    def normal_effect(self, estimate: float, variance: float) -> Effect:
        spread = np.sqrt([variance])
        return Effect.from_influence(Weighted(estimate, spread), len(self.fit.data))

    def added(self, columns: np.ndarray, change: np.ndarray) -> Effect:
        """The effect of a change in further columns, with no prior pulling on any coefficient."""
        weights = self.ridge.weights_of_added(columns, change)
        if weights is None:
            return Effect.refused("it does not vary apart from the real exposures", len(columns))
        return self.normal_effect(
            float(weights @ self.fit.design.outcome), self.ridge.variance(weights)
        )
