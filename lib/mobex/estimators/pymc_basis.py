"""The basis model in PyMC: a check on the Gibbs sampler, and a model that users can edit."""

from __future__ import annotations

import logging
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import xarray as xr

from mobex.base.errors import InputError
from mobex.base.progress import progress_bar
from mobex.estimators import chains
from mobex.estimators.basis.gibbs import Statistics
from mobex.estimators.basis.model import BasisModel, BasisOptions
from mobex.estimators.basis.prior import Prior
from mobex.estimators.design import Design
from mobex.estimators.linear import Regression
from mobex.estimators.options import Schedule
from mobex.estimators.protocols import OutcomeModel

if TYPE_CHECKING:
    import pymc as pm


class Inputs(NamedTuple):
    """What a PyMC model is built from."""

    outcome: np.ndarray  # standardised or, under a likelihood for counts, the events
    columns: np.ndarray  # Z less its regression on the covariates, which eases sampling
    covariates: np.ndarray  # an intercept and uncorrelated combinations of X and tau
    weights: np.ndarray  # each row's error variance is sigma^2 / weight
    exposure: np.ndarray  # which exposure each of beta's coefficients belongs to
    has_away: bool  # whether zeta's columns follow beta's
    shrinkage: bool
    likelihood: str = "normal"
    away_tie: np.ndarray | float = 0.0  # zeta also holds sigma times this times a N(0, 1) variable
    offset: np.ndarray | float = 0.0  # for counts: the log of the events at the overall rate
    prior_scale: float = 1.0  # for counts: what stands in for sigma in the priors


def horseshoe_model(inputs: Inputs) -> pm.Model:
    """The model of `basis`. Copy it, edit it, and pass it on as `mobex.fit(..., model=mine)`.

    Any model will do that names `coefficients`, one for each of the columns, and `sigma`; for
    counts, `theta` in place of `sigma`.
    """
    import pymc as pm

    size = len(inputs.exposure)
    with pm.Model() as model:
        sigma: Any = inputs.prior_scale
        if inputs.likelihood == "normal":
            sigma = pm.Deterministic("sigma", pm.math.exp(pm.Flat("log_sigma")))
        shared = pm.math.sqrt(pm.InverseGamma("shared_variance", 1, 1))
        blocks = [pm.Normal("beta", 0, sigma * shared, shape=size)]
        if inputs.has_away and inputs.shrinkage:
            local = pm.HalfCauchy("lambda", 1, shape=int(inputs.exposure.max()) + 1)
            scale = sigma * pm.HalfCauchy("nu", 1) * local[inputs.exposure]
            tied = sigma * pm.Normal("kappa") * inputs.away_tie
            blocks.append(scale * pm.Normal("zeta_unscaled", shape=size) + tied)
        elif inputs.has_away:
            blocks.append(pm.Flat("zeta", shape=size))
        coefficients = pm.Deterministic("coefficients", pm.math.concatenate(blocks))
        theta = pm.Flat("theta", shape=inputs.covariates.shape[1])
        mean = pm.math.dot(inputs.columns, coefficients) + pm.math.dot(inputs.covariates, theta)
        if inputs.likelihood == "normal":
            pm.Normal("y", mean, sigma / np.sqrt(inputs.weights), observed=inputs.outcome)
        elif inputs.likelihood == "poisson":
            pm.Poisson("y", pm.math.exp(inputs.offset + mean), observed=inputs.outcome)
        else:
            # The SD of the areas' true rates about the model's, relative to it.
            dispersion = pm.HalfNormal("dispersion", sigma)
            events = pm.math.exp(inputs.offset + mean)
            pm.NegativeBinomial("y", mu=events, alpha=dispersion**-2, observed=inputs.outcome)
    return model


class _Stopped(BaseException):
    pass


@contextmanager
def _stoppable() -> Iterator[None]:
    """PyMC catches Ctrl-C and goes on to the next chain, so it is raised under another name."""

    def stop(*_: object) -> None:
        raise _Stopped

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = signal.signal(signal.SIGINT, stop)
    try:
        yield
    except _Stopped:
        raise KeyboardInterrupt from None
    finally:
        signal.signal(signal.SIGINT, usual)


def sample_quietly(
    model: pm.Model, schedule: Schedule, count: int, seed: int, **options: Any
) -> Any:
    """PyMC's result for a schedule, chain after chain; mobex reports the diagnostics itself."""
    import pymc as pm

    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        # NUTS probes far-out values while it tunes, and PyTensor advertises conda.
        with (
            model,
            np.errstate(all="ignore"),
            warnings.catch_warnings(),
            _stoppable(),
            progress_bar(count * schedule.iterations) as bar,
        ):
            warnings.filterwarnings("ignore", "PyTensor could not link")
            return pm.sample(
                draws=schedule.iterations - schedule.burn_in,
                tune=schedule.burn_in,
                chains=count,
                cores=1,
                random_seed=seed,
                progressbar=False,
                callback=lambda **_: bar.update(),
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
    likelihood: Literal["normal", "poisson", "negative_binomial"] = "normal"


class PymcBasis(BasisModel):
    options_class = PymcOptions
    can = OutcomeModel.can | {"unit_effects"}
    is_slow = True
    options: PymcOptions
    required_variables = ("coefficients", "sigma")

    @classmethod
    def create(cls, design: Design, options: Any, seed: int) -> PymcBasis:
        from mobex.estimators.pymc_counts import PymcCounts

        return (cls if options.likelihood == "normal" else PymcCounts)(design, options, seed)

    @classmethod
    def description(cls, options: Any) -> str:
        likelihood = options.likelihood.replace("_", " ")
        return f"{super().description(options)}, with a {likelihood} likelihood, in PyMC"

    @property
    def storable(self) -> bool:
        # No key could tell when a user's function, or anything that it reads, has changed.
        return self.options.model is None

    def adjusted_inputs(self, regression: Regression, outcome: np.ndarray) -> Inputs:
        """`regression` is on the covariates, with the rows' weights."""
        root_weights = regression.root_weights[:, None]
        covariates = regression.orthonormal / root_weights * np.sqrt(len(outcome))
        values = np.column_stack([self.terms.fitted(), self.design.outcome])
        residuals = regression.weighted_residuals(values)
        data = Statistics.of(
            (residuals.T @ residuals)[None], [0], [0], [1], regression.degrees_of_freedom
        )
        tie = Prior.of(self.groups, data, self.options.away_sd).tie[len(self.terms.exposure) :]
        return Inputs(
            outcome=outcome,
            columns=residuals[:, :-1] / root_weights,
            covariates=np.column_stack([np.ones(len(outcome)), covariates]),
            weights=regression.root_weights**2,
            exposure=self.terms.exposure,
            has_away=self.design.has_away,
            shrinkage=self.options.shrinkage,
            likelihood=self.options.likelihood,
            away_tie=tie,
        )

    @cached_property
    def _regression(self) -> Regression:
        design = self.terms.adjusting
        return Regression(design.covariates, self.precision_weights(design, self.terms.fitted()))

    def inputs(self) -> Inputs:
        outcome = self.design.outcome
        return self.adjusted_inputs(self._regression, (outcome - outcome.mean()) / outcome.std())

    def trace_of(self, result: Any, schedule: Schedule) -> dict[str, xr.Dataset]:
        """The `posterior` and `units` groups, in the outcome's own units."""
        coefficients, sigma = (
            self.design.outcome.std() * thinned(result, name, schedule)
            for name in ("coefficients", "sigma")
        )
        left_over = self.design.outcome - self.terms.fitted() @ coefficients.mean(axis=(0, 1))
        root_weights = self._regression.root_weights
        residual = self._regression.weighted_residuals(left_over) / root_weights
        return {
            "posterior": chains.posterior_group(
                schedule, coefficients=(("term",), coefficients), sigma=((), sigma)
            ),
            "units": chains.units_group(residual, np.zeros_like(residual), root_weights**2),
        }

    def sample(self) -> Iterator[xr.DataTree]:
        model = (self.options.model or horseshoe_model)(self.inputs())
        if not set(self.required_variables) <= set(getattr(model, "named_vars", ())):
            first, second = self.required_variables
            raise InputError(f"`model` must return a PyMC model with `{first}` and `{second}`.")
        for schedule in self.options.schedules():
            result = sample_quietly(
                model, schedule, self.options.chains, self.seed, target_accept=0.9
            )
            groups = self.trace_of(result, schedule)
            groups["posterior"] = groups["posterior"].assign_coords(term=self.terms.names())
            groups["posterior"].attrs["diverging"] = float(
                result["sample_stats"]["diverging"].mean()
            )
            yield xr.DataTree.from_dict(groups)
