"""Numbers as people write them: 1234.5, 1,234.5 or 1.234,5."""

import pandas as pd

SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'"
MINUS = "\N{MINUS SIGN}"
MONEY = "$£€¥₹"
# Also what was meant as a number but is none, such as 5% or <10.
NUMBER_LIKE = rf"[-+{MINUS}<>]?[{MONEY}]?[\d.,{SPACES}]*\d[\d.,{SPACES}%{MONEY}]*([eE][-+]?\d+)?"
# A thousand and something, or a number with three decimals.
EITHER_WAY = rf"[-+{MINUS}]?[1-9]\d{{0,2}}[.,]\d{{3}}"
SAMPLE_ROWS = 1000


def decimal_mark(cells: pd.DataFrame, separator: str) -> str | None:
    """The file's decimal mark, or None if none of its numbers settles that."""
    sample = cells.iloc[:: max(1, len(cells) // SAMPLE_ROWS)].to_numpy().ravel()
    values = pd.Series(sample, dtype="str").str.strip()
    values = values[~values.str.fullmatch(EITHER_WAY)]
    point, comma = (values.str.fullmatch(rf"-?\d*[{mark}]\d+").any() for mark in ".,")
    if point or (separator == "," and not comma):
        return "."
    return "," if comma and separator != "," else None


def plain(text: pd.Series, decimal: str | None) -> pd.Series:
    """With a decimal point and no grouping. What does not fit the file's style stays unreadable."""
    text = text.str.replace(MINUS, "-")
    grouping = SPACES + {".": ",", ",": ".", None: ""}[decimal]
    grouped = rf"[-+]?[1-9]\d{{0,2}}([{grouping}]\d{{3}})+([{decimal or '.'}]\d+)?"
    text = text.mask(text.str.fullmatch(grouped), text.str.replace(f"[{grouping}]", "", regex=True))
    return text.str.replace(".", "?").str.replace(",", ".") if decimal == "," else text
