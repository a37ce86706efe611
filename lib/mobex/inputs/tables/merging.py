"""Several rows into one: the areas that a crosswalk joins, or an area's strata."""

import dataclasses

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from mobex.base.errors import InputError, examples
from mobex.inputs.crosswalks import Crosswalk
from mobex.inputs.tables.pieces import Piece


def stacked(pieces: list[Piece]) -> Piece:
    """The pieces of one column as one, in which no area may appear twice."""
    files = examples(dict.fromkeys(piece.file for piece in pieces))
    place = f"{files}, column {pieces[0].name!r}"
    if len({tuple(piece.keys) for piece in pieces}) > 1:
        raise InputError(f"{place}: only some of these tables have years or strata.")
    rows = pd.concat([piece.rows for piece in pieces], ignore_index=True)
    if (twice := rows.duplicated(pieces[0].keys)).any():
        raise InputError(f"{place}: several rows for {examples(rows['unit'][twice], 3)}.")
    return dataclasses.replace(
        pieces[0], file=files, rows=rows, is_marked=any(p.is_marked for p in pieces)
    )


def through(crosswalk: Crosswalk, piece: Piece) -> Piece:
    """For the crosswalk's new areas."""
    codes, ids = pd.factorize(piece.rows["unit"])
    links = crosswalk(pd.Series(ids, dtype="str"))
    rows = piece.rows.assign(position=codes).merge(links, on="position")
    rows["unit"] = rows["to"]
    if "weight" in rows:
        rows["weight"] *= rows["share"]
    if piece.kind == "count":
        rows["value"] *= rows["share"]
    return merged(dataclasses.replace(piece, rows=rows), piece.keys)


def merged(piece: Piece, keys: list[str]) -> Piece:
    """Counts add up, other numbers are averaged by weight, and text is the heaviest row's.

    An outcome is missing if any part with people in it is; a covariate averages what there is.
    """
    rows, kind = piece.rows, piece.kind
    groups = rows.groupby(keys, sort=False, observed=True)
    group, values = groups.ngroup().to_numpy(), rows["value"]
    weighed = "weight" in rows
    if not weighed and kind != "count" and (groups["value"].nunique() > 1).any():
        raise InputError(
            f"{piece.file}, column {piece.name!r}: rows with different values become one area. "
            "Give this table a `weight`: a column such as the population, or `equal`."
        )
    weight = rows["weight"].to_numpy() if weighed else np.ones(len(rows))
    # A row with neither weight nor value is a retired code; one that stands alone needs no weight.
    weight = np.where(np.isnan(weight) & values.isna(), 0, weight)
    weight = np.where(np.bincount(group)[group] == 1, 1, weight)
    result = groups.head(1)[keys].reset_index(drop=True)
    if weighed:
        result["weight"] = np.bincount(group, rows["weight"].where(weight != 0, 0))
    if not is_numeric_dtype(values):
        heaviest = values.iloc[np.argsort(-weight, kind="stable")]
        result["value"] = heaviest.groupby(pd.Series(group, rows.index)).first()
    elif kind == "count":
        result["value"] = np.bincount(
            group, np.where(weight == 0, values.fillna(0), values + 0 * weight)
        )
        result["value"] = result["value"].where(np.bincount(group, values.notna()) > 0)
    else:
        if kind not in ("rate", "outcome", "error"):
            weight = np.where(values.isna(), 0, np.nan_to_num(weight))
        with np.errstate(invalid="ignore"):
            share = weight / np.bincount(group, weight)[group]
        terms = np.where(share == 0, 0, share * values)
        squared = kind == "error"
        result["value"] = np.bincount(group, terms ** (1 + squared)) ** (1 / (1 + squared))
        if (abs(result["value"].to_numpy()[group] - values) > 1e-9 * abs(values)).any():
            piece = dataclasses.replace(piece, is_averaged=True)
    return dataclasses.replace(piece, rows=result)
