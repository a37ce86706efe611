"""Inverse probability weighting on the augmented data (appendix F).

Each unit appears twice, as observed and as shifted. The odds of "shifted" at the observed copy
weight its outcome, and the effect is the weighted mean outcome less the plain one.
"""

import numpy as np
from pydantic import Field

from mobex.errors import UnsupportedShiftError
from mobex.estimators.balancing import balance
from mobex.estimators.design import Contrast, Design, Exposures
from mobex.estimators.linear import Regression, varies
from mobex.estimators.options import Options
from mobex.estimators.protocols import Weighted, WeightingEstimator, Weights
from mobex.estimators.splines import COVARIATE_KNOTS, Basis, expand

LEAST_EFFECTIVE_SHARE = 0.1


class IpwOptions(Options):
    degree: int | None = Field(default=None, ge=1, le=6)


class Ipw(WeightingEstimator):
    options_class = IpwOptions

    def __init__(self, design: Design, options: IpwOptions) -> None:
        self.design = design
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

    def column_count(self) -> int:
        return 1 + self._features("flexible", self.design.observed, np.arange(1)).shape[1]

    def _features(self, kind: str, state: Exposures, rows: np.ndarray) -> np.ndarray:
        exposure_bases, covariate_bases = self.bases[kind]
        exposures = [expand(exposure_bases, values[rows]) for values in state]
        return np.hstack([*exposures, expand(covariate_bases, self.covariates[rows])])

    def _balance(self, contrast: Contrast) -> tuple[str, np.ndarray, list[np.ndarray]]:
        """The kind of features, their observed values, and the weights for before and after."""
        before, after, rows, shares = contrast
        for kind in self.bases:
            observed = self._features(kind, self.design.observed, rows)
            if len(rows) <= observed.shape[1] + 1:
                continue
            weights = []
            for state in (before, after):
                if np.array_equal(state.stacked()[rows], self.design.observed.stacked()[rows]):
                    weights.append(np.ones(len(rows)))
                    continue
                found = balance(observed, shares @ self._features(kind, state, rows), shares)
                if found is None:
                    break
                weights.append(found)
            else:
                return kind, observed, weights
        raise UnsupportedShiftError(
            f"The shift is too large for these {len(rows):,} areas: no weights make the observed "
            "ones resemble the shifted ones."
        )

    def weights(self, contrast: Contrast) -> Weights:
        kind, _, (_, after) = self._balance(contrast)
        return Weights(after, kind)

    def contrast(self, contrast: Contrast) -> Weighted:
        kind, features, (before, after) = self._balance(contrast)
        outcome = self.design.outcome[contrast.rows]
        tilt = contrast.shares * (after - before)
        residuals = Regression(features, contrast.shares).adjusted_residuals(outcome)
        warnings = []
        if kind == "linear":
            warnings.append("only linear features could be balanced")
        effective = min(Weights(values, kind).effective_size for values in (before, after))
        if effective < LEAST_EFFECTIVE_SHARE * len(outcome):
            warnings.append(f"the weights rest on about {effective:.0f} areas")
        estimate = float(tilt @ (outcome - outcome.mean()))
        return Weighted(estimate, tilt * residuals, "; ".join(warnings))
