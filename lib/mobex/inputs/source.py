"""One input table, and its columns as ids, years, numbers or categories.

Every complaint names the table, the column and example rows.
"""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_numeric_dtype

from mobex.base.errors import InputError, examples, unknown
from mobex.base.ids import ROUNDED, as_text, plain_ids
from mobex.inputs import numerals
from mobex.inputs.file_schema import IdColumns, TableFile

MISSING_MARKS = ["", "na", "n/a", "#n/a", "nan", "null", "."]
# These mean missing among numbers, but could be the name of a category.
MISSING_NUMBERS = [
    *("-", "--", "\N{EN DASH}", "\N{EM DASH}", "..", "...", ":", "?", "(x)", "none", "n.a."),
    *("<na>", "#null!", "#div/0!", "missing", "not applicable", "not available"),
]
WITHHELD = ["suppressed", "unreliable", "*"]
# Such as -99 and -888.8. The longest are the American Community Survey's.
MISSING_CODE = r"-([789]{2,}(\.[789]+|\.0)|(\d)\3{8}\.0)"
MOST_CODES, MOST_CATEGORIES = 20, 500


def comparable(header: object) -> str:
    """Headers match whatever their case and spacing."""
    return " ".join(str(header).split()).casefold()


def _stray_codes(numbers: pd.Series) -> pd.Series:
    """Values that look like codes for missing, and lie far below all that do not."""
    lowest = np.unique(numbers[numbers <= -77])[:MOST_CODES]
    codes = [value for value in lowest if re.fullmatch(MISSING_CODE, str(value.round(3)))]
    if not codes:
        return pd.Series(False, numbers.index)
    coded = numbers.isin(codes)
    least = numbers[~coded & (numbers < 0)].to_numpy().min(initial=0)
    # A short one could be a real value, such as a change in percent.
    return coded & (numbers < least * np.where(numbers < -100, 2, 10))


@dataclass
class Source:
    """A table whose index numbers its rows, as a spreadsheet would."""

    frame: pd.DataFrame
    name: str
    typed: bool  # False when every cell is text, whatever it means
    decimal: str | None = "."  # the decimal mark of numbers in text, if it is known
    identifiers: list[str] = field(default_factory=list)  # the columns that examples quote
    headers: Sequence[str] = ()  # of the whole table, if the frame has only some columns
    missing: Sequence[str] = ()  # the study's own marks for a missing value
    footnotes: str = ""
    # Semicolons usually go with decimal commas, so one column's points say little of another's.
    points_in_doubt: bool = False
    value_labels: Mapping[str, Mapping[float, str]] = field(default_factory=dict)  # Stata's

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str) -> "Source":
        """From a frame with types. A named index counts as columns."""
        levels = [level for level in frame.index.names if level and level not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
        return cls(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), name, typed=True)

    def under(self, options: TableFile, whole: bool = True) -> "Source":
        """With the study's own marks, and only the rows that it asks for."""
        source = dataclasses.replace(
            self,
            decimal=options.decimal or self.decimal,
            missing=options.missing,
            points_in_doubt=self.points_in_doubt and not options.decimal,
        )
        for column, values in options.where.items():
            source.frame = source.frame[source.labels(column).isin(values)]
            if whole and source.frame.empty:
                held = self.labels(column).dropna().unique()
                raise InputError(
                    f"{self.name}, `where.{column}`: {unknown('value', values[0], held)}"
                )
        return source

    def _positions(self, column: str) -> list[int]:
        headers = list(enumerate(self.frame.columns))
        exact = [i for i, header in headers if header == column]
        return exact or [i for i, header in headers if comparable(header) == comparable(column)]

    def __contains__(self, column: str | None) -> bool:
        return column is not None and bool(self._positions(column))

    def cells(self, column: str) -> pd.Series:
        positions = self._positions(column)
        if not positions:
            known = self.headers or self.frame.columns
            raise InputError(f"{self.name}: {unknown('column', column, known)}")
        if len(positions) > 1:
            raise InputError(f"{self.name} has {len(positions)} columns named {column!r}.")
        return self.frame.iloc[:, positions[0]].rename(column)

    def refuse(self, bad: pd.Series, problem: str, column: str | None = None) -> None:
        """Raise if any row is bad."""
        if not bad.any():
            return
        quoted = {name: self.cells(name) for name in [*self.identifiers, column] if name}
        rows = []
        for row in bad.index[bad][:3]:
            cells = [f"{name}={str(values[row])[:40]!r}" for name, values in quoted.items()]
            rows.append(f"\n  row {row}" + (f": {', '.join(cells)}" if cells else ""))
        place = f"{self.name}, column {column!r}" if column else self.name
        raise InputError(f"{place}: {problem} ({bad.sum():,} of {len(bad):,} rows):{''.join(rows)}")

    def _coded(self, column: str) -> tuple[np.ndarray, pd.Series]:
        """Each row's position among the column's distinct values, and those as text."""
        codes, distinct = pd.factorize(self.cells(column), use_na_sentinel=False)
        return codes, as_text(pd.Series(distinct))

    def labels(self, column: str) -> pd.Series:
        """The column as text; a whole number that was stored as 1001.0 becomes 1001."""
        codes, text = self._coded(column)
        if names := self.value_labels.get(self.frame.columns[self._positions(column)[0]]):
            text = text.replace({f"{code:.0f}": name for code, name in names.items()})
        text = text.mask(text.str.lower().isin(MISSING_MARKS))
        return pd.Series(text.array.take(codes), self.frame.index, name=column)

    def coded_ids(self, columns: IdColumns) -> tuple[np.ndarray, pd.Series]:
        """`ids` as positions in a short list: a table of flows repeats each id many times."""
        if not isinstance(columns, str):
            parts = [self.ids(c).str.lstrip("0").str.zfill(size) for c, size in columns.items()]
            codes, joined = pd.factorize(sum(parts[1:], parts[0]))
            return codes, pd.Series(joined, name=" and ".join(columns))
        codes, text = self._coded(columns)
        problems = {
            "the id is empty": text.isna(),
            "a spreadsheet has rounded these ids. Export them again, as text": text.str.fullmatch(
                ROUNDED
            ),
        }
        for problem, bad in problems.items():
            if bad.any():
                self.refuse(pd.Series(bad.to_numpy()[codes], self.frame.index), problem, columns)
        self.identifiers = [*self.identifiers, columns]
        return codes, plain_ids(text).rename(columns)

    def ids(self, columns: IdColumns) -> pd.Series:
        if self.frame.empty:
            raise InputError(f"{self.name} has no rows.")
        codes, ids = self.coded_ids(columns)
        return pd.Series(ids.array.take(codes), self.frame.index, name=ids.name)

    def years(self, column: str) -> pd.Series:
        """From years, or from dates that start with one."""
        codes, text = self._coded(column)
        digits = text.str.replace(r"^(\d)[,.](\d{3})$", r"\1\2", regex=True)
        digits = digits.str.extract(r"^(\d{1,4})(?:[.,]0+|(?<=\d{4})-\d\d-\d\d.*)?$")[0]
        years = pd.Series(digits.astype(float).to_numpy()[codes], self.frame.index)
        self.refuse(years.isna(), "not a year", column)
        self.identifiers = [*self.identifiers, column]
        return years.astype(int)

    def _text(self, column: str, more_marks: Sequence[str] = ()) -> pd.Series:
        text = self.cells(column).astype("str").str.strip().str.strip('"')
        marks = [*MISSING_MARKS, *more_marks, *map(str.lower, self.missing)]
        return text.mask(text.str.lower().isin(marks))

    def _number_text(self, column: str) -> pd.Series:
        # CDC WONDER flags a rate that rests on few deaths, and sometimes still gives it.
        return self._text(column, MISSING_NUMBERS + WITHHELD).str.removesuffix(" (Unreliable)")

    def withheld(self, column: str) -> pd.Series:
        """How many rows hold each of the marks by which a publisher hides a small count."""
        cells = self.cells(column)
        text = pd.Series(dtype="str") if is_numeric_dtype(cells) else self._text(column).str.lower()
        return text[text.isin(WITHHELD)].value_counts()

    def numbers(self, column: str, negative: bool = True) -> pd.Series:
        """Finite numbers, with NaN for what is missing."""
        cells = self.cells(column)
        numbers = cells.astype(float) if is_numeric_dtype(cells) else self._parse(column)
        if self.missing:
            codes = pd.to_numeric(self.missing, errors="coerce")
            # Stata and Parquet may hold a code in single precision.
            numbers = numbers.mask(numbers.isin([*codes, *codes.astype(np.float32)]))
        self.refuse(np.isinf(numbers), "infinite values", column)
        problem = "this looks like a code for missing. List it under the table's `missing`"
        self.refuse(_stray_codes(numbers), problem, column)
        if not negative:
            self.refuse(numbers < 0, "negative values", column)
        return numbers

    def _parse(self, column: str) -> pd.Series:
        decimal = self.decimal
        if self.points_in_doubt:
            decimal = numerals.decimal_mark(self.cells(column).to_frame(), ";")
        if decimal == ".":
            # Most columns are plain numbers, which Arrow reads far faster than what follows.
            with suppress(pa.ArrowException):
                plain = pa.array(self.cells(column).astype("str")).cast(pa.float64())
                return pd.Series(np.asarray(plain), self.frame.index, name=column)
        text = self._number_text(column)
        if decimal is None:
            self.refuse(
                text.str.fullmatch(numerals.EITHER_WAY),
                "this could be a decimal mark or a thousands separator. Set `decimal` for this "
                "file, or save it without thousands separators",
                column,
            )
        if decimal == "," or text.str.contains(r"[^-\d.e]").any():
            text = numerals.plain(text, decimal)
        try:
            return text.astype(float)
        except ValueError:
            unreadable = pd.to_numeric(text, errors="coerce").isna() & text.notna()
            problem = "not a number in the style of this file. Leave missing values empty"
            self.refuse(unreadable, problem, column)
            raise

    def covariate(self, column: str) -> pd.Series:
        """Numbers, or text for a categorical column."""
        cells = self.cells(column)
        if is_numeric_dtype(cells):
            names = self.value_labels.get(self.frame.columns[self._positions(column)[0]], {})
            coded = names and cells.dropna().isin(list(names)).all()
            return self.labels(column) if coded else self.numbers(column)
        text = self._text(column)
        present = self._number_text(column).dropna()
        coded = present.str.fullmatch(r"0\d+").any() and present.str.fullmatch(r"\d+").all()
        stored_as_text = self.typed and len(present) and present.str.fullmatch(r"\d+").all()
        # A typo, or an unknown mark for missing, must not turn numbers into categories.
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
