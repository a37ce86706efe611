"""From events and people in strata, such as by age and sex, to a standardised rate."""

import dataclasses

import pandas as pd

from mobex.base.errors import InputError, examples
from mobex.core.cross_section import FEWEST_SHOWN
from mobex.inputs.files import Folder
from mobex.inputs.formats import read_table
from mobex.inputs.notes import Note
from mobex.inputs.schema import Outcome
from mobex.inputs.tables.pieces import Piece
from mobex.inputs.tables.repeats import hides_small_counts
from mobex.inputs.tables.strata import strata_of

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
            "them alike, or drop the others with the table's `where_not`."
        )


def unstated_strata(events: Piece, people: Piece) -> tuple[pd.Index, list[Note]]:
    """Those that have no people anywhere, such as WONDER's age "Not Stated"."""
    sizes = people.rows.groupby("stratum")["value"].sum()
    unstated = sizes.index[sizes == 0]
    lost = events.rows["value"][events.rows["stratum"].isin(unstated)].sum()
    count = f"{lost:,.0f}" if lost >= FEWEST_SHOWN else f"fewer than {FEWEST_SHOWN}"
    text = (
        f"Strata without a population ({examples(unstated, 3)}) are left out, and with them "
        f"{count} of the {events.name} in {events.file}, besides any that are suppressed."
    )
    return unstated, [Note(text)] if lost else []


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


def strata_cells(events: Piece, people: Piece) -> pd.DataFrame:
    """`events` and `people` for each `unit`, `stratum` and any `year`; NaN where unknown."""
    _require_same_strata(events.rows["stratum"], events.file, people.rows["stratum"], people.file)
    keys, area = events.keys, events.keys[:-1]
    counts, sizes = (
        p.rows.astype({"unit": "str"}).set_index(keys)["value"] for p in (events, people)
    )
    rows = pd.DataFrame({"people": sizes}).reindex(sizes.index.union(counts.index))
    areas, strata = rows.index.droplevel("stratum").unique(), rows.index.unique("stratum")
    if hides_small_counts(counts, len(areas) * len(strata) - (sizes == 0).sum()):
        every_cell = areas.to_frame().merge(strata.to_frame(), how="cross")
        rows = rows.reindex(pd.MultiIndex.from_frame(every_cell))
        rows["events"] = counts
    else:
        # A tabulation of deaths has no row for a stratum without any.
        rows["events"] = counts.reindex(rows.index, fill_value=0.0)
    rows = rows[(rows["people"] != 0) | (rows["events"] > 0)]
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
