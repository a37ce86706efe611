"""Inverse probability weighting on the augmented data (appendix F).

Each unit appears twice, as observed and as shifted. The odds of "shifted" at the observed copy
weight its outcome, and the effect is the weighted mean outcome less the plain one.
"""

from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from mobex.base.errors import UnsupportedShiftError
from mobex.estimators.balancing import balance, logistic_odds
from mobex.estimators.design import Contrast, Design, Exposures, compact_blocks
from mobex.estimators.expected_exposure import expected_exposure
from mobex.estimators.linear import Regression, standardised, varies
from mobex.estimators.options import Options
from mobex.estimators.protocols import Weighted, WeightingEstimator, Weights
from mobex.estimators.spatial_weighting import SpatialOutcome
from mobex.estimators.splines import COVARIATE_KNOTS, Basis, expand

LEAST_EFFECTIVE_SHARE = 0.1
SPATIAL_BLOCKS = 20
RESAMPLES = 200


class IpwOptions(Options):
    degree: int | None = Field(default=None, ge=1, le=6)
    weights: Literal["entropy", "logistic"] = "entropy"
    spatial_model: Literal["distance", "blocks"] = "distance"

    @property
    def in_blocks(self) -> bool:
        """The paper's logistic weights do not balance, and so keep to intervals from blocks."""
        return self.spatial_model == "blocks" or self.weights == "logistic"

    @property
    def adjusts_flexibly(self) -> bool:
        """With a propensity score, which the paper's forms lack."""
        return self.degree is None and not self.in_blocks


class Features(NamedTuple):
    kind: str
    observed: np.ndarray
    targets: list[np.ndarray]  # in the states before and after

    def rows(self, chosen: np.ndarray) -> Features:
        return Features(self.kind, self.observed[chosen], [state[chosen] for state in self.targets])


class Ipw(WeightingEstimator):
    options_class = IpwOptions
    can = WeightingEstimator.can | {"spatial"}
    options: IpwOptions

    @classmethod
    def description(cls, options: Any) -> str:
        ways = {"entropy": "entropy balancing", "logistic": "logistic regression"}
        return f"weighting by {ways[options.weights]}"

    def __init__(self, design: Design, options: IpwOptions, seed: int) -> None:
        super().__init__(design, options, seed)
        home = design.observed.home
        self.covariates = design.covariates[:, varies(design.covariates)]
        self.bases = {
            "flexible": (
                [Basis(column, options.degree) for column in home.T],
                [Basis(column, knots=COVARIATE_KNOTS) for column in self.covariates.T],
            ),
            "linear": (
                [Basis(column, degree=1) for column in home.T],
                [Basis(column, degree=1) for column in self.covariates.T],
            ),
        }
        self._covariate_features = cache(self._of_covariates)

    @cached_property
    def score(self) -> np.ndarray:
        """The propensity score, as one column or none."""
        wanted = self.options.adjusts_flexibly
        return expected_exposure(self.design) if wanted else self.covariates[:, :0]

    def _of_covariates(self, kind: str) -> np.ndarray:
        columns = expand(self.bases[kind][1], self.covariates)
        return np.hstack([columns, standardised(self.score)]) if kind == "flexible" else columns

    def column_count(self) -> int:
        exposures, covariates = (sum(basis.size for basis in own) for own in self.bases["flexible"])
        return 1 + exposures * (1 + self.design.has_away) + covariates

    def _features(self, kind: str, state: Exposures, rows: np.ndarray) -> np.ndarray:
        exposures = [expand(self.bases[kind][0], values[rows]) for values in state]
        return np.hstack([*exposures, self._covariate_features(kind)[rows]])

    def _weigh(self, features: Features, shares: np.ndarray) -> list[np.ndarray] | None:
        """The weights for the states before and after, or None if either has none."""
        weights = []
        for target in features.targets:
            found: np.ndarray | None
            if np.array_equal(target, features.observed):
                found = np.ones(len(shares))
            elif self.options.weights == "logistic":
                found = logistic_odds(features.observed, target, shares)
            elif (found := balance(features.observed, shares @ target, shares)) is None:
                return None
            weights.append(found)
        return weights

    def _balance(self, contrast: Contrast) -> tuple[Features, list[np.ndarray]]:
        """With flexible features if they can be balanced, and otherwise with linear ones."""
        before, after, rows, shares = contrast
        for kind in self.bases:
            observed, *targets = (
                self._features(kind, state, rows) for state in (self.design.observed, before, after)
            )
            features = Features(kind, observed, targets)
            if len(rows) > observed.shape[1] + 1 and (weights := self._weigh(features, shares)):
                return features, weights
        raise UnsupportedShiftError(
            f"The shift is too large for these {len(rows):,} areas: no weights make the observed "
            "ones resemble the shifted ones."
        )

    def weights(self, contrast: Contrast) -> Weights:
        features, (_, after) = self._balance(contrast)
        return Weights(after, features.kind)

    @cached_property
    def _spatial(self) -> SpatialOutcome | None:
        if self.design.graph is None or self.options.in_blocks:
            return None
        return SpatialOutcome(self.design, self.options.degree)

    @property
    def outcome(self) -> np.ndarray:
        """What is weighted."""
        return self._spatial.without_spatial_effects if self._spatial else self.design.outcome

    def _of_all_units(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.bincount(rows, values, len(self.design.outcome))

    def _blocks(self, rows: np.ndarray) -> np.ndarray:
        """What counts as independent: each unit or, in a spatial fit, compact blocks of them."""
        if self.design.graph is None:
            return np.argsort(np.argsort(self.design.rank[rows]))
        coordinates = self.design.graph.coordinates[rows]
        if not np.ptp(coordinates, axis=0).any():
            raise UnsupportedShiftError("These areas lie in one place, so they give no interval.")
        return compact_blocks(coordinates, self.design.rank[rows], SPATIAL_BLOCKS)

    def _bootstrap(self, features: Features, contrast: Contrast, blocks: np.ndarray) -> np.ndarray:
        """Deviations whose squares sum to the variance. A unit's two copies stay together."""
        rng, count = np.random.default_rng(self.seed), blocks.max() + 1
        outcome, estimates = self.design.outcome[contrast.rows], np.empty(RESAMPLES)
        for resample in range(RESAMPLES):
            shares = contrast.shares * rng.multinomial(count, np.full(count, 1 / count))[blocks]
            shares /= shares.sum()
            weights = self._weigh(features, shares)
            assert weights is not None
            estimates[resample] = shares * (weights[1] - weights[0]) @ outcome
        return (estimates - estimates.mean()) / np.sqrt(RESAMPLES - 1)

    def contrast(self, contrast: Contrast) -> Weighted:
        features, (before, after) = self._balance(contrast)
        outcome, tilt = self.outcome[contrast.rows], contrast.shares * (after - before)
        estimate = float(tilt @ (outcome - outcome.mean()))
        if self._spatial:
            sd = self._spatial.sd(self._of_all_units(tilt, contrast.rows))
            return self._weighted(estimate, np.array([sd]), features, [before, after])
        blocks = self._blocks(contrast.rows)
        regression = Regression(features.observed, contrast.shares)
        if self.options.weights == "logistic":
            influence = self._bootstrap(features, contrast, blocks)
        elif self.design.graph is not None:
            influence = np.bincount(blocks, tilt * regression.held_out_residuals(outcome, blocks))
        else:
            influence = tilt * regression.adjusted_residuals(outcome)
        return self._weighted(estimate, influence, features, [before, after], blocks)

    def _weighted(
        self,
        estimate: float,
        influence: np.ndarray,
        features: Features,
        weights: list[np.ndarray],
        blocks: np.ndarray | None = None,
    ) -> Weighted:
        caveats: dict[str, dict[str, float]] = {}
        if features.kind == "linear":
            caveats["linear_balance"] = {}
        effective = min(Weights(w, features.kind).effective_size for w in weights)
        if effective < LEAST_EFFECTIVE_SHARE * len(features.observed):
            caveats["few_weighted_areas"] = {"areas": effective}
        # A map shows few broad patterns, so a model of them knows its variance as 20 blocks would.
        independent = SPATIAL_BLOCKS if blocks is None else blocks.max() + 1
        degrees_of_freedom = np.inf if self.design.graph is None else independent - 1
        return Weighted(estimate, influence, degrees_of_freedom, caveats)
