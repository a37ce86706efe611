"""BART on (W, G, X, tau), with the default priors of Chipman, George and McCulloch (2010)."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from pydantic import PositiveInt
from scipy.special import chdtri

from mobex.estimators import chains
from mobex.estimators.bart import forest
from mobex.estimators.bart.binning import Binning
from mobex.estimators.bart.sampler import Chain
from mobex.estimators.bart.spatial import SpatialChain
from mobex.estimators.bart.state import Data, Prior
from mobex.estimators.design import Areas, Contrast, Design, Exposures
from mobex.estimators.icar import Icar
from mobex.estimators.linear import Regression, varies
from mobex.estimators.options import SamplerOptions, Schedule
from mobex.estimators.precision import precision_weights
from mobex.estimators.protocols import OutcomeModel

# The prior SD of the whole forest is half the outcome's range over K.
K = 2.0
# Before the data, sigma lies below a linear model's with probability SIGMA_QUANTILE.
SIGMA_DF, SIGMA_QUANTILE = 3.0, 0.9
# Between steps, a chain reports its progress and can be stopped.
SWEEPS_IN_A_STEP = 10


class BartOptions(SamplerOptions):
    default_schedule = Schedule(iterations=12_000, burn_in=2000, thin=10)

    trees: PositiveInt = 200


class _Draw(NamedTuple):
    predictor: np.ndarray
    value: np.ndarray
    sigma: float
    sigma_spatial: float
    mean_residual: float


class _Run:
    """A chain, and the draws that it has kept."""

    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        self.draws: dict[int, _Draw] = {}
        self.unit_means = np.zeros((2, chain.data.rows))

    def extend(self, schedule: Schedule) -> Iterator[int]:
        """Run to the end of a schedule, reusing the draws that a shorter one kept."""
        chain = self.chain
        self.draws = {at: draw for at, draw in self.draws.items() if at in schedule.kept}
        remaining = [iteration for iteration in schedule.kept if iteration > chain.sweeps]
        totals = np.zeros_like(self.unit_means)
        for iteration in remaining:
            while chain.sweeps < iteration:
                chain.run_to(min(iteration, chain.sweeps + SWEEPS_IN_A_STEP))
                yield chain.sweeps
            residuals = chain.residuals.values[: chain.data.rows]
            scales = (chain.noise**0.5, chain.spatial_sd, residuals.mean(dtype=float))
            self.draws[iteration] = _Draw(*chain.forest(), *scales)
            totals[0] += residuals
            totals[1] += chain.spatial_effects
        self.unit_means = totals / len(remaining)


class BartModel(OutcomeModel):
    options_class = BartOptions
    can = OutcomeModel.can | {"spatial", "unit_effects", "varying_effects", "sensitivity"}
    is_slow = True
    options: BartOptions

    @classmethod
    def description(cls, options: Any) -> str:
        return f"a sum of {options.trees} Bayesian additive regression trees"

    def __init__(self, design: Design, options: BartOptions, seed: int) -> None:
        super().__init__(design, options, seed)
        self.scale = float(np.ptp(design.outcome))

    @cached_property
    def _binnings(self) -> dict[int, Binning]:
        """By column, for the predictors that vary."""
        predictors = self.design.predictors(self.design.observed)
        return {int(j): Binning(predictors[:, j]) for j in np.flatnonzero(varies(predictors))}

    @cached_property
    def _observed_bins(self) -> np.ndarray:
        return self._binned(self.design.predictors(self.design.observed))

    def _binned(self, predictors: np.ndarray) -> np.ndarray:
        return np.array([binning(predictors[:, j]) for j, binning in self._binnings.items()])

    def _bins(self, state: Exposures, rows: np.ndarray) -> np.ndarray:
        bins, values = self._observed_bins[:, rows], state.stacked()[rows]
        moved = np.flatnonzero((values != self.design.observed.stacked()[rows]).any(axis=0))
        for position, (j, binning) in enumerate(self._binnings.items()):
            if j in moved:
                bins[position] = binning(values[:, j])
        return bins

    def precision_weights(self, predictors: np.ndarray) -> np.ndarray:
        return precision_weights(self.design, predictors, self.options.precision_weights)

    def prepare(self) -> tuple[Data, Prior]:
        """The sampler's input, with the outcome centred and scaled to a range of one."""
        design, predictors = self.design, self.design.predictors(self.design.observed)
        weights = self.precision_weights(predictors)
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

    def _chains(self, data: Data, prior: Prior) -> list[Chain]:
        trees, generators = self.options.trees, chains.generators(self.seed, self.options.chains)
        if self.design.graph is None:
            return [Chain(data, prior, trees, rng) for rng in generators]
        icar = Icar(self.design.graph.edges, data.weights[: data.rows].astype(float))
        spatial_scale = float(data.outcome[: data.rows].std(dtype=float))
        return [SpatialChain(data, prior, trees, rng, icar, spatial_scale) for rng in generators]

    def sample(self) -> Iterator[xr.DataTree]:
        data, prior = self.prepare()
        runs = [_Run(chain) for chain in self._chains(data, prior)]
        for schedule in self.options.schedules():
            steps = [run.extend(schedule) for run in runs]
            chains.run_in_steps(steps, runs[0].chain.sweeps, schedule.iterations)
            yield self._trace(schedule, runs, data.weights[: data.rows])

    def _trace(self, schedule: Schedule, runs: list[_Run], weights: np.ndarray) -> xr.DataTree:
        draws = [list(run.draws.values()) for run in runs]
        scalars = {
            name: (
                (),
                self.scale * np.array([[getattr(d, name) for d in chain] for chain in draws]),
            )
            for name in ("sigma", "sigma_spatial" if self.design.graph else "mean_residual")
        }
        residual, spatial_effect = self.scale * np.mean([run.unit_means for run in runs], axis=0)
        every_draw = [draw for chain in draws for draw in chain]
        # Half precision holds every cut, and a leaf far more finely than the posterior does.
        values = np.concatenate([draw.value for draw in every_draw])
        forests = {
            "predictor": ("node", np.concatenate([draw.predictor for draw in every_draw])),
            "value": ("node", values.astype(np.float16).astype(np.float32)),
            "node_count": ("forest", np.array([len(draw.value) for draw in every_draw])),
        }
        groups = {
            "posterior": chains.posterior_group(schedule, **scalars),
            "units": chains.units_group(residual, spatial_effect, weights),
            "forests": xr.Dataset(forests),
        }
        return xr.DataTree.from_dict(groups)

    def _forests(self, trace: xr.DataTree) -> forest.Forests:
        nodes = (trace["forests"][name].to_numpy() for name in ("predictor", "value", "node_count"))
        return forest.Forests(*nodes)

    def contrast(self, trace: xr.DataTree, contrast: Contrast) -> np.ndarray:
        before, after, rows, shares = contrast
        bins = self._bins(before, rows), self._bins(after, rows)
        draws = self.scale * forest.mean_change(self._forests(trace), *bins, shares, False)
        return draws.reshape(trace["posterior"]["sigma"].shape)

    def unit_changes(self, trace: xr.DataTree, areas: Areas) -> np.ndarray:
        before, after = (
            self._binned(np.hstack([*state, areas.covariates]))
            for state in (areas.before, areas.after)
        )
        shares = np.full(len(areas.covariates), 1 / len(areas.covariates))
        moments = forest.mean_change(self._forests(trace), before, after, shares, True)
        return moments * [[self.scale], [self.scale**2]]
