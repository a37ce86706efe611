"""Whether the data hold areas that look like the shifted ones (notebook 04; appendix I.2).

Exposures T = (W, G) are taken as normal around a cubic function of the covariates. Whitened,
their residuals are independent with variance one, and a shift's length there is its distance D.
"""

from functools import lru_cache

import numpy as np
import pandas as pd

from mobex import display
from mobex.effects import PARTS, warned
from mobex.effects import contrast as contrast_of
from mobex.estimators.design import Contrast, Design, Exposures
from mobex.estimators.linear import Regression, standardised
from mobex.fitting import Fit, design_of
from mobex.policies import Policy
from mobex.study.cross_section import CrossSection
from mobex.study.study import Study

EXTRAPOLATES = "extrapolates"
EDGE = 0.99
MOST_BEYOND_EDGE = 0.9
MOST_CHANGE_BEYOND_EDGE = 0.5
# When each unit moves its own way, the edge is found among this many rows, not all n.
REFERENCE_ROWS = 2000


class Support:
    """Where the observed exposures lie, given the covariates."""

    def __init__(self, design: Design) -> None:
        self.observed = design.observed.stacked()
        covariates = standardised(design.covariates)
        for degree in (3, 1):
            mean = Regression(np.hstack([covariates**power for power in range(1, degree + 1)]))
            if 2 * mean.rank < len(self.observed):
                break
        spread = np.tile(design.observed.home.std(axis=0), 1 + design.has_away)
        residuals = mean.weighted_residuals(self.observed) / spread
        variances, directions = np.linalg.eigh(
            residuals.T @ residuals / (len(residuals) - mean.rank)
        )
        # A direction in which nothing varies is kept, so that a shift along it is very far.
        whitening = directions / np.sqrt(np.maximum(variances, 1e-12))
        self.residuals, self.whitening = residuals @ whitening, whitening / spread[:, None]

    def _step(self, state: Exposures) -> np.ndarray:
        return (state.stacked() - self.observed) @ self.whitening

    def density_ratio(self, state: Exposures) -> np.ndarray:
        """The paper's ratio: each unit's density at the state, over that as observed."""
        step = self._step(state)
        return np.exp(-np.einsum("ij,ij->i", step, self.residuals + step / 2))

    def _beyond_edge(self, state: Exposures) -> np.ndarray:
        step = self._step(state)
        length = np.linalg.norm(step, axis=1)
        moved = length > 0
        headings = step[moved] / length[moved, None]
        distinct, which = np.unique(headings.round(3) + 0.0, axis=0, return_inverse=True)
        stride = 1 if len(distinct) < 100 else max(1, len(step) // REFERENCE_ROWS)
        edges = [
            np.quantile(chunk @ self.residuals[::stride].T, EDGE, axis=1)
            for chunk in np.array_split(distinct, len(distinct) // 100 + 1)
        ]
        landing = np.einsum("ij,ij->i", (self.residuals + step)[moved], headings)
        beyond = np.zeros(len(step), bool)
        beyond[moved] = landing > np.concatenate(edges)[which]
        return beyond

    def _outside_range(self, state: Exposures) -> np.ndarray:
        values = state.stacked()
        return (values < self.observed.min(axis=0)) | (values > self.observed.max(axis=0))

    def check(self, contrast: Contrast) -> dict[str, float]:
        """Over the units that a contrast moves. Both of its states must be supported."""
        before, after = contrast.before, contrast.after
        changed = after.stacked() != before.stacked()
        moved = changed.any(axis=1)
        if not moved.any():
            return {
                "distance": 0.0,
                "share_outside_range": 0.0,
                "share_beyond_edge": 0.0,
                "change_beyond_edge": 0.0,
            }
        distance = np.linalg.norm(self._step(after) - self._step(before), axis=1)
        beyond = self._beyond_edge(before) | self._beyond_edge(after)
        return {
            "distance": float(np.median(distance[moved])),
            "share_outside_range": float(self._outside_range(after)[changed].mean()),
            "share_beyond_edge": float(beyond[moved].mean()),
            # A cap barely moves most of the areas that it moves at all.
            "change_beyond_edge": float(distance @ beyond / distance.sum()),
        }


def warning(share_beyond_edge: float) -> str:
    if share_beyond_edge <= MOST_BEYOND_EDGE:
        return ""
    return f"{EXTRAPOLATES}: {share_beyond_edge:.0%} of shifted areas lie beyond the data"


@lru_cache(1)
def support_of(fit: Fit) -> Support:
    return Support(fit.design)


def with_warnings(
    effects: pd.DataFrame, fit: Fit, policy: Policy, strict: bool = False
) -> pd.DataFrame:
    """A fit's effects of one policy, with a warning beside each that extrapolates.

    `strict` is for a policy that someone may act on, and also warns if most of its change does.
    """
    contrasts = {
        part: contrast_of(fit.data, policy, part, with_away=fit.design.has_away)
        for part in effects["part"].unique()
    }
    checks = pd.DataFrame({part: support_of(fit).check(c) for part, c in contrasts.items()}).T
    checks["warning"] = checks["share_beyond_edge"].map(warning)
    if strict:
        far = checks["change_beyond_edge"][checks["change_beyond_edge"] > MOST_CHANGE_BEYOND_EDGE]
        checks.loc[far.index, "warning"] = far.map(
            lambda share: f"{EXTRAPOLATES}: {share:.0%} of the change lands beyond the data"
        )
    checks = checks.loc[effects["part"]].set_axis(effects.index)
    return effects.assign(**checks.assign(warning=warned(effects, checks["warning"])))


def check(data: CrossSection, policy: Policy) -> pd.DataFrame:
    """A row for each part of a policy's effect, in the model with mobility."""
    support = Support(design_of(data, mobility=True))
    rows = [{"part": part} | support.check(contrast_of(data, policy, part)) for part in PARTS]
    return (
        pd.DataFrame(rows)
        .drop(columns="change_beyond_edge")
        .assign(warning=lambda rows: rows["share_beyond_edge"].map(warning))
    )


def check_study(study: Study, year: int | None) -> pd.DataFrame:
    """`check` for the study's shift of each exposure set."""
    checks = {
        name: check(study.cross_section(year, name), study.shift(name))
        for name in study.exposure_sets
    }
    return pd.concat(checks, names=["exposures"]).reset_index("exposures").reset_index(drop=True)


def density_ratios(study: Study, year: int | None) -> pd.DataFrame:
    """The paper's ratio for every area and exposure set: `exposures`, `ratio`."""
    frames = []
    for name in study.exposure_sets:
        data = study.cross_section(year, name)
        shifted = contrast_of(data, study.shift(name)).after
        ratio = Support(design_of(data, mobility=True)).density_ratio(shifted)
        frames.append(pd.DataFrame({"exposures": name, "ratio": ratio}))
    return pd.concat(frames, ignore_index=True)


def ratio_quantiles(ratios: pd.DataFrame) -> pd.DataFrame:
    by_set = ratios.groupby("exposures", sort=False)["ratio"]
    quantiles = {f"{q:.0%} quantile": by_set.quantile(q) for q in (0.05, 0.5, 0.95)}
    return pd.DataFrame(quantiles | {"mean": by_set.mean()})


def describe(checks: pd.DataFrame) -> display.Shown:
    """From `check_study`, for one year or several."""
    if checks.empty:
        return display.say("Positivity has not been checked.", kind="caution")
    sentences = []
    for name, rows in checks.groupby("exposures", sort=False):
        worst = rows.groupby("part", sort=False)["share_beyond_edge"].max()
        failed = worst.index[worst > MOST_BEYOND_EDGE]
        verdict = (
            f"Estimates of these parts extrapolate, and should not be trusted: {', '.join(failed)}."
            if len(failed)
            else f"No part of the effect passes the limit of {MOST_BEYOND_EDGE:.0%}."
        )
        sentences.append(
            f"{name}: the whole shift puts {worst['total']:.1%} of areas beyond the edge of the "
            f"data, where {1 - EDGE:.0%} lie without any shift. {verdict}"
        )
    return display.say(*sentences, kind="caution" if checks["warning"].any() else "finding")
