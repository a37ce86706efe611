"""Spreadsheets."""

import re
from functools import partial
from pathlib import Path

import pandas as pd

from mobex.base.errors import InputError, examples, unknown
from mobex.inputs.file_schema import TableFile
from mobex.inputs.formats.layout import MOST_TITLE_LINES, filled_count, names_key
from mobex.inputs.numerals import EITHER_WAY, decimal_mark
from mobex.inputs.source import Source


def _header_row(sheet: pd.DataFrame, key: str | None) -> int:
    top = sheet.head(MOST_TITLE_LINES).to_numpy().tolist()
    return max(range(len(top)), key=lambda row: (names_key(top[row], key), filled_count(top[row])))


def read(path: Path, options: TableFile, key: str | None) -> Source:
    """The sheet that has the key column, with every cell as text."""
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except CalamineError as error:
        raise ValueError(error) from None
    if options.sheet is not None and options.sheet not in sheets:
        raise InputError(f"{path.name}: {unknown('sheet', options.sheet, sheets)}")
    filled = [name for name in sheets if len(sheets[name]) and options.sheet in (None, name)]
    if not filled:
        raise InputError(f"{path.name} has no rows.")
    header = {name: _header_row(sheets[name], key) for name in filled}
    fitting = [n for n in filled if key is None or names_key(sheets[n].iloc[header[n]], key)]
    if len(fitting) > 1:
        raise InputError(f"{path.name} has several such sheets ({examples(fitting)}); set `sheet`.")
    name = (fitting or filled)[0]
    sheet = sheets[name].set_axis(sheets[name].index + 1)
    sheet = sheet.loc[:, (sheet.iloc[header[name] :] != "").any()]
    cells = sheet.iloc[header[name] + 1 :]
    decimal = options.decimal or _decimal_of_text(cells)
    body = cells.map(partial(_written, decimal=decimal)).astype("str").fillna("")
    return Source(
        body.set_axis(sheet.iloc[header[name]].map(str), axis=1), path.name, False, decimal
    )


def _decimal_of_text(cells: pd.DataFrame) -> str | None:
    """Of the numbers that are stored as text. Those stored as numbers show no mark."""
    text = cells.map(lambda cell: cell.strip() if isinstance(cell, str) else "")
    shown = decimal_mark(text, "\t")
    if shown == "." or not any(isinstance(cell, float) for cell in cells.to_numpy().flat):
        return shown
    values = pd.Series(text.to_numpy().ravel(), dtype="str")
    may_be_thousands = values.str.fullmatch(EITHER_WAY) & values.str.contains(".", regex=False)
    return None if may_be_thousands.any() else "."


def _written(cell: object, decimal: str | None) -> object:
    """A fraction as text that can be read in one way only."""
    if not isinstance(cell, float):
        return cell
    if decimal is None and re.fullmatch(EITHER_WAY, str(cell)):
        return f"{cell}0"
    return str(cell).replace(".", decimal or ".")
