"""Suppressed counts, and the areas that can be analysed in spite of them.

Leaving out areas because their count is small selects on the outcome, and where pollution goes
with population that fakes a benefit. Selecting on population does not. So only areas are kept that
are large enough for suppression to be rare among them.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize
from scipy.special import betainc, betaln, log_expit, logit

# Publishers hide counts under 3 to 20: CDC WONDER under 10, CMS under 11, and rates under 20.
LARGEST_LIMIT = 20
# The chance of suppression that is tolerated in the smallest area that is kept.
RARE = 0.02
# Rows are taken as omitted if this many areas, and this share of them, are absent, and if this
# many of the others should have had counts below the smallest that there is.
FEWEST_ABSENT, MANY_ABSENT, EXPECTED_BELOW = 5, 0.02, 3.0


class CountModel(NamedTuple):
    """Events are negative binomial around `rate` times an area's whole population."""

    rate: float
    shape: float  # of the gamma distribution of the areas' true rates

    def chance_below(self, limit: int, people: np.ndarray | float) -> np.ndarray:
        return betainc(self.shape, limit, self.shape / (self.shape + self.rate * people))

    @classmethod
    def fit(cls, events: np.ndarray, people: np.ndarray, limit: int) -> CountModel:
        """By maximum likelihood, to counts that are seen only from `limit` up."""

        def deviance(logs: np.ndarray) -> float:
            model = cls(*np.exp(logs))
            odds = np.log(model.rate * people / model.shape)
            seen = np.log1p(-model.chance_below(limit, people).clip(max=1 - 1e-12))
            terms = events * log_expit(odds) + model.shape * log_expit(-odds)
            return -(terms - betaln(model.shape, events) - seen).mean()

        start = np.log(events.sum() / people.sum())
        bounds = [(start - 4, start + 4), (np.log(0.5), np.log(1e4))]
        found = minimize(deviance, [start, np.log(20)], method="Nelder-Mead", bounds=bounds)
        return cls(*np.exp(found.x))


class Counts:
    """One year's `events` and the whole area's `people`, with a row for each area and `stratum`."""

    def __init__(self, cells: pd.DataFrame) -> None:
        self.cells = cells[cells["people"] > 0].dropna(subset="events")
        self.cells = self.cells.assign(events=self.cells["events"].round())
        self.smallest = self.cells["events"][self.cells["events"] > 0].min()
        self.limit = int(np.fmin(self.smallest, LARGEST_LIMIT))

    @property
    def could_be_cut_off(self) -> bool:
        """Whether the smallest count could be a publisher's limit, be that only on zeros."""
        has_zeros = (self.cells["events"] == 0).any()
        return bool(self.smallest <= LARGEST_LIMIT and (self.smallest > 1 or not has_zeros))

    @cached_property
    def _models(self) -> dict[str, CountModel]:
        seen = self.cells[self.cells["events"] >= self.limit].groupby("stratum")
        return {
            stratum: CountModel.fit(
                rows["events"].to_numpy(), rows["people"].to_numpy(), self.limit
            )
            for stratum, rows in seen
        }

    def expected_below_limit(self) -> float:
        """How many of the counts that are there should have been smaller than any that is."""
        people, shows_zeros = self.cells["people"].to_numpy(), (self.cells["events"] == 0).any()
        total = 0.0
        for stratum, model in self._models.items():
            own = people[self.cells["stratum"] == stratum]
            total += model.chance_below(self.limit, own).sum()
            total -= model.chance_below(1, own).sum() if shows_zeros else 0.0
        return total

    def least_population(self) -> float:
        """The size from which it is rare for any of an area's counts to be below the limit."""

        def excess(log_people: float) -> float:
            chances = [
                m.chance_below(self.limit, np.exp(log_people)) for m in self._models.values()
            ]
            return 1 - np.prod(1 - np.array(chances)) - RARE

        return float(np.exp(brentq(excess, -30, 60))) if self._models else 0.0


def least_population_as_marked(is_suppressed: np.ndarray, people: np.ndarray) -> float:
    """The same from a logistic regression on the log of the population, where that is known.

    It needs no counts. If suppression does not clearly go with size, no size would avoid it.
    """
    if not 0 < is_suppressed.sum() < len(people) or np.ptp(people) == 0:
        return 0.0
    sizes, signs = np.log(people), np.where(is_suppressed, 1, -1)
    if np.corrcoef(sizes, signs)[0, 1] * np.sqrt(len(sizes)) > -3:
        return 0.0
    centre = sizes.mean()

    def deviance(line: np.ndarray) -> float:
        # The slight penalty keeps the slope finite where size alone decides.
        return 0.01 * line[1] ** 2 - log_expit(signs * (line[0] + line[1] * (sizes - centre))).sum()

    level, slope = minimize(deviance, [0.0, -1.0]).x
    return float(
        min(np.exp(centre + (logit(RARE) - level) / slope), people[is_suppressed].max() + 1)
    )


class Suppression(NamedTuple):
    """What is hidden of one outcome in one year."""

    is_present: bool = False
    least_population: float = 0.0
    omitted: pd.Index | None = None  # areas without any row, whose counts are taken as suppressed


def find(
    outcome: pd.Series,
    people: pd.Series | None,
    counts: Counts | None,
    is_marked: bool,
    unlisted: pd.Index,
) -> Suppression:
    """`outcome` and `people` are of the areas in the outcome's table; `unlisted` are any others."""
    absent = int(outcome.isna().sum()) + len(unlisted)
    many_absent = absent >= max(FEWEST_ABSENT, MANY_ABSENT * (outcome.count() + absent))
    is_cut_off = (
        many_absent
        and counts is not None
        and counts.could_be_cut_off
        and counts.expected_below_limit() >= EXPECTED_BELOW
    )
    if not (is_cut_off or (is_marked and absent)):
        return Suppression()
    # Empty rows stand for the suppressed areas, so that any others lie outside the study.
    has_empty_rows, least = outcome.isna().sum() >= FEWEST_ABSENT, 0.0
    if has_empty_rows and people is not None and (people[outcome.isna()] > 0).mean() > 0.9:
        # Where the suppressed areas' sizes are known, no model of the counts is needed.
        known = people > 0
        least = least_population_as_marked(
            outcome[known].isna().to_numpy(), people[known].to_numpy()
        )
    if not least and counts is not None:
        least = counts.least_population()
    omitted = unlisted if is_cut_off and not has_empty_rows else None
    return Suppression(True, _rounded_up(least), omitted)


def _rounded_up(value: float) -> float:
    """To two figures, since it is quoted, and must not be any one area's population."""
    step = 10.0 ** (np.floor(np.log10(value)) - 1) if value > 0 else 1.0
    return float(np.ceil(value / step) * step)
