"""A basis for one variable, fitted once and then frozen for any other values."""

from collections.abc import Sequence

import numpy as np

# Pollutants have long upper tails, and beyond its last knot a natural spline is a straight line.
EXPOSURE_KNOTS = (0.05, 0.5, 0.9, 0.99)
COVARIATE_KNOTS = (0.05, 0.35, 0.65, 0.95)


class Basis:
    """phi: a natural cubic spline or, given a `degree`, a polynomial.

    On the values that it is fitted to, the columns have mean 0 and variance 1, and are orthogonal.
    The first is linear. A variable with few distinct values gets fewer columns.
    """

    def __init__(
        self, values: np.ndarray, degree: int | None = None, knots: Sequence[float] = EXPOSURE_KNOTS
    ) -> None:
        self.centre, self.scale, self.degree = values.mean(), values.std(), degree
        quantiles = np.quantile((values - self.centre) / self.scale, knots)
        self.knots = quantiles[np.diff(quantiles, prepend=-np.inf) > 1e-6]
        terms = self._terms(values)
        self.means = terms.mean(axis=0)
        centred = (terms - self.means) / np.sqrt(len(values))
        triangle = np.asarray(np.linalg.qr(centred, mode="r"))
        self.independent = np.zeros(terms.shape[1], bool)
        diagonal = np.diag(triangle)
        self.independent[: len(diagonal)] = np.abs(diagonal) > 1e-7
        kept = np.flatnonzero(self.independent)
        self.rotation = np.linalg.inv(triangle[np.ix_(kept, kept)]) * np.sign(diagonal[kept])
        self.size = len(kept)

    def _terms(self, values: np.ndarray) -> np.ndarray:
        standard = (values - self.centre) / self.scale
        if self.degree is not None:
            return np.vander(standard, self.degree + 1, increasing=True)[:, 1:]
        if len(self.knots) < 3:
            return standard[:, None]
        beyond = np.maximum(standard - self.knots[:, None], 0)
        cubes = beyond * beyond * beyond
        slopes = (cubes[:-1] - cubes[-1]) / (self.knots[-1] - self.knots[:-1, None])
        return np.vstack([standard, slopes[:-1] - slopes[-1]]).T

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(values, size)"""
        return (self._terms(values) - self.means)[:, self.independent] @ self.rotation


def expand(bases: Sequence[Basis], columns: np.ndarray) -> np.ndarray:
    """Each column through its own basis, side by side. No columns give none."""
    blocks = [basis(column) for basis, column in zip(bases, columns.T, strict=False)]
    return np.hstack([columns[:, :0], *blocks])
