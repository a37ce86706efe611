"""Spatial effects that a few columns span, beside the local one: broad patterns and regions.

The ICAR prior fixes how much broad patterns vary relative to local ones. When the errors are
smoother than that, it takes the broad ones for smaller than they are, and intervals come out too
narrow. So the graph's broadest patterns get a variance of their own, which may be zero. So do the
regions, at whose borders laws, insurance and the coding of deaths change abruptly.
"""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import LinearOperator, eigsh

from mobex.estimators.cholesky import Factor
from mobex.estimators.design import adjacency

MOST_PATTERNS = 64
# The share of the patterns over which the variance fades to a quarter, in a Matérn spectrum.
BREADTHS = (1 / 32, 1 / 8, 1 / 2)
# The effect's variance over sigma^2.
STRENGTHS = (0.03, 0.1, 0.3, 1, 3, 10)
REGION_STRENGTHS = (0.01, 0.03, 0.1, 0.3, 1, 3)
# More regions than this are so small that the local effect follows them.
MOST_REGIONS = 120


class Patterns(NamedTuple):
    """Columns with random coefficients, and a discrete prior on their variances.

    Each row of `sds` is one possibility, in units of sigma. The first is no such effect.
    """

    columns: np.ndarray
    sds: np.ndarray
    log_prior: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray, variances: list[np.ndarray]) -> Patterns:
        """No effect has just over half of the prior probability. The `variances` share the rest."""
        sds = np.sqrt([np.zeros(columns.shape[1]), *variances])
        return cls(columns, sds, np.where(np.arange(len(sds)) > 0, -np.log(len(sds)), 0.0))

    @classmethod
    def regional(cls, regions: np.ndarray | None, size: int) -> Patterns:
        regions = np.full(size, -1) if regions is None else regions
        labels = np.unique(regions[regions >= 0])
        if not 1 < len(labels) <= MOST_REGIONS:
            return cls.of(np.zeros((size, 0)), [])
        columns = np.equal.outer(regions, labels).astype(float)
        return cls.of(columns, [np.full(len(labels), value) for value in REGION_STRENGTHS])

    @classmethod
    def broad(cls, edges: np.ndarray, size: int) -> Patterns:
        """The lowest eigenvectors of the graph's Laplacian."""
        frequencies, vectors = patterns(edges, size)
        # An island shares in no pattern, so it gets that variance as its own. Where there are
        # many, they raise the ICAR variance by themselves.
        islands = np.setdiff1d(np.arange(size), edges)
        if len(islands) > MOST_PATTERNS:
            islands = islands[:0]
        count, variances = len(frequencies), []
        for breadth, strength in product(BREADTHS, STRENGTHS) if count else ():
            fading = (1 + frequencies / frequencies[int(breadth * (count - 1))]) ** -2
            variances.append(
                strength * np.append(size * fading / fading.sum(), np.ones(len(islands)))
            )
        return cls.of(np.hstack([vectors, np.arange(size)[:, None] == islands]), variances)

    def beside(self, other: Patterns) -> Patterns:
        return Patterns(
            np.hstack([self.columns, other.columns]),
            np.array([np.concatenate(pair) for pair in product(self.sds, other.sds)]),
            np.add.outer(self.log_prior, other.log_prior).ravel(),
        )

    def integrate_out(self, products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the products of (patterns, other columns): for each possibility, the products of
        the other columns given the smooth effect, and the log weight of that possibility."""
        count, sds = self.columns.shape[1], self.sds[:, :, None]
        factors = np.linalg.cholesky(np.eye(count) + sds * products[:count, :count] * sds.mT)
        explained = np.linalg.solve(factors, sds * products[:count, count:])
        log_det = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
        return products[count:, count:] - explained.mT @ explained, self.log_prior - log_det


def patterns(edges: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The Laplacian's lowest eigenvalues and eigenvectors, but for each component's constant."""
    return _eigenvectors(edges.astype(np.int64).tobytes(), size)


# The fits of one year share their graph.
@lru_cache(2)
def _eigenvectors(edge_bytes: bytes, size: int) -> tuple[np.ndarray, np.ndarray]:
    edges = np.frombuffer(edge_bytes, np.int64).reshape(-1, 2)
    links = adjacency(edges, size)
    components, component = connected_components(links)
    count = min(MOST_PATTERNS, (size - components) // 8)
    if count == 0:
        return np.zeros(0), np.zeros((size, 0))
    ridge, sizes = 1e-7, np.bincount(component)
    factor = Factor(laplacian(links) + ridge * sparse.eye_array(size))

    def centred(values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(component, values) / sizes)[component]

    inverse = LinearOperator((size, size), lambda v: centred(factor.solve(centred(v))), dtype=float)
    start = np.random.default_rng(0).normal(size=size)
    values, vectors = eigsh(inverse, count, which="LA", v0=start)
    return 1 / values[::-1] - ridge, np.ascontiguousarray(vectors[:, ::-1])
