"""The recorded results of every year, side by side (notebook 13). Nothing is fitted here."""

import pandas as pd

from mobex import display, effects
from mobex.analyses import availability, data_prep
from mobex.study.study import Study

PER_STUDY = ("data_prep", "mobility", "panel_differencing")
PER_YEAR = ("exposures", "positivity", "robustness")
PER_ESTIMATOR = ("main_effects", "gate", "components", "sensitivity", "spatial", "policy")


def extra_years(study: Study) -> list[int]:
    """Those with results that the study does not list; unless none that it lists has any."""
    years = {record.year for record in study.results.current() if record.year is not None}
    return sorted(years - {*study.years}) if years & {*study.years} else []


def table(study: Study, analysis: str, year: int | None = None) -> pd.DataFrame:
    """What a notebook has recorded for the study's own years, or for one; and what is pooled."""
    rows = study.results.table(analysis)
    if "year" not in rows:
        return rows
    wanted = rows["year"].isin([year]) if year else ~rows["year"].isin(extra_years(study))
    return rows[wanted | rows["year"].isna()]


def recorded(study: Study, analysis: str, year: int | None = None) -> pd.DataFrame:
    """`table` for effects, by year and in the study's order of estimators."""
    rows = effects.frame(table(study, analysis, year).to_dict("records"))
    order = list(dict.fromkeys([*study.estimators, *rows["estimator"]]))
    return rows.sort_values(
        ["year", "estimator"],
        key=lambda labels: labels.map(order.index) if labels.name == "estimator" else labels,
    )


def _not_run(study: Study) -> list[str]:
    done = {(record.analysis, record.year, record.estimator) for record in study.results.current()}
    done |= {(analysis, when, None) for analysis, year, _ in done for when in (year, None)}
    expected: list[tuple[str, int | None, str | None]] = [(name, None, None) for name in PER_STUDY]
    for year in study.years:
        expected += [(name, year, None) for name in PER_YEAR]
        for name in PER_ESTIMATOR:
            recorded_part = "single_exposures" if name == "components" else name
            expected += [
                (name, year, one) for one in availability.estimators(study, recorded_part, "all")
            ]
    missing: dict[str, list[str]] = {}
    for name, *run in expected:
        if (name, *run) not in done and not availability.why_skipped(study, name):
            missing.setdefault(name, []).append(" ".join(str(part) for part in run if part))
    return [f"{name} ({', '.join(runs)})" if any(runs) else name for name, runs in missing.items()]


def gaps(study: Study) -> display.Shown:
    """What has not been run on the current inputs, and what the study cannot support."""
    notes = [availability.why_skipped(study, name) for name in availability.OPTIONAL]
    notes += [*study.inputs.notes, *data_prep.lost_regions(study)]
    if extra := extra_years(study):
        notes.append(f"This page leaves out {display.span(extra)}, which `years` does not list.")
    if not study.settings.columns.population:
        notes.append(
            "Precision weights and averages over people: skipped, because the study has no "
            "populations. The key `columns.population` turns them on."
        )
    if missing := _not_run(study):
        notes.insert(0, f"Not run yet, or out of date: {'; '.join(missing)}.")
    return (
        display.say(*notes, kind="caution")
        if any(notes)
        else display.say("Every analysis has run.")
    )
