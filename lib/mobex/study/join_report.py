"""How many units each step of a join kept and lost, and why."""

from typing import NamedTuple

import pandas as pd

from mobex import display
from mobex.errors import examples


class Step(NamedTuple):
    requirement: str
    reason: str
    kept: int
    lost: pd.Index

    @property
    def examples(self) -> str:
        """None where a loss may mean few deaths or few people, which a report must not tell."""
        return "" if self.requirement in ("outcome", "population") else examples(self.lost, 3)


class JoinReport(display.Displayed):
    """Narrows down the units one requirement at a time, and remembers each loss."""

    def __init__(self, units: pd.Index) -> None:
        self.kept = units
        self.steps = [Step("in any table", "", len(units), units[:0])]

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
                self.require(requirement, present, f"no {column}{when}")
        if len(self.steps) == steps and len(values.columns):
            self.steps.append(Step(requirement, "", len(self.kept), self.kept[:0]))

    def frame(self) -> pd.DataFrame:
        """A row for each step: `step`, `kept`, `lost`, `why` and `examples`."""
        rows = [
            (s.requirement, s.kept, len(s.lost), s.reason if len(s.lost) else "", s.examples)
            for s in self.steps
        ]
        return pd.DataFrame(rows, columns=["step", "kept", "lost", "why", "examples"])

    def losses(self) -> str:
        """The steps that lost anything, in a sentence."""
        lost = [
            f"{len(step.lost):,} with {step.reason}" + f" ({step.examples})" * bool(step.examples)
            for step in self.steps
            if len(step.lost)
        ]
        return f"Left out: {'; '.join(lost)}." if lost else "No area was left out."

    def shown(self) -> display.Shown:
        return display.table(self.frame())
