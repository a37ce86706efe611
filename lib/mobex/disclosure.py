"""What a report may show: nothing of one area's outcome, and nothing built on a few events."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.cluster.vq import kmeans2

from mobex.study.cross_section import CrossSection

# Medicare's rule forbids counts of 1 to 10, and is the strictest in use.
FEWEST = 11
STEP = 20
AREAS_IN_A_POOL, MOST_POOLS = 30, 500


def may_show(data: CrossSection, rows: np.ndarray | slice = slice(None)) -> bool:
    """Whether the mean outcome of some areas may be shown."""
    amounts = [np.ones(len(data)), data.population, data.events]
    return all(
        np.asarray(amount)[rows].sum().round() >= FEWEST for amount in amounts if amount is not None
    )


def may_show_split(data: CrossSection, groups: Collection[np.ndarray]) -> bool:
    """Whether the mean of every group may be, and that of whichever areas are in none."""
    rest = np.setdiff1d(np.arange(len(data)), np.concatenate([[], *groups]))
    return all(may_show(data, rows) for rows in [*groups, rest] if len(rows))


def coarse_mean(values: pd.Series, weights: np.ndarray | None = None) -> float:
    """Rounded to about one area's worth, so that a mean with one area fewer does not reveal it."""
    mean = float(np.average(values, weights=weights))
    step = 2.0 ** np.floor(np.log2(abs(mean or 1) / len(values)))
    return step * round(mean / step)


def coarse_totals(data: CrossSection, rows: np.ndarray) -> tuple[float, float]:
    """A group's population (or 0) and mean outcome, too coarse for two groups to be subtracted."""
    people = None if data.population is None else data.population.to_numpy()[rows]
    size = 0 if people is None else STEP * round(people.sum() / STEP)
    if data.events is None or not size:
        return size, coarse_mean(data.outcome.iloc[rows], people)
    return size, STEP * round(data.events.iloc[rows].sum() / STEP) * (data.events_per or 1) / size


def pooled(data: CrossSection, values: pd.Series) -> pd.Series:
    """A value for each unit, as its mean over a compact pool of units; NaN if that is too small."""
    assert data.graph is not None
    coordinates = data.graph.coordinates.astype(float)
    distinct = np.unique(coordinates, axis=0)
    count = min(len(distinct), max(1, len(data) // AREAS_IN_A_POOL), MOST_POOLS)
    starts = distinct[np.random.default_rng(0).choice(len(distinct), count, replace=False)]
    pools = pd.Series(kmeans2(coordinates, starts, minit="matrix")[1], data.units)
    shown = [pool for pool, rows in pools.groupby(pools).indices.items() if may_show(data, rows)]
    return values.groupby(pools).transform("mean").where(pools.isin(shown))


def large_regions(regions: pd.Series) -> pd.Series:
    """Each area's region, or nothing if that has too few areas for their mean to hide each one."""
    return regions.where(regions.map(regions.value_counts()) >= FEWEST)
