"""BART with ICAR effects: the trees fit Y - u, and u is drawn as a block from what they leave."""

import math

import numpy as np

from mobex.estimators.bart.sampler import OVER_RELAXATION, Chain
from mobex.estimators.bart.state import Data, Prior
from mobex.estimators.icar import Icar

# A draw of u costs about a sweep. Where u is strong, it holds the trees back, and is worth more.
SWEEPS_IN_A_ROUND, SWEEPS_BESIDE_STRONG_EFFECTS = 10, 2
STRONG_RATIO = 0.25


class SpatialChain(Chain):
    """The spatial SD has a half-normal prior with scale `spatial_scale`."""

    draws_noise = False

    def __init__(
        self,
        data: Data,
        prior: Prior,
        trees: int,
        rng: np.random.Generator,
        icar: Icar,
        spatial_scale: float,
    ) -> None:
        super().__init__(data.with_own_outcome(), prior, trees, rng)
        self.icar, self.spatial_scale = icar, spatial_scale
        self.outcome = data.outcome[: data.rows].astype(float)
        self.cell = int(rng.uniform(0.1, 0.4) * icar.cell_count)

    @property
    def spatial_sd(self) -> float:
        return math.sqrt(self.noise * self.icar.at(self.cell).ratio)

    def run_to(self, sweeps: int) -> None:
        while self.sweeps < sweeps:
            is_strong = self.icar.at(self.cell).ratio > STRONG_RATIO
            step = SWEEPS_BESIDE_STRONG_EFFECTS if is_strong else SWEEPS_IN_A_ROUND
            next_draw = (self.sweeps // step + 1) * step
            super().run_to(min(sweeps, next_draw))
            if self.sweeps == next_draw:
                self._draw_spatial_effects()

    def _collapsed(self, cell: int, left_over: np.ndarray) -> tuple[float, float, float]:
        """With u integrated out: sigma^2's shape and rate, and the cell's log weight."""
        smoother, prior = self.icar.at(cell), self.prior
        shape = (prior.sigma_df + self.icar.degrees_of_freedom - 1) / 2
        squares = left_over @ smoother.precision_times(left_over)
        rate = (prior.sigma_df * prior.sigma_scale + squares) / 2
        return shape, rate, smoother.log_weight - shape * math.log(rate)

    def _draw_variances(self, left_over: np.ndarray) -> None:
        """A joint Metropolis step on the cell and sigma, with u integrated out."""
        rng = self.rng
        cell = self.cell + int(rng.integers(-2, 3))
        if 0 <= cell < self.icar.cell_count:
            shape, rate, log_ratio = self._collapsed(cell, left_over)
            log_ratio -= self._collapsed(self.cell, left_over)[2]
            noise = rate / rng.standard_gamma(shape)
            spatial_variance = noise * self.icar.at(cell).ratio
            log_ratio -= (spatial_variance - self.spatial_sd**2) / (2 * self.spatial_scale**2)
            if rng.standard_exponential() > -log_ratio:
                self.cell, self.noise = cell, noise

    def _draw_spatial_effects(self) -> None:
        """Over-relaxed like the leaves, unless the variances have just moved without it."""
        rows, carried, variances = self.data.rows, OVER_RELAXATION, (self.cell, self.noise)
        left_over = self.residuals.values[:rows] + self.spatial_effects
        if self.sweeps % SWEEPS_IN_A_ROUND == 0:
            self._draw_variances(left_over)
        if variances != (self.cell, self.noise):
            carried = 0.0
        sigma = math.sqrt((1 - carried**2) * self.noise)
        fresh = self.icar.at(self.cell).draw(self.rng, (1 - carried) * left_over, sigma)
        self.spatial_effects = carried * self.spatial_effects + fresh
        self.data.outcome[:rows] = self.outcome - self.spatial_effects
        self.residuals.values[:rows] = left_over - self.spatial_effects
