"""The prior on beta and zeta, where zeta is how the curves away differ from those at home.

Flows say little about zeta, and the paper's horseshoe then takes it for zero with too much
confidence. So zeta = horseshoe + kappa b, where b is a first estimate of beta, and kappa is normal
with SD `away_sd`: the air away may well be (1 + kappa) times as harmful as that at home.
"""

from typing import NamedTuple

import numpy as np

from mobex.estimators.basis import gibbs


def first_estimate(data: gibbs.Statistics, size: int) -> tuple[np.ndarray, float]:
    """The first `size` coefficients, with the others at zero; and sigma."""
    beta = np.linalg.solve(data.gram[0, :size, :size] + np.eye(size), data.cross[0, :size])
    squares = max(data.squares[0] - beta @ data.cross[0, :size], 1e-14 * data.squares[0])
    return beta, float(np.sqrt(squares / data.degrees_of_freedom))


class Prior(NamedTuple):
    groups: np.ndarray  # as the sampler takes them
    tie: np.ndarray  # for each coefficient: away_sd b / sigma for zeta's, and zero for beta's

    @classmethod
    def of(cls, groups: np.ndarray, data: gibbs.Statistics, away_sd: float) -> Prior:
        tie, is_shrunk = np.zeros(len(groups)), groups >= 0
        if is_shrunk.any():
            beta, sigma = first_estimate(data, int(is_shrunk.sum()))
            tie[is_shrunk] = away_sd * beta / sigma
        return cls(groups, tie)

    def run_chain(
        self, data: gibbs.Statistics, kept: np.ndarray, rng: np.random.Generator
    ) -> gibbs.Draws:
        size, groups, mapping = len(self.groups), self.groups, np.eye(len(self.groups))
        if self.tie.any():
            groups, mapping = np.append(groups, gibbs.UNIT), np.column_stack([mapping, self.tie])
        state = gibbs.State.dispersed(rng, groups)
        draws = gibbs.run_chain(rng, data.through(mapping), groups, gibbs.NoisePrior(), state, kept)
        return draws._replace(
            coefficients=draws.coefficients @ mapping.T, penalty=draws.penalty[:, :size]
        )

    def precision(self, penalty: np.ndarray) -> np.ndarray:
        """Of the coefficients, times sigma^2, given that of each one without kappa's part."""
        pulled = penalty * self.tie
        return np.diag(penalty) - np.outer(pulled, pulled) / (1 + self.tie @ pulled)
