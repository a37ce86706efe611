"""Stata, SAS and R files, with the types that those programs give their columns."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mobex.base.errors import InputError
from mobex.inputs.source import Source

READSTAT = {".dta": "read_dta", ".sas7bdat": "read_sas7bdat", ".xpt": "read_xport"}
# Stata's weeks, months, quarters and half-years since 1960, which pyreadstat leaves as counts.
STATA_PERIODS = ("%tw", "%tm", "%tq", "%th")

Attributes = Mapping[str, Any]


def read_stata_or_sas(path: Path, encoding: str | None) -> Source:
    import pyreadstat

    frame, about = getattr(pyreadstat, READSTAT[path.suffix.lower()])(path, encoding=encoding)
    source = Source.of(frame, path.name)
    source.value_labels = about.variable_value_labels
    for column, shown_as in about.original_variable_types.items():
        if str(shown_as).replace("-", "").startswith(STATA_PERIODS):
            source.unknown_types[column] = f"Stata's format {shown_as}"
    return source


class _Labelled(NamedTuple):
    values: pd.Series
    labels: dict[Any, str]


class _Unknown(NamedTuple):
    description: str


def _floats(values: np.ndarray) -> np.ndarray:
    return np.ma.filled(values.astype(float), np.nan)


def _integer64(values: np.ndarray, _: Attributes) -> Any:
    """bit64 keeps each integer in the bits of a double, and the smallest stands for NA."""
    whole = np.asarray(values, np.float64).view(np.int64)
    return pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min)


def _date(days: np.ndarray, _: Attributes) -> Any:
    return pd.to_datetime(np.floor(_floats(days)), unit="D").array


def _time(seconds: np.ndarray, attributes: Attributes) -> Any:
    """On the clock of its own zone: New Year in Paris is still the old year in UTC."""
    zone = str(attributes.get("tzone", [""])[0]) or "UTC"
    times = pd.to_datetime(np.floor(_floats(seconds)), unit="s", utc=True)
    return times.tz_convert(zone).tz_localize(None).array


def _labelled(values: np.ndarray, attributes: Attributes) -> _Labelled:
    """haven's codes with names. From SPSS, some codes may be declared missing."""
    codes = pd.Series(values).mask(lambda codes: codes.isin(attributes.get("na_values", [])))
    if "na_range" in attributes:
        codes = codes.mask(codes.between(*attributes["na_range"]))
    named: Any = attributes.get("labels")
    labels = named.to_series().items() if hasattr(named, "to_series") else []
    return _Labelled(codes, {code: str(name) for name, code in labels})


def _unchanged(values: Any, _: Attributes) -> Any:
    return values


def _data_frame(columns: Mapping[str, Any], attributes: Attributes) -> Source:
    from rdata.conversion import dataframe_constructor

    plain, labels, unknown_types = {}, {}, {}
    for name, values in ((str(name), values) for name, values in columns.items()):
        if isinstance(values, _Labelled):
            plain[name], labels[name] = values.values.array, values.labels
        elif isinstance(values, _Unknown):
            plain[name], unknown_types[name] = np.nan, values.description
        elif isinstance(values, list | dict | Source) or values.shape[1:] not in ((), (1,)):
            plain[name], unknown_types[name] = np.nan, "an R list or matrix"
        elif isinstance(values, pd.api.extensions.ExtensionArray):
            plain[name] = values
        else:
            # `scale` makes a matrix of one column, and a vector with names arrives as a DataArray.
            plain[name] = np.asanyarray(values).ravel()
    source = Source.of(dataframe_constructor(plain, attributes), "")
    source.value_labels, source.unknown_types = labels, unknown_types
    return source


class _RClasses(dict[Any, Callable[[Any, Attributes], Any]]):
    """rdata's constructors. Left to itself, it gives the raw numbers of a class that it lacks."""

    def get(self, name: Any, default: Any = None) -> Any:
        return super().get(name, self._other)

    def _other(self, _: Any, attributes: Attributes) -> Any:
        classes = list(attributes["class"])
        has_known_parent = any(name in self for name in classes)
        return NotImplemented if has_known_parent else _Unknown(f"R's class {classes[0]}")


def read_rds(path: Path, encoding: str | None) -> Source:
    import rdata

    own = rdata.conversion.DEFAULT_CLASS_MAP
    classes = _RClasses(
        {
            "data.frame": _data_frame,
            "factor": own["factor"],
            "integer64": _integer64,
            "Date": _date,
            "POSIXct": _time,
            "haven_labelled": _labelled,
            **dict.fromkeys(["AsIs", "numeric", "integer", "character", "logical"], _unchanged),
        }
    )
    # It warns of each class, such as a tibble's, that it reads as the parent class.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        source = rdata.read_rds(
            path, constructor_dict=classes, default_encoding=encoding or "utf-8"
        )
    if not isinstance(source, Source):
        raise InputError(f"{path.name} holds no data frame. Save one, with `saveRDS`.")
    source.name = path.name
    return source
