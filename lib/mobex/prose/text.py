"""Paragraphs and quoted estimates. Whatever is passed in is shown as text, never as markup."""

import dataclasses
import re
from collections.abc import Mapping
from html import escape
from typing import Any

import pandas as pd

from mobex.base import words
from mobex.base.output import NO_MATHS, Output
from mobex.core.caveats import caveats_of
from mobex.study.study import Study


def say(*sentences: str, kind: str = "finding") -> Output:
    """Paragraphs, set off as a `finding` or a `caution`. Empty ones are left out."""
    kept = [sentence for sentence in sentences if sentence]
    style = {"finding": "info", "caution": "warning"}[kind]
    marked = (re.sub("`([^`]+)`", r"<code>\1</code>", escape(sentence)) for sentence in kept)
    paragraphs = "".join(f"<p>{sentence}</p>" for sentence in marked)
    html = f'<div class="alert alert-{style} {kind} {NO_MATHS}">{paragraphs}</div>'
    return Output(html if kept else "", "\n".join(kept))


def heading(text: str) -> Output:
    return Output(f'<h3 class="{NO_MATHS}">{escape(text)}</h3>', text)


def brief_caveats(row: pd.Series) -> str:
    return "; ".join(caveat.brief for caveat in caveats_of(row))


def is_in_doubt(row: Mapping[str, Any]) -> bool:
    return any(caveat.casts_doubt for caveat in caveats_of(row))


def quote(
    row: pd.Series, factor: float, decimals: int | None = None, labelled: bool = False
) -> str:
    """An estimate and its interval, times a factor, and never without its caveats."""
    estimate, lower, upper = (row[key] * factor for key in ("estimate", "lower", "upper"))
    text = words.interval(estimate, lower, upper, decimals).replace(" ", "\N{NO-BREAK SPACE}")
    if labelled:
        text = text.replace("(", "(95% interval ")
    caveats = brief_caveats(row)
    return f"{text} [{caveats}]" if caveats else text


def shift_in_words(study: Study, exposures: str | None = None, size: float | None = None) -> str:
    """Such as `raising so4 by 0.021 µg/m³ (0.05 SD)`."""
    size, units = size or study.settings.shift_sd, study.settings.units
    amounts = [
        f"{study.called(name)} by {words.number(abs(amount), 2)} {units.get(name, '')}".strip()
        for name, amount in (study.shift(exposures, size).by or {}).items()
    ]
    each = " of each" if len(amounts) > 1 else ""
    return (
        f"{'raising' if size > 0 else 'lowering'} {words.listed(amounts)} ({abs(size):g} SD{each})"
    )


def amount_in_words(study: Study, exposure: str, amount: float) -> str:
    """Such as `10 µg/m³`, or `0.42 µg/m³ (IQR)`."""
    is_given = exposure in study.settings.report_per
    size = f"{amount:,g}" if is_given else words.number(amount, 2)
    text = f"{size} {study.settings.units.get(exposure, '')}".strip()
    if is_given:
        return text
    return f"{text} (SD)" if study.lacks_range(exposure) else f"{text} (IQR)"


def amounts_in_words(study: Study, exposures: str | None = None) -> str:
    """What results are quoted for, such as `10 µg/m³ more pm25`."""
    per, given = dict(study.slope(exposures).per), study.settings.report_per  # type: ignore[arg-type]
    if len(per) > 1 and not any(name in given or study.lacks_range(name) for name in per):
        text = f"an interquartile range more of each of the {len(per)} pollutants"
        if sum(len(own) > 1 for own in study.settings.exposures.values()) > 1:
            text += f" in {study.called(exposures or study.exposure_sets[0])}"
        return text
    return words.listed(
        [f"{amount_in_words(study, *item)} more {study.called(item[0])}" for item in per.items()]
    )


def own_page(title: str) -> Output:
    """A heading. What follows in its cell, up to the next one, is also a page of the report."""
    return dataclasses.replace(heading(title), starts_page=True)
