"""The same models in the fastest other software, for benchmarks and for checks of agreement."""

import numpy as np

from mobex import CrossSection, Fit
from mobex.core.policies import Policy
from mobex.estimators.bart.model import BartModel
from mobex.estimators.design import Exposures
from mobex.estimators.pymc_basis import PymcBasis, horseshoe_model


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
    """The `pymc` estimator's model, unweighted, compiled for nutpie."""

    def __init__(self, data: CrossSection, policy: Policy) -> None:
        import nutpie

        like = Fit(data, "pymc", precision_weights=False)
        assert isinstance(like.model, PymcBasis)
        self.change = like.model.terms.change(like.contrast(policy)) * like.design.outcome.std()
        self.compiled = nutpie.compile_pymc_model(horseshoe_model(like.model.inputs()))

    def sample(self) -> np.ndarray:
        """Draws of omega from nutpie's default run, with two chains on one core."""
        import nutpie

        trace = nutpie.sample(self.compiled, chains=2, cores=1, seed=1, progress_bar=False)
        return trace["posterior"]["coefficients"].to_numpy() @ self.change
