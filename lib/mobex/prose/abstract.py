"""The front page's first screen, and its main table."""

from collections.abc import Mapping
from html import escape

import pandas as pd

from mobex.analyses import primary
from mobex.base import words
from mobex.base.output import NO_MATHS, Output
from mobex.core.cross_section import CrossSection
from mobex.core.panel import Panel
from mobex.prose import checklist, names, verdict
from mobex.prose.disclosure import coarse_population, screen, screened
from mobex.prose.disparities import widest_gaps
from mobex.prose.tables import estimates, quoted_scale
from mobex.prose.text import amount_in_words, amounts_in_words, quote
from mobex.study.study import Study

COMPARING = {"between": "comparing {areas}", "long_run": "from long-run change within {areas}"}


def _exposures(study: Study) -> str:
    members = study.settings.exposures[study.exposure_sets[0]]
    return words.listed([study.called(name) for name in members])


def title(study: Study) -> str:
    about = f"Exposure to {_exposures(study)}, at home and away"
    return study.settings.title or (
        f"{about}, and {study.outcome_name}" if study.has("outcome") else about
    )


def _laid_out(study: Study, parts: Mapping[str, list[str]], is_caution: bool = False) -> Output:
    """Each part's first paragraph is set apart if it is a `Result` or the verdict."""
    parts = {name: [text for text in texts if text] for name, texts in parts.items()}
    rows = "".join(
        f'<dt>{escape(name)}</dt><dd class="{name.split()[0].lower()}">'
        + "".join(f"<p>{escape(text)}</p>" for text in texts)
        + "</dd>"
        for name, texts in parts.items()
        if texts
    )
    classes = f"abstract {'in-doubt ' if is_caution else ''}{NO_MATHS}"
    html = f'<h1 class="{NO_MATHS}">{escape(title(study))}</h1><dl class="{classes}">{rows}</dl>'
    lines = (f"{name}: {' '.join(texts)}" for name, texts in parts.items() if texts)
    return Output(html, "\n".join([title(study), *lines]))


def _rounded(count: float) -> str:
    """Too coarse for one area's count to be found by subtracting two reports'."""
    if count >= 1e6:
        return f"{words.number(count / 1e6)} million"
    return f"{round(float(f'{count:.3g}'), -1):,.0f}"


def _data(study: Study, data: CrossSection) -> str:
    sizes = screen(study, primary.size(data))
    text = f"{data.units.nunique():,} {study.areas_name}"
    for row in sizes.itertuples():
        if row.years[0] is not None:
            text += f", {words.span(row.years)}"
        if data.population is not None:
            people = coarse_population(study, data.population.groupby(level=0).mean())
            text += f", with about {_rounded(people)} people"
        if pd.notna(row.events) and row.events >= 100:
            text += f" and {_rounded(row.events)} {study.settings.outcome.label or 'events'}"
    away = 1 - data.time_at_home.mean()
    return f"{text}. In the average area, people spend {away:.0%} of their time outside it."


def _result(study: Study, row: pd.Series, data: CrossSection) -> list[str]:
    scale, amounts = quoted_scale(study, row.to_frame().T), amounts_in_words(study)
    how = COMPARING[study.settings.primary].format(areas=study.areas_name)
    if not isinstance(data, Panel) and len(study.years) > 1:
        how += f" in {data.year}"
    found = quote(verdict.without_doubts(row), scale.factor, labelled=True)
    details = (
        f"This is for the air at home and away together, {how}, by "
        f"{names.of_estimator(row['estimator'])}."
    )
    if pd.notna(truth := row.get("truth")):
        decimals = words.decimals_for(scale.factor * (row["upper"] - row["lower"]))
        details += (
            f" The simulation's truth is {words.number(scale.factor * truth, decimals=decimals)}."
        )
    return [f"{scale.title} for {amounts}: {found}.", details]


def of_effect(
    study: Study, summary: pd.DataFrame, data: list[CrossSection], evidence: verdict.Evidence
) -> Output:
    """From the summary's own rows, `primary.data` and the recorded checks."""
    question = (
        f"Does exposure to {_exposures(study)} change {study.outcome_name}, counting the air that "
        "people meet away from home?"
    )
    parts, summary = {"Question": [question]}, screen(study, summary)
    row = primary.of_set(summary, study.exposure_sets[0])
    if row is None:
        waiting = f"There is none yet: the main effects by {study.estimators[0]} have not run."
        return _laid_out(study, parts | {"Data": [study.settings.description], "Result": [waiting]})
    parts["Data"] = [f"{study.settings.description} {_data(study, data[0])}".strip()]
    if pd.isna(row["estimate"]):
        reason = verdict.without_doubts(row)["warning"]
        return _laid_out(study, parts | {"Result": [f"There is no estimate, since {reason}."]})
    parts["Result"] = _result(study, row, data[0])
    plain = primary.of_set(summary, study.exposure_sets[0], primary.WITHOUT_MOBILITY)
    if plain is not None:
        found = quote(verdict.without_doubts(plain), quoted_scale(study, summary).factor)
        parts["Without mobility"] = [f"{found}, from the air at home alone, as most studies have."]
    claim, is_caution = verdict.in_short(study, evidence, row)
    tried = checklist.of(study, evidence, row)
    parts["How far to believe it"] = [claim]
    for outcome in (checklist.AGAINST, checklist.UNSETTLED, checklist.PASSED):
        if own := [one.words for one in tried if one.outcome == outcome]:
            parts["How far to believe it"].append(f"{outcome}: {'; '.join(own)}.")
    return _laid_out(study, parts, is_caution)


def of_exposure(study: Study, comparison: pd.DataFrame, gaps: pd.DataFrame) -> Output:
    """For a study without an outcome, from `exposures.compare` and `disparities.gaps`."""
    question = f"How much {_exposures(study)} do people meet, counting their time away from home?"
    levels = [
        f"In the average area, {study.label(row.exposure)} is {words.number(row.mean_at_home)} at "
        "home and "
        f"{words.number(row.mean_away)} away, with a correlation of {row.correlation:.2f}."
        for row in screen(study, comparison).itertuples()
    ]
    gaps = screen(study, gaps)
    parts = {
        "Question": [question],
        "Data": [f"{study.settings.description} {_data(study, study.cross_section())}".strip()],
        "Result": [" ".join(levels)],
        "Who is exposed": widest_gaps(study, gaps) if len(gaps) else [],
        "Limits": ["Everyone in an area is taken to travel alike, whatever their group."],
    }
    return _laid_out(study, parts)


def lines(study: Study, summary: pd.DataFrame) -> pd.DataFrame:
    """The rows of `primary.estimate`, with each `exposure` and its amount in words."""
    rows, texts = summary.dropna(subset="column") if "column" in summary else summary[:0], []
    for row in rows.itertuples():
        per = dict(study.slope(row.exposures).per)  # type: ignore[arg-type]
        if row.pollutant == primary.TOGETHER:
            texts.append(f"{study.called(row.exposures)}, {primary.TOGETHER}")
            continue
        amount = amount_in_words(study, row.pollutant, per[row.pollutant])
        sets = [own for own in study.settings.exposures.values() if row.pollutant in own]
        within = f", in {study.called(row.exposures)}" if len(sets) > 1 and len(per) > 1 else ""
        texts.append(f"{study.called(row.pollutant)}{within}, per {amount}")
    return rows.assign(exposure=texts)


@screened
def main_table(study: Study, summary: pd.DataFrame) -> Output:
    rows = lines(study, summary)
    rows["model"] = rows["column"]
    return estimates(study, rows, ["exposure"], "model", quoted_scale(study, rows))
