"""Group average treatment effects (section 6.3, figure 3)."""

import dataclasses
import math
from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from mobex.base import words
from mobex.base.errors import InputError, examples, unknown
from mobex.core import effects
from mobex.core.contrasts import group_rows
from mobex.core.effects import Effect
from mobex.core.fitting import Fit
from mobex.core.policies import Policy
from mobex.core.subgroups import Subgroups
from mobex.study.study import Study

MOST_GROUPS = 100


def _split(study: Study, values: pd.Series, analysed: pd.Index) -> tuple[pd.Categorical, list[str]]:
    """Numbers at the analysed areas' median, and text by the categories of all areas.

    With it, each level's name with any cut point.
    """
    name, own = study.called(str(values.name)), values[analysed]
    if not is_numeric_dtype(values):
        levels = pd.Categorical(own, pd.Categorical(values).categories)
        levels = levels.rename_categories(lambda level: f"{name} {level}")
        return levels, list(levels.categories)
    median = own.median()
    # Ties at the median go low, unless that would leave nobody high.
    high, signs = (own >= median, "<≥") if median == own.max() else (own > median, "≤>")
    codes, names = high.astype(int).where(own.notna(), -1), [f"low {name}", f"high {name}"]
    limits = [f"{sign}\N{NO-BREAK SPACE}{words.number(float(median))}" for sign in signs]
    if own.nunique() == 2:
        limits = [f"{value:g}" for value in (own.min(), own.max())]
    in_full = [f"{side} ({limit})" for side, limit in zip(names, limits, strict=True)]
    return pd.Categorical.from_codes(codes, names), in_full


def groups(study: Study, year: int | None, columns: Sequence[str] | str | None = None) -> pd.Series:
    """Each area's cell among all combinations of the columns (by default the study's `subgroups`).

    The result is categorical, and its categories include the cells that no area falls in. Its
    `attrs` have their names `in_full`. Those hold the cut points, and so differ between years.
    """
    columns = [columns] if isinstance(columns, str) else columns or study.settings.subgroups
    data = study.cross_section(year)
    for column in columns:
        if column not in study.inputs.values:
            raise InputError("Subgroups: " + unknown("column", column, study.inputs.values))
        if study.inputs.table(data.year, [column]).loc[data.units, column].isna().all():
            raise InputError(
                f"{study.inputs.files[column]}, column {column!r}: it is among the `subgroups`, "
                f"but has no values for {data.year}."
            )
    table = study.inputs.table(data.year, columns).loc[data.units.append(data.join.left_out)]
    found = [_split(study, values, data.units) for _, values in table.items()]
    splits = [split for split, _ in found]
    if (count := math.prod(len(split.categories) for split in splits)) > MOST_GROUPS:
        raise InputError(
            f"`subgroups` ({examples(columns)}) make {count:,} groups; the limit is {MOST_GROUPS}."
        )
    cells = [", ".join(cell) for cell in product(*(split.categories for split in splits)) if cell]
    codes = np.full(len(data), 0 if splits else -1)
    for split in splits:
        unlabelled = (codes < 0) | (split.codes < 0)
        codes = np.where(unlabelled, -1, codes * len(split.categories) + split.codes)
    labels = pd.Series(pd.Categorical.from_codes(codes, cells), data.units, name="group")
    in_full = (", ".join(cell) for cell in product(*(names for _, names in found)) if cell)
    labels.attrs["in_full"] = dict(zip(cells, in_full, strict=True))
    return labels


def with_cut_points(rows: pd.DataFrame, cells: pd.Series) -> pd.DataFrame:
    """One year's rows, with each of the cells under its name in full."""
    return rows.assign(group=rows["group"].replace(cells.attrs.get("in_full", {})))


def _difference(one: Effect, other: Effect) -> Effect:
    """Draw by draw, since the two groups share one fit."""
    gap = Effect.from_draws(np.asarray(one.by_chain) - other.by_chain, one.n + other.n)
    if one.truth is not None and other.truth is not None:
        gap = dataclasses.replace(gap, truth=one.truth - other.truth)
    return gap.with_caveats(c for c in one.caveats if c.code != "not_converged")


def estimate(study: Study, fit: Fit, policy: Policy, cells: pd.Series) -> pd.DataFrame:
    """Everyone; each group with its `rank`; and the first less the last.

    The first is where more pollution does most harm, whichever way the outcome and the policy run.
    """
    if cells.isna().all():
        return effects.frame([])
    found = Subgroups(fit, group_rows(fit.data, cells)).effects(policy)
    harm = study.scale.harm * np.sign(fit.data.change(policy)[0].sum())
    ranked = sorted(found, key=lambda name: -harm * found[name].estimate)
    rows = [fit.row(fit.effect(policy), policy=policy.name)]
    for rank, name in enumerate(ranked, 1):
        rows.append(fit.row(found[name], policy=policy.name, group=name, rank=rank))
    if len(ranked) > 1:
        gap, name = (
            _difference(found[ranked[0]], found[ranked[-1]]),
            f"{ranked[0]} minus {ranked[-1]}",
        )
        rows.append(fit.row(gap, policy=policy.name, variant="difference", group=name))
    return effects.frame(rows)


def ranks(recorded: pd.DataFrame) -> pd.DataFrame:
    """The groups' rows over all years, each estimator's in order of mean rank."""
    rows = recorded.query("variant == 'main' and group != 'all'")
    if rows.empty:
        return rows
    mean_rank = rows.groupby(["estimator", "group"])["rank"].transform("mean")
    return rows.assign(mean_rank=mean_rank).sort_values("mean_rank", kind="stable")


def extremes(recorded: pd.DataFrame) -> pd.DataFrame:
    """For each year: everyone, and the first and last groups by their mean rank."""
    rows = []
    for estimator, ranked in ranks(recorded).groupby("estimator"):
        highest, lowest = ranked["group"].iloc[[0, -1]]
        own = recorded[(recorded["estimator"] == estimator) & (recorded["variant"] == "main")]
        series = {highest: "most harmed", "all": "all areas", lowest: "least harmed"}
        if highest != lowest:
            rows += [own[own["group"] == g].assign(series=name) for g, name in series.items()]
    return effects.combine(rows)
