"""BART on (W, G, X, tau), with the default priors of Chipman, George and McCulloch (2010)."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import xarray as xr
from pydantic import PositiveInt
from scipy.special import chdtri

from mobex.estimators import chains
from mobex.estimators.bart import forest
from mobex.estimators.bart.binning import Binning
from mobex.estimators.bart.sampler import Chain
from mobex.estimators.bart.state import Data, Prior
from mobex.estimators.design import Contrast, Design, Exposures
from mobex.estimators.linear import Regression, varies
from mobex.estimators.options import SamplerOptions, Schedule
from mobex.estimators.precision import precision_weights
from mobex.estimators.protocols import OutcomeModel

# The prior SD of the whole forest is half the outcome's range over K.
K = 2.0
# Before the data, sigma lies below a linear model's with probability SIGMA_QUANTILE.
SIGMA_DF, SIGMA_QUANTILE = 3.0, 0.9


class BartOptions(SamplerOptions):
    default_schedule = Schedule(iterations=12_000, burn_in=2000, thin=10)

    trees: PositiveInt = 200


class _Draw(NamedTuple):
    predictor: np.ndarray
    value: np.ndarray
    sigma: float


class BartModel(OutcomeModel):
    options_class = BartOptions

    def __init__(self, design: Design, options: BartOptions) -> None:
        self.design, self.options = design, options
        self.scale = float(np.ptp(design.outcome))

    def column_count(self) -> int:
        # The prior on sigma comes from a linear fit.
        return 1 + len(self.design.predictor_names())

    @cached_property
    def _binnings(self) -> dict[int, Binning]:
        """By column, for the predictors that vary."""
        predictors = self.design.predictors(self.design.observed)
        return {int(j): Binning(predictors[:, j]) for j in np.flatnonzero(varies(predictors))}

    @cached_property
    def _observed_bins(self) -> np.ndarray:
        predictors = self.design.predictors(self.design.observed)
        return np.array([binning(predictors[:, j]) for j, binning in self._binnings.items()])

    def _bins(self, state: Exposures, rows: np.ndarray) -> np.ndarray:
        bins, values = self._observed_bins[:, rows], state.stacked()[rows]
        moved = np.flatnonzero((values != self.design.observed.stacked()[rows]).any(axis=0))
        for position, (j, binning) in enumerate(self._binnings.items()):
            if j in moved:
                bins[position] = binning(values[:, j])
        return bins

    def prepare(self) -> tuple[Data, Prior]:
        """The sampler's input, with the outcome centred and scaled to a range of one."""
        design, predictors = self.design, self.design.predictors(self.design.observed)
        weights = precision_weights(design, predictors, self.options.precision_weights)
        outcome = (design.outcome - design.outcome.mean()) / self.scale
        linear = Regression(predictors, weights)
        noise = (linear.weighted_residuals(outcome) ** 2).sum() / (len(outcome) - linear.rank)
        prior = Prior(
            leaf_variance=(0.5 / K) ** 2 / self.options.trees,
            sigma_df=SIGMA_DF,
            # In float32, like the data, so that a change of units gives the very same chain.
            sigma_scale=float(np.float32(noise * chdtri(SIGMA_DF, SIGMA_QUANTILE) / SIGMA_DF)),
            split_probability=Prior.split_probabilities(),
        )
        cut_counts = np.array([len(binning.cuts) for binning in self._binnings.values()])
        return Data.of(outcome, weights, self._observed_bins, cut_counts), prior

    def sample(self, seed: int) -> Iterator[xr.DataTree]:
        data, prior = self.prepare()
        generators = chains.generators(seed, self.options.chains)
        runs: list[tuple[Chain, dict[int, _Draw]]] = [
            (Chain(data, prior, self.options.trees, rng), {}) for rng in generators
        ]
        for schedule in self.options.schedules():
            yield self._trace(schedule, chains.run_each(partial(_run_on, schedule), runs))

    def _trace(self, schedule: Schedule, draws: list[list[_Draw]]) -> xr.DataTree:
        sigma = self.scale * np.array([[draw.sigma for draw in chain] for chain in draws])
        every_draw = [draw for chain in draws for draw in chain]
        forests = {
            "predictor": ("node", np.concatenate([draw.predictor for draw in every_draw])),
            "value": ("node", np.concatenate([draw.value for draw in every_draw])),
            "node_count": ("forest", np.array([len(draw.value) for draw in every_draw])),
        }
        posterior = chains.posterior_group(schedule, sigma=((), sigma))
        return xr.DataTree.from_dict({"posterior": posterior, "forests": xr.Dataset(forests)})

    def contrast(self, trace: xr.DataTree, contrast: Contrast) -> np.ndarray:
        before, after, rows, shares = contrast
        nodes = (trace["forests"][name].to_numpy() for name in ("predictor", "value", "node_count"))
        change = forest.mean_change(
            forest.Forests(*nodes), self._bins(before, rows), self._bins(after, rows), shares
        )
        return self.scale * change.reshape(trace["posterior"]["sigma"].shape)


def _run_on(schedule: Schedule, run: tuple[Chain, dict[int, _Draw]]) -> list[_Draw]:
    """Run a chain to the end of a schedule, reusing the draws that a shorter one kept."""
    chain, draws = run
    for iteration in draws.keys() - schedule.kept:
        del draws[iteration]
    for iteration in schedule.kept:
        if iteration > chain.sweeps:
            chain.run_to(iteration)
            draws[iteration] = _Draw(*chain.forest(), chain.noise**0.5)
    return list(draws.values())
