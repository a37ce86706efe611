"""Least squares that tolerates constant and collinear columns, in any units."""

import numpy as np

# Directions with less than this share of the largest variance count as collinear.
RANK_TOLERANCE = 1e-11


def varies(columns: np.ndarray) -> np.ndarray:
    """Which columns differ between rows by more than rounding error."""
    return np.ptp(columns, axis=0) > 1e-11 * np.abs(columns).max(axis=0)


def whitening(gram: np.ndarray) -> np.ndarray:
    """R, of as many columns as the rank, such that R' gram R is the identity."""
    variances, directions = np.linalg.eigh(gram)
    kept = variances > RANK_TOLERANCE * variances.max(initial=0)
    return directions[:, kept] / np.sqrt(variances[kept])


def standardised(columns: np.ndarray) -> np.ndarray:
    """The columns that vary, with mean 0 and variance 1."""
    columns = columns[:, varies(columns)]
    return (columns - columns.mean(axis=0)) / columns.std(axis=0)


class Regression:
    """Weighted least squares on an intercept and some columns."""

    def __init__(self, columns: np.ndarray, weights: np.ndarray | None = None) -> None:
        self.root_weights = np.ones(len(columns)) if weights is None else np.sqrt(weights)
        design = np.column_stack([np.ones(len(columns)), standardised(columns)])
        design *= self.root_weights[:, None]
        self.orthonormal = design @ whitening(design.T @ design)
        self.rank = self.orthonormal.shape[1]

    def weighted_residuals(self, values: np.ndarray) -> np.ndarray:
        """Residuals of a vector, or of each column of a matrix, times the root of the weights."""
        weighted = (values.T * self.root_weights).T
        return weighted - self.orthonormal @ (self.orthonormal.T @ weighted)

    def leverage(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.orthonormal, self.orthonormal)

    def adjusted_residuals(self, values: np.ndarray) -> np.ndarray:
        """e / sqrt(1 - h), whose square is unbiased for a row's error variance."""
        freedom = np.maximum(1 - self.leverage(), 1e-8)
        return self.weighted_residuals(values) / self.root_weights / np.sqrt(freedom)
