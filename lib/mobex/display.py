"""Text and tables for notebooks. Whatever is passed in is shown as text, never as markup."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

import pandas as pd

# JupyterLab would otherwise typeset whatever stands between two dollar signs.
_PLAIN = "mathjax_ignore tex2jax_ignore"
# Outputs that only `mobex run` reads. JupyterLab would show the usual types itself.
PDF, CSV = "application/x-mobex-pdf", "text/x-mobex-csv"
RECORD = "text/x-mobex-record"
REPORT_VARIABLE = "MOBEX_FOR_REPORT"


def for_report() -> bool:
    """Whether this kernel runs for `mobex run`, whose report links figures and tables as files."""
    return REPORT_VARIABLE in os.environ


def as_csv(frame: pd.DataFrame) -> str:
    """Labels come from the data, and a spreadsheet would run any that is a formula."""
    formula = r"^([=+\-@\t\r])"
    headers = [re.sub(formula, r"'\1", str(column)) for column in frame.columns]
    cells = frame.astype(object).replace(formula, r"'\1", regex=True)
    return cells.to_csv(index=False, header=headers, lineterminator="\n")


@dataclass(frozen=True, repr=False)
class Shown:
    """Something that a notebook shows as HTML, and a terminal as text."""

    html: str
    text: str
    csv: str = ""

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, str], dict[str, object]]:
        data = {"text/html": self.html, "text/plain": self.text}
        return data | ({CSV: self.csv} if self.csv and for_report() else {}), {}

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return self.text


NOTHING = Shown("", "")


def say(*sentences: str, kind: str = "finding") -> Shown:
    """Paragraphs, set off as a `finding` or a `caution`. Empty ones are left out."""
    kept = [sentence for sentence in sentences if sentence]
    style = {"finding": "info", "caution": "warning"}[kind]
    marked = (re.sub("`([^`]+)`", r"<code>\1</code>", escape(sentence)) for sentence in kept)
    paragraphs = "".join(f"<p>{sentence}</p>" for sentence in marked)
    html = f'<div class="alert alert-{style} {kind} {_PLAIN}">{paragraphs}</div>'
    return Shown(html if kept else "", "\n".join(kept))


def heading(text: str) -> Shown:
    return Shown(f'<h3 class="{_PLAIN}">{escape(text)}</h3>', text)


class Displayed:
    """Shows itself in a terminal, a notebook and the report as its `shown` does."""

    def shown(self) -> Shown:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.shown().text

    def _repr_html_(self) -> str:
        return self.shown().html

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, str], dict[str, object]]:
        return self.shown()._repr_mimebundle_()


def facts(title: str, values: Mapping[str, object]) -> Shown:
    """A titled list of names and values."""
    rows = "".join(
        f"<tr><th>{escape(name)}</th><td>{escape(str(value))}</td></tr>"
        for name, value in values.items()
    )
    html = f'<table class="facts {_PLAIN}"><caption>{escape(title)}</caption>{rows}</table>'
    text = "\n".join([title, *(f"  {name}: {value}" for name, value in values.items())])
    return Shown(html, text, as_csv(pd.DataFrame(values.items(), columns=[title, "value"])))


def table(
    frame: pd.DataFrame, title: str = "", digits: int = 3, export: pd.DataFrame | None = None
) -> Shown:
    """The whole frame, with readable headers and numbers, and without an unnamed index.

    `export` takes its place in the report's CSV file.
    """
    if frame.empty:
        return NOTHING
    if any(frame.index.names):
        frame = frame.reset_index()
    cells = pd.DataFrame(
        {
            str(column).replace("_", " "): [
                _cell(value, column, digits) for value in values.tolist()
            ]
            for column, values in frame.items()
        }
    )
    html = cells.to_html(index=False, border=0, classes=_PLAIN)
    if title:
        html = html.replace("<thead>", f"<caption>{escape(title)}</caption><thead>", 1)
    return Shown(html, cells.to_string(index=False), as_csv(frame if export is None else export))


def _cell(value: object, column: object, digits: int) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, int) and column not in ("year", "lag"):
        return f"{value:,}"
    return number(value, digits) if isinstance(value, float) else str(value)


def listed(items: Sequence[str]) -> str:
    """`a, b and c`"""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def span(numbers: Sequence[int | None]) -> str:
    """Such as `2008 to 2012`."""
    unbroken = len(numbers) > 2 and (numbers[-1] or 0) - (numbers[0] or 0) == len(numbers) - 1
    return f"{numbers[0]} to {numbers[-1]}" if unbroken else ", ".join(map(str, numbers))


def _decimals(size: float, digits: int) -> int:
    return max(0, digits - 1 - math.floor(math.log10(size))) if 0 < size < math.inf else 0


def number(value: float, digits: int = 3, decimals: int | None = None) -> str:
    """To `digits` significant figures, or to fixed `decimals`, with a true minus sign."""
    if decimals is None:
        decimals = min(_decimals(abs(value), digits), 6)
    return f"{value:z,.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def decimals_for(width: float) -> int:
    """As many as an interval of this width warrants."""
    return _decimals(width / 2, 2)


def interval(estimate: float, lower: float, upper: float, decimals: int | None = None) -> str:
    """`4.4 (0.1 to 8.9)`"""
    if math.isnan(estimate):
        return "not estimated"
    decimals = decimals_for(upper - lower) if decimals is None else decimals
    point, low, high = (number(value, decimals=decimals) for value in (estimate, lower, upper))
    return f"{point} ({low} to {high})"
