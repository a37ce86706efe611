"""Ids: reading them, and matching those that have lost their leading zeros."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mobex.base.errors import InputError, examples

# What Excel makes of a long id.
ROUNDED = r"\d[.,]\d+[eE]\+\d+"
# The Census Bureau's 0500000US01001 and ZCTA5 02134.
CENSUS_PREFIX = r"^(\d{3}\w{4}US|ZCTA5 )(\d+)$"


def as_text(values: pd.Series) -> pd.Series:
    """Without spaces or quotes around them, and with 1001.0 as 1001. Empty ones are missing."""
    text = values.astype("str").str.strip().str.replace(r'^"(.*)"$', r"\1", regex=True)
    text = text.str.replace(r"^(-?\d+)[.,]0$", r"\1", regex=True).str.normalize("NFC")
    return text.mask(text == "")


def plain_ids(text: pd.Series) -> pd.Series:
    return text.str.replace(CENSUS_PREFIX, r"\2", regex=True)


def positions(ids: pd.Series | pd.Index, known: pd.Series | pd.Index) -> np.ndarray:
    """Where each id is among the known ones, or -1. For text, Arrow is far faster than pandas."""
    found = pc.index_in(*(pa.array(side, pa.large_string()) for side in (ids, known)))
    return np.asarray(found.fill_null(-1))


def among(ids: pd.Series | pd.Index, known: pd.Series | pd.Index) -> np.ndarray:
    return positions(ids, known) >= 0


def unpadded(ids: pd.Series) -> pd.Series:
    """What is left of an id once it is saved as a number: 0010001.10 becomes 10001.1."""
    return ids.str.replace(r"^0*(\d+)(?:\.0+|(\.\d*[1-9])0*)?$", r"\1\2", regex=True)


def longest_number(ids: pd.Series) -> int:
    return int(ids[ids.str.fullmatch(r"\d+")].str.len().to_numpy().max(initial=0))


def prefixes(ids: pd.Series, length: int, width: int | None = None) -> pd.Series:
    """The start of each id, once numbers have their zeros back, up to `width` or the longest."""
    width = max(width or longest_number(ids), length)
    return ids.mask(ids.str.fullmatch(r"\d+"), ids.str.zfill(width)).str[:length]


def labels_by_prefix(labels: pd.Series, ids: pd.Index) -> pd.Series:
    """For any ids, if each label has a prefix of its own, as each state has among counties."""
    labels, every = labels.dropna(), ids.to_series()
    for length in range(1, int(every.str.len().max())) if labels.nunique() > 1 else []:
        starts = every.str[:length]
        pairs = pd.DataFrame({"start": starts[labels.index], "label": labels}).drop_duplicates()
        if pairs["start"].is_unique and pairs["label"].is_unique:
            return starts.map(pairs.set_index("start")["label"])
    return pd.Series(index=ids, dtype="str")


def _padding(ids: pd.Series) -> pd.Series:
    """Leading zeros count before trailing ones, since regions are read off an id's start."""
    return 100 * ids.str.replace(r"\..*", "", regex=True).str.len() + ids.str.len()


class Spellings:
    """Gives 1001 its padded form, 01001, when another column spells it so; and 5.1, 5.10.

    Where one column holds both forms, they are different places and stay as they are.
    """

    def __init__(self, *columns: pd.Series) -> None:
        self._longest = pd.Series(dtype="str")  # by unpadded id
        self.ambiguous = pd.Index([], dtype="str")
        self.add(*columns)

    def add(self, *columns: pd.Series) -> None:
        for column in columns:
            ids = pd.Series(column.unique(), dtype="str")
            ids = ids[ids.str.fullmatch(r"0\d+(\.\d+)?|\d+\.\d*0")]
            ids = ids.set_axis(unpadded(ids))
            twice = ids.index.duplicated() | among(ids.index, column)
            self.ambiguous = self.ambiguous.union(ids.index[twice].unique())
            known = pd.concat([self._longest, ids]).sort_values(key=_padding, ascending=False)
            self._longest = known[~known.index.duplicated()]

    def __call__(self, ids: pd.Series) -> pd.Series:
        padded = self._longest.drop(self.ambiguous)
        return unpadded(ids).map(padded).fillna(ids).astype("str") if len(padded) else ids


def spelled_like(ids: pd.Series, units: pd.Index) -> pd.Series:
    """The ids as `units` spells them; those that match no unit stay as they are."""
    if ids.dtype == "str" and among(ids, units).all():
        return ids
    ids, known = plain_ids(as_text(ids)), units.to_series()
    spelled = Spellings(ids, known)
    return spelled(ids).map(known.set_axis(spelled(known))).fillna(ids).astype("str")


def require_overlap(ids: pd.Series, source: str, known: pd.Series, known_source: str) -> None:
    """Ids that match nothing at all are a mistake, not missing data."""
    if not among(ids, known).any():
        raise InputError(
            f"{source}, column {ids.name!r}: none of its ids ({examples(ids.unique(), 3)}) is in "
            f"{known_source}, column {known.name!r} ({examples(known.unique(), 3)}). If it is "
            "the wrong column, name the right one; if these are other areas, such as tracts within "
            "counties, give the file a `crosswalk`."
        )
