"""From events and people in strata, such as by age and sex, to a standardised rate."""

import dataclasses

import pandas as pd

from mobex.base.errors import InputError, examples
from mobex.inputs.files import Folder
from mobex.inputs.formats import read_table
from mobex.inputs.schema import Outcome
from mobex.inputs.suppression import FEWEST_ABSENT, LARGEST_LIMIT, MANY_ABSENT
from mobex.inputs.tables.pieces import Piece, strata_of

# Where this many events are expected, there are some.
SURELY_SOME = 30


def read_standard(outcome: Outcome, folder: Folder) -> pd.Series | None:
    """The standard population of each stratum, if the study names one."""
    if outcome.standard is None:
        return None
    source = read_table(folder.one(outcome.standard.file), outcome.standard, outcome.strata[0])
    strata = strata_of(source, outcome.strata)
    sizes = source.numbers(outcome.standard.weight, negative=False)
    source.refuse(strata.duplicated(keep=False), "a stratum has more than one row")
    source.refuse(sizes.isna(), "missing values", outcome.standard.weight)
    return sizes.set_axis(strata)


def _require_same_strata(one: pd.Series, name: str, other: pd.Series, other_name: str) -> None:
    if len(odd := pd.Index(one.unique()).symmetric_difference(other.unique())):
        raise InputError(
            f"These strata are in only one of {name} and {other_name}: {examples(odd)}. Spell "
            "them alike, or keep the shared ones with the table's `where`."
        )


def _is_real(rows: pd.DataFrame) -> pd.Series:
    """Whether each row's stratum has people anywhere."""
    return rows.groupby(level="stratum")["people"].transform("sum") > 0


def _were_counted(rows: pd.DataFrame, with_events: pd.DataFrame) -> pd.Series:
    """Whether the events cover each row's area and year, so that no row of them means none."""
    area = list(with_events.columns)
    present = pd.MultiIndex.from_frame(rows[area]).isin(pd.MultiIndex.from_frame(with_events))
    counted = rows[area].isin(with_events.to_dict("list")).all(axis=1)
    if "year" not in area:
        return counted
    rate = rows["events"].sum() / rows["people"][present].sum()
    expected = rate * rows.groupby(area)["people"].transform("sum")
    # One area that cannot have had none shows that the year's files are not whole.
    gaps = rows["year"][counted & ~present & (expected > SURELY_SOME)]
    return counted & (present | ~rows["year"].isin(gaps))


def _hides_small_counts(counts: pd.Series, cells: int) -> bool:
    """Whether absent rows are suppressed ones. Were they zeros, there would be ones too."""
    smallest, absent = counts[counts > 0].min(), cells - len(counts)
    return bool(
        3 <= smallest <= LARGEST_LIMIT and absent >= max(FEWEST_ABSENT, MANY_ABSENT * cells)
    )


def strata_cells(events: Piece, people: Piece) -> pd.DataFrame:
    """`events` and `people` for each `unit`, `stratum` and any `year`; NaN where unknown."""
    if events.keys != people.keys or "stratum" not in events.keys:
        raise InputError(
            f"`outcome.strata`: {events.name!r} in {events.file} and {people.name!r} in "
            f"{people.file} must each have a row for every area, year and stratum."
        )
    _require_same_strata(events.rows["stratum"], events.file, people.rows["stratum"], people.file)
    keys, area = events.keys, events.keys[:-1]
    counts, sizes = (
        p.rows.astype({"unit": "str"}).set_index(keys)["value"] for p in (events, people)
    )
    rows = pd.DataFrame({"people": sizes}).reindex(sizes.index.union(counts.index))
    areas, strata = rows.index.droplevel("stratum").unique(), rows.index.unique("stratum")
    if _hides_small_counts(counts, len(areas) * len(strata) - (sizes == 0).sum()):
        every_cell = areas.to_frame().merge(strata.to_frame(), how="cross")
        rows = rows.reindex(pd.MultiIndex.from_frame(every_cell))
        rows["events"] = counts
    else:
        # A tabulation of deaths has no row for a stratum without any.
        rows["events"] = counts.reindex(rows.index, fill_value=0.0)
    # WONDER has rows such as "Not Stated", with no population and no events.
    rows = rows[
        (rows["people"] > 0) | (rows["events"] > 0) | rows["people"].isna() & _is_real(rows)
    ]
    rows = rows.assign(people=rows["people"].where(rows["people"] > 0)).reset_index()
    return rows[_were_counted(rows, counts.index.to_frame(index=False)[area])]


def standardised(
    events: Piece, rows: pd.DataFrame, method: str, standard: pd.Series | None
) -> Piece:
    """Events per person, from `strata_cells`. All areas and years together are the reference.

    Indirect: observed over expected events, times the overall rate. Direct: the area's own rates,
    in the standard population.
    """
    area = events.keys[:-1]
    totals = rows.dropna().groupby("stratum")[["events", "people"]].sum()
    if method == "indirect":
        expected = rows["people"] * rows["stratum"].map(totals["events"] / totals["people"])
        sums = (
            rows.assign(expected=expected).groupby(area)[["events", "expected"]].sum(skipna=False)
        )
        overall = totals["events"].sum() / totals["people"].sum()
        rate = overall * sums["events"] / sums["expected"].where(sums["expected"] > 0)
    else:
        standard = totals["people"] if standard is None else standard
        _require_same_strata(rows["stratum"], events.file, standard.index, "`outcome.standard`")
        terms = rows["events"] / rows["people"] * rows["stratum"].map(standard / standard.sum())
        rate = rows.assign(term=terms).groupby(area)["term"].sum(min_count=len(standard))
    return dataclasses.replace(events, rows=rate.rename("value").reset_index())
