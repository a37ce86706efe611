"""Effects in groups of areas, each of which gets slopes of its own where the model allows."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from mobex.base.errors import UnsupportedShiftError
from mobex.core.caveats import Caveat
from mobex.core.contrasts import Average, Part
from mobex.core.effects import Effect
from mobex.core.policies import Policy, Slope
from mobex.estimators.design import Contrast
from mobex.estimators.protocols import OutcomeModel

if TYPE_CHECKING:
    from mobex.core.fitting import Fit


class Subgroups:
    """One fit's areas, divided in one way: `members` has the positions of each group's."""

    def __init__(self, fit: Fit, members: Mapping[str, np.ndarray]) -> None:
        self.fit, self.members = fit, members
        labels = np.full(len(fit.data), -1)
        for number, rows in enumerate(members.values()):
            labels[rows] = number
        # The areas in no group make one more.
        self._labels = np.unique(labels, return_inverse=True)[1]
        self._needs_slopes = (
            self._labels.any() and fit.is_sampled and "varying_effects" not in fit.can
        )
        self._departures: Callable[[Contrast], np.ndarray] | None = None
        if self._needs_slopes and isinstance(fit.model, OutcomeModel):
            self._departures = fit.model.group_departures(fit.trace, self._labels)

    def effects(
        self, policy: Policy | Slope, part: Part = "total", average: Average = "units"
    ) -> dict[str, Effect]:
        """A shift that a weighting estimator refuses leaves empty numbers, and the reason."""
        if isinstance(policy, Slope):
            probe, multiple = self.fit.probe(policy)
            steps = self.effects(probe, part, average).items()
            return {name: step.mapped(lambda change: multiple * change) for name, step in steps}
        found = {
            name: self._on_one_curve(policy, rows, part, average)
            for name, rows in self.members.items()
        }
        if not self._needs_slopes:
            return found
        if self._departures is None:
            # Such intervals are narrow by assumption, and would pass for evidence of no difference.
            return {name: own.with_caveats([Caveat("one_curve")]) for name, own in found.items()}
        departures = self._departures(self.fit.contrast(policy, part, average))
        return {
            name: _moved(found[name], departures[self._labels[rows[0]]])
            for name, rows in self.members.items()
        }

    def _on_one_curve(
        self, policy: Policy, rows: np.ndarray, part: Part, average: Average
    ) -> Effect:
        try:
            return self.fit.group_effect(policy, rows, part, average)
        except UnsupportedShiftError as refusal:
            refused = Effect.refused(str(refusal), len(rows))
            return refused.with_caveats(self.fit.caveats(policy, part))


def _moved(effect: Effect, departure: np.ndarray) -> Effect:
    draws = np.asarray(effect.by_chain)
    moved = Effect.from_draws(draws + departure.reshape(draws.shape), effect.n)
    return dataclasses.replace(moved, truth=effect.truth).with_caveats(effect.caveats)
