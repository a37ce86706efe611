"""Where a fit and a policy become an effect: its parts, groups and averages; section 2.3."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mobex import display
from mobex.convergence import Diagnostics
from mobex.errors import InputError, examples, unknown
from mobex.estimators.design import Contrast, Exposures
from mobex.estimators.protocols import Weighted
from mobex.policies import Policy
from mobex.study.cross_section import CrossSection
from mobex.study.ids import spelled_like
from mobex.study.source import Source

Part = Literal["total", "direct", "spillover"]
Average = Literal["units", "people"]
PARTS: tuple[Part, ...] = ("total", "direct", "spillover")
TAIL = 0.025

KEY_COLUMNS = [
    *("analysis", "year", "estimator", "exposures", "mobility", "spatial", "lag", "variant"),
    *("policy", "group", "part", "average", "scale"),
]
VALUE_COLUMNS = ["estimate", "lower", "upper", "sd", "ess", "r_hat", "n", "warning"]
COLUMNS = KEY_COLUMNS + VALUE_COLUMNS
HEADLINE: dict[str, object] = {
    "analysis": "",
    "variant": "main",
    "policy": "shift",
    "group": "all",
    "part": "total",
    "average": "units",
    "scale": "outcome",
}


@dataclass(frozen=True)
class Effect:
    """omega: the mean change in the outcome, in its own units, with a 95% interval."""

    estimate: float
    lower: float
    upper: float
    sd: float
    n: int
    ess: float | None = None
    r_hat: float | None = None
    warning: str = ""
    by_chain: np.ndarray | None = field(default=None, repr=False, compare=False)

    @property
    def draws(self) -> np.ndarray | None:
        """The posterior draws, chain after chain; `by_chain` has them as (chains, draws)."""
        return None if self.by_chain is None else self.by_chain.ravel()

    @classmethod
    def from_draws(cls, draws: np.ndarray, n: int, in_order: bool = True) -> "Effect":
        """Draws that are not in the order of their chains say nothing about convergence."""
        lower, upper = np.quantile(draws, [TAIL, 1 - TAIL]).tolist()
        mean, sd = float(draws.mean()), float(draws.std(ddof=1))
        if not in_order:
            return cls(mean, lower, upper, sd, n, by_chain=draws)
        checks = Diagnostics.of(draws)
        return cls(mean, lower, upper, sd, n, checks.ess, checks.r_hat, checks.warning, draws)

    @classmethod
    def from_influence(cls, weighted: Weighted, n: int) -> "Effect":
        estimate, sd = weighted.estimate, float(np.linalg.norm(weighted.influence))
        margin = float(stdtrit(float(weighted.freedom), 1 - TAIL)) * sd
        return cls(estimate, estimate - margin, estimate + margin, sd, n, warning=weighted.warning)

    @classmethod
    def refused(cls, reason: str, n: int) -> "Effect":
        """A row for a table, where one estimate that cannot be made should not cost the others."""
        return cls(np.nan, np.nan, np.nan, np.nan, n, warning=reason)

    def row(self, **labels: object) -> dict[str, object]:
        """As a row of effects.csv; what the labels leave unsaid is the headline's."""
        return HEADLINE | labels | {column: getattr(self, column) for column in VALUE_COLUMNS}

    def _repr_html_(self) -> str:
        facts = {
            "Estimate (95% interval)": display.interval(self.estimate, self.lower, self.upper),
            "Areas": f"{self.n:,}",
        }
        if self.ess is not None and not np.isnan(self.ess):
            facts["ESS, R-hat"] = f"{self.ess:,.0f}, {self.r_hat:.3f}"
        if self.warning:
            facts["Warning"] = self.warning
        return display.facts("Effect", facts).html


def frame(rows: Iterable[dict[str, object]]) -> pd.DataFrame:
    """Rows in the columns of effects.csv, followed by any others that they have."""
    table = pd.DataFrame(list(rows))
    table = table.reindex(columns=[*COLUMNS, *table.columns.difference(COLUMNS, sort=False)])
    types = {"year": "Int64", "lag": "Int64", "ess": float, "r_hat": float}
    texts = dict.fromkeys(["estimator", "exposures", "variant", "group", "warning"], "str")
    return table.astype(types | texts | {"mobility": bool, "spatial": bool})


def rescaled(row: dict[str, Any], factor: float) -> dict[str, Any]:
    """A row in other units. A negative factor turns its interval round."""
    lower, upper = sorted([factor * row["lower"], factor * row["upper"]])
    scaled = {key: factor * row[key] for key in ("estimate", "truth") if key in row}
    return row | scaled | {"lower": lower, "upper": upper, "sd": abs(factor) * row["sd"]}


def warned(table: pd.DataFrame, warning: str | pd.Series) -> pd.Series:
    """The rows' warnings, with one more."""
    return (table["warning"] + "; " + warning).str.strip("; ")


def combined(frames: Iterable[pd.DataFrame], analysis: str) -> pd.DataFrame:
    """Several frames of effects, or none, as one analysis."""
    return frame(row for part in frames for row in part.to_dict("records")).assign(
        analysis=analysis
    )


def contrast(
    data: CrossSection,
    policy: Policy,
    part: Part = "total",
    average: Average = "units",
    rows: np.ndarray | None = None,
    with_away: bool = True,
) -> Contrast:
    """The two states that a part of a policy's effect compares, and the units to average over.

    The direct part moves W alone. The spillover then moves G, at the shifted W.
    """
    return contrast_from(data, data.change(policy), part, average, rows, with_away)


def contrast_from(
    data: CrossSection,
    changes: tuple[np.ndarray, np.ndarray],
    part: Part = "total",
    average: Average = "units",
    rows: np.ndarray | None = None,
    with_away: bool = True,
) -> Contrast:
    """`contrast`, given dW and dG."""
    if part not in PARTS:
        raise InputError(unknown("part", part, PARTS))
    home, away = data.home.to_numpy(), data.away.to_numpy()
    home_change, away_change = changes
    if not with_away:
        away = away_change = away[:, :0]
    observed = Exposures(home, away)
    halfway = Exposures(home + home_change, away)
    shifted = Exposures(halfway.home, away + away_change)
    before = halfway if part == "spillover" else observed
    after = halfway if part == "direct" else shifted
    rows = np.arange(len(data)) if rows is None else rows
    return Contrast(before, after, rows, _shares(data, average, rows))


def averages(data: CrossSection) -> list[Average]:
    """The averages that the data allow."""
    return ["units"] if data.population is None else ["units", "people"]


def _shares(data: CrossSection, average: Average, rows: np.ndarray) -> np.ndarray:
    if average == "units":
        return np.full(len(rows), 1 / len(rows))
    if average != "people":
        raise InputError(unknown("average", average, ["units", "people"]))
    if data.population is None:
        raise InputError("An average over people needs a `population` column.")
    population = data.population.to_numpy()[rows]
    return population / population.sum()


def group_rows(data: CrossSection, by: pd.Series | None) -> dict[str, np.ndarray]:
    """The positions of each group's units. A unit without a label is in no group."""
    if by is None:
        return {"all": np.arange(len(data))}
    if not isinstance(by, pd.Series):
        raise InputError("`by` must be a Series of labels, indexed by unit id.")
    ids = Source.of(pd.DataFrame({"index": by.index}), "by").ids("index")
    by = labels = by.set_axis(spelled_like(ids, data.units))
    if labels.index.has_duplicates:
        repeated = labels.index[labels.index.duplicated()].unique()
        raise InputError(f"`by` lists some units twice: {examples(repeated)}.")
    labels = labels.reindex(data.units)
    if labels.isna().all():
        raise InputError(
            f"`by` labels none of the units. Its index holds {examples(by.index, 3)}; "
            f"it should hold unit ids, such as {examples(data.units, 3)}."
        )
    codes, _ = pd.factorize(labels, sort=True)
    groups = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
    # Reindexing may have turned whole numbers into floats, so the names come from `by` itself.
    return {str(by[data.units[rows[0]]]): rows for rows in groups}
