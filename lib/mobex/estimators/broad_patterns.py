"""A very smooth spatial effect, beside the ICAR one.

The ICAR prior fixes how much broad patterns vary relative to local ones. When the errors are
smoother than that, it takes the broad ones for smaller than they are, and intervals come out too
narrow. So the graph's broadest patterns get a variance of their own, which may be zero.
"""

from functools import lru_cache
from itertools import product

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


class BroadPatterns:
    """The lowest eigenvectors of the graph's Laplacian, and a discrete prior on their variances.

    Each row of `sds` is one possibility, in units of sigma. The first is no such effect, and has
    half of the prior probability.
    """

    def __init__(self, edges: np.ndarray, size: int) -> None:
        frequencies, vectors = patterns(edges, size)
        # An island shares in no pattern, so it gets that variance as its own. Where there are
        # many, they raise the ICAR variance by themselves.
        islands = np.setdiff1d(np.arange(size), edges)
        islands = islands[: len(islands) * (len(islands) <= MOST_PATTERNS)]
        self.columns = np.hstack([vectors, np.arange(size)[:, None] == islands])
        count, variances = len(frequencies), [np.zeros(self.columns.shape[1])]
        for breadth, strength in product(BREADTHS, STRENGTHS) if count else ():
            fading = (1 + frequencies / frequencies[int(breadth * (count - 1))]) ** -2
            variances.append(
                strength * np.append(size * fading / fading.sum(), np.ones(len(islands)))
            )
        self.sds = np.sqrt(variances)
        self.log_prior = np.where(np.arange(len(variances)) > 0, -np.log(len(variances)), 0.0)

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
