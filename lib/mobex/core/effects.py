"""An effect with its interval and its caveats, and effects as the rows of a frame."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mobex.base import output, words
from mobex.core.caveats import Caveat, caveats_of, columns_for, in_words
from mobex.estimators.convergence import Diagnostics
from mobex.estimators.protocols import Weighted

TAIL = 0.025

KEY_COLUMNS = [
    *("analysis", "year", "estimator", "exposures", "mobility", "spatial", "lag", "variant"),
    *("policy", "group", "part", "average", "scale"),
]
VALUE_COLUMNS = ["estimate", "lower", "upper", "sd", "ess", "r_hat", "n", "warning"]
COLUMNS = KEY_COLUMNS + VALUE_COLUMNS
NUMBER_TYPES = {
    **dict.fromkeys(["year", "lag"], "Int64"),
    **dict.fromkeys(["estimate", "lower", "upper", "sd", "ess", "r_hat"], "float64"),
}
TYPES = {
    **NUMBER_TYPES,
    **dict.fromkeys(["estimator", "exposures", "variant", "group", "warning"], "str"),
    **dict.fromkeys(["mobility", "spatial"], "bool"),
}
HEADLINE: dict[str, object] = {
    "analysis": "",
    "variant": "main",
    "policy": "shift",
    "group": "all",
    "part": "total",
    "average": "units",
    "scale": "outcome",
}
SAME_LABELS = (
    "Two estimates have the same labels. Tell them apart by a column such as `variant` or "
    "`policy`. A model gets a name of its own with study.fit(..., variant='my model')."
)
Row = dict[str, Any]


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
    caveats: tuple[Caveat, ...] = ()
    by_chain: np.ndarray | None = field(default=None, repr=False, compare=False)
    truth: float | None = field(default=None, repr=False, compare=False)  # in a simulated study

    @property
    def warning(self) -> str:
        """The caveats, in words."""
        return in_words(self.caveats)

    @property
    def draws(self) -> np.ndarray | None:
        """The posterior draws, chain after chain; `by_chain` has them as (chains, draws)."""
        return None if self.by_chain is None else self.by_chain.ravel()

    @classmethod
    def from_draws(cls, draws: np.ndarray, n: int, in_order: bool = True) -> Effect:
        """Draws that are not in the order of their chains say nothing about convergence."""
        lower, upper = np.quantile(draws, [TAIL, 1 - TAIL]).tolist()
        mean, sd = float(draws.mean()), float(draws.std(ddof=1))
        if not in_order:
            return cls(mean, lower, upper, sd, n, by_chain=draws)
        checks = Diagnostics.of(draws)
        caveats = () if checks.converged() else (Caveat("not_converged", checks._asdict()),)
        return cls(mean, lower, upper, sd, n, checks.ess, checks.r_hat, caveats, draws)

    @classmethod
    def from_influence(cls, weighted: Weighted, n: int) -> Effect:
        estimate, sd = weighted.estimate, float(np.linalg.norm(weighted.influence))
        margin = float(stdtrit(float(weighted.degrees_of_freedom), 1 - TAIL)) * sd
        caveats = tuple(Caveat(code, details) for code, details in weighted.caveats.items())
        return cls(estimate, estimate - margin, estimate + margin, sd, n, caveats=caveats)

    @classmethod
    def refused(cls, reason: str, n: int) -> Effect:
        """A row for a table, where one estimate that cannot be made should not cost the others."""
        return cls(
            np.nan, np.nan, np.nan, np.nan, n, caveats=(Caveat("refused", {"reason": reason}),)
        )

    def mapped(self, rising: Callable[[Any], Any]) -> Effect:
        """On another scale, by a rising function. Limits map to limits, so the SD is nominal."""
        lower, upper = float(rising(self.lower)), float(rising(self.upper))
        return dataclasses.replace(
            self,
            estimate=float(rising(self.estimate)),
            lower=lower,
            upper=upper,
            sd=self.sd * (upper - lower) / ((self.upper - self.lower) or 1),
            by_chain=None if self.by_chain is None else rising(self.by_chain),
            truth=None if self.truth is None else float(rising(self.truth)),
        )

    def with_caveats(self, more: Iterable[Caveat]) -> Effect:
        """With those of the others whose codes it does not have yet."""
        return dataclasses.replace(self, caveats=_merged(self.caveats, more))

    def row(self, **labels: object) -> Row:
        """As a row of effects.csv; what the labels leave unsaid is the headline's."""
        values = {column: getattr(self, column) for column in VALUE_COLUMNS}
        truth = {} if self.truth is None else {"truth": self.truth}
        return HEADLINE | truth | labels | values | columns_for(self.caveats)

    def _repr_html_(self) -> str:
        facts = {
            "Estimate (95% interval)": words.interval(self.estimate, self.lower, self.upper),
            "Areas": f"{self.n:,}",
        }
        if self.ess is not None and not np.isnan(self.ess):
            facts["ESS, R-hat"] = f"{self.ess:,.0f}, {self.r_hat:.3f}"
        if self.caveats:
            facts["Warning"] = self.warning
        return output.facts("Effect", facts).html


def _merged(own: Iterable[Caveat], more: Iterable[Caveat]) -> tuple[Caveat, ...]:
    by_code: dict[str, Caveat] = {}
    for caveat in (*own, *more):
        by_code.setdefault(caveat.code, caveat)
    return tuple(by_code.values())


def frame(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Rows in the columns of effects.csv, followed by any others that they have."""
    listed = list(rows)
    names = dict.fromkeys([*COLUMNS, "caveats", *(name for row in listed for name in row)])
    columns = {name: [row.get(name, np.nan) for row in listed] for name in names}
    typed = {name: pd.array(columns[name], kind) for name, kind in TYPES.items()}
    return pd.DataFrame(columns | typed)


def combine(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Several frames of effects as one. Unlike `pd.concat`, it takes none too."""
    return frame(row for part in frames for row in part.to_dict("records"))


def with_caveats(row: Mapping[str, Any], more: Iterable[Caveat]) -> Row:
    return dict(row) | columns_for(_merged(caveats_of(row), more))


def rescaled(row: Mapping[str, Any], factor: float, scale: str) -> Row:
    """A row on another scale. A negative factor turns its interval round."""
    lower, upper = sorted([factor * row["lower"], factor * row["upper"]])
    scaled = {key: factor * row[key] for key in ("estimate", "truth") if key in row}
    scaled |= {"lower": lower, "upper": upper, "sd": abs(factor) * row["sd"]}
    return dict(row) | scaled | {"scale": scale}


def excludes_zero(rows: pd.DataFrame) -> pd.Series:
    """Or, for a ratio, one."""
    null = 1.0 * (rows["scale"] == "ratio") if "scale" in rows else 0.0
    return (rows["lower"] > null) | (rows["upper"] < null)


def differ(one: pd.Series, other: pd.Series) -> bool:
    """Whether two independent estimates are further apart than noise; ratios, on the log scale."""
    values = np.array([row[["estimate", "lower", "upper"]] for row in (one, other)], float)
    estimates, lower, upper = (np.log(values) if one["scale"] == "ratio" else values).T
    return bool(np.ptp(estimates) > np.hypot(*(upper - lower)) / 2)


def headline(rows: pd.DataFrame) -> pd.DataFrame:
    """The total effects on the average area, in the outcome's units, of the model with mobility."""
    main = "variant == 'main' and group == 'all' and part == 'total' and average == 'units'"
    return rows.query(f"{main} and scale == 'outcome' and mobility")


def by_year(rows: pd.DataFrame) -> dict[int | None, pd.DataFrame]:
    years = rows.groupby("year", dropna=False) if len(rows) else []
    return {None if pd.isna(year) else int(year): own for year, own in years}
