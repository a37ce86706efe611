"""Estimates as tables and sentences, in units that people read."""

import re

import numpy as np
import pandas as pd

from mobex import display
from mobex.dissent import excludes_zero
from mobex.estimators import estimator_class
from mobex.fitting import MODELS
from mobex.study.outcome_scale import OutcomeScale
from mobex.study.study import Study


def select(
    effects: pd.DataFrame,
    part: str | None = "total",
    average: str = "units",
    scale: str = "outcome",
) -> pd.DataFrame:
    """The rows of one part (None for all) and average, with a `model` column in words."""
    rows = effects[(effects["average"] == average) & (effects["part"] == (part or effects["part"]))]
    rows = rows[rows["scale"] == scale]
    model = rows["mobility"].map(MODELS).mask(rows["variant"] == "tau_only", MODELS["tau_only"])
    return rows.assign(model=model)


def parts(effects: pd.DataFrame) -> pd.DataFrame:
    """The total, direct and spillover effects of the models with mobility."""
    rows = select(effects, part=None)
    return rows[rows["mobility"]]


def quote(study: Study, row: pd.Series, decimals: int | None = None) -> str:
    """An estimate and its interval, never without its warning."""
    return quote_as_is(row, decimals, study.scale.factor)


def quote_as_is(row: pd.Series, decimals: int | None = None, factor: float = 1.0) -> str:
    estimate, lower, upper = (row[key] * factor for key in ("estimate", "lower", "upper"))
    text = display.interval(estimate, lower, upper, decimals)
    text = text.replace(" ", "\N{NO-BREAK SPACE}")
    return f"{text} [{row['warning']}]" if row["warning"] else text


def brief(warning: str) -> str:
    """Without its details."""
    return re.sub(r"(:| \()[^;]*", "", warning)


def _first_seen(labels: pd.Series) -> np.ndarray:
    """Sorts years as numbers, and other labels in the order in which they first appear."""
    return pd.factorize(labels, sort=labels.name == "year")[0]


def table(
    study: Study,
    effects: pd.DataFrame,
    rows: list[str],
    columns: str,
    scale: OutcomeScale | None = None,
) -> display.Shown:
    """Estimates with 95% intervals, laid out by some labels; beside them the truth, if known."""
    if effects.empty:
        return display.NOTHING
    scale = scale or study.scale
    widths = (effects["upper"] - effects["lower"]) * scale.factor
    decimals = display.decimals_for(widths.quantile(0.25))
    # In a cell, each warning goes without its details. The CSV file has them.
    short = effects.assign(warning=effects["warning"].map(brief))
    cells = effects.assign(
        text=[quote_as_is(row, decimals, scale.factor) for _, row in short.iterrows()]
    )
    rows = [label for label in rows if cells[label].notna().any()]
    cells = cells.sort_values(rows, key=_first_seen, kind="stable")
    lines = []
    for labels, line in cells.groupby(rows, sort=False) if rows else [((), cells)]:
        values = dict(zip(rows, labels, strict=True)) | line.set_index(columns)["text"].to_dict()
        if "truth" in line:
            truths = [
                display.number(value * scale.factor, decimals=decimals)
                for value in line["truth"].dropna()
            ]
            values["truth"] = " / ".join(truths[:1] if len(set(truths)) == 1 else truths)
        lines.append(values)
    frame = pd.DataFrame(lines)
    frame = frame[sorted(frame.columns, key=lambda name: name == "truth")]
    numbers = cells.filter(["estimate", "lower", "upper", "truth"]) * scale.factor
    export = cells[[*rows, columns]].assign(**numbers, unit=scale.label, warning=cells["warning"])
    return display.table(frame, f"{scale.title}, with 95% intervals", export=export)


def shift_in_words(study: Study, exposures: str, size: float | None = None) -> str:
    """Such as `raising so4 by 0.021 µg/m³ (0.05 SD)`."""
    size, units = size or study.settings.shift_sd, study.settings.units
    amounts = [
        f"{name} by {display.number(abs(amount), 2)} {units.get(name, '')}".strip()
        for name, amount in (study.shift(exposures, size).by or {}).items()
    ]
    each = " of each" * (len(amounts) > 1)
    verb = "raising" if size > 0 else "lowering"
    return f"{verb} {display.listed(amounts)} ({abs(size):g} SD{each})"


def describe_shifts(study: Study) -> display.Shown:
    return display.say(
        *(
            f"The shift of {name} means {shift_in_words(study, name)}, everywhere at once."
            for name in study.exposure_sets
        )
    )


def _span(study: Study, values: pd.Series) -> str:
    ends = values.agg(["min", "max"]) * study.scale.factor
    decimals = display.decimals_for(ends.abs().max() / 5)
    low, high = (display.number(end, decimals=decimals) for end in ends)
    return low if low == high else f"between {low} and {high}"


def truth(study: Study, rows: pd.DataFrame) -> str:
    known = "truth" in rows and rows["truth"].notna().any()
    return f" The simulation's true effect is {_span(study, rows['truth'])}." if known else ""


def describe_year(study: Study, effects: pd.DataFrame) -> display.Shown:
    """A paragraph for each estimator and exposure set of one year."""
    paragraphs = []
    for (estimator, name), rows in select(effects).groupby(["estimator", "exposures"], sort=False):
        full, at_home_only, plain = (
            rows.set_index("model").loc[model] for model in MODELS.values()
        )
        if pd.isna(full["estimate"]):
            paragraphs.append(f"{estimator} gives no estimate for {name}. {full['warning']}")
            continue
        reading = "The interval includes zero, so these data do not settle the direction."
        if excludes_zero(full):
            reading = "The interval excludes zero; the summary says whether other models agree."
        paragraphs.append(
            f"By {estimator}, with mobility, the shift of {name} changes {study.scale.label} by "
            f"{quote(study, full)}. {reading} Without mobility the estimate is "
            f"{quote(study, plain)}, and with time at home only {quote(study, at_home_only)}."
            + truth(study, rows)
        )
    return display.say(*paragraphs)


def agreement(study: Study, rows: pd.DataFrame) -> str:
    """What several estimates have in common. Conclusions are left to `verdict`."""
    rows = rows.dropna(subset="estimate")
    if rows.empty:
        return "There are no estimates."
    above, below, total = (rows["lower"] > 0).sum(), (rows["upper"] < 0).sum(), len(rows)
    warned = rows["warning"].astype(bool).sum()
    return (
        f"Each estimate of the change in {study.scale.label} is {_span(study, rows['estimate'])}."
        f"{truth(study, rows)} 95% intervals above zero: {above} of {total}. Below zero: {below}."
        + f" Estimates with a warning: {warned}; see the table."
        * bool(warned)
    )


def describe_study(study: Study, effects: pd.DataFrame, exposures: str) -> display.Shown:
    """Over every year and estimator, with mobility."""
    rows = select(effects)
    return display.say(
        f"What would {shift_in_words(study, exposures)} do?",
        agreement(study, rows[rows["mobility"] & (rows["exposures"] == exposures)]),
    )


def describe_errors(study: Study, estimator: str = "all") -> display.Shown:
    """Whether the intervals allow for neighbours being alike."""
    if study.neighbours is None or study.settings.spatial is False:
        return display.say(
            "These intervals take the areas as independent. Where neighbours share causes that no "
            "covariate measures, they are too narrow, and even the sign can be wrong.",
            kind="caution",
        )
    names = study.resolve_estimators(estimator)
    unable = [name for name in names if not estimator_class(name).supports_spatial]
    return display.say(
        "Neighbouring areas are not taken as independent: basis and bart include spatial effects, "
        "which also take up broad regional patterns. ipw and dr only cluster their intervals, so "
        "such patterns stay in their estimates."
        + f" The exceptions, which cannot allow for that: {', '.join(unable)}."
        * bool(unable)
    )
