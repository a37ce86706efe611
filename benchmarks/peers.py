"""The same models in the fastest other software, for benchmarks and for checks of agreement."""

import numpy as np

from mobex import Fit
from mobex.estimators.bart.model import BartModel
from mobex.estimators.basis.model import BasisModel
from mobex.estimators.design import Exposures
from mobex.policies import Policy


class Bartz:
    """bartz, on a mobex fit's predictors, weights and priors."""

    def __init__(self, like: Fit, draws: int, burn_in: int, thin: int = 1, chains: int = 1) -> None:
        import bartz

        assert isinstance(like.model, BartModel)
        self.like, self.chains = like, chains
        data, prior = like.model.prepare()
        self.bart = bartz.Bart(
            self._predictors(like.design.observed),
            like.design.outcome.astype(np.float32),
            error_scale=data.weights[: data.rows] ** -0.5 if data.weighted else None,
            sigma_scale=like.model.scale * prior.sigma_scale**0.5,
            offset=float(like.design.outcome.mean()),
            num_trees=like.model.options.trees,
            n_save=draws,
            n_burn=burn_in,
            n_skip=thin,
            num_chains=None if chains == 1 else chains,
            printevery=None,
        )
        self.sigma()  # JAX returns before it has finished

    def _predictors(self, state: Exposures) -> np.ndarray:
        return self.like.design.predictors(state).T.astype(np.float32)

    def sigma(self) -> np.ndarray:
        return np.asarray(self.bart.get_error_sdev(), float).reshape(self.chains, -1)

    def mean_prediction(self, state: Exposures) -> np.ndarray:
        predictions = self.bart.predict(self._predictors(state), kind="mean_samples")
        return np.asarray(predictions).mean(axis=1, dtype=float).reshape(self.chains, -1)

    def effect(self, policy: Policy) -> np.ndarray:
        contrast = self.like.contrast(policy)
        return self.mean_prediction(contrast.after) - self.mean_prediction(contrast.before)


class Nutpie:
    """The unweighted basis model in PyMC, non-centred, and compiled for nutpie."""

    def __init__(self, like: Fit, policy: Policy) -> None:
        import nutpie
        import pymc as pm

        from mobex.estimators.linear import standardised

        assert isinstance(like.model, BasisModel)
        design, model, contrast = like.design, like.model, like.contrast(policy)
        columns, covariates = model.columns(design.observed), standardised(design.covariates)
        change = (model.columns(contrast.after) - columns).mean(axis=0) * design.outcome.std()
        exposure = model.groups[len(model.groups) // 2 :]
        with pm.Model() as written:
            sigma = pm.math.exp(pm.Flat("log_sigma"))
            shared = pm.math.sqrt(pm.InverseGamma("shared", 1, 1))
            local = pm.HalfCauchy("nu", 1) * pm.HalfCauchy("lambda", 1, shape=exposure.max() + 1)
            beta = pm.Normal("beta", 0, sigma * shared, shape=len(exposure))
            zeta = sigma * local[exposure] * pm.Normal("zeta", shape=len(exposure))
            coefficients = pm.math.concatenate([beta, zeta])
            theta = pm.Flat("theta", shape=covariates.shape[1])
            mean = pm.Flat("intercept") + covariates @ theta + columns @ coefficients
            pm.Normal("y", mean, sigma, observed=standardised(design.outcome[:, None])[:, 0])
            pm.Deterministic("omega", change @ coefficients)
        self.compiled = nutpie.compile_pymc_model(written)

    def sample(self) -> np.ndarray:
        """Draws of omega from nutpie's default run, with two chains on one core."""
        import nutpie

        trace = nutpie.sample(self.compiled, chains=2, cores=1, seed=1, progress_bar=False)
        return trace["posterior"]["omega"].to_numpy()
