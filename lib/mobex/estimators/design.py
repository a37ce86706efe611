"""What every estimator is given: plain arrays, with one row per unit."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.vq import kmeans, vq

from mobex.base.digests import digest

# Its name among the covariates.
TIME_AT_HOME = "time at home"


class Exposures(NamedTuple):
    """One state of the world: W and G, each (units, exposures). Without mobility G is empty."""

    home: np.ndarray
    away: np.ndarray

    def stacked(self) -> np.ndarray:
        """T = (W, G)."""
        return np.hstack([self.home, self.away])


class Contrast(NamedTuple):
    """The outcome under `after` less that under `before`, averaged over some units."""

    before: Exposures
    after: Exposures
    rows: np.ndarray  # the positions of those units
    shares: np.ndarray  # their weights, which sum to one


class Areas(NamedTuple):
    """Any areas in two states, whether or not they were fitted; the rest is as in `Design`."""

    before: Exposures
    after: Exposures
    time_at_home: np.ndarray
    covariates: np.ndarray


class Graph(NamedTuple):
    """Which units are neighbours."""

    edges: np.ndarray  # (pairs, 2): positions, each pair once
    coordinates: np.ndarray  # (units, dimensions): near units are near each other
    mapped: np.ndarray  # (units,): whose coordinates are a real place on a flat map

    def among(self, kept: np.ndarray) -> Graph:
        """Of the units that a mask keeps."""
        edges = (np.cumsum(kept) - 1)[self.edges[kept[self.edges].all(axis=1)]]
        return Graph(edges, self.coordinates[kept], self.mapped[kept])


def distinct_pairs(pairs: np.ndarray) -> np.ndarray:
    """Each once, in order, with its lower position first."""
    size = pairs.max(initial=0) + np.int64(1)
    return np.column_stack(np.divmod(np.unique(pairs.min(axis=1) * size + pairs.max(axis=1)), size))


def adjacency(edges: np.ndarray, size: int) -> sparse.csr_array:
    one_way = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), (size, size))
    return one_way + one_way.T


def order_by_content(home: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Positions in an order that neither ids, the order of rows nor units of measurement affect.

    Whatever is drawn or chosen by position, as folds and blocks are, is chosen in this order.
    """
    return np.lexsort([outcome, *home.T])


def compact_blocks(coordinates: np.ndarray, rank: np.ndarray, most: int) -> np.ndarray:
    """Each unit's block of near units, numbered from 0."""
    count = min(most, len(np.unique(coordinates, axis=0)))
    # A fixed stream: the blocks belong to the map, and should not vary with the seed.
    centres, _ = kmeans(coordinates[np.argsort(rank)], count, iter=3, rng=0)
    return np.unique(vq(coordinates, centres)[0], return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class Years:
    """A panel's rows. A design that has these has its `graph` among the areas."""

    area: np.ndarray  # each row's, numbered from 0
    period: np.ndarray  # likewise
    times: np.ndarray  # each period's year
    people: np.ndarray | None  # each row's population
    on_log_scale: bool


@dataclass(frozen=True)
class Design:
    """The data of one fit."""

    outcome: np.ndarray  # Y, (units,)
    observed: Exposures
    time_at_home: np.ndarray  # tau, (units,); all ones without mobility
    covariates: np.ndarray  # X, (units, columns); tau is one of them where the model adjusts for it
    noise: np.ndarray | None  # (units,): a squared standard error, or one over the population
    exposure_names: tuple[str, ...]
    covariate_names: tuple[str, ...]
    graph: Graph | None = None  # given when the fit is spatial
    regions: np.ndarray | None = None  # in a spatial fit: each unit's, from 0; -1 for none
    people: np.ndarray | None = None  # for a crude rate: the outcome times this is its events
    # For the panel forms:
    earlier: Exposures | None = None  # the outcome and covariates are then changes since this state
    levels: np.ndarray | None = None  # each row's fixed effect, numbered from 0
    years: Years | None = None
    comparison: str = ""

    @property
    def has_away(self) -> bool:
        return self.observed.away.shape[1] > 0

    @cached_property
    def order(self) -> np.ndarray:
        """The units' positions, in `order_by_content`."""
        return order_by_content(self.observed.home, self.outcome)

    @cached_property
    def rank(self) -> np.ndarray:
        """Each unit's place in `order`."""
        return np.argsort(self.order)

    def predictors(self, state: Exposures) -> np.ndarray:
        """(W, G, X) in the given state."""
        return np.hstack([state.stacked(), self.covariates])

    def predictor_names(self) -> list[str]:
        places = ["at home", "away"] if self.has_away else ["at home"]
        exposures = [f"{name} {place}" for place in places for name in self.exposure_names]
        return [*exposures, *self.covariate_names]

    def digest(self) -> str:
        arrays = (self.outcome, *self.observed, self.time_at_home, self.covariates, self.noise)
        optional = (*(self.graph or ()), None, *(self.earlier or ()), self.levels, self.people)
        years = (*vars(self.years).values(), self.comparison) if self.years else ()
        return digest(*arrays, *optional, self.regions, *years, self.predictor_names())
