"""Numbers as people write them: 1234.5, 1,234.5 or 1.234,5."""

import pandas as pd

SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'"
MINUS = "\N{MINUS SIGN}"
MONEY = "$£€¥₹"
# Also what was meant as a number but is none, such as <10.
NUMBER_LIKE = rf"[-+{MINUS}<>]?[{MONEY}]?[\d.,{SPACES}]*\d[\d.,{SPACES}%{MONEY}]*([eE][-+]?\d+)?"
# A thousand and something, or a number with three decimals.
EITHER_WAY = rf"[-+{MINUS}]?[1-9]\d{{0,2}}[.,]\d{{3}}"
# Eurostat's letters after a value, such as p for provisional; and WONDER's word.
FLAGS = r"^(:) [a-z]*(?:@[A-Z])?$|(\d) (?:b?d?e?f?i?n?p?r?s?u?|\(Unreliable\))$"
UNIT_SIGN = rf"\s*[%{MONEY}]\s*"
# The Census Bureau's 250,000+ and 2,500-, for a median in an open-ended class.
AT_BOUND = r".*\d[-+]"
SAMPLE_CELLS = 50_000


def without_flags(text: pd.Series) -> pd.Series:
    return text.str.replace(FLAGS, r"\1\2", regex=True)


def bare(text: pd.Series) -> pd.Series:
    """Without a sign of money or percent, or the mark of a top or bottom code."""
    signed = text[text.str.contains(rf"[%{MONEY}]|\d[-+]$")]
    signed = signed.str.replace(f"^([-+{MINUS}]?){UNIT_SIGN}|{UNIT_SIGN}$", r"\1", regex=True)
    signed = signed.str.replace(r"(\d)[-+]$", r"\1", regex=True)
    return signed.reindex(text.index).fillna(text) if len(signed) else text


def decimal_mark(cells: pd.DataFrame, separator: str) -> str | None:
    """The file's decimal mark, or None if none of its numbers settles that."""
    sample = cells.iloc[:: max(1, cells.size // SAMPLE_CELLS)].to_numpy().ravel()
    values = bare(without_flags(pd.Series(sample, dtype="str").str.strip()))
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
