"""Solving a sparse, symmetric, positive definite system many times."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from mobex.estimators.compiled import entry_point, helper


class Factor:
    """L D L', from SuperLU without pivoting.

    SuperLU's own solver takes the right-hand sides one by one, and is several times slower.
    """

    def __init__(self, matrix: sparse.sparray) -> None:
        symmetric = {"permc_spec": "MMD_AT_PLUS_A", "options": {"SymmetricMode": True}}
        # A map's factor has narrow dense blocks, which suit panels narrower than the default.
        factor = splu(matrix.tocsc(), diag_pivot_thresh=0, panel_size=8, **symmetric)
        below = factor.L
        below.setdiag(0)
        self._parts = (below.indptr.astype(np.uint32), below.indices.astype(np.uint32), below.data)
        self._diagonal, self._position = factor.U.diagonal(), factor.perm_c.copy()
        self.log_determinant = float(np.log(self._diagonal).sum())

    def solve(self, values: np.ndarray) -> np.ndarray:
        """For a vector, or for each column of a matrix."""
        ordered = np.empty(values.shape)
        ordered[self._position] = values
        substitute = _substitute_vector if values.ndim == 1 else _substitute_matrix
        substitute(*self._parts, self._diagonal, ordered)
        return ordered[self._position]


@entry_point
def _substitute_vector(
    starts: np.ndarray, rows: np.ndarray, entries: np.ndarray, diagonal: np.ndarray, x: np.ndarray
) -> None:
    """Forwards through L, then back through D L', in place."""
    for j in range(diagonal.size):
        known = x[j]
        for k in range(starts[j], starts[j + 1]):
            x[rows[k]] -= entries[k] * known
    for j in range(diagonal.size - 1, -1, -1):
        rest = x[j] / diagonal[j]
        for k in range(starts[j], starts[j + 1]):
            rest -= entries[k] * x[rows[k]]
        x[j] = rest


@entry_point
def _substitute_matrix(
    starts: np.ndarray, rows: np.ndarray, entries: np.ndarray, diagonal: np.ndarray, x: np.ndarray
) -> None:
    """Likewise, with the columns in the innermost loop, where they become vector instructions."""
    width = x.shape[1]
    for j in range(diagonal.size):
        for k in range(starts[j], starts[j + 1]):
            _subtract(x[rows[k]], entries[k], x[j])
    for j in range(diagonal.size - 1, -1, -1):
        for column in range(width):
            x[j, column] /= diagonal[j]
        for k in range(starts[j], starts[j + 1]):
            _subtract(x[j], entries[k], x[rows[k]])


@helper
def _subtract(target: np.ndarray, multiple: float, source: np.ndarray) -> None:
    for column in range(target.size):
        target[column] -= multiple * source[column]
