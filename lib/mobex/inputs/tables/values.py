"""One column of a study: a value for each place or, where it has years, each place and year."""

from itertools import accumulate

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from mobex.base.errors import InputError, examples
from mobex.inputs.marks import as_yaml
from mobex.inputs.tables.pieces import Piece

type Values = pd.Series | pd.DataFrame


def combined(pieces: list[Piece], places: pd.Index, years: list[int], files: str) -> Values:
    """From pieces that may share rows, if they agree on them. One without years holds for all."""
    place = f"{files}, column {pieces[0].name!r}"
    pieces = [piece for piece in pieces if piece.rows["value"].notna().any()]
    if not pieces:
        raise InputError(f"{place}: every value is missing.")
    if len(numeric := {is_numeric_dtype(piece.rows["value"]) for piece in pieces}) > 1:
        raise InputError(
            f"{place}: numbers in one table and text in another. If they are all labels, add "
            f"`categorical: [{as_yaml(pieces[0].name)}]`."
        )
    yearly = any("year" in piece.rows for piece in pieces)
    shape = (len(places), len(years) if yearly else 1)
    table, known = np.full(shape, np.nan, float if all(numeric) else object), np.zeros(shape, bool)
    for piece in pieces:
        rows = piece.rows[piece.rows["value"].notna()]
        codes, ids = pd.factorize(rows["unit"])
        row = places.get_indexer(pd.Index(ids, dtype="str"))[codes, None]
        column = np.searchsorted(years, rows[["year"]]) if "year" in rows else np.arange(shape[1])
        values = rows[["value"]].to_numpy(table.dtype)
        before, table[row, column] = table[row, column], values
        differs = (known[row, column] & (before != values)) | (table[row, column] != values)
        if differs.any():
            raise InputError(
                f"{place}: the tables give different values for "
                f"{examples(rows['unit'][differs.any(axis=1)], 3)}. Give the table whose column "
                f"is not wanted `ignore: {as_yaml(piece.name)}`."
            )
        known[row, column] = True
    kind = float if all(numeric) else "str"
    if not yearly:
        return pd.Series(table[:, 0], places, dtype=kind)
    fill = next((piece.fill for piece in pieces if piece.fill), None)
    return _filled(pd.DataFrame(table, places, years, dtype=kind), fill)


def carried(values: pd.DataFrame) -> pd.DataFrame:
    """`ffill` along the years, a column at a time: on text, pandas would go row by row."""
    columns = accumulate(
        (column for _, column in values.items()), lambda last, own: own.fillna(last)
    )
    return pd.DataFrame(dict(zip(values.columns, columns, strict=True)))


def last_known(values: Values) -> pd.Series:
    """Each place's latest value, whether or not the column has years."""
    return carried(values).iloc[:, -1] if isinstance(values, pd.DataFrame) else values


def _filled(values: pd.DataFrame, method: str | None) -> pd.DataFrame:
    """After an area's last value both methods carry it on; before its first, nothing is known."""
    if method is None:
        return values
    earlier = carried(values)
    if method == "carry" or not is_numeric_dtype(values.iloc[:, 0]):
        return earlier
    years = (0 * values).add(values.columns, axis=1)
    start, end = years.ffill(axis=1), years.bfill(axis=1)
    progress = start.rsub(values.columns, axis=1) / (end - start)
    return (earlier + progress * (values.bfill(axis=1) - earlier)).fillna(earlier)
