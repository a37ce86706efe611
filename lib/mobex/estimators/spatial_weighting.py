"""Weighting on a map: the outcome less its spatial effects, as the basis model finds them.

Weights balance what is measured, and would leave a whole region's unmeasured excess in the
estimate. With t the difference between two sets of weights, the estimate is t'(Y - u), where u is
that model's spatial effects. Its error is t'(errors + true u - u).
"""

import numpy as np
from scipy.special import softmax

from mobex.estimators.basis.gibbs import Statistics
from mobex.estimators.basis.model import BasisModel, BasisOptions
from mobex.estimators.basis.ridge import Ridge
from mobex.estimators.design import Design
from mobex.estimators.linear import weighted_gram


def _second_moments(data: Statistics, penalty: np.ndarray) -> np.ndarray:
    """Of the coefficients about their estimate in the best setting, over all the likely ones."""
    inverses = np.linalg.inv(data.gram + penalty)
    estimates = np.einsum("sij,sj->si", inverses, data.cross)
    squares = data.squares - np.einsum("si,si->s", estimates, data.cross)
    log_posterior = (
        data.log_weight
        + (np.linalg.slogdet(inverses)[1] - data.degrees_of_freedom * np.log(squares.clip(1e-300)))
        / 2
    )
    shares, gaps = softmax(log_posterior), estimates - estimates[0]
    within = np.einsum("s,sij->ij", shares * squares / data.degrees_of_freedom, inverses)
    return within + weighted_gram(gaps, shares)


class SpatialOutcome:
    def __init__(self, design: Design, degree: int | None) -> None:
        model = BasisModel(design, BasisOptions(degree=degree), seed=0)
        reduced = model.reduce(model.terms.adjusting, model.terms.fitted())
        self.ridge = ridge = Ridge.unsampled(model, reduced)
        self._spread = reduced.scale**2 * _second_moments(reduced.data, ridge.penalty)
        centred = design.outcome - design.outcome.mean()
        errors, spatial = ridge.own.split(centred - ridge.columns @ ridge.coefficients(centred))
        self.without_spatial_effects = design.outcome - spatial
        self._squares = errors**2 * ridge.errors.weights

    def sd(self, tilt: np.ndarray) -> float:
        """Of t'(Y - u), for a t over all units that balances the covariates.

        Its square is the variance of t'Zb, plus t'NMNt for errors whose covariance is N.
        """
        ridge, scaled = self.ridge, tilt / self.ridge.errors.weights
        change = tilt @ ridge.columns
        left = ridge.unexplained(scaled)
        if not left.any():
            return 0.0
        # The areas that this part rests on may be noisier than their populations suggest.
        shares = left**2 / ridge.errors.weights
        noisier = np.average(self._squares, weights=shares) / self._squares.mean()
        own = ridge.sigma**2 * noisier * (scaled @ left)
        return float(np.sqrt(change @ self._spread @ change + own))
