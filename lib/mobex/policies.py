"""Policies: each turns the exposure of every place (W) into a change (dW); section 2.3."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from mobex.errors import InputError, examples, unknown


class Policy(ABC):
    name: str

    @abstractmethod
    def change(self, exposure: pd.DataFrame, sd: pd.Series) -> np.ndarray:
        """dW, shaped like `exposure` (places, exposures); `sd` is W's SD in the fitted units."""


@dataclass(frozen=True, kw_only=True)
class Shift(Policy):
    """Add a fixed amount to some exposures: `sd` standard deviations, or `by` their own units.

    `exposures` limits which ones `sd` moves, and `where` the places, by id.
    """

    sd: float | None = None
    by: Mapping[str, float] | None = None
    exposures: Collection[str] | None = None
    where: Collection[object] | None = None
    name: str = "shift"

    def __post_init__(self) -> None:
        if (self.sd is None) == (self.by is None):
            raise InputError("Shift takes either `sd` or `by`, such as Shift(sd=0.05).")
        if self.by is not None and self.exposures is not None:
            raise InputError("`by` names its own exposures; `exposures` goes with `sd`.")
        if self.by is not None and not hasattr(self.by, "items"):
            raise InputError("`by` maps exposures to amounts, such as by={'so4': -0.5}.")
        amounts = [self.sd] if self.by is None else list(dict(self.by).values())
        if not all(isinstance(amount, Real) and np.isfinite(amount) for amount in amounts):
            raise InputError(f"A shift must be a finite number, not {examples(amounts)}.")
        for key, value in {"exposures": self.exposures, "where": self.where}.items():
            if value is not None and (isinstance(value, str) or len(value) == 0):
                raise InputError(f"`{key}` must be a list of at least one name, not {value!r}.")

    def amounts(self, sd: pd.Series) -> pd.Series:
        """The shift of each exposure, in its own units."""
        chosen = self.exposures if self.by is None else dict(self.by)
        names = list(dict.fromkeys(sd.index if chosen is None else chosen))
        for name in names:
            if name not in sd.index:
                raise InputError("Shift: " + unknown("exposure", name, sd.index))
        amounts = self.sd * sd[names] if self.by is None else pd.Series(self.by, dtype=float)
        return amounts.reindex(sd.index, fill_value=0.0)

    def change(self, exposure: pd.DataFrame, sd: pd.Series) -> np.ndarray:
        reached = np.ones(len(exposure), bool)
        if self.where is not None:
            wanted = pd.Index(list(self.where)).astype(str)
            if len(absent := wanted.difference(exposure.index)):
                raise InputError(
                    f"Shift: `where` names {len(absent)} places that have no exposure: "
                    f"{examples(absent)}. Ids are text, such as {exposure.index[0]!r}."
                )
            reached = exposure.index.isin(wanted)
        return np.outer(reached, self.amounts(sd))
