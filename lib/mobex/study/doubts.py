"""What speaks against a year's estimates: another reasonable model, or a placebo."""

import pandas as pd
from scipy.special import ndtri

from mobex.base.wording import ESTIMATORS
from mobex.core import effects
from mobex.core.caveats import Caveat
from mobex.core.effects import TAIL, excludes_zero

# The `role` of a row among the robustness checks.
SPECIFICATION, PLACEBO = "specification", "placebo"
# The analyses whose records the doubts come from.
CHECKS, YEARLY, PANELS = "robustness", "main_effects", "panel_differencing"
CODES = ("specifications_disagree", "placebo_failed", "no_spatial_check")
PANEL_CHOICES = {
    "main": "using only changes within areas",
    "between": "comparing areas over all years",
    "long_run": "long-run change within areas",
    "year_to_year": "change from year to year",
    "stacked": "comparing within regions and years",
}
PLAIN_NAMES = {name: introduction.name for name, introduction in ESTIMATORS.items()}
# By year and exposure set.
Doubts = dict[tuple[int | None, str], tuple[Caveat, ...]]


def with_role(checks: pd.DataFrame, role: str) -> pd.DataFrame:
    """The checks of one kind that have an estimate."""
    rows = checks[checks["role"] == role] if "role" in checks else checks[:0].assign(choice="")
    return rows.dropna(subset="estimate")


def clear_alternatives(yearly: pd.DataFrame, panels: pd.DataFrame) -> pd.DataFrame:
    """The other estimators' and the panels' estimates that exclude zero, each as a `choice`."""
    # A panel's slopes are for other amounts than the shift, and always for more exposure.
    panels = panels.query("mobility and scale == 'outcome' and policy == 'shift'")
    yearly = effects.headline(yearly)
    rows = [
        yearly.assign(choice="estimating by " + yearly["estimator"].replace(PLAIN_NAMES)),
        panels.assign(choice=panels["variant"].replace(PANEL_CHOICES)),
    ]
    return effects.combine(part[excludes_zero(part)] for part in rows)


def conflicting_estimates(checks: pd.DataFrame, alternatives: pd.DataFrame) -> pd.DataFrame:
    """For one year and exposure set, those against the main one's sign, the furthest first.

    Estimates that are all within noise of zero do not conflict.
    """
    rows = with_role(checks, SPECIFICATION)
    if not (rows["variant"] == "main").any():
        return rows[:0]
    main = rows[rows["variant"] == "main"].iloc[0]
    same_year = alternatives["year"].isna() | alternatives["year"].isin([main["year"]])
    alike = alternatives[same_year & (alternatives["exposures"] == main["exposures"])]
    rows = effects.combine([rows, alike])
    against = rows[(rows["estimate"] * main["estimate"] < 0) & excludes_zero(rows).any()]
    return against.sort_values("estimate", key=lambda values: -values.abs())


def failed_controls(checks: pd.DataFrame) -> pd.DataFrame:
    """The placebos that are not null, allowing for how many these rows hold (Bonferroni)."""
    tried = with_role(checks, PLACEBO)
    return tried[tried["estimate"].abs() > -ndtri(TAIL / max(len(tried), 1)) * tried["sd"]]


def lacks_spatial_check(checks: pd.DataFrame) -> bool:
    """Allowing for neighbours or regions is the choice that most often turns the sign."""
    rows = with_role(checks, SPECIFICATION)
    return not (rows["spatial"] | (rows["variant"] == "region_effects")).any()


def find(checks: pd.DataFrame, yearly: pd.DataFrame, panels: pd.DataFrame) -> Doubts:
    """For each year and exposure set that has any; and under no year, those of all years."""
    found: Doubts = {}
    alternatives = clear_alternatives(yearly, panels)
    for name, of_set in checks.groupby("exposures", sort=False):
        for year, rows in effects.by_year(of_set).items():
            against = {
                "specifications_disagree": conflicting_estimates(rows, alternatives),
                "placebo_failed": failed_controls(rows),
            }
            caveats = [
                Caveat(code, {"choices": list(own["choice"].unique()[:2])})
                for code, own in against.items()
                if len(own)
            ]
            if lacks_spatial_check(rows):
                caveats.append(Caveat("no_spatial_check"))
            if caveats:
                found[year, name] = tuple(caveats)
                found[None, name] = (
                    (*found.get((None, name), ()), *caveats) if year else tuple(caveats)
                )
    return found


def joined(row: effects.Row, doubts: Doubts) -> effects.Row:
    """A row with the doubts that bear on it. A panel or a placebo rests on other comparisons."""
    if row.get("analysis") == PANELS or row.get("lag") or row.get("role") == PLACEBO:
        return row
    caveats = doubts.get((row["year"], row["exposures"]))
    return effects.with_caveats(row, caveats) if caveats else row
