"""Precision weights: a small area's rate is noisier than a large one's."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.spatial import KDTree
from scipy.special import expit

from mobex.base.errors import InputError
from mobex.estimators.broad_patterns import patterns
from mobex.estimators.design import Design
from mobex.estimators.field import Field, Whitener, layout_of, shuffled
from mobex.estimators.lattice import Point, climb
from mobex.estimators.linear import Regression

MOST_ROUNDS = 40
# The fit has converged once a round moves no weight by more than this share of itself.
TOLERANCE = 0.02
# Values of log(b / a) to search among, for noise with a median of one.
LOG_RATIOS = np.arange(-21.0, 22.0, 3.0)
# How far log(b / a) may move once a spatial field takes its share of the variance.
MOVES = np.arange(-2.0, 8.1, 0.5)
# That is judged on so many patches of the map, of so many areas each.
PATCHES, PATCH_SIZE = 20, 200


def _variances(log_ratio: float, noise: np.ndarray) -> np.ndarray:
    return expit(-log_ratio) + expit(log_ratio) * noise


def _likeliest_log_ratio(squares: np.ndarray, noise: np.ndarray) -> float:
    """log(b / a), for normal errors of variance a + b noise whose squares are given.

    With the overall scale at its best, the deviance is mean(log v) + log mean(squares / v). Its
    minimum is where reweighted least squares on the squares would end, if that did not oscillate.
    """

    def deviance(log_ratio: float) -> float:
        variances = _variances(log_ratio, noise)
        return np.log(variances).mean() + np.log((squares / variances).mean())

    def slope(log_ratio: float) -> float:
        variances = _variances(log_ratio, noise)
        scaled = squares / variances
        return ((noise - 1) / variances) @ (1 - scaled / scaled.mean())

    best = int(np.argmin([deviance(value) for value in LOG_RATIOS]))
    low, high = LOG_RATIOS[np.clip([best - 1, best + 1], 0, len(LOG_RATIOS) - 1)]
    return brentq(slope, low, high) if slope(low) < 0 < slope(high) else LOG_RATIOS[best]


def variance_function(squares: np.ndarray, noise: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """a + b noise, up to a factor, as it fits some squared errors."""
    typical = np.median(noise)
    log_ratio = _likeliest_log_ratio(squares, noise / typical) if squares.any() else 0.0
    return lambda values: _variances(log_ratio, values / typical)


def _beside_a_field(
    design: Design, residuals: np.ndarray, noise: np.ndarray, log_ratio: float
) -> float:
    """log(b / a) by maximum likelihood: what near areas share is no part of a."""
    assert design.graph is not None
    kept = design.graph.mapped.copy()
    if kept.sum() > PATCHES * PATCH_SIZE:
        order = shuffled(design.graph, design.rank)
        order, kept = order[kept[order]], np.zeros(len(kept), bool)
        points = design.graph.coordinates[order]
        kept[order[KDTree(points).query(points[:PATCHES], PATCH_SIZE)[1]]] = True
    layout = layout_of(design.graph.among(kept), design.rank[kept], noise[kept])
    fields = cache(
        lambda move: Field(layout, _weights(log_ratio + float(MOVES[move]), noise[kept]))
    )
    columns = np.column_stack([np.ones(kept.sum()), residuals[kept]])

    @cache
    def height(point: Point) -> float:
        whitener = Whitener(fields(point[0]), point[1:])
        (ones, cross), (_, squares) = whitener.products(columns)
        spread = np.log(ones) + (len(columns) - 1) * np.log(squares - cross**2 / ones)
        return whitener.log_weight - spread / 2

    start = int((MOVES < 1).sum())
    shape = (len(MOVES), *fields(start).shape)
    point = climb(height, (start, *fields(start).usual), shape, (0, 0, 0, 3))
    return log_ratio + MOVES[climb(height, point, shape, (1, 1, 1, 1))[0]]


def precision_weights(
    design: Design, columns: np.ndarray, wanted: bool = True, in_distance: bool = False
) -> np.ndarray:
    """Weights of mean one, proportional to 1 / (a + b noise).

    a and b are fitted to the squared residuals of the outcome on `columns`. The weights are all
    one when they are not wanted or the noise is not known.
    """
    equal = np.ones(len(design.outcome))
    if not wanted or design.noise is None or np.ptp(design.noise) == 0:
        return equal
    has_field = in_distance and design.graph is not None and design.graph.mapped.any()
    if design.graph is not None and not has_field:
        # Variation that spatial effects will explain is no part of the errors.
        columns = np.hstack([columns, patterns(design.graph.edges, len(equal))[1]])
    noise = design.noise / np.median(design.noise)
    outcome = (design.outcome - design.outcome.mean()) / design.outcome.std()
    # Equal weights would be a poor start: one tiny area's rate could bend the whole first fit.
    log_ratio, damping, last_step = 0.0, 1.0, 0.0
    for _ in range(MOST_ROUNDS):
        weights = _weights(log_ratio, noise)
        regression = Regression(columns, weights, design.levels)
        # A row that has a column to itself is fitted exactly, and says nothing of the variance.
        free = regression.leverage() < 1 - 1e-7
        squares = regression.adjusted_residuals(outcome)[free] ** 2
        if squares.sum() < 1e-20 * len(outcome):
            return equal
        likeliest = _likeliest_log_ratio(squares, noise[free])
        step = likeliest - log_ratio
        if step * last_step < 0:
            damping /= 2
        log_ratio, last_step = log_ratio + damping * step, step
        if np.abs(np.log(_weights(log_ratio, noise) / weights)).max() < TOLERANCE:
            if has_field:
                residuals = regression.weighted_residuals(outcome) / regression.root_weights
                log_ratio = _beside_a_field(design, residuals, noise, log_ratio)
            return _weights(log_ratio, noise)
    raise InputError(
        "The fit of each area's variance to its population did not converge. Leave out the "
        "smallest areas with `restrict.min_population`, or set `precision_weights` to false."
    )


def _weights(log_ratio: float, noise: np.ndarray) -> np.ndarray:
    precisions = 1 / _variances(log_ratio, noise)
    return precisions / precisions.mean()
