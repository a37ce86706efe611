"""The two kinds of estimator. A new one subclasses either, and joins the registry."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import xarray as xr

from mobex.errors import InputError
from mobex.estimators.design import Contrast, Design
from mobex.estimators.options import Options


class Estimator(ABC):
    """Set up on one design. Construction is cheap and fits nothing."""

    options_class: ClassVar[type[Options]]
    supports_spatial: ClassVar[bool] = True

    @abstractmethod
    def __init__(self, design: Design, options: Options, seed: int) -> None: ...

    @classmethod
    def create(cls, design: Design, options: Options, seed: int) -> "Estimator":
        """An estimator may hand some options over to a subclass."""
        return cls(design, options, seed)

    @abstractmethod
    def column_count(self) -> int:
        """How many coefficients the data must support."""


class OutcomeModel(Estimator):
    """Models E(Y | W, G, X, tau), and so gives draws of any contrast."""

    # False when `contrast` needs more than the trace, and picks its draws in no order.
    reloadable: ClassVar[bool] = True

    @property
    def storable(self) -> bool:
        """Whether a stored trace can stand in for sampling."""
        return self.reloadable

    @abstractmethod
    def sample(self) -> Iterator[xr.DataTree]:
        """Yield a trace for each of its schedules, until the caller has had enough.

        A trace has a `posterior` group with `sigma`, and a `units` group from `units_group`.
        """

    @abstractmethod
    def contrast(self, trace: xr.DataTree, contrast: Contrast) -> np.ndarray:
        """Draws of the contrast in the outcome's units, (chains, draws)."""

    def unit_changes(self, trace: xr.DataTree, contrast: Contrast) -> np.ndarray:
        """The posterior means of each row's own contrast and of its square, (2, rows)."""
        raise InputError("This estimator gives no effect for single areas.")

    def ratio(self, trace: xr.DataTree, contrast: Contrast) -> np.ndarray:
        """Draws of the mean outcome after over that before."""
        raise InputError("Rate ratios come from `pymc` with a `likelihood` for counts.")


class Weighted(NamedTuple):
    """A weighting estimate. Its variance is the sum of the squared `influence` values."""

    estimate: float
    influence: np.ndarray  # one for each independent unit or block
    warning: str = ""
    freedom: float = np.inf  # of the t distribution for its interval


@dataclass(frozen=True)
class Weights:
    """Weights of mean one under which the observed units resemble the shifted ones."""

    values: np.ndarray
    features: str

    @property
    def effective_size(self) -> float:
        return float(self.values.sum() ** 2 / (self.values**2).sum())


class WeightingEstimator(Estimator):
    """Reweights the observed outcomes, anew for each policy."""

    @abstractmethod
    def weights(self, contrast: Contrast) -> Weights:
        """The weights that lead from the observed state to `contrast.after`."""

    @abstractmethod
    def contrast(self, contrast: Contrast) -> Weighted: ...
