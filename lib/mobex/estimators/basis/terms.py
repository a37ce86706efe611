"""The basis model's columns Z, whose coefficients are beta and then zeta."""

import dataclasses
from functools import cached_property

import numpy as np

from mobex.estimators.design import Areas, Contrast, Design, Exposures
from mobex.estimators.expected_exposure import expected_exposure
from mobex.estimators.linear import standardised, varies
from mobex.estimators.splines import COVARIATE_KNOTS, Basis, expand

# Curves triple the covariates' columns, so a small study keeps to straight lines.
ROWS_PER_CURVE = 40


def by_time(time_at_home: np.ndarray, home: np.ndarray, away: np.ndarray) -> np.ndarray:
    """Z, from tau, phi(W) and phi(G). Without mobility, phi(G) has no columns."""
    home, away = time_at_home[:, None] * home, (1 - time_at_home[:, None]) * away
    return np.hstack([home + away, away]) if away.shape[1] else home


def _can_curve(covariates: np.ndarray) -> np.ndarray:
    """Those with over two values that are no sum of the ones before, which would add nothing."""
    found = ((covariates > covariates.min(axis=0)) & (covariates < covariates.max(axis=0))).any(0)
    found &= varies(covariates)
    scaled = standardised(covariates[:, found])
    gram = scaled.T @ scaled / len(scaled) + 1e-12 * np.eye(found.sum())
    found[found] = np.diag(np.linalg.cholesky(gram)) > 1e-4
    return found


class Terms:
    """One basis for each exposure, fitted on W and frozen for G, for shifts and across years."""

    def __init__(self, design: Design, degree: int | None, flexibly: bool = False) -> None:
        """To adjust `flexibly` is to have the covariates' curves and a propensity score."""
        self.design, home = design, design.observed.home
        pooled = home if design.earlier is None else np.vstack([home, design.earlier.home])
        self.bases = [Basis(column, degree) for column in pooled.T]
        if design.earlier is not None:
            # The priors are for columns with an SD of one, which here are the changes.
            for basis, change in zip(self.bases, (home - design.earlier.home).T, strict=True):
                basis.rotation *= basis.scale / (change.std() or basis.scale)
        # Which exposure each of beta's coefficients belongs to.
        self.exposure = np.repeat(np.arange(len(self.bases)), [basis.size for basis in self.bases])
        self.linear = np.flatnonzero(np.diff(self.exposure, prepend=-1))  # their first, each
        self.has_score = self.has_curves = flexibly and design.earlier is None
        if self.has_curves:
            self.has_curves = len(home) >= ROWS_PER_CURVE * _can_curve(design.covariates).sum()

    def of_covariates(self, covariates: np.ndarray) -> np.ndarray:
        """The columns that stand for some covariates: a spline of each, or else themselves."""
        if not self.has_curves:
            return covariates
        curved = _can_curve(covariates)
        bases = [Basis(column, knots=COVARIATE_KNOTS) for column in covariates[:, curved].T]
        return np.hstack([expand(bases, covariates[:, curved]), covariates[:, ~curved]])

    @cached_property
    def adjusting(self) -> Design:
        """The design, with those columns and any propensity score as its covariates."""
        columns = self.of_covariates(self.design.covariates)
        if self.has_score:
            columns = np.hstack([columns, expected_exposure(self.design)])
        return dataclasses.replace(self.design, covariates=columns)

    def at(self, state: Exposures, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        home, away = (expand(self.bases, values[rows]) for values in state)
        return by_time(self.design.time_at_home[rows], home, away)

    def of_areas(self, areas: Areas) -> tuple[np.ndarray, np.ndarray]:
        """Z before and after, for any areas."""
        before, after = (
            by_time(areas.time_at_home, *(expand(self.bases, values) for values in state))
            for state in (areas.before, areas.after)
        )
        return before, after

    def fitted(self) -> np.ndarray:
        """What the outcome is regressed on: Z, or its change since the earlier year."""
        columns, earlier = self.at(self.design.observed), self.design.earlier
        return columns if earlier is None else columns - self.at(earlier)

    def change(self, contrast: Contrast) -> np.ndarray:
        """The vector whose product with the coefficients is the contrast."""
        before, after, rows, shares = contrast
        return shares @ (self.at(after, rows) - self.at(before, rows))

    def names(self) -> list[str]:
        return [
            f"{symbol} {name} {column + 1}"
            for symbol in (["beta", "zeta"] if self.design.has_away else ["beta"])
            for name, basis in zip(self.design.exposure_names, self.bases, strict=True)
            for column in range(basis.size)
        ]
