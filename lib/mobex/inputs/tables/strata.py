"""The labels of strata, and the arithmetic that shows when they overlap."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from mobex.base.errors import InputError, examples
from mobex.inputs.marks import as_yaml, comparable, comparables
from mobex.inputs.notes import Note
from mobex.inputs.source import Source

SEPARATOR = " | "
# Arithmetic cannot show a total that stands beside only some of its parts.
WHOLES = ["total", "all", "all ages", "all races", "both", "both sexes", "overall"]
FEWEST_ROWS, MOST_ROWS, MOST_LEVELS = 5, 1000, 150


def strata_of(source: Source, headers: Sequence[str]) -> pd.Series:
    """One label for each row, which is the same however another file spells it."""
    labels = [comparables(source.labels(header)) for header in headers]
    for header, label in zip(headers, labels, strict=True):
        source.refuse(label.isna(), "the stratum is empty", header)
        if (is_whole := label.isin(WHOLES)).any():
            source.refuse(is_whole, _counted_twice(header, list(label[is_whole].unique())), header)
    return labels[0].str.cat(labels[1:], SEPARATOR) if labels[1:] else labels[0]


def _counted_twice(column: str, totals: list[str]) -> str:
    line = f"where_not: {{{as_yaml(column)}: {as_yaml(totals)}}}"
    return f"a total would be counted twice. Give the table `{line}`"


def levels_of(strata: pd.Series, columns: Sequence[str]) -> pd.DataFrame:
    """`strata_of`, undone."""
    codes, labels = pd.factorize(strata)
    levels = [label.split(SEPARATOR, len(columns) - 1) for label in labels]
    return pd.DataFrame(levels, columns=columns, dtype="str").take(codes).set_axis(strata.index)


def are_chosen(
    strata: pd.Series, columns: Sequence[str], chosen: Mapping[str, Sequence[str]]
) -> np.ndarray:
    """Whether each stratum has one of the chosen levels, in each of its columns that has any."""
    levels = levels_of(strata, columns)
    wanted = {name: list(map(comparable, chosen[name])) for name in columns if name in chosen}
    return levels[list(wanted)].isin(wanted).all(axis=1).to_numpy()


def by_level(values: pd.Series, keys: pd.DataFrame, column: str) -> pd.DataFrame:
    """A column for each level, and a row for each combination of the other keys. Absent is 0."""
    rows = keys.groupby([key for key in keys if key != column], observed=True).ngroup()
    codes, levels = pd.factorize(keys[column])
    table = np.zeros((rows.max() + 1, len(levels)))
    table[rows, codes] = values
    return pd.DataFrame(table, columns=levels)


def _totals(table: pd.DataFrame) -> list[str]:
    """The levels that are the sum of all the others, give or take rounding, or exactly of some."""
    table = table.dropna(axis="columns", how="all").dropna()
    table = table.iloc[:: max(1, len(table) // MOST_ROWS)].loc[:, lambda own: own.sum() > 0]
    totals = []
    for level in table if table.shape[1] > 2 else []:
        rows = table[table[level] > 0]
        if len(rows) < FEWEST_ROWS:
            continue
        whole, others = rows[level].to_numpy(), rows.drop(columns=level).to_numpy()
        gap = others.sum(axis=1) - whole
        if np.median(abs(gap) / whole) <= 0.02 and abs(gap.sum()) <= 0.005 * whole.sum():
            totals.append(level)
        elif others.shape[1] <= min(MOST_LEVELS, len(np.unique(whole)) / 2):
            parts = nnls(others, whole, maxiter=100 * others.shape[1])[0].round() == 1
            if parts.sum() > 1 and np.isclose(others[:, parts].sum(axis=1), whole).mean() > 0.95:
                totals.append(level)
    return totals


def require_no_totals(table: pd.DataFrame, column: str, file: str) -> None:
    """`table` is from `by_level`."""
    # Where small rows are omitted, only the areas that have every level add up.
    if totals := _totals(table) or _totals(table[(table > 0).all(axis=1)]):
        raise InputError(
            f"{file}, column {column!r}: the rows of {', '.join(map(repr, totals))} are the sum "
            f"of other rows, so {_counted_twice(column, totals)}."
        )


def rare_strata_notes(people: pd.DataFrame, file: str) -> list[Note]:
    """A stratum of one area is compared with itself alone. `people` are a `Piece`'s rows."""
    areas = people.groupby("stratum")["unit"].nunique()
    if areas.max() < FEWEST_ROWS or not len(rare := areas.index[areas == 1]):
        return []
    text = f"{len(rare):,} strata of {file} are in one area only. Check how they are spelled."
    return [Note(text, examples(rare, 3))]


def require_distinct_people(people: pd.DataFrame, columns: Sequence[str], file: str) -> None:
    """Strata divide the people, so nobody may be in two. `people` are a `Piece`'s rows."""
    keys = pd.concat(
        [people.filter(["unit", "year"]), levels_of(people["stratum"], columns)], axis=1
    )
    for column in columns:
        table = by_level(people["value"], keys, column)
        # An area without deaths from some cause may have no row for it.
        shown = table.mask(table == 0, table.max(axis=1), axis=0)
        several = shown[(table > 0).sum(axis=1) > 1]
        if len(several) and several.eq(several.iloc[:, 0], axis=0).all(axis=None):
            raise InputError(
                f"{file}, column {column!r}: each of its values has an area's whole population, "
                "as causes of death do, so they are not strata. Take it out of `outcome.strata`, "
                f"and give the table `add_up: {as_yaml(column)}` for their sum, or `where: "
                f"{{{as_yaml(column)}: {as_yaml(table.columns[0])}}}` for one."
            )
        require_no_totals(table, column, file)
