"""Matching ids between tables, some of which may have lost their leading zeros."""

from collections.abc import Iterable

import pandas as pd

from mobex.errors import InputError, examples


class Spellings:
    """Gives 1001 its padded form, 01001, when another column spells it so.

    Where one column holds both forms, they are different places and stay as they are.
    """

    def __init__(self, columns: Iterable[pd.Series]) -> None:
        seen = pd.concat({i: pd.Series(ids.unique()) for i, ids in enumerate(columns)})
        seen = seen[seen.str.fullmatch(r"\d+")].rename_axis(["column", None]).reset_index(name="id")
        seen["number"] = seen["id"].str.lstrip("0")
        ambiguous = seen["number"][seen.duplicated(["column", "number"])]
        seen = seen[~seen["number"].isin(ambiguous)].drop_duplicates("id")
        seen = seen.sort_values("id", key=lambda ids: ids.str.len())
        padded = seen.groupby("number")["id"].transform("last")
        self.padded = padded.set_axis(seen["id"])[lambda ids: ids != ids.index]

    def __call__(self, ids: pd.Series) -> pd.Series:
        return ids.map(self.padded).fillna(ids).astype("str") if len(self.padded) else ids


def spelled_like(ids: pd.Series, units: pd.Index) -> pd.Series:
    """The ids as `units` spells them; those that match no unit stay as they are."""
    known = units.to_series()
    spelled = Spellings([ids, known])
    return spelled(ids).map(known.set_axis(spelled(known))).fillna(ids).astype("str")


def require_overlap(ids: pd.Series, source: str, known: pd.Series, known_source: str) -> None:
    """Ids that match nothing at all are a mistake, not missing data."""
    if not pd.Index(ids.unique()).isin(known.unique()).any():
        raise InputError(
            f"{source}, column {ids.name!r}: none of its ids ({examples(ids.unique(), 3)}) is in "
            f"{known_source}, column {known.name!r} ({examples(known.unique(), 3)})."
        )
