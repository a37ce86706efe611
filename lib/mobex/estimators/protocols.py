"""The two kinds of estimator. A new one subclasses either, and joins the registry."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

import numpy as np
import xarray as xr

from mobex.base.errors import InputError
from mobex.estimators.design import Areas, Contrast, Design
from mobex.estimators.options import Options

# A fit needs this many more rows than it has coefficients.
SPARE_ROWS = 10
# What an estimator may state that it `can` do. Notebooks ask for these, and never for a name.
ABILITIES = {
    "spatial": "allows for neighbours being alike, given `design.graph`",
    "draws": "gives posterior draws of any contrast",
    "weights": "gives balancing weights",
    "reuse": "answers a new question without being fitted again",
    "unit_effects": "gives each area's own effect",
    "varying_effects": "lets the effect differ with the covariates",
    "sensitivity": "has the normal errors that the analysis of confounding assumes",
    "changes": "fits the changes since `design.earlier`",
    "region_effects": "gives each of `design.levels` an intercept",
    "panel": "fits one `design.comparison` of all the `design.years`",
}


class Estimator:
    """Set up on one design. Construction is cheap and fits nothing."""

    options_class: ClassVar[type[Options]] = Options
    can: ClassVar[frozenset[str]] = frozenset()
    is_slow: ClassVar[bool] = False  # a batch run starts these first
    slope_step: ClassVar[float] = 0.05  # in SDs. A smooth curve allows less; trees move in steps.

    def __init__(self, design: Design, options: Options, seed: int) -> None:
        self.design, self.options, self.seed = design, options, seed

    @classmethod
    def create(cls, design: Design, options: Options, seed: int) -> Estimator:
        """An estimator may hand some options over to a subclass."""
        return cls(design, options, seed)

    @classmethod
    def description(cls, options: Any) -> str:
        """How a methods section would name it; without one, it goes by its own name."""
        return ""

    def column_count(self) -> int:
        """How many coefficients the data must support."""
        return 1 + len(self.design.predictor_names())


class OutcomeModel(Estimator, ABC):
    """Models E(Y | W, G, X, tau), and so gives draws of any contrast."""

    # Without "reuse", `contrast` may need more than the trace, and pick its draws in no order.
    can = frozenset({"draws", "reuse"})
    gives_ratios = False

    @property
    def storable(self) -> bool:
        """Whether a stored trace can stand in for sampling."""
        return "reuse" in self.can

    @abstractmethod
    def sample(self) -> Iterator[xr.DataTree]:
        """Yield a trace for each of its schedules, until the caller has had enough.

        A trace has a `posterior` group with `sigma`. "spatial" and "sensitivity" also need a
        `units` group, from `units_group`.
        """

    @abstractmethod
    def contrast(self, trace: xr.DataTree, contrast: Contrast) -> np.ndarray:
        """Draws of the contrast in the outcome's units, (chains, draws)."""

    def unit_changes(self, trace: xr.DataTree, areas: Areas) -> np.ndarray:
        """The posterior means of each area's own contrast and of its square, (2, areas)."""
        raise InputError("This estimator gives no effect for single areas.")

    def group_departures(
        self, trace: xr.DataTree, labels: np.ndarray
    ) -> Callable[[Contrast], np.ndarray] | None:
        """Given a contrast over all units, what each group's own slopes add: (groups, draws)."""
        return None

    def ratio(self, trace: xr.DataTree, contrast: Contrast) -> np.ndarray:
        """Draws of the mean outcome after over that before, from a model that `gives_ratios`."""
        raise NotImplementedError


class Weighted(NamedTuple):
    """A weighting estimate. Its variance is the sum of the squared `influence` values."""

    estimate: float
    influence: np.ndarray  # one for each independent unit or block
    degrees_of_freedom: float = np.inf  # of the t distribution for its interval
    caveats: Mapping[str, Mapping[str, float]] = MappingProxyType({})  # the details, by code


@dataclass(frozen=True, eq=False)
class Weights:
    """Weights of mean one under which the observed units resemble the shifted ones."""

    values: np.ndarray
    features: str

    @property
    def effective_size(self) -> float:
        return float(self.values.sum() ** 2 / (self.values**2).sum())


class WeightingEstimator(Estimator, ABC):
    """Reweights the observed outcomes, anew for each policy."""

    can = frozenset({"weights", "reuse"})

    @abstractmethod
    def weights(self, contrast: Contrast) -> Weights:
        """The weights that lead from the observed state to `contrast.after`."""

    @abstractmethod
    def contrast(self, contrast: Contrast) -> Weighted: ...
