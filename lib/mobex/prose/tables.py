"""Tables, each with the CSV file that the report links to."""

import dataclasses
from html import escape

import numpy as np
import pandas as pd

from mobex.base import words
from mobex.base.errors import InputError
from mobex.base.output import NO_MATHS, Output, as_csv
from mobex.core.caveats import Caveat, caveats_of, columns_for
from mobex.core.designs import MODELS
from mobex.core.effects import SAME_LABELS
from mobex.prose import names
from mobex.prose.disclosure import screened
from mobex.prose.text import amounts_in_words, quote
from mobex.study.outcome_scale import OutcomeScale
from mobex.study.study import Study

RATE_RATIOS = OutcomeScale("rate ratio", 1.0, higher_is_worse=True, is_change=False, null=1.0)
OWN_HEADINGS = ("year", "unit", "region", "group", "place", "areas", "mean", "estimate")


def quoted_scale(study: Study, rows: pd.DataFrame) -> OutcomeScale:
    """That of rows from `quoting.quoted`."""
    if not (rows["scale"] == "ratio").any():
        return study.scale
    return dataclasses.replace(RATE_RATIOS, higher_is_worse=study.scale.higher_is_worse)


def _cell(value: object, column: object, digits: int) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, int) and column not in ("year", "lag"):
        return f"{value:,}"
    if isinstance(value, float):
        return words.number(value, digits)
    # In a narrow column, an interval may go under its estimate.
    return str(value).replace("\N{NO-BREAK SPACE}(", " (")


def laid_out(
    study: Study,
    frame: pd.DataFrame,
    title: str,
    digits: int = 3,
    export: pd.DataFrame | None = None,
    footnote: str = "",
) -> Output:
    """For a frame that has been screened. `export` takes its place in the CSV file."""
    if any(frame.index.names):
        frame = frame.reset_index()
    frame = frame.drop(columns="caveats", errors="ignore").dropna(axis="columns", how="all")
    cells = _named(study, frame)
    for place, (column, values) in enumerate(cells.items()):
        cells.isetitem(place, [_cell(value, column, digits) for value in values.tolist()])
    cells.columns = [str(column).replace("_", " ") for column in cells]
    html, text = (
        cells.to_html(index=False, border=0, classes=NO_MATHS),
        cells.to_string(index=False),
    )
    if title:
        caption = escape(names.plain(study, title))
        html = html.replace("<thead>", f"<caption>{caption}</caption><thead>", 1)
    if footnote:
        html += f'<p class="footnote {NO_MATHS}">{escape(footnote)}</p>'
        text += f"\n{footnote}"
    # No more digits than are shown: exact means of all areas and of some would tell which differ.
    export = rounded(frame, digits) if export is None else export
    # Estimators keep the names that effects.csv has for them.
    return Output(html, text, as_csv(_named(study, export, estimators=False)))


def _named(study: Study, frame: pd.DataFrame, estimators: bool = True) -> pd.DataFrame:
    def plain(value: object) -> object:
        return names.plain(study, value, estimators) if isinstance(value, str) else value

    named = frame.astype(object).map(plain).astype(frame.dtypes)
    # The library's own headings stay, though a column of the study's may have the same name.
    return named.rename(columns=lambda name: name if name in OWN_HEADINGS else plain(name))


def numbers(rows: pd.DataFrame, factor: float | pd.Series, unit: object) -> pd.DataFrame:
    """For a CSV file: some effects' numbers, each in a column of its own, and their warnings."""
    values = rows.filter(["estimate", "lower", "upper", "truth"]).mul(factor, axis=0)
    return values.assign(unit=unit, warning=rows["warning"])


def rounded(frame: pd.DataFrame, digits: int) -> pd.DataFrame:
    return frame.map(
        lambda v: float(f"{v:.{max(digits, len(f'{v:.0f}'))}g}") if isinstance(v, float) else v
    )


@screened
def table(study: Study, frame: pd.DataFrame, title: str = "", digits: int = 3) -> Output:
    """Any frame, with readable headers and numbers, and without an unnamed index."""
    return laid_out(study, frame, title, digits)


def with_models(effects: pd.DataFrame) -> pd.DataFrame:
    """With each row's `model` in words, unless it has one."""
    if "model" in effects or "variant" not in effects:
        return effects
    names = [
        _model(*labels) for labels in zip(effects["variant"], effects["mobility"], strict=True)
    ]
    return effects.assign(model=names)


def _model(variant: str, mobility: bool) -> str:
    if variant in ("main", "tau_only"):
        return MODELS["tau_only" if variant == "tau_only" else bool(mobility)]
    return variant if mobility else f"{variant}, {MODELS[False]}"


def without_shared_caveats(effects: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The rows, less the caveats that all of them have; and a footnote that gives those in full.

    It also spells out the others; where their details differ, by the first.
    """
    each = [caveats_of(row) for row in effects.to_dict("records")]
    distinct = list(dict.fromkeys(caveat for own in each for caveat in own))
    shared = [caveat for caveat in distinct if all(caveat in own for own in each)]
    alike: dict[str, list[Caveat]] = {}
    for caveat in distinct:
        if caveat not in shared and str(caveat) != caveat.brief:
            alike.setdefault(caveat.brief, []).append(caveat)
    others = [f"{first}{', for example' if more else ''}" for first, *more in alike.values()]
    notes = [f"For every number here: {'; '.join(map(str, shared))}."] if shared else []
    notes += [f"In brackets: {'; '.join(others)}."] if others else []
    rest = pd.DataFrame(
        [columns_for(c for c in own if c not in shared) for own in each], effects.index
    )
    return effects.assign(**rest), " ".join(notes)


BY = {"series": "model", "choice": "specification", "n": "number of areas"}
BY |= {"line": "part", "exposures": "exposure set", "estimator": "method", "lag": "years apart"}


def captioned(subject: str, description: str) -> str:
    return f"{subject}: {description[0].lower()}{description[1:]}" if subject else description


def _first_seen(labels: pd.Series) -> np.ndarray:
    """Sorts years as numbers, and other labels in the order in which they first appear."""
    return pd.factorize(labels, sort=labels.name == "year")[0]


@screened
def estimates(
    study: Study,
    effects: pd.DataFrame,
    rows: list[str],
    columns: str,
    scale: OutcomeScale | None = None,
    subject: str = "",
) -> Output:
    """Estimates with 95% intervals, laid out by some labels; beside them the truth, if known.

    A `subject` leads the caption.
    """
    scale, effects = scale or study.scale, with_models(effects).reset_index(drop=True)
    rows = [label for label in rows if effects[label].notna().any()]
    if effects.duplicated([*rows, columns]).any():
        raise InputError(SAME_LABELS)
    effects = effects.sort_values(rows, key=_first_seen, kind="stable")
    widths = (effects["upper"] - effects["lower"]) * scale.factor
    decimals = words.decimals_for(widths[np.isfinite(widths)].quantile(0.25))
    cells, footnote = without_shared_caveats(effects)
    cells["text"] = [quote(row, scale.factor, decimals) for _, row in cells.iterrows()]
    lines = []
    for labels, line in cells.groupby(rows, sort=False, dropna=False) if rows else [((), cells)]:
        values = dict(zip(rows, labels, strict=True)) | line.set_index(columns)["text"].to_dict()
        if "truth" in line and effects["truth"].notna().any():
            truths = [
                words.number(v * scale.factor, decimals=decimals) for v in line["truth"].dropna()
            ]
            values["truth"] = "\xa0/\xa0".join(truths[:1] if len(set(truths)) == 1 else truths)
        lines.append(values)
    frame = pd.DataFrame(lines)
    frame = frame[sorted(frame.columns, key=lambda name: name == "truth")]
    frame = frame.rename(columns={label: BY[label] for label in rows if label in BY})
    export = effects[[*rows, columns]].join(numbers(effects, scale.factor, scale.label))
    by = words.listed([BY.get(label, label) for label in [*rows, columns]])
    title = captioned(subject, f"{scale.title} by {by}, with 95% intervals")
    return laid_out(study, frame, title, export=export, footnote=footnote)


@screened
def comparisons(study: Study, quoted: pd.DataFrame) -> Output:
    """From `panel.of_all_years`, with a column for each exposure set's amounts."""
    amounts = {name: f"for {amounts_in_words(study, name)}" for name in study.exposure_sets}
    rows = quoted.assign(comparison=quoted["series"], amount=quoted["exposures"].map(amounts))
    return estimates(study, rows, ["comparison"], "amount", quoted_scale(study, quoted))
