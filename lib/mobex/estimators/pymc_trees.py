"""BART by pymc-bart: an independent check on mobex's own sampler, and far slower than it."""

from collections.abc import Iterator
from multiprocessing import dummy
from typing import Any
from unittest import mock

import numpy as np
import xarray as xr
from pydantic import PositiveInt

from mobex.estimators import chains
from mobex.estimators.design import Contrast, Design, Exposures
from mobex.estimators.linear import varies
from mobex.estimators.options import SamplerOptions, Schedule
from mobex.estimators.precision import precision_weights
from mobex.estimators.protocols import OutcomeModel
from mobex.estimators.pymc_basis import sample_quietly, thinned

FORESTS = 200


class PymcBartOptions(SamplerOptions):
    # An iteration updates a tenth of the trees.
    default_schedule = Schedule(iterations=2000, burn_in=1000, thin=1)

    trees: PositiveInt = 50


class PymcBart(OutcomeModel):
    """Its trees live in the PyMC model; a trace without them would predict the mean."""

    options_class = PymcBartOptions
    can = frozenset({"draws"})
    is_slow = True
    options: PymcBartOptions

    @classmethod
    def description(cls, options: Any) -> str:
        return f"a sum of {options.trees} Bayesian additive regression trees, in PyMC"

    def __init__(self, design: Design, options: PymcBartOptions, seed: int) -> None:
        super().__init__(design, options, seed)
        observed = design.predictors(design.observed)
        self.varying = varies(observed)
        self.centre, self.spread = (
            observed.mean(axis=0),
            np.where(self.varying, observed.std(axis=0), 1),
        )

    def _predictors(self, state: Exposures) -> np.ndarray:
        return ((self.design.predictors(state) - self.centre) / self.spread)[:, self.varying]

    def sample(self) -> Iterator[xr.DataTree]:
        import pymc as pm
        import pymc_bart

        design, scale = self.design, self.design.outcome.std()
        outcome, predictors = (
            (design.outcome - design.outcome.mean()) / scale,
            self._predictors(design.observed),
        )
        weights = precision_weights(design, predictors, self.options.precision_weights)
        # Its chains mix slowly, so the order of a file's rows would show in the estimate.
        order = design.order
        # pymc-bart would keep its trees in a new process, which runs the user's script again.
        # The chains run in this one, so a plain list will do.
        with pm.Model() as self.pymc_model, mock.patch("pymc_bart.bart.Manager", dummy.Manager):
            inputs = pm.Data("predictors", predictors[order])
            mean = pymc_bart.BART("mean", inputs, outcome[order], m=self.options.trees)
            noise = pm.HalfNormal("sigma", 1) / np.sqrt(weights[order])
            pm.Normal("y", mean, noise, observed=outcome[order])
        schedule = next(self.options.schedules())
        result = sample_quietly(
            self.pymc_model, schedule, self.options.chains, self.seed, var_names=["sigma"]
        )
        residual = scale * (outcome - self._predict(predictors).mean(axis=0))
        groups = {
            "posterior": chains.posterior_group(
                schedule, sigma=((), scale * thinned(result, "sigma", schedule))
            ),
            "units": chains.units_group(residual, np.zeros(len(residual)), weights),
        }
        yield xr.DataTree.from_dict(groups)

    def _predict(self, predictors: np.ndarray) -> np.ndarray:
        """(forests, rows). The forests are picked at random, and the seed picks the same ones."""
        import pymc as pm

        # `pm.draw` always runs the trees, where posterior prediction may hand back fitted values.
        pm.set_data({"predictors": predictors}, model=self.pymc_model)
        return pm.draw(self.pymc_model["mean"], FORESTS, random_seed=self.seed, mode="FAST_COMPILE")

    def contrast(self, trace: xr.DataTree, contrast: Contrast) -> np.ndarray:
        before, after, rows, shares = contrast
        # One call for both states, so that each difference comes from one forest.
        both = self._predict(
            np.vstack([self._predictors(state)[rows] for state in (before, after)])
        )
        change = both[:, len(rows) :] - both[:, : len(rows)]
        return self.design.outcome.std() * (change @ shares)[None]
