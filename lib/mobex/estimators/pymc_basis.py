"""The basis model in PyMC: a check on the Gibbs sampler, and a model that users can edit."""

import logging
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr

from mobex.convergence import arviz
from mobex.errors import InputError
from mobex.estimators import chains
from mobex.estimators.basis.model import BasisModel, BasisOptions
from mobex.estimators.linear import Regression
from mobex.estimators.options import Schedule

if TYPE_CHECKING:
    import pymc as pm


class Inputs(NamedTuple):
    """What a PyMC model is built from."""

    outcome: np.ndarray  # standardised
    columns: np.ndarray  # Z less its regression on the covariates, which eases sampling
    covariates: np.ndarray  # an intercept and uncorrelated combinations of X and tau
    weights: np.ndarray  # each row's error variance is sigma^2 / weight
    exposure: np.ndarray  # which exposure each of beta's coefficients belongs to
    has_away: bool  # whether zeta's columns follow beta's
    shrinkage: bool


def horseshoe_model(inputs: Inputs) -> "pm.Model":
    """The model of `basis`. Copy it, edit it, and pass it on as `mobex.fit(..., model=mine)`.

    Any model will do that names `coefficients`, one for each of the columns, and `sigma`.
    """
    import pymc as pm

    size = len(inputs.exposure)
    with pm.Model() as model:
        sigma = pm.Deterministic("sigma", pm.math.exp(pm.Flat("log_sigma")))
        shared = pm.math.sqrt(pm.InverseGamma("shared_variance", 1, 1))
        blocks = [pm.Normal("beta", 0, sigma * shared, shape=size)]
        if inputs.has_away and inputs.shrinkage:
            local = pm.HalfCauchy("lambda", 1, shape=int(inputs.exposure.max()) + 1)
            scale = sigma * pm.HalfCauchy("nu", 1) * local[inputs.exposure]
            blocks.append(scale * pm.Normal("zeta_unscaled", shape=size))
        elif inputs.has_away:
            blocks.append(pm.Flat("zeta", shape=size))
        coefficients = pm.Deterministic("coefficients", pm.math.concatenate(blocks))
        theta = pm.Flat("theta", shape=inputs.covariates.shape[1])
        mean = pm.math.dot(inputs.columns, coefficients) + pm.math.dot(inputs.covariates, theta)
        pm.Normal("y", mean, sigma / np.sqrt(inputs.weights), observed=inputs.outcome)
    return model


def sample_quietly(
    model: "pm.Model", schedule: Schedule, count: int, seed: int, **options: Any
) -> Any:
    """PyMC's result for a schedule, chain after chain; mobex reports the diagnostics itself."""
    arviz()
    import pymc as pm

    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        # NUTS probes far-out values while it tunes, and PyTensor advertises conda.
        with model, np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "PyTensor could not link")
            return pm.sample(
                draws=schedule.iterations - schedule.burn_in,
                tune=schedule.burn_in,
                chains=count,
                cores=1,
                random_seed=seed,
                progressbar=False,
                compute_convergence_checks=False,
                **options,
            )
    finally:
        logger.setLevel(level)


def thinned(result: Any, name: str, schedule: Schedule) -> np.ndarray:
    return result["posterior"][name].to_numpy()[:, np.array(schedule.kept) - schedule.burn_in - 1]


class PymcOptions(BasisOptions):
    default_schedule = Schedule(iterations=1700, burn_in=700, thin=1)

    model: Callable[[Inputs], Any] | None = None


class PymcBasis(BasisModel):
    options_class = PymcOptions
    supports_spatial = False
    options: PymcOptions

    @property
    def storable(self) -> bool:
        # No key could tell when a user's function, or anything that it reads, has changed.
        return self.options.model is None

    def inputs(self) -> Inputs:
        design, columns = self.design, self.terms.fitted()
        weights = self.precision_weights(columns)
        regression = Regression(design.covariates, weights)
        root_weights = regression.root_weights[:, None]
        covariates = regression.orthonormal / root_weights * np.sqrt(len(weights))
        return Inputs(
            outcome=(design.outcome - design.outcome.mean()) / design.outcome.std(),
            columns=regression.weighted_residuals(columns) / root_weights,
            covariates=np.column_stack([np.ones(len(weights)), covariates]),
            weights=weights,
            exposure=self.terms.exposure,
            has_away=design.has_away,
            shrinkage=self.options.shrinkage,
        )

    def sample(self) -> Iterator[xr.DataTree]:
        arviz()
        inputs, scale = self.inputs(), self.design.outcome.std()
        model = (self.options.model or horseshoe_model)(inputs)
        if not {"coefficients", "sigma"} <= set(getattr(model, "named_vars", ())):
            raise InputError("`model` must return a PyMC model with `coefficients` and `sigma`.")
        for schedule in self.options.schedules():
            result = sample_quietly(
                model, schedule, self.options.chains, self.seed, target_accept=0.9
            )
            coefficients, sigma = (
                thinned(result, name, schedule) for name in ("coefficients", "sigma")
            )
            posterior = chains.posterior_group(
                schedule, coefficients=(("term",), scale * coefficients), sigma=((), scale * sigma)
            )
            posterior.attrs["diverging"] = float(result["sample_stats"]["diverging"].mean())
            left_over = inputs.outcome - inputs.columns @ coefficients.mean(axis=(0, 1))
            regression = Regression(self.design.covariates, inputs.weights)
            residual = scale * regression.weighted_residuals(left_over) / regression.root_weights
            groups = {
                "posterior": posterior.assign_coords(term=self.terms.names()),
                "units": chains.units_group(residual, np.zeros(len(residual)), inputs.weights),
            }
            yield xr.DataTree.from_dict(groups)
