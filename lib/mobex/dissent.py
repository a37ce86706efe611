"""What speaks against one year's headline effect: another reasonable model, or a placebo."""

import pandas as pd
from scipy.special import ndtri

from mobex.effects import TAIL, warned
from mobex.errors import examples

SPECIFICATION, PLACEBO = "specification", "placebo"
DISAGREE, FIRES = "specifications disagree in sign", "a placebo is not null"
# Without shapes or regions, the choice that most often turns the sign cannot be tried.
UNMAPPED, UNTRIED = "unmapped", "an important check is missing"
RIVAL_ANALYSES = ("main_effects", "panel_differencing")
PANEL_CHOICES = {
    "main": "using only changes within areas",
    "two_way": "trees within areas",
    "stacked": "comparing within regions and years",
}


def excludes_zero(rows: pd.DataFrame) -> pd.Series:
    return (rows["lower"] > 0) | (rows["upper"] < 0)


def by_year(rows: pd.DataFrame) -> dict[int | None, pd.DataFrame]:
    years = rows.groupby("year", dropna=False) if len(rows) else []
    return {None if pd.isna(year) else int(year): own for year, own in years}


def with_role(robustness: pd.DataFrame, role: str) -> pd.DataFrame:
    return robustness[robustness["role"] == role] if "role" in robustness else robustness[:0]


def rivals(main_effects: pd.DataFrame, panels: pd.DataFrame) -> pd.DataFrame:
    """Other notebooks' estimates of the headline effect that exclude zero, each as a `choice`."""
    found = []
    if len(main_effects):
        headline = "variant == 'main' and part == 'total' and average == 'units' and mobility"
        rows = main_effects.query(f"{headline} and scale == 'outcome'")
        found.append(rows.assign(choice="estimating by " + rows["estimator"]))
    if len(panels):
        rows = panels.query("mobility")
        found.append(rows.assign(choice=rows["variant"].map(PANEL_CHOICES)))
    return pd.concat([rows[excludes_zero(rows)] for rows in found] or [pd.DataFrame()])


def opposed(robustness: pd.DataFrame, others: pd.DataFrame | None = None) -> pd.DataFrame:
    """Of one year's specifications and any `rivals`, those against the main one's sign.

    The furthest comes first. Estimates that are all within noise of zero do not disagree.
    """
    rows = with_role(robustness, SPECIFICATION).dropna(subset="estimate")
    main = rows[rows["variant"] == "main"].iloc[0]
    if others is not None and len(others):
        same_year = others["year"].isna() | others["year"].isin([main["year"]])
        alike = others[same_year & (others["exposures"] == main["exposures"])]
        rows = pd.concat([rows, alike], ignore_index=True)
    against = rows[(rows["estimate"] * main["estimate"] < 0) & excludes_zero(rows).any()]
    return against.sort_values("estimate", key=lambda values: -values.abs())


def fired(robustness: pd.DataFrame) -> pd.DataFrame:
    """The placebos that are not null, allowing for how many these rows hold (Bonferroni)."""
    tried = with_role(robustness, PLACEBO).dropna(subset="estimate")
    return tried[tried["estimate"].abs() > -ndtri(TAIL / max(len(tried), 1)) * tried["sd"]]


def warning(robustness: pd.DataFrame, others: pd.DataFrame | None = None) -> str:
    """For one year."""
    doubts = {
        DISAGREE: opposed(robustness, others),
        FIRES: fired(robustness),
        UNTRIED: robustness[robustness["variant"] == UNMAPPED],
    }
    return "; ".join(
        f"{doubt}: {examples(rows['choice'].unique(), 2)}"
        for doubt, rows in doubts.items()
        if len(rows)
    )


def with_warnings(
    main_effects: pd.DataFrame, robustness: pd.DataFrame, panels: pd.DataFrame
) -> pd.DataFrame:
    """The main effects, with each year's `warning` beside its totals."""
    if main_effects.empty or "role" not in robustness:
        return main_effects
    warnings, others = pd.Series("", main_effects.index), rivals(main_effects, panels)
    for year, rows in by_year(robustness).items():
        own = main_effects["year"].fillna(0) == (year or 0)
        own &= main_effects["exposures"] == rows["exposures"].iloc[0]
        warnings[own & (main_effects["part"] == "total")] = warning(rows, others)
    return main_effects.assign(warning=warned(main_effects, warnings))
