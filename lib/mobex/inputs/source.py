"""One input table, and its columns as ids, years, numbers or categories.

Every complaint names the table, the column and example rows.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype, is_numeric_dtype

from mobex.base.errors import InputError, examples, unknown
from mobex.base.ids import ROUNDED, as_text, plain_ids
from mobex.inputs import marks, numerals
from mobex.inputs.file_schema import IdColumns, TableFile
from mobex.inputs.marks import as_yaml, comparable, comparable_codes
from mobex.inputs.notes import Note

MOST_CATEGORIES = 500
# Numbers that arrive as Python objects: Parquet's decimals, and Stata's integers with gaps.
BOXED_NUMBERS = {
    "integer": "Int64",
    "decimal": "float",
    "floating": "float",
    "mixed-integer-float": "float",
}


def id_columns(columns: IdColumns) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)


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
    value_labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)  # Stata's and R's
    unknown_types: dict[str, str] = field(default_factory=dict)  # by column; refused if it is used
    notes: list[Note] = field(default_factory=list)  # on the columns that have been read

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str) -> Source:
        """From a frame with types. A named index counts as columns."""
        levels = [level for level in frame.index.names if level and level not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
        source = cls(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), name, typed=True)
        for position, (header, column) in enumerate(source.frame.items()):
            if column.dtype.kind in "mc":
                source.unknown_types[header] = f"the type {column.dtype}"
            elif column.dtype == object and column.notna().any():
                if isinstance(column.dropna().iloc[0], list | dict | np.ndarray):
                    source.unknown_types[header] = "a list in each cell"
                elif numbers := BOXED_NUMBERS.get(infer_dtype(column)):
                    source.frame.isetitem(position, column.where(column.notna()).astype(numbers))
        return source

    def under(self, options: TableFile, whole: bool = True) -> Source:
        """With the study's own marks, and only the rows that it asks for."""
        source = dataclasses.replace(
            self,
            decimal=options.decimal or self.decimal,
            missing=options.missing,
            points_in_doubt=self.points_in_doubt and not options.decimal,
        )
        for key, wanted in {"where": options.where, "where_not": options.where_not}.items():
            for column, values in wanted.items():
                labels = source._labels(column)
                held, named = _as_codes(labels.dropna().unique()), _as_codes(values)
                listed = labels.isin(held.index[held.isin(named)])
                if whole and len(absent := named.index[~named.isin(held)]):
                    source._note(f"`{key}` names {examples(absent)}, which no row has", column)
                source.frame = source.frame[listed if key == "where" else ~listed]
                if whole and key == "where" and source.frame.empty:
                    complaint = unknown("value", values[0], self._labels(column).dropna().unique())
                    raise InputError(f"{self.name}, `where.{column}`: {complaint}")
        return source

    def pass_over_empty_rows(self, ids: IdColumns, values: Sequence[str]) -> None:
        """Drop the rows with neither an id nor a value, which R writes as NA."""
        empty = self._labels(id_columns(ids)[0]).isna()
        if not empty.any():
            return
        for column in values:
            empty &= self._text(column).fillna("").str.lower().isin(marks.MISSING_MARKS)
        if empty.any():
            self.frame = self.frame[~empty]
            self._note(f"rows with no id and no values ({empty.sum():,}) are passed over")

    def _note(self, text: str, column: str | None = None) -> None:
        if (note := Note(f"{self._place(column)}: {text}.")) not in self.notes:
            self.notes.append(note)

    def _place(self, column: str | None) -> str:
        return f"{self.name}, column {column!r}" if column else self.name

    def _positions(self, column: str) -> list[int]:
        headers = self.frame.columns.tolist()
        if column in headers:
            return [i for i, header in enumerate(headers) if header == column]
        return [i for i, header in enumerate(headers) if comparable(header) == comparable(column)]

    def __contains__(self, column: str | None) -> bool:
        return column is not None and bool(self._positions(column))

    def cells(self, column: str) -> pd.Series:
        positions = self._positions(column)
        if not positions:
            known = self.headers or self.frame.columns
            raise InputError(f"{self.name}: {unknown('column', column, known)}")
        if len(positions) > 1:
            raise InputError(f"{self.name} has {len(positions)} columns named {column!r}.")
        if kind := self.unknown_types.get(self.frame.columns[positions[0]]):
            raise InputError(
                f"{self._place(column)} has {kind}, which mobex cannot read. Save it as plain "
                "numbers, text or dates."
            )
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
        count = f"{bad.sum():,} of {len(bad):,} rows"
        raise InputError(f"{self._place(column)}: {problem} ({count}):{''.join(rows)}")

    def _coded(self, column: str) -> tuple[np.ndarray, pd.Series]:
        """Each row's position among the column's distinct values, and those as text."""
        codes, distinct = pd.factorize(self.cells(column), use_na_sentinel=False)
        return codes, as_text(pd.Series(distinct))

    def _names_of_codes(self, column: str) -> dict[str, str]:
        names = self.value_labels.get(self.frame.columns[self._positions(column)[0]], {})
        codes = as_text(pd.Series(list(names), dtype=object)) if names else []
        return dict(zip(codes, names.values(), strict=True))

    def _labels(self, column: str) -> pd.Series:
        codes, text = self._coded(column)
        declared = list(map(str.lower, self.missing))
        missing = marks.is_missing_text(text) | text.str.lower().isin(declared)
        text = text.map(self._names_of_codes(column)).astype("str").fillna(text).mask(missing)
        return pd.Series(text.array.take(codes), self.frame.index, name=column)

    def labels(self, column: str) -> pd.Series:
        """The column as text; a whole number that was stored as 1001.0 becomes 1001."""
        labels = self._labels(column)
        if (labels == "NA").any():
            self._note(
                "NA is taken as a code like the others. If it means missing, add `missing: NA`",
                column,
            )
        return labels

    def categories(self, column: str) -> pd.Series:
        labels = self.labels(column)
        if labels.nunique() > MOST_CATEGORIES:
            raise InputError(
                f"{self._place(column)}: as text it is categorical, and {labels.nunique():,} "
                f"categories are more than the limit of {MOST_CATEGORIES}: "
                f"{examples(labels.dropna().unique())}."
            )
        return labels

    def coded_ids(self, columns: IdColumns) -> tuple[np.ndarray, pd.Series]:
        """`ids` as positions in a short list: a table of flows repeats each id many times."""
        if not isinstance(columns, str):
            parts = [self.ids(c).str.lstrip("0").str.zfill(size) for c, size in columns.items()]
            codes, joined = pd.factorize(sum(parts[1:], parts[0]))
            return codes, pd.Series(joined, name=" and ".join(columns))
        codes, text = self._coded(columns)
        if self.decimal == ",":
            text = text.str.replace(r"^(\d+),(\d+)$", r"\1.\2", regex=True)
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
        problem = (
            "not a year, or a date that starts with one. If the table is of one period, give it "
            "`all_years: true`; to drop such rows, `where_not`"
        )
        self.refuse(years.isna(), problem, column)
        self.identifiers = [*self.identifiers, column]
        return years.astype(int)

    def _text(self, column: str) -> pd.Series:
        return self.cells(column).astype("str").str.strip().str.strip('"')

    def _number_text(self, column: str) -> pd.Series:
        text = numerals.without_flags(self._text(column))
        missing = [*marks.MISSING_MARKS, *marks.MISSING_NUMBERS, *marks.WITHHELD, *self.missing]
        return text.mask(text.str.lower().isin(list(map(str.lower, missing))))

    def withheld(self, column: str) -> pd.Series:
        """How many rows hold each of the marks by which a publisher hides a small count."""
        if is_numeric_dtype(self.cells(column)):
            return pd.Series(dtype=int)
        text = self._text(column).str.lower()
        declared = text.isin(list(map(str.lower, self.missing)))
        return text[text.isin(marks.WITHHELD) & (~declared | (text == "suppressed"))].value_counts()

    def numbers(self, column: str, negative: bool = True) -> pd.Series:
        """Finite numbers, with NaN for what is missing."""
        cells = self.cells(column)
        numbers = cells.astype(float) if is_numeric_dtype(cells) else self._parse(column)
        if self.missing:
            codes = pd.to_numeric(self.missing, errors="coerce")
            # Stata and Parquet may hold a code in single precision.
            numbers = numbers.mask(numbers.isin([*codes, *codes.astype(np.float32)]))
        self.refuse(np.isinf(numbers), "infinite values, as from a division by zero", column)
        if (coded := marks.stray_codes(numbers)).any():
            listed = ", ".join(f"{code:.10g}" for code in numbers[coded].round(3).unique())
            problem = f"this looks like a code for missing. Give the file `missing: [{listed}]`"
            self.refuse(coded, problem, column)
        if not negative:
            problem = "negative values. If they are codes, list them under the file's `missing`"
            self.refuse(numbers < 0, problem, column)
        return numbers

    def _parse(self, column: str) -> pd.Series:
        decimal = self.decimal
        if self.points_in_doubt:
            decimal = numerals.decimal_mark(self.cells(column).to_frame(), ";")
        if decimal != ",":
            # Most columns are plain numbers, which Arrow reads far faster than what follows.
            with suppress(pa.ArrowException):
                cells = self.cells(column).astype("str")
                plain = pa.array(cells.mask(cells.isin(["", "NA"]))).cast(pa.float64())
                if decimal or not cells.str.fullmatch(numerals.EITHER_WAY).any():
                    return pd.Series(np.asarray(plain), self.frame.index, name=column)
        # The Census Bureau writes N where too few were sampled.
        written = self._number_text(column).mask(lambda text: text == "N")
        text = numerals.bare(written)
        if decimal is None:
            self.refuse(
                text.str.fullmatch(numerals.EITHER_WAY),
                "this could be a decimal mark or a thousands separator. Give the file "
                '`decimal: "."` or `decimal: ","`',
                column,
            )
        if decimal == "," or text.str.contains(r"[^-\d.e]").any():
            text = numerals.plain(text, decimal)
        try:
            numbers = text.astype(float)
        except ValueError:
            unreadable = pd.to_numeric(text, errors="coerce").isna() & text.notna()
            problem = (
                "not a number in the style of this file. If these stand for missing values, give "
                f"the file `missing: {as_yaml(list(written[unreadable].unique()[:3]))}`; if the "
                "column holds labels, list it under `categorical`"
            )
            self.refuse(unreadable, problem, column)
            raise
        self._check_signs(column, written, numbers)
        return numbers

    def _check_signs(self, column: str, written: pd.Series, numbers: pd.Series) -> None:
        """The signs that `numerals.bare` took off must not change what a number means."""
        signs = [s for s in "%" + numerals.MONEY if written.str.contains(s, regex=False).any()]
        if len(signs) > 1 or signs == ["%"]:
            other = ~written.str.contains(signs[0], regex=False) & (numbers.abs() > 0)
            problem = f"some numbers have {signs[0]} and these do not, so their units may differ"
            self.refuse(other, problem, column)
        at_bound = written.str.fullmatch(numerals.AT_BOUND)
        if at_bound.any():
            lowest = at_bound & written.str.endswith("-")
            problem = "a minus sign after a number that is not the lowest. Write it in front"
            self.refuse(lowest & ~(numbers <= numbers[~at_bound].min()), problem, column)
            self._note(f"{at_bound.sum():,} top or bottom codes are taken at their bound", column)

    def covariate(self, column: str) -> pd.Series:
        """Numbers, or text for a categorical column."""
        if is_numeric_dtype(self.cells(column)):
            numbers, names = self.numbers(column), self._names_of_codes(column)
            coded = names and as_text(numbers.dropna().drop_duplicates()).isin(list(names)).all()
            return self.categories(column) if coded else numbers
        present = self._number_text(column).dropna()
        coded = present.str.fullmatch(r"0\d+").any() and present.str.fullmatch(r"\d+").all()
        stored_as_text = self.typed and len(present) and present.str.fullmatch(r"\d+").all()
        # A typo, or an unknown mark for missing, must not turn numbers into categories.
        telling = present[~(present.str.fullmatch(numerals.AT_BOUND) | (present == "N"))]
        telling = telling if len(telling) else present
        numeric = telling.str.fullmatch(numerals.NUMBER_LIKE)
        wordy = numeric.mean() < 0.5 and numeric[~telling.duplicated()].mean() < 0.5
        return self.categories(column) if wordy or coded or stored_as_text else self.numbers(column)


def _as_codes(labels: Sequence[str]) -> pd.Series:
    """Indexed by the labels as they were written."""
    return comparable_codes(pd.Series(labels, labels, dtype="str"))
