"""Signs that a grid marks missing cells with a number, and does not say so."""

import numpy as np
import pandas as pd

from mobex.base.errors import InputError, examples

FEWEST_VALUES, MOST_FILLS = 10, 3
# How far a value must lie from the others, in multiples of their own spread.
FAR_FOR_A_FILL, FAR_FOR_A_MEAN = 5, 20


def _advice(name: str) -> str:
    return f"Give `grids.{name}` the lowest and highest real values, as `valid_range: [LOW, HIGH]`."


def require_no_fill(cells: np.ndarray, file: str, name: str) -> None:
    """A fill is one value in several cells, far from every other."""
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    if len(values) < FEWEST_VALUES + MOST_FILLS:
        return
    spread = values[-1 - MOST_FILLS] - values[MOST_FILLS]
    steps = np.cumsum(np.diff(values, prepend=values[0]) > FAR_FOR_A_FILL * spread)
    is_usual = steps == steps[len(values) // 2]
    low, high = values[is_usual][[0, -1]]
    # Clean air and hot spots stand apart too, but are above zero and of the same order.
    is_fill = ~is_usual & (counts > 1) & ((values <= 0) | (values > FAR_FOR_A_FILL * abs(high)))
    if is_fill.any():
        fills = examples(f"{value:g}" for value in values[is_fill])
        raise InputError(
            f"{file}: {counts[is_fill].sum():,} cells hold {fills}, while the others lie between "
            f"{low:.3g} and {high:.3g}. That looks like an undeclared mark for missing, which "
            f"would be averaged in. {_advice(name)}"
        )


def require_no_outlier(means: pd.Series, file: str, name: str) -> None:
    means = means.dropna()
    if len(means) < FEWEST_VALUES:
        return
    low, high = means.quantile([0.1, 0.9], interpolation="nearest")
    reach = FAR_FOR_A_MEAN * max(high - low, abs(means.median()) / 4)
    if reach and len(far := means[(means < low - reach) | (means > high + reach)]):
        raise InputError(
            f"{file}: the mean of {examples(far.index, 3)} is {far.iloc[0]:.4g}, while most areas "
            f"have {low:.3g} to {high:.3g}. Some cells probably hold an undeclared mark for "
            f"missing. {_advice(name)}"
        )
