"""The units in which people read an effect."""

from dataclasses import dataclass

from mobex.inputs.schema import Settings

PER = 100_000


@dataclass(frozen=True)
class OutcomeScale:
    """Rates are shown per 100,000, whatever their denominator in the tables."""

    label: str  # such as "deaths at 65+ per 100,000"
    factor: float  # from the outcome's own units
    higher_is_worse: bool
    is_change: bool = True  # False if the label says what a number is, as "deaths avoided" does
    null: float = 0.0  # what no effect would give

    @property
    def harm(self) -> int:
        """The sign of a change that does harm."""
        return 1 if self.higher_is_worse else -1

    @property
    def title(self) -> str:
        return (
            f"Change in {self.label}" if self.is_change else self.label[0].upper() + self.label[1:]
        )

    @classmethod
    def of(cls, settings: Settings) -> OutcomeScale:
        outcome, column = settings.outcome, settings.columns.outcome
        label, worse = (
            outcome.label or settings.labels.get(column, column),
            outcome.higher_is == "worse",
        )
        if outcome.per is None:
            return cls(f"{label} ({outcome.unit})" if outcome.unit else label, 1.0, worse)
        if outcome.label is None and column not in settings.labels:
            label = "cases"
        adjusted = "" if outcome.is_crude else " (adjusted)"
        return cls(f"{label} per {PER:,}{adjusted}", PER / outcome.per, worse)
