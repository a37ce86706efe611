"""The two states of the world that an effect compares, and the areas that it is averaged over."""

from typing import Literal

import numpy as np
import pandas as pd

from mobex.base.errors import InputError, examples, unknown
from mobex.base.ids import spelled_like
from mobex.core.cross_section import CrossSection
from mobex.core.policies import Policy
from mobex.estimators.design import Contrast, Exposures

Part = Literal["total", "direct", "spillover"]
Average = Literal["units", "people"]
PARTS: tuple[Part, ...] = ("total", "direct", "spillover")


def contrast(
    data: CrossSection,
    policy: Policy,
    part: Part = "total",
    average: Average = "units",
    rows: np.ndarray | None = None,
    with_away: bool = True,
) -> Contrast:
    """The two states that a part of a policy's effect compares, and the units to average over.

    The direct part moves W alone. The spillover then moves G, at the shifted W.
    """
    return contrast_from(data, data.change(policy), part, average, rows, with_away)


def contrast_from(
    data: CrossSection,
    changes: tuple[np.ndarray, np.ndarray],
    part: Part = "total",
    average: Average = "units",
    rows: np.ndarray | None = None,
    with_away: bool = True,
) -> Contrast:
    """`contrast`, given dW and dG."""
    if part not in PARTS:
        raise InputError(unknown("part", part, PARTS))
    home, away = data.home.to_numpy(), data.away.to_numpy()
    home_change, away_change = changes
    if not with_away:
        away = away_change = away[:, :0]
    observed = Exposures(home, away)
    halfway = Exposures(home + home_change, away)
    shifted = Exposures(halfway.home, away + away_change)
    before = halfway if part == "spillover" else observed
    after = halfway if part == "direct" else shifted
    rows = np.arange(len(data)) if rows is None else rows
    return Contrast(before, after, rows, _shares(data, average, rows))


def _shares(data: CrossSection, average: Average, rows: np.ndarray) -> np.ndarray:
    if average == "units":
        return np.full(len(rows), 1 / len(rows))
    if average != "people":
        raise InputError(unknown("average", average, ["units", "people"]))
    if data.population is None:
        raise InputError("An average over people needs a `population` column.")
    population = data.population.to_numpy()[rows]
    return population / population.sum()


def group_rows(data: CrossSection, by: pd.Series | None) -> dict[str, np.ndarray]:
    """The positions of each group's units. A unit without a label is in no group."""
    if by is None:
        return {"all": np.arange(len(data))}
    if not isinstance(by, pd.Series):
        raise InputError("`by` must be a Series of labels, indexed by unit id.")
    by = labels = by.set_axis(spelled_like(pd.Series(by.index), data.units.unique()))
    if labels.index.has_duplicates:
        repeated = labels.index[labels.index.duplicated()].unique()
        raise InputError(f"`by` lists some units twice: {examples(repeated)}.")
    labels = labels.reindex(data.units)
    if labels.isna().all():
        raise InputError(
            f"`by` labels none of the units. Its index holds {examples(by.index, 3)}; "
            f"it should hold unit ids, such as {examples(data.units, 3)}."
        )
    codes, _ = pd.factorize(labels, sort=True)
    groups = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
    # Reindexing may have turned whole numbers into floats, so the names come from `by` itself.
    return {str(by[data.units[rows[0]]]): rows for rows in groups}
