"""Group average treatment effects (notebook 06; section 6.3, figure 3)."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from mobex import display, effects
from mobex.analyses import availability, findings, positivity
from mobex.effects import Effect
from mobex.errors import InputError, examples, unknown
from mobex.estimators.basis.model import BasisModel
from mobex.fitting import Fit
from mobex.simulate.truth import true_effect
from mobex.study.study import Study

MOST_GROUPS = 100
ONE_CURVE = "assumes one curve for all groups"


def _split(values: pd.Series) -> pd.Categorical:
    """Numbers at their median, and text by its categories."""
    name = values.name
    if not is_numeric_dtype(values):
        return pd.Categorical(values).rename_categories(lambda level: f"{name} {level}")
    median = values.median()
    # Ties at the median go low, unless that would leave nobody high.
    high = values >= median if median == values.max() else values > median
    return pd.Categorical.from_codes(
        high.astype(int).where(values.notna(), -1), [f"low {name}", f"high {name}"]
    )


def groups(study: Study, year: int | None, columns: Sequence[str] | str | None = None) -> pd.Series:
    """Each area's cell among all combinations of the columns (by default the study's `subgroups`).

    The result is categorical, and its categories include the cells that no area falls in.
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
    splits = [
        _split(values)
        for _, values in study.inputs.table(data.year, columns).loc[data.units].items()
    ]
    if (count := math.prod(len(split.categories) for split in splits)) > MOST_GROUPS:
        raise InputError(
            f"`subgroups` ({examples(columns)}) make {count:,} groups; the limit is {MOST_GROUPS}."
        )
    cells = [", ".join(cell) for cell in product(*(split.categories for split in splits)) if cell]
    codes = np.full(len(data), 0 if splits else -1)
    for split in splits:
        unlabelled = (codes < 0) | (split.codes < 0)
        codes = np.where(unlabelled, -1, codes * len(split.categories) + split.codes)
    return pd.Series(pd.Categorical.from_codes(codes, cells), data.units, name="group")


def describe_groups(cells: pd.Series) -> display.Shown:
    sizes = cells.value_counts(sort=False)
    if sizes.empty:
        return display.NOTHING
    filled, empty, unlabelled = sizes[sizes > 0], sizes.index[sizes == 0], cells.isna().sum()
    return display.say(
        f"The areas fall into {len(filled)} groups, of {filled.min():,} to {filled.max():,} areas.",
        f"No area falls in these, which have no estimate: {'; '.join(empty)}." * bool(len(empty)),
        f"{unlabelled:,} areas lack a value, and are in no group." * bool(unlabelled),
    )


def _difference(one: Effect, other: Effect) -> Effect:
    """Draw by draw, since the two groups share one fit."""
    assert one.by_chain is not None
    return Effect.from_draws(one.by_chain - other.by_chain, one.n + other.n)


def _of_fit(study: Study, fit: Fit, cells: pd.Series) -> pd.DataFrame:
    shift, year = study.shift(fit.data.name), fit.data.year
    members = effects.group_rows(fit.data, cells)
    found = {name: fit.group_effect(shift, rows) for name, rows in members.items()}
    ranked = sorted(found, key=lambda name: -found[name].estimate)
    draws = {name: np.asarray(effect.draws) for name, effect in found.items()}
    truths = {name: true_effect(study, year, shift, rows=rows) for name, rows in members.items()}
    rows = [fit.row(fit.effect(shift)) | true_effect(study, year, shift)]
    for rank, name in enumerate(ranked, 1):
        # The summary picks its pair from the ranks of all years, so every pair is recorded.
        versus = {
            other: np.quantile(
                draws[name] - draws[other], [effects.TAIL, 1 - effects.TAIL]
            ).tolist()
            for other in ranked
        }
        rows.append(fit.row(found[name], group=name, rank=rank, versus=versus) | truths[name])
    if len(ranked) > 1:
        gap = _difference(found[ranked[0]], found[ranked[-1]])
        truth = {key: value - truths[ranked[-1]][key] for key, value in truths[ranked[0]].items()}
        rows.append(
            fit.row(gap, variant="difference", group=f"{ranked[0]} minus {ranked[-1]}") | truth
        )
    table = effects.frame(rows)
    if isinstance(fit.model, BasisModel):
        # Its intervals are narrow by assumption, and would pass for evidence of no difference.
        table["warning"] = effects.warned(table, ONE_CURVE).where(
            table["group"] != "all", table["warning"]
        )
    return positivity.with_warnings(table, fit, shift)


def estimate(
    study: Study, year: int | None, cells: pd.Series, estimator: str = "all"
) -> pd.DataFrame:
    """For the headline exposures: everyone, each group with its `rank`, and the widest gap."""
    names = availability.taking(study, "gate", estimator)
    frames = [_of_fit(study, study.fit(year, name), cells) for name in names if cells.notna().any()]
    return effects.combined(frames, "gate")


def ranks(recorded: pd.DataFrame) -> pd.DataFrame:
    """The groups' rows over all years, each estimator's in order of mean rank."""
    rows = recorded.query("variant == 'main' and group != 'all'")
    if rows.empty:
        return rows
    mean_rank = rows.groupby(["estimator", "group"])["rank"].transform("mean")
    return rows.assign(mean_rank=mean_rank).sort_values("mean_rank", kind="stable")


def extremes(recorded: pd.DataFrame) -> pd.DataFrame:
    """For each year: everyone, the groups of highest and lowest mean rank, and their difference."""
    rows = []
    for estimator, ranked in ranks(recorded).groupby("estimator"):
        highest, lowest = ranked["group"].iloc[[0, -1]]
        own = recorded[recorded["estimator"] == estimator]
        for _, year in own.groupby("year", dropna=False):
            by_group = {row["group"]: row for row in year.to_dict("records")}
            if highest == lowest or not {highest, lowest} <= by_group.keys():
                continue
            high, low = by_group[highest], by_group[lowest]
            gap = {key: high[key] - low[key] for key in ("estimate", "truth") if key in high}
            gap |= dict(zip(("lower", "upper"), high["versus"][lowest], strict=True))
            gap["warning"] = high["warning"] or low["warning"]
            series = {
                "highest": high,
                "all areas": by_group["all"],
                "lowest": low,
                "difference": high | gap,
            }
            rows += [row | {"series": name} for name, row in series.items()]
    return effects.frame(rows)


def describe(study: Study, gate: pd.DataFrame) -> display.Shown:
    """For one year."""
    sentences = []
    for _, gap in gate[gate["variant"] == "difference"].iterrows():
        ranked = ranks(gate[gate["estimator"] == gap["estimator"]])["group"]
        reading = "" if gap["lower"] > 0 else " The data do not show that the two differ."
        sentences.append(
            f"By {gap['estimator']}, the effect is highest in areas with {ranked.iloc[0]}, "
            f"and lowest in those with {ranked.iloc[-1]}. The difference is "
            f"{findings.quote(study, gap)} {study.scale.label}.{reading}"
        )
    return display.say(*sentences)
