"""Slopes that vary by group, on top of a fitted basis model.

The model gains H gamma, where H holds each exposure's linear term within each group, and gamma is
N(0, s^2) with a heavy-tailed prior on s. With H = Z B + H*, the coefficients on Z are those that
were fitted, b + B gamma, and are independent of gamma. So nothing is sampled again.
"""

import numpy as np
from scipy.special import softmax

from mobex.estimators.basis.ridge import Ridge
from mobex.estimators.design import Contrast
from mobex.estimators.linear import whitening

MOST_SLOPES = 600
# Equally likely values of s over its scale: half-Cauchy, but kept from zero, where a modest real
# difference would be taken for none with too much confidence.
SCALES = 1 / 3 + np.tan((np.arange(200) + 0.5) / 200 * np.pi / 2)


class GroupSlopes:
    def __init__(
        self, ridge: Ridge, labels: np.ndarray, rng: np.random.Generator, count: int
    ) -> None:
        """`labels` numbers each unit's group from 0, and `count` is the number of draws."""
        self.terms, self.labels = ridge.terms, labels
        outcome = ridge.design.outcome - ridge.design.outcome.mean()
        members = np.equal.outer(labels, np.arange(labels.max() + 1)).astype(float)
        slopes = members[:, :, None] * ridge.columns[:, None, self.terms.linear]
        slopes = slopes.reshape(len(labels), -1)
        # Each group has a free level too, or else a slope would stand in for it.
        left = ridge.unexplained(members)
        root = whitening(members.T @ left, at_least=len(labels))
        slopes -= members @ root @ (root.T @ (left.T @ slopes))
        left, self.absorbed = ridge.unexplained(slopes), ridge.coefficients(slopes)
        precisions, directions = np.linalg.eigh(slopes.T @ left / ridge.sigma**2)
        precisions, scores = precisions.clip(0), outcome @ left @ directions / ridge.sigma**2
        # Groups may differ by as much as the effect itself, or as the data could just detect.
        beta = ridge.coefficients(outcome)[self.terms.linear]
        scale = np.sqrt(np.mean(beta**2) + 1 / max(precisions.mean(), ridge.sigma**-2))
        variances = 1 / (precisions + (scale * SCALES[:, None]) ** -2)
        evidence = (scores**2 * variances + np.log(variances / SCALES[:, None] ** 2)).sum(axis=1)
        drawn = variances[rng.choice(len(SCALES), count, p=softmax(evidence / 2))]
        noise = np.sqrt(drawn) * rng.standard_normal(drawn.shape)
        self.draws = (drawn * scores + noise) @ directions.T

    def departures(self, contrast: Contrast) -> np.ndarray:
        """What each group adds to its part of a contrast over all units: (groups, draws).

        They average to zero, so that the groups still add up to the effect on everyone.
        """
        count = self.labels.max() + 1
        moves = self.terms.at(contrast.after) - self.terms.at(contrast.before)
        sizes, changes = (
            np.bincount(self.labels, contrast.shares),
            np.zeros((count, moves.shape[1])),
        )
        np.add.at(changes, self.labels, moves * (contrast.shares / sizes[self.labels])[:, None])
        own = np.eye(count)[:, :, None] * changes[:, None, self.terms.linear]
        found = (own.reshape(count, -1) - changes @ self.absorbed) @ self.draws.T
        return found - sizes @ found.mean(axis=1)
