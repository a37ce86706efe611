"""What a report may show: nothing of one area's outcome, nor of which areas were left out.

Every figure, table, sentence and CSV file is made from a frame that `screen` has passed. The
analyses only state facts, in these columns, and the rules are all here:

    contributors, people   how many areas with a value other than zero, and people, a row rests on
    siblings               rows that share this would give each other away, and go together
    population             a named place's own
    analysed               whether a named place is
    group, n               an effect's subgroup, and its number of analysed areas
    mean, sd, areas        of a variable, over so many analysed areas
"""

from collections.abc import Callable, Collection, Iterable
from functools import lru_cache, wraps
from typing import Any, Concatenate

import numpy as np
import pandas as pd
from scipy.cluster.vq import kmeans2
from scipy.spatial import KDTree

from mobex.base.output import NOTHING, Output
from mobex.core.cross_section import FEWEST_SHOWN, CrossSection
from mobex.inputs.notes import Note
from mobex.inputs.sections import counts_of, unlisted_areas
from mobex.study.study import Study

STEP = 20
AREAS_IN_A_POOL, MOST_POOLS = 30, 500
PRIVATE = ["contributors", "people", "siblings", "population", "analysed"]
# An area that fails one of these may have few events or few people.
TELLING = ("outcome", "covariates", "population")


def screened[**Rest, Presented](
    present: Callable[Concatenate[Study, pd.DataFrame, Rest], Presented],
) -> Callable[Concatenate[Study, pd.DataFrame, Rest], Presented | Output]:
    """Present only what may be shown of a frame; and nothing of an empty one."""

    @wraps(present)
    def presented(
        study: Study, frame: pd.DataFrame, /, *args: Rest.args, **kwargs: Rest.kwargs
    ) -> Presented | Output:
        frame = screen(study, frame)
        return NOTHING if frame.empty else present(study, frame, *args, **kwargs)

    return presented


def screen(study: Study, frame: pd.DataFrame) -> pd.DataFrame:
    if frame.empty:
        return frame
    if "population" in frame:
        # A place's gain is proportional to its population, which may be a small count.
        frame = frame[~(frame["population"].astype(float) < FEWEST_SHOWN)]
    if "contributors" in frame and frame.index.name == "unit":
        frame = _pooled(study, frame)
    elif "contributors" in frame:
        shown = _is_enough(frame)
        if "siblings" in frame:
            shown &= ~frame["siblings"].isin(frame["siblings"][~shown].dropna())
        frame = frame[shown]
    if {"group", "n"} <= set(frame.columns) and leaves_areas_out(study):
        # A group's size would tell how many of its areas are left out.
        is_group = (frame["group"] != "all") & (frame["n"] > 0)
        frame = frame.assign(
            n=frame["n"].mask(is_group, (frame["n"] / 10).round().astype(int) * 10)
        )[~is_group | (frame["n"] >= FEWEST_SHOWN)]
    if {"mean", "sd", "areas"} <= set(frame.columns) and leaves_areas_out(study):
        # Set against all areas' published values, an exact mean would point to one that is absent.
        worth = 2 * frame["sd"] / frame["areas"]
        frame = frame.assign(mean=_coarse(frame["mean"], worth), sd=_coarse(frame["sd"], worth))
    return frame.drop(columns=PRIVATE, errors="ignore")


def _coarse(value: Any, worth: Any) -> Any:
    """To the nearest multiple of a round step (1, 2, 5, 10, ...) that is at least `worth`."""
    worth = np.fmax(worth, 1e-12 * np.fmax(np.abs(value), 1e-100))
    decade = 10.0 ** np.floor(np.log10(worth))
    step = decade * np.array([1, 2, 5, 10])[np.searchsorted([1, 2, 5], worth / decade)]
    return step * np.round(value / step)


def _is_enough(behind: pd.DataFrame) -> pd.Series:
    people = behind.get("people", pd.Series(np.inf, behind.index)).astype(float)
    return (behind["contributors"] >= FEWEST_SHOWN) & (people.round() >= FEWEST_SHOWN)


@lru_cache(1)
def leaves_areas_out(study: Study) -> bool:
    """Whether any area is left out for a reason that may be a small count."""
    for year in study.years_with_data:
        selection = study.selection(year)
        steps = (step for step in selection.report.steps if step.requirement in TELLING)
        if selection.suppression.is_present or any(len(step.lost) for step in steps):
            return True
    return False


def without_names(notes: Iterable[Note]) -> list[str]:
    """No area or region is named for what it lacks, since that may be a count too small to give."""
    return [note.text for note in notes]


def large_groups(study: Study, cells: pd.Series) -> pd.Series:
    """Each area's group; or none, where `screen` would withhold that group's effect."""
    if not leaves_areas_out(study):
        return cells
    sizes = cells.value_counts()
    return cells.where(cells.isin(sizes.index[sizes >= FEWEST_SHOWN]))


# Maps.


def _centres(study: Study, areas: pd.Index) -> pd.DataFrame:
    from mobex.inputs.geometry import equal_area

    shapes = study.geography.shapes(areas)
    return pd.DataFrame() if shapes is None else equal_area(shapes).centroid.get_coordinates()


def _pooled(study: Study, areas: pd.DataFrame) -> pd.DataFrame:
    """Every area, with or without an `estimate`, gets the mean of a compact pool of areas.

    The pools come from the map alone. One that rests on too little joins the nearest that does not.
    """
    centres = _centres(study, areas.index)
    if centres.empty:
        return areas[:0]
    areas, distinct = areas.loc[centres.index], np.unique(centres, axis=0)
    count = min(len(distinct), max(1, len(areas) // AREAS_IN_A_POOL), MOST_POOLS)
    starts = distinct[np.random.default_rng(0).choice(len(distinct), count, replace=False)]
    middles, pools = kmeans2(centres.to_numpy(), starts, minit="matrix")
    enough = _is_enough(areas[["contributors", "people"]].groupby(pools).sum())
    if not enough.any():
        return areas[:0]
    kept = enough.index[enough]
    pools = kept[KDTree(middles[kept]).query(middles[pools])[1]]
    return areas.assign(estimate=areas["estimate"].groupby(pools).transform("mean"))


def with_holes_filled(study: Study, values: pd.DataFrame, year: int | None) -> pd.DataFrame:
    """Some areas' values, and their neighbours' mean for those whose rows may have been omitted.

    A table of counts that has no row for an area may hold its exposure too, and a hole in the map
    would then mark it.
    """
    inputs, year = study.inputs, study.resolve_year(year)
    counts = counts_of(inputs, year, inputs.columns.outcome)
    if counts is None or not counts.could_be_cut_off:
        return values
    candidates = inputs.in_scope(inputs.listed).union(
        unlisted_areas(inputs, study.exposure_years(year))
    )
    known = values.dropna().index
    if inputs.columns.region:
        # A map of one region has no holes in the others.
        regions = inputs.latest(inputs.columns.region)
        theirs = regions.reindex(candidates)
        candidates = candidates[theirs.isna() | theirs.isin(regions.reindex(known).dropna())]
    centres = _centres(study, candidates.union(known))
    known, holes = known.intersection(centres.index), centres.index.difference(known)
    if holes.empty or len(known) < 4:
        return values
    tree = KDTree(centres.loc[known])
    distances, nearest = tree.query(centres.loc[holes], 4)
    # Areas far from all the known ones lie outside the study, and are no holes in it.
    within = distances[:, 0] <= 1.5 * np.quantile(tree.query(centres.loc[known], [4])[0], 0.95)
    means = values.loc[known].to_numpy(float)[nearest[within]].mean(axis=1)
    return values.combine_first(pd.DataFrame(means, holes[within], values.columns))


# Totals that effects are turned into gains and percentages by.


def may_show_split(data: CrossSection, groups: Collection[np.ndarray]) -> bool:
    """Whether the mean outcome of every group may be shown, and that of the areas in none."""
    rest = np.setdiff1d(np.arange(len(data)), np.concatenate([[], *groups]))
    behind = pd.DataFrame([data.behind(rows) for rows in [*groups, rest] if len(rows)])
    return bool(_is_enough(behind).all())


def coarse_mean(values: pd.Series, weights: pd.Series | None = None) -> float:
    """Rounded to about one area's worth, so that a mean with one area fewer does not reveal it."""
    mean = float(np.average(values, weights=weights))
    step = 2.0 ** np.floor(np.log2(abs(mean or 1) / len(values)))
    return step * round(mean / step)


def coarse_population(study: Study, people: pd.Series) -> float:
    """The sum over some analysed areas.

    Where others are left out, it is good only to a typical area's size. All areas' populations may
    be public, and the shortfall would then point to the one that is missing.
    """
    worth = max(STEP, people.median()) if leaves_areas_out(study) else STEP
    return float(_coarse(people.sum(), worth))


def coarse_totals(study: Study, data: CrossSection, rows: np.ndarray) -> tuple[float, float]:
    """A group's population (or 0) and mean outcome, too coarse for two groups to be subtracted."""
    people = None if data.population is None else data.population.iloc[rows]
    size = 0 if people is None else coarse_population(study, people)
    if data.events is None or not size or leaves_areas_out(study):
        return size, coarse_mean(data.outcome.iloc[rows], people)
    return size, STEP * round(data.events.iloc[rows].sum() / STEP) * (data.events_per or 1) / size
