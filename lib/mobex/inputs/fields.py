"""The kinds of value that a study file holds."""

import re
import unicodedata
from collections import Counter
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
)

from mobex.base.errors import examples


def listed(value: object) -> object:
    return [value] if isinstance(value, str | int | float | dict) else value


def _ranges(value: object) -> object:
    if not isinstance(entries := listed(value), list):
        return value
    numbers: list[object] = []
    for entry in entries:
        span = isinstance(entry, str) and re.fullmatch(
            r"(\d{1,4})\s*[-\N{EN DASH}:]\s*(\d{1,4})", entry
        )
        if span and int(span[1]) > int(span[2]):
            raise ValueError(f"the range {entry} runs backwards")
        numbers += range(int(span[1]), int(span[2]) + 1) if span else [entry]
    return numbers


def distinct(values: list[Any]) -> list[Any]:
    if repeated := [value for value, count in Counter(values).items() if count > 1]:
        raise ValueError(f"listed more than once: {examples(repeated)}")
    return values


def _plain_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    # Names become folders, and cells of effects.csv, where `=` would start a formula.
    if not re.fullmatch(r"\w([\w .+()-]{0,78}[\w)])?", name):
        raise ValueError(
            f"{name!r} cannot be a name: use up to 80 letters, digits, spaces and . _ + - ( ), "
            "and start with a letter or digit"
        )
    return name


Name = Annotated[str, AfterValidator(_plain_name)]
Names = Annotated[list[str], BeforeValidator(listed), AfterValidator(distinct)]
SomeNames = Annotated[Names, Field(min_length=1)]
# Years or lags: one, a list, or a range such as 2000-2016.
Span = Annotated[
    list[NonNegativeInt], Field(min_length=1), BeforeValidator(_ranges), AfterValidator(distinct)
]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )
