"""Policies: each turns the exposure of every place (W) into a change (dW); section 2.3."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd

from mobex.base.errors import InputError, NoChangeError, examples, unknown
from mobex.base.ids import among, spelled_like

# One number for all the policy's exposures, or one for each of some.
Amounts = float | Mapping[str, float]


@dataclass(frozen=True, kw_only=True)
class Policy(ABC):
    """`exposures` limits what a single number applies to, and `where` the places, by id.

    No cut goes below the `floor`, a background level; a place that is lower already stays so.
    """

    exposures: Collection[str] | None = None
    where: Collection[object] | None = None
    floor: Amounts | None = None
    name: str = ""

    @abstractmethod
    def _wanted(self, exposure: pd.DataFrame, sd: pd.Series) -> np.ndarray:
        """dW if the policy acted everywhere, with no floor."""

    def __post_init__(self) -> None:
        for key, value in {"exposures": self.exposures, "where": self.where}.items():
            if value is not None and (isinstance(value, str) or len(value) == 0):
                raise InputError(f"`{key}` must be a list of at least one name, not {value!r}.")
        if self.floor is not None and self.floor != -np.inf:
            _check_amounts("floor", self.floor)

    def _each(self, amounts: Amounts, names: pd.Index, otherwise: float) -> np.ndarray:
        """A number for every exposure."""
        if isinstance(amounts, int | float | Real):
            amounts = dict.fromkeys(self.exposures or names, float(amounts))
        for name in dict(amounts):
            if name not in names:
                raise InputError(f"{self._title}: " + unknown("exposure", name, names))
        return np.array([amounts.get(name, otherwise) for name in names], float)

    @property
    def _title(self) -> str:
        return f"The policy {self.name!r}"

    @property
    def is_probe(self) -> bool:
        """Whether it only measures a slope, and is not something that anyone would do."""
        return self.floor == -np.inf

    @property
    def _is_null(self) -> bool:
        """Whether it is meant to change nothing: a shift of zero checks that the effect is zero."""
        return False

    def _known(self, ids: pd.Series, places: pd.Index) -> pd.Series:
        ids = spelled_like(ids, places)
        if len(absent := ids[~among(ids, places)]):
            raise InputError(
                f"{self._title} names {len(absent)} places that have no exposure: "
                f"{examples(absent)}. Ids look like {places[0]!r}."
            )
        return ids

    def reaches(self, places: pd.Index) -> np.ndarray:
        """Which places lie in the targeted area."""
        if self.where is None:
            return np.ones(len(places), bool)
        return among(places, self._known(pd.Series(list(self.where)), places))

    def _unbounded(self, exposure: pd.DataFrame, sd: pd.Series) -> np.ndarray:
        return self._wanted(exposure, sd) * self.reaches(exposure.index)[:, None]

    def change(self, exposure: pd.DataFrame, sd: pd.Series) -> np.ndarray:
        """dW, shaped like `exposure` (places, exposures); `sd` is W's SD in the fitted units."""
        values, change = exposure.to_numpy(), self._unbounded(exposure, sd)
        floor = self._each({} if self.floor is None else self.floor, exposure.columns, np.nan)
        change = np.where(np.isnan(floor), change, np.maximum(change, (floor - values).clip(max=0)))
        # An exposure that has negative values already is no concentration.
        negative = (values + change < 0) & (values >= 0).all(axis=0) & np.isnan(floor)
        for column in np.flatnonzero(negative.any(axis=0))[:1]:
            places = exposure.index[negative[:, column]]
            raise InputError(
                f"{self._title} would make {exposure.columns[column]} negative in {len(places):,} "
                f"places ({examples(places, 3)}). Cut less, or give it a `floor`, such as 0."
            )
        if not change.any() and not self._is_null:
            reached = exposure[self.reaches(exposure.index)]
            levels = (f"{name} is {v.min():.3g} to {v.max():.3g}" for name, v in reached.items())
            raise NoChangeError(
                f"{self._title} changes nothing. Where it acts, {examples(levels)}."
            )
        return change

    def piles_up(self, exposure: pd.DataFrame, sd: pd.Series) -> bool:
        """Whether it brings different places to one level, which leaves no density to weight by."""
        return self.floor is not None and bool(
            (self.change(exposure, sd) != self._unbounded(exposure, sd)).any()
        )


def _check_amounts(key: str, amounts: object, exposures: Collection[str] | None = None) -> None:
    by_name = hasattr(amounts, "items")
    if by_name and exposures is not None:
        raise InputError(f"`{key}` names its own exposures; `exposures` goes with a single number.")
    values = list(dict(amounts).values()) if by_name else [amounts]  # type: ignore[call-overload]
    if not all(isinstance(value, Real) and math.isfinite(value) for value in values):
        raise InputError(f"`{key}` must hold a finite number, not {examples(values)}.")


@dataclass(frozen=True, kw_only=True)
class Shift(Policy):
    """Add a fixed amount to some exposures: `sd` standard deviations, or `by` their own units."""

    sd: float | None = None
    by: Mapping[str, float] | None = None
    name: str = "shift"

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.sd is None) == (self.by is None):
            raise InputError("Shift takes either `sd` or `by`, such as Shift(sd=0.05).")
        if self.by is None:
            _check_amounts("sd", self.sd)
        elif not hasattr(self.by, "items"):
            raise InputError("`by` maps exposures to amounts, such as by={'so4': -0.5}.")
        else:
            _check_amounts("by", self.by, self.exposures)

    @property
    def is_probe(self) -> bool:
        return self.sd is not None or super().is_probe

    @property
    def _is_null(self) -> bool:
        return not any([self.sd] if self.by is None else dict(self.by).values())

    def amounts(self, sd: pd.Series) -> pd.Series:
        """The shift of each exposure, in its own units."""
        if self.by is None:
            return sd * self._each(self.sd or 0.0, sd.index, 0.0)
        return pd.Series(self._each(dict(self.by), sd.index, 0.0), sd.index)

    def _wanted(self, exposure: pd.DataFrame, sd: pd.Series) -> np.ndarray:
        return self.amounts(sd).to_numpy()[None]


@dataclass(frozen=True, kw_only=True)
class Scale(Policy):
    """Multiply some exposures: `by={"so4": 0.9}` cuts sulphate by a tenth."""

    by: Amounts
    name: str = "scale"

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_amounts("by", self.by, self.exposures)

    def _wanted(self, exposure: pd.DataFrame, sd: pd.Series) -> np.ndarray:
        return exposure.to_numpy() * (self._each(self.by, exposure.columns, 1.0) - 1)

    def piles_up(self, exposure: pd.DataFrame, sd: pd.Series) -> bool:
        return not self._each(self.by, exposure.columns, 1.0).all() or super().piles_up(
            exposure, sd
        )


@dataclass(frozen=True, kw_only=True)
class Cap(Policy):
    """A standard: wherever an exposure is above `at`, bring it down to that."""

    at: Amounts
    name: str = "cap"

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_amounts("at", self.at, self.exposures)

    def _wanted(self, exposure: pd.DataFrame, sd: pd.Series) -> np.ndarray:
        return (self._each(self.at, exposure.columns, np.inf) - exposure.to_numpy()).clip(max=0)

    def piles_up(self, exposure: pd.DataFrame, sd: pd.Series) -> bool:
        return True


@dataclass(frozen=True, kw_only=True, eq=False)
class Changes(Policy):
    """Each place's own change, as an air quality model gives it.

    `by` is indexed by id, with a column for each exposure that changes. Other places stay.
    """

    by: pd.DataFrame
    name: str = "changes"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.by, pd.DataFrame) or self.by.empty:
            raise InputError(
                "`by` must be a frame, indexed by id, with a column for each exposure."
            )

    def _wanted(self, exposure: pd.DataFrame, sd: pd.Series) -> np.ndarray:
        self._each(dict.fromkeys(self.by.columns, 0.0), exposure.columns, 0.0)
        ids = self._known(self.by.index.to_series(), exposure.index)
        changes = self.by.apply(pd.to_numeric, errors="coerce").astype(float).set_axis(ids)
        problems = {
            "missing changes, or ones that are not numbers; write 0 for none": ~np.isfinite(
                changes.to_numpy()
            ).all(axis=1),
            "a place is listed twice": changes.index.duplicated(),
        }
        for problem, bad in problems.items():
            if bad.any():
                raise InputError(f"{self._title}: {problem}: {examples(changes.index[bad])}.")
        return changes.reindex(exposure.index, columns=exposure.columns, fill_value=0.0).to_numpy()


@dataclass(frozen=True, kw_only=True)
class Slope:
    """The derivative at the observed exposures, times some amounts. It moves no area.

    `per` gives amounts in the exposures' own units, or is "iqr" for each one's interquartile range.
    """

    per: Mapping[str, float] | Literal["iqr"]
    name: str = "slope"

    def __post_init__(self) -> None:
        if hasattr(self.per, "items"):
            _check_amounts("per", self.per)
        elif self.per != "iqr":
            raise InputError(f"`per` is 'iqr' or amounts such as {{'pm25': 10}}, not {self.per!r}.")

    def probe(self, home: pd.DataFrame, step: float) -> tuple[Shift, float]:
        """A shift its way by at most `step` SDs of W, and how many such shifts its amounts are."""
        if isinstance(self.per, str):
            amounts = home.quantile(0.75) - home.quantile(0.25)
        else:
            amounts = Shift(by=self.per, name=self.name).amounts(home.std())
        if not amounts.any():
            raise InputError(f"The slope {self.name!r} is for no amount of any exposure.")
        multiple = float((amounts / home.std()).abs().max()) / step
        return Shift(by=(amounts / multiple).to_dict(), floor=-math.inf, name=self.name), multiple
