"""What an object looks like in a notebook, a terminal and a spreadsheet. Text is never markup."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape

import pandas as pd

# JupyterLab would otherwise typeset whatever stands between two dollar signs.
NO_MATHS = "mathjax_ignore tex2jax_ignore"
# Types that only the report reads. JupyterLab would show the usual ones itself.
PDF, CSV, PAGE = "application/x-mobex-pdf", "text/x-mobex-csv", "text/x-mobex-page"
NEGATIVE_NUMBER = re.compile(r"[-\N{MINUS SIGN}](\d[\d,]*\.?\d*|\.\d+)([eE][-+]?\d+)?%?", re.ASCII)


def as_csv(frame: pd.DataFrame) -> str:
    """Labels come from the data, and a spreadsheet would run any that is a formula."""
    headers = [inert_cell(str(column)) for column in frame.columns]
    rows = frame.astype(object).to_numpy().tolist()
    cells = pd.DataFrame([list(map(inert_cell, row)) for row in rows], None, headers, object)
    return cells.to_csv(index=False, lineterminator="\n")


def inert_cell(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    if NEGATIVE_NUMBER.fullmatch(cell):
        # A spreadsheet takes a true minus sign for text.
        return "-" + cell[1:]
    return f"'{cell}" if cell.startswith(tuple("=+-@\t\r")) else cell


@dataclass(frozen=True, repr=False)
class Output:
    """Something that a notebook shows as HTML, and a terminal as text."""

    html: str
    text: str
    csv: str = ""
    starts_page: bool = False

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, str], dict[str, object]]:
        data = {"text/html": self.html, "text/plain": self.text}
        extras = {CSV: self.csv, PAGE: self.text if self.starts_page else ""}
        return data | {kind: value for kind, value in extras.items() if value}, {}

    def __repr__(self) -> str:
        return self.text


NOTHING = Output("", "")


def facts(title: str, values: Mapping[str, object]) -> Output:
    """A titled list of names and values."""
    rows = "".join(
        f"<tr><th>{escape(name)}</th><td>{escape(str(value))}</td></tr>"
        for name, value in values.items()
    )
    html = f'<table class="facts {NO_MATHS}"><caption>{escape(title)}</caption>{rows}</table>'
    text = "\n".join([title, *(f"  {name}: {value}" for name, value in values.items())])
    return Output(html, text, as_csv(pd.DataFrame(values.items(), columns=[title, "value"])))


class Summarised:
    """Shows itself in a terminal, a notebook and the report as its `summary`."""

    def summary(self) -> Output:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.summary().text

    def _repr_html_(self) -> str:
        return self.summary().html

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, str], dict[str, object]]:
        return self.summary()._repr_mimebundle_()
