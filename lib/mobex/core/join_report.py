"""How many units each step of a join kept and lost, and why."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from mobex.base import output
from mobex.base.errors import examples

# Areas that fail these are no part of the study, and serve only as destinations.
SCOPE = ("in the outcome's table", "region")


class Step(NamedTuple):
    requirement: str
    reason: str
    kept: int
    lost: pd.Index


class JoinReport(output.Summarised):
    """Narrows down the units one requirement at a time, and remembers each loss.

    Only `steps` names the areas: a loss may mean few deaths, which a report must not tell.
    """

    def __init__(self, units: pd.Index, labels: Mapping[str, str] | None = None) -> None:
        self.kept, self.labels = units, labels or {}
        self.steps = [Step("in any table", "", len(units), units[:0])]

    def called(self, column: str) -> str:
        return self.labels.get(column, column)

    def require(self, requirement: str, met: pd.Series, reason: str) -> None:
        """Keep the units for which `met`, indexed by unit, is true."""
        passes = met.reindex(self.kept, fill_value=False).to_numpy()
        self.steps.append(Step(requirement, reason, int(passes.sum()), self.kept[~passes]))
        self.kept = self.kept[passes]

    def require_values(self, requirement: str, values: pd.DataFrame, when: str = "") -> None:
        """Keep the complete rows, with a step for each column that costs any."""
        steps = len(self.steps)
        for column, present in values.notna().items():
            if not present[self.kept].all():
                self.require(requirement, present, f"no {self.called(str(column))}{when}")
        if len(self.steps) == steps and len(values.columns):
            self.steps.append(Step(requirement, "", len(self.kept), self.kept[:0]))

    @property
    def left_out(self) -> pd.Index:
        """The study's own areas that are not analysed."""
        return self.kept[:0].append([s.lost for s in self.steps if s.requirement not in SCOPE])

    def frame(self) -> pd.DataFrame:
        """A row for each step: `step`, `kept`, `lost` and `why`."""
        rows = [
            (s.requirement, s.kept, len(s.lost), s.reason if len(s.lost) else "")
            for s in self.steps
        ]
        return pd.DataFrame(rows, columns=["step", "kept", "lost", "why"])

    def losses(self) -> str:
        """The steps that lost anything, with examples, for the message of an error."""
        lost = [
            f"{len(step.lost):,} with {step.reason} ({examples(step.lost, 3)})"
            for step in self.steps
            if len(step.lost)
        ]
        return f"Left out: {'; '.join(lost)}." if lost else "No area was left out."

    def summary(self) -> output.Output:
        kept = {}
        for number, step in enumerate(self.steps, 1):
            lost = f" ({len(step.lost):,} with {step.reason})" if len(step.lost) else ""
            kept[f"{number}. {step.requirement}"] = f"{step.kept:,}{lost}"
        return output.facts("Areas kept at each step", kept)
