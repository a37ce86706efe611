"""What publishers write in place of a value, and when two pieces of text are the same."""

import json
import re
import unicodedata

import numpy as np
import pandas as pd

from mobex.base.ids import unpadded

MISSING_MARKS = ["", "na", "n/a", "#n/a", "nan", "null", "."]
# These mean missing among numbers, but could be the name of a category.
MISSING_NUMBERS = [
    *("-", "--", "\N{EN DASH}", "\N{EM DASH}", "..", "...", ":", "?", "(x)", "none", "n.a."),
    *("<na>", "#null!", "#div/0!", "missing", "not applicable", "not available"),
    *("**", "***", "*****"),
]
# The last two are Eurostat's for what is confidential.
WITHHELD = ["suppressed", "unreliable", "*", ": c", ": @c"]
# Such as -99 and -888.8. The longest are the American Community Survey's.
MISSING_CODE = r"-([789]{2,}(\.[789]+|\.0)|(\d)\3{8}\.0)"
MOST_CODES = 20
INVISIBLE = re.compile("[\0\N{SOFT HYPHEN}\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}]")


def comparable(text: object) -> str:
    """Headers and categories match whatever their case, spacing, encoding and final stop."""
    folded = unicodedata.normalize("NFKC", str(text)).casefold()
    return " ".join(INVISIBLE.sub("", folded).split()).rstrip(".")


def comparables(text: pd.Series) -> pd.Series:
    return text.map({one: comparable(one) for one in text.dropna().unique()}).astype("str")


def comparable_codes(text: pd.Series) -> pd.Series:
    """A spelling in which 6 is 06, and Ohio is OHIO."""
    return comparables(unpadded(text))


def usual_spellings(text: pd.Series) -> dict[str, str]:
    """For each rarer spelling of a category, such as URBAN beside urban, the commonest."""
    counts = text.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    usual = {comparable(spelling): spelling for spelling in reversed(counts.index)}
    return {one: usual[comparable(one)] for one in counts.index if one != usual[comparable(one)]}


def is_missing_text(text: pd.Series) -> pd.Series:
    """Among codes of two capitals, NA is one more: Naples, or Namibia."""
    missing = text.isna() | text.str.lower().isin(MISSING_MARKS)
    others = text[~missing]
    if len(others) and others.str.fullmatch("[A-Z]{2}").all():
        return missing & (text != "NA")
    return missing


def stray_codes(numbers: pd.Series) -> pd.Series:
    """Values that look like codes for missing, and lie far below all that do not."""
    lowest = np.unique(numbers[numbers <= -77])[:MOST_CODES]
    codes = [value for value in lowest if re.fullmatch(MISSING_CODE, str(value.round(3)))]
    if not codes:
        return pd.Series(False, numbers.index)
    coded = numbers.isin(codes)
    least = numbers[~coded & (numbers < 0)].to_numpy().min(initial=0)
    # A short one could be a real value, such as a change in percent.
    return coded & (numbers < least * np.where(numbers < -100, 2, 10))


def as_yaml(value: object) -> str:
    """A name or a list of names, as it would be typed in the study file."""
    if isinstance(value, list):
        return f"[{', '.join(map(as_yaml, value))}]"
    is_plain = re.fullmatch(r"(?!(?i:true|false|null)$)[^\W\d]\w*|-?\d+", str(value))
    return str(value) if is_plain else json.dumps(str(value), ensure_ascii=False)
