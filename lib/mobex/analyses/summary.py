"""The recorded results of every year, side by side (notebook 13). Nothing is fitted here."""

import pandas as pd

from mobex import display
from mobex.effects import COLUMNS
from mobex.study.study import Study


def main_effects(study: Study) -> pd.DataFrame:
    """What 05_main_effects has recorded, in the study's own order of estimators."""
    effects = study.results.table("main_effects")
    if effects.empty:
        return pd.DataFrame(columns=COLUMNS).astype({"mobility": bool})
    order = list(dict.fromkeys([*study.estimators, *effects["estimator"]]))
    return effects.sort_values(
        ["year", "estimator"],
        key=lambda labels: labels.map(order.index) if labels.name == "estimator" else labels,
    )


def gaps(study: Study) -> display.Shown:
    """What has not been run on the current inputs, and what the study cannot support."""
    done = {(record.analysis, record.year, record.estimator) for record in study.results.current()}
    expected: list[tuple[str, int | None, str | None]] = [
        ("data_prep", None, None),
        ("mobility", None, None),
    ]
    for year in study.years:
        expected += [("exposures", year, None), ("positivity", year, None)]
        expected += [("main_effects", year, estimator) for estimator in study.estimators]
    missing = [" ".join(str(part) for part in run if part) for run in expected if run not in done]
    columns = study.settings.columns
    skipped = [
        (study.settings.geometry, "maps", "has no shapes", "geometry"),
        (columns.region, "comparisons of regions", "has no regions", "columns.region"),
        (
            columns.population,
            "precision weights and averages over people",
            "has no populations",
            "columns.population",
        ),
    ]
    notes = [
        f"Skipped: {what}, because the study {why}. The key `{key}` turns them on."
        for present, what, why, key in skipped
        if not present
    ]
    if missing:
        notes.insert(0, f"Not run yet, or out of date: {', '.join(missing)}.")
    return display.say(*notes, kind="caution") if notes else display.say("Every analysis has run.")
