"""Whether reasonable specifications agree on the sign of one year's headline effect."""

import pandas as pd

from mobex.effects import warned
from mobex.errors import examples

SPECIFICATION = "specification"


def excludes_zero(rows: pd.DataFrame) -> pd.Series:
    return (rows["lower"] > 0) | (rows["upper"] < 0)


def is_headline(rows: pd.DataFrame) -> pd.Series:
    labels = {"variant": "main", "part": "total", "average": "units", "scale": "outcome"}
    return (rows[list(labels)] == pd.Series(labels)).all(axis=1) & rows["mobility"].astype(bool)


def opposed(specifications: pd.DataFrame, main_effects: pd.DataFrame) -> pd.DataFrame:
    """The rows, each with its `choice`, whose sign is not the main one's; the furthest first.

    Estimates that are all within noise of zero do not disagree, and nor does another estimator
    unless its interval excludes zero.
    """
    main = specifications[specifications["variant"] == "main"].iloc[0]
    rows = specifications.dropna(subset="estimate")
    if len(main_effects):
        alike = main_effects[
            is_headline(main_effects) & (main_effects["exposures"] == main["exposures"])
        ]
        alike = alike[
            excludes_zero(alike)
            & (alike["year"].fillna(0) == (0 if pd.isna(main["year"]) else main["year"]))
        ]
        rows = pd.concat(
            [rows, alike.assign(choice="estimating by " + alike["estimator"])], ignore_index=True
        )
    against = rows[rows["estimate"] * main["estimate"] < 0]
    if not excludes_zero(rows).any():
        return against[:0]
    return against.sort_values("estimate", key=lambda values: -values.abs())


def specifications_by_year(robustness: pd.DataFrame) -> dict[int | None, pd.DataFrame]:
    if robustness.empty or "role" not in robustness:
        return {}
    years = robustness[robustness["role"] == SPECIFICATION].groupby("year", dropna=False)
    return {None if pd.isna(year) else int(year): rows for year, rows in years}


def with_warnings(main_effects: pd.DataFrame, robustness: pd.DataFrame) -> pd.DataFrame:
    """The main effects, with a warning beside each total that the specifications dispute."""
    warnings = pd.Series("", main_effects.index)
    for year, rows in specifications_by_year(robustness).items() if len(main_effects) else []:
        if len(against := opposed(rows, main_effects)):
            own = main_effects["year"].fillna(0) == (year or 0)
            own &= (main_effects["exposures"] == rows["exposures"].iloc[0]) & (
                main_effects["part"] == "total"
            )
            warnings[own] = f"specifications disagree in sign: {examples(against['choice'], 2)}"
    return (
        main_effects.assign(warning=warned(main_effects, warnings))
        if warnings.any()
        else main_effects
    )
