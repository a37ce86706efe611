"""Least squares that tolerates constant and collinear columns, in any units."""

import numpy as np
from scipy import sparse

# Directions with less than this share of the largest variance count as collinear.
RANK_TOLERANCE = 1e-11


def varies(columns: np.ndarray) -> np.ndarray:
    """Which columns differ between rows by more than rounding error."""
    return np.ptp(columns, axis=0) > 1e-11 * np.abs(columns).max(axis=0)


def weighted_gram(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """X' diag(w) X. As a matrix times itself, it costs BLAS half as much."""
    scaled = columns * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


def whitening(gram: np.ndarray, at_least: float = 0.0) -> np.ndarray:
    """R, of as many columns as the rank, such that R' gram R is the identity."""
    variances, directions = np.linalg.eigh(gram)
    kept = variances > RANK_TOLERANCE * variances.max(initial=at_least)
    return directions[:, kept] / np.sqrt(variances[kept])


def standardised(columns: np.ndarray) -> np.ndarray:
    """The columns that vary, with mean 0 and variance 1."""
    columns = columns[:, varies(columns)].astype(float, copy=False)
    columns -= columns.mean(axis=0)
    columns /= np.sqrt(np.einsum("ij,ij->j", columns, columns) / len(columns))
    return columns


def distinct(columns: np.ndarray) -> np.ndarray:
    """Which columns vary, and are not an earlier one again in other units."""
    kept, scaled = varies(columns), standardised(columns)
    same = np.abs(scaled.T @ scaled) / len(columns) > 1 - RANK_TOLERANCE
    kept[kept] = ~np.triu(same, 1).any(axis=0)
    return kept


class Regression:
    """Weighted least squares on some columns, and an intercept for each of the `levels`.

    Levels are numbered from 0. They are absorbed by centring, so there may be any number of them.
    """

    def __init__(
        self,
        columns: np.ndarray,
        weights: np.ndarray | None = None,
        levels: np.ndarray | None = None,
    ) -> None:
        size = len(columns)
        weights = np.ones(size) if weights is None else weights
        self.root_weights = np.sqrt(weights)
        self.levels = np.zeros(size, int) if levels is None else levels
        self._shares = weights / np.bincount(self.levels, weights)[self.levels]
        self._averaging = sparse.csr_array((self._shares, (self.levels, np.arange(size))))
        design = self._centred(standardised(columns))
        # Against the total weight, so that a column which the levels explain counts as nothing.
        self._rotation = whitening(design.T @ design, at_least=weights.sum())
        self.orthonormal = design @ self._rotation
        self.rank = self.orthonormal.shape[1] + self._averaging.shape[0]
        self.degrees_of_freedom = size - self.rank

    def _centred(self, values: np.ndarray) -> np.ndarray:
        if self._averaging.shape[0] == 1:
            centred = values - self._shares @ values
        else:
            # In place: a national panel's columns take hundreds of megabytes a copy.
            centred = (self._averaging @ values)[self.levels]
            np.subtract(values, centred, out=centred)
        np.multiply(centred.T, self.root_weights, out=centred.T)
        return centred

    def weighted_residuals(self, values: np.ndarray) -> np.ndarray:
        """Residuals of a vector, or of each column of a matrix, times the root of the weights."""
        weighted = self._centred(values)
        weighted -= self.orthonormal @ (self.orthonormal.T @ weighted)
        return weighted

    def leaves_some_of(self, columns: np.ndarray) -> np.ndarray:
        """Which columns this regression does not explain whole."""
        left_over = self.weighted_residuals(columns).std(axis=0)
        return varies(columns) & (left_over > 1e-6 * columns.std(axis=0))

    def independent(self, columns: np.ndarray) -> np.ndarray:
        """Combinations of the fitted columns, not centred by level, that are not collinear."""
        return standardised(columns) @ self._rotation

    def leverage(self) -> np.ndarray:
        return self._shares + np.einsum("ij,ij->i", self.orthonormal, self.orthonormal)

    def adjusted_residuals(self, values: np.ndarray) -> np.ndarray:
        """e / sqrt(1 - h), whose square is unbiased for a row's error variance."""
        unfitted = np.maximum(1 - self.leverage(), 1e-8)
        return self.weighted_residuals(values) / self.root_weights / np.sqrt(unfitted)

    def held_out_residuals(self, values: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        """Each block's residuals from a fit to the other blocks. There must be one level."""
        columns = np.column_stack([np.sqrt(self._shares), self.orthonormal])
        residuals = self.weighted_residuals(values)
        for block in np.unique(blocks):
            rows = blocks == block
            elsewhere = np.eye(columns.shape[1]) - columns[rows].T @ columns[rows]
            inverse_root = whitening(elsewhere, at_least=1.0)
            basis = columns[rows] @ inverse_root
            residuals[rows] += basis @ (basis.T @ residuals[rows])
        return residuals / self.root_weights
