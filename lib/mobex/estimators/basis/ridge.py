"""A fitted basis model with its penalties held fixed, which makes it linear in the outcome."""

import numpy as np
import xarray as xr

from mobex.estimators.basis.adjustment import Adjustment
from mobex.estimators.basis.errors import Setting, errors_of
from mobex.estimators.basis.model import BasisModel
from mobex.estimators.design import Contrast


class Ridge:
    """Penalties, precision weights and the spatial variance stay at their typical fitted values."""

    def __init__(self, model: BasisModel, trace: xr.DataTree) -> None:
        self.design, self.terms = model.design, model.terms
        self.penalty = trace["typical"]["penalty"].to_numpy()
        self._setting = Setting(*(int(trace["typical"].attrs[name]) for name in Setting._fields))
        self._errors = errors_of(model.design, trace["units"]["weight"].to_numpy())

    def adjustment(self, covariates: np.ndarray) -> Adjustment:
        return self._errors.adjustment(covariates, self._setting)

    def solve(self, adjustment: Adjustment, columns: np.ndarray, change: np.ndarray) -> np.ndarray:
        """Weights a such that a'Y is the estimate. Columns beyond Z's are not penalised."""
        extra = (0, columns.shape[1] - len(self.penalty))
        adjusted = adjustment(columns)
        gram = columns.T @ adjusted + np.diag(np.pad(self.penalty, extra))
        return adjusted @ np.linalg.lstsq(gram, np.pad(change, extra))[0]

    def outcome_weights(
        self, contrast: Contrast, covariates: np.ndarray | None = None
    ) -> np.ndarray:
        """`solve` for the fit's own data, or with other covariates."""
        adjustment = self.adjustment(self.design.covariates if covariates is None else covariates)
        return self.solve(adjustment, self.terms.fitted(), self.terms.change(contrast))
