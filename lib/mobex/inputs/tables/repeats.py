"""Several rows for one area: adding up their causes, or saying what tells them apart."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from mobex.base.errors import examples
from mobex.inputs.marks import as_yaml, comparable
from mobex.inputs.source import Source
from mobex.inputs.suppression import FEWEST_ABSENT, LARGEST_LIMIT, MANY_ABSENT
from mobex.inputs.tables import strata, wonder

MOST_COLUMNS, MOST_ROWS = 60, 100_000


def hides_small_counts(counts: pd.Series, cells: int) -> bool:
    """Whether absent rows are suppressed. Were they zeros, there would be ones and twos too."""
    smallest, absent = counts[counts > 0].min(), cells - len(counts)
    return bool(
        3 <= smallest <= LARGEST_LIMIT and absent >= max(FEWEST_ABSENT, MANY_ABSENT * cells)
    )


class Causes:
    """The rows of a table that differ only in its `add_up` columns."""

    def __init__(self, source: Source, keys: pd.DataFrame, columns: list[str]) -> None:
        wonder.require_all_rows(source, with_people=False)
        self.source, self.columns = source, columns
        self.causes = strata.strata_of(source, columns)
        self.group = keys.groupby(list(keys), observed=True).ngroup()

    def joined(self, rows: pd.DataFrame, header: str, events: str | None) -> pd.DataFrame:
        """A row for each area. `events` is the kind of a column that adds up."""
        values = rows["value"]
        values = self._added(values, events == "count") if events else self._shared(values, header)
        return rows.assign(value=values)[~self.group.duplicated()]

    def hide(self, counts: pd.Series) -> bool:
        """Whether some causes' small counts are blank or absent, which their sums cannot show."""
        return hides_small_counts(counts.dropna(), self.causes.nunique() * self.group.nunique())

    def _added(self, events: pd.Series, are_counts: bool) -> pd.Series:
        """The sum for each row's area. It is missing if any cause is suppressed."""
        keys = strata.levels_of(self.causes, self.columns).assign(_area=self.group)
        for column in self.columns:
            table = strata.by_level(events, keys, column)
            strata.require_no_totals(table, column, self.source.name)
        groups, causes = events.groupby(self.group), self.causes.nunique()
        known = events.notna().groupby(self.group).transform("all")
        says_zeros = wonder.HIDES_ZEROS in self.source.footnotes
        if not says_zeros and (
            not are_counts or hides_small_counts(events, causes * groups.ngroups)
        ):
            known &= groups.transform("size") == causes
        return groups.transform("sum").where(known)

    def _shared(self, values: pd.Series, header: str) -> pd.Series:
        """What each cause repeats, such as the population."""
        groups = values.groupby(self.group)
        problem = (
            "the rows that `add_up` joins differ in this. If it counts events, list it under "
            "`sums`. If the rows hold different people, as ages do, use `outcome.strata` instead"
        )
        self.source.refuse(groups.transform("nunique") > 1, problem, header)
        return groups.transform("first")


def why_repeated(
    source: Source, keys: pd.DataFrame, values: Collection[str], has_outcome: bool
) -> str:
    """The likeliest cause of repeated keys, and the line that mends it. `values` are headers."""
    group = keys.groupby(list(keys), observed=True).ngroup()
    group = group[group.duplicated(keep=False)].sort_values().head(MOST_ROWS)
    frame = source.frame.loc[group.index].iloc[:, :MOST_COLUMNS]
    cells = frame.loc[:, ~frame.columns.duplicated()].astype("str").fillna("")
    used = set(map(comparable, values))
    cells = cells.drop(columns=[column for column in cells if comparable(column) in used])
    telling, parts = list[str](), group
    # Those with the fewest values first: a measurement would tell any rows apart.
    for column in cells.nunique().sort_values(kind="stable").index:
        finer = cells[column].groupby([parts, cells[column]]).ngroup()
        if finer.nunique() > parts.nunique() and cells[column].nunique() <= len(cells) / 2:
            telling, parts = [*telling, column], finer
    if not telling:
        return "No other column tells them apart, so remove the rows that are there twice"
    name, held = as_yaml(telling[0]), np.unique(cells[telling[0]])
    found = f"They differ in {' and '.join(map(repr, telling[:3]))} ({examples(held, 3)})"
    one = f"`where: {{{name}: {as_yaml(held[0])}}}`"
    if "year" not in keys and cells[telling[0]].str.match(rf"{wonder.YEAR}\b").all():
        return (
            f"{found}, which looks like the year. Set `columns.year`, and this table's "
            f"`year: {name}` if the names differ; or keep one year, with {one}"
        )
    if not has_outcome:
        return f"{found}. Give the table {one} to keep one, or `add_up: {name}` to add up people"
    return (
        f"{found}. Give the table {one} to keep one, or `add_up: {name}` to add up causes; for "
        f"groups of people, such as ages, set `outcome.strata: [{name}]`"
    )
