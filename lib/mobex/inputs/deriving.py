"""The columns of `derive`, from those that are read."""

import dataclasses
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd

from mobex.base.errors import InputError, examples
from mobex.base.ids import as_text
from mobex.inputs.expressions import Expression
from mobex.inputs.marks import as_yaml
from mobex.inputs.notes import Note
from mobex.inputs.tables.pieces import Kind, Piece
from mobex.inputs.tables.values import Values


class Formulas(dict[str, Expression]):
    """By name, each after those that it uses."""

    @classmethod
    def of(cls, texts: Mapping[str, str]) -> Formulas:
        parsed = {}
        for name, text in texts.items():
            try:
                parsed[name] = Expression(text)
            except InputError as error:
                raise InputError(f"`derive.{name}`: {error}") from None
        try:
            order = list(
                TopologicalSorter({n: f.columns for n, f in parsed.items()}).static_order()
            )
        except CycleError as error:
            raise InputError(
                f"`derive.{error.args[1][0]}` is made from itself. Give the new column a new name"
            ) from None
        return cls({name: parsed[name] for name in order if name in parsed})

    def sources(self, name: str) -> list[str]:
        """The columns of the files that a column comes from: itself, unless it is derived."""
        names = {name: None}
        for derived in reversed(self):
            if derived in names:
                names |= dict.fromkeys(self[derived].columns)
        return [one for one in names if one not in self]

    def with_ingredients(self, kinds: Mapping[str, Kind]) -> dict[str, Kind]:
        """With the columns that formulas use. The terms of a sum are of the sum's own kind."""
        kinds = dict(kinds)
        for name, formula in reversed(self.items()):
            kind = kinds.setdefault(name, "number")
            if not formula.is_sum or kind not in ("count", "rate", "outcome"):
                # Like an outcome, these are missing for an area if they are for any of its parts.
                kind = "outcome" if kind in ("count", "rate", "outcome") else "number"
            for column in formula.columns:
                kinds.setdefault(column, "covariate" if formula.compares_text else kind)
        return kinds


def derived_values(formula: Expression, values: Mapping[str, Values], kind: Kind) -> Values:
    """It has years if any of its columns has."""
    used = {name: values[name] for name in formula.columns}
    like = max(used.values(), key=lambda own: own.ndim)
    shape = pd.DataFrame(like).shape
    found = formula({n: np.broadcast_to(pd.DataFrame(own), shape) for n, own in used.items()})
    if kind in ("label", "category"):
        found = as_text(pd.Series(found.ravel())).to_numpy(object).reshape(shape)
    dtype = "str" if found.dtype == object else float
    if like.ndim == 1:
        return pd.Series(found[:, 0], like.index, dtype=dtype)
    return pd.DataFrame(found, like.index, like.columns, dtype=dtype)


def require_fit_for_role(name: str, found: pd.Series | pd.DataFrame, kind: Kind) -> None:
    """What is asked of a column in a file is asked of a derived one."""
    table = pd.DataFrame(found)
    if kind in ("label", "category", "covariate"):
        return
    if table.dtypes.iloc[0] != "float":
        raise InputError(
            f"`derive.{name}` gives text, so it can only be a covariate, a subgroup or the region."
        )
    lowest = -np.inf if kind in ("outcome", "number") else 0
    highest = 1 if kind == "share" else np.inf
    if (outside := ((table < lowest) | (table > highest)).any(axis=1)).any():
        limits = "between 0 and 1" if kind == "share" else "0 or more"
        raise InputError(
            f"`derive.{name}` must be {limits}, and is not for {examples(table.index[outside], 3)}."
        )


def require_like_with_like(name: str, formula: Expression, merged: list[Piece]) -> None:
    """Where rows became one area, a mean over a sum is too small by the number of rows."""
    summed = {piece.name for piece in merged if piece.kind == "count"}
    averaged = {piece.name for piece in merged if piece.is_averaged}
    for above, below in formula.ratios:
        for means, sums in ((above, below), (below, above)):
            if means and sums and means <= averaged and sums <= summed:
                raise InputError(
                    f"`derive.{name}`: where rows become one area, {examples(sums)} is added up "
                    f"but {examples(means)} is averaged. Give its table "
                    f"`sums: {as_yaml(sorted(means))}`."
                )


def undefined_notes(name: str, formula: Expression, values: Mapping[str, Values]) -> list[Note]:
    undefined = pd.DataFrame(values[name]).isna().to_numpy()
    for column in formula.columns:
        undefined = undefined & pd.DataFrame(values[column]).notna().to_numpy()
    if not (areas := values[name].index[undefined.any(axis=1)]).size:
        return []
    text = (
        f"{name} ({formula.text}) is undefined, as the log of zero or a division by zero is, and "
        f"so missing in {len(areas):,} areas."
    )
    return [Note(text, examples(areas, 3))]


def constant_notes(name: str, formula: Expression, values: Values) -> list[Note]:
    """A misspelled category makes a covariate that adjusts for nothing."""
    if pd.Series(values.to_numpy().ravel()).nunique() != 1:
        return []
    return [Note(f"{name} ({formula.text}) has the same value everywhere. Check its formula.")]


def derived_strata(name: str, formula: Expression, parts: list[Piece]) -> Piece:
    """For events or people by stratum, from columns with the same strata."""
    keys = parts[0].keys
    if any(part.keys != keys for part in parts):
        raise InputError(
            f"`derive.{name}`: with `outcome.strata`, each of {examples(formula.columns)} needs a "
            "row for every area, year and stratum."
        )
    columns = {p.name: p.rows.astype({"unit": "str"}).set_index(keys)["value"] for p in parts}
    table = pd.concat(columns, axis=1)
    if any(len(column) < len(table) for column in columns.values()):
        raise InputError(
            f"`derive.{name}`: {examples(part.file for part in parts)} do not have the same rows, "
            "and an absent one could be zero or suppressed. Export them with every row."
        )
    found = pd.Series(formula({c: table[c].to_numpy() for c in table}), table.index, name="value")
    require_fit_for_role(name, found, "count")
    return dataclasses.replace(parts[0], name=name, rows=found.reset_index(), kind="count")
