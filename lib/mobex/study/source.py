"""One input table, and its columns as ids, years, numbers or categories.

Every complaint names the table, the column and example rows.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from mobex.errors import InputError, examples, unknown
from mobex.study import numerals

MISSING_MARKS = ["", "na", "n/a", "#n/a", "nan", "null", "."]
MISSING_CODES = [-999, -9999, -99999, -666666666]
MOST_CATEGORIES = 500


def comparable(header: object) -> str:
    """Headers match whatever their case and spacing."""
    return " ".join(str(header).split()).casefold()


@dataclass
class Source:
    """A table whose index numbers its rows, as a spreadsheet would."""

    frame: pd.DataFrame
    name: str
    typed: bool  # False when every cell is text, whatever it means
    decimal: str | None = "."  # the decimal mark of numbers in text, if it is known
    identifiers: list[str] = field(default_factory=list)  # the columns that examples quote

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str) -> "Source":
        """From a frame with types. A named index counts as columns."""
        levels = [level for level in frame.index.names if level and level not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
        return cls(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), name, typed=True)

    def _positions(self, column: str) -> list[int]:
        headers = list(enumerate(self.frame.columns))
        exact = [i for i, header in headers if header == column]
        return exact or [i for i, header in headers if comparable(header) == comparable(column)]

    def __contains__(self, column: str) -> bool:
        return bool(self._positions(column))

    def _cells(self, column: str) -> pd.Series:
        positions = self._positions(column)
        if not positions:
            raise InputError(f"{self.name}: {unknown('column', column, self.frame.columns)}")
        if len(positions) > 1:
            raise InputError(f"{self.name} has {len(positions)} columns named {column!r}.")
        return self.frame.iloc[:, positions[0]].rename(column)

    def refuse(self, bad: pd.Series, problem: str, column: str | None = None) -> None:
        """Raise if any row is bad."""
        if not bad.any():
            return
        quoted = {name: self._cells(name) for name in [*self.identifiers, column] if name}
        rows = []
        for row in bad.index[bad][:3]:
            cells = [f"{name}={str(values[row])[:40]!r}" for name, values in quoted.items()]
            rows.append(f"\n  row {row}" + (f": {', '.join(cells)}" if cells else ""))
        place = f"{self.name}, column {column!r}" if column else self.name
        raise InputError(f"{place}: {problem} ({bad.sum():,} of {len(bad):,} rows):{''.join(rows)}")

    def labels(self, column: str) -> pd.Series:
        """The column as text; a whole number that was stored as 1001.0 becomes 1001."""
        cells = self._cells(column)
        # Each distinct value once: a table of flows repeats its ids many times.
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        text = pd.Series(distinct).astype("str").str.strip()
        text = text.str.replace(r"^(\d+)\.0$", r"\1", regex=True)
        return pd.Series(text.mask(text == "").array.take(codes), cells.index, name=column)

    def ids(self, column: str) -> pd.Series:
        ids = self.labels(column)
        if ids.empty:
            raise InputError(f"{self.name} has no rows.")
        self.refuse(ids.isna(), "the id is empty", column)
        self.identifiers.append(column)
        return ids

    def years(self, column: str) -> pd.Series:
        years = self.numbers(column)
        self.refuse(~years.between(0, 9999) | (years % 1 != 0), "not a year", column)
        self.identifiers.append(column)
        return years.astype(int)

    def _text(self, column: str) -> pd.Series:
        text = self._cells(column).astype("str").str.strip()
        return text.mask(text.str.lower().isin(MISSING_MARKS))

    def numbers(self, column: str, negative: bool = True) -> pd.Series:
        """Finite numbers, with NaN for what is missing."""
        cells = self._cells(column)
        numbers = cells.astype(float) if is_numeric_dtype(cells) else self._parse(column)
        self.refuse(np.isinf(numbers), "infinite values", column)
        coded = numbers.isin(MISSING_CODES)
        if not (numbers[~coded] < MISSING_CODES[0] / 2).any():
            self.refuse(coded, "this looks like a code for missing; leave such cells empty", column)
        if not negative:
            self.refuse(numbers < 0, "negative values", column)
        return numbers

    def _parse(self, column: str) -> pd.Series:
        text = self._text(column)
        if self.decimal is None:
            self.refuse(
                text.str.fullmatch(numerals.EITHER_WAY),
                "this could be a decimal mark or a thousands separator. Save the file with commas "
                "between cells, decimal points and no thousands separators",
                column,
            )
        if self.decimal == "," or text.str.contains(r"[^-\d.e]").any():
            text = numerals.plain(text, self.decimal)
        try:
            return text.astype(float)
        except ValueError:
            unreadable = pd.to_numeric(text, errors="coerce").isna() & text.notna()
            problem = "not a number in the style of this file. Leave missing values empty"
            self.refuse(unreadable, problem, column)
            raise

    def covariate(self, column: str) -> pd.Series:
        """Numbers, or text for a categorical column."""
        if is_numeric_dtype(self._cells(column)):
            return self.numbers(column)
        text = self._text(column)
        present = text.dropna()
        coded = present.str.fullmatch(r"0\d+").any() and present.str.fullmatch(r"\d+").all()
        stored_as_text = self.typed and present.str.fullmatch(r"\d+").all()
        # A typo, or a mark such as "Suppressed", must not turn numbers into categories.
        numeric = present.str.fullmatch(numerals.NUMBER_LIKE)
        wordy = numeric.mean() < 0.5 and numeric[~present.duplicated()].mean() < 0.5
        if not (wordy or coded or stored_as_text):
            return self.numbers(column)
        if present.nunique() > MOST_CATEGORIES:
            raise InputError(
                f"{self.name}, column {column!r}: text is categorical, and {present.nunique():,} "
                f"categories are more than the limit of {MOST_CATEGORIES}: "
                f"{examples(present.unique())}."
            )
        return text
