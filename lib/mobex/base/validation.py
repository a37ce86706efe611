"""Pydantic's findings, as one message that a person can act on."""

import reprlib
from collections.abc import Sequence
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from mobex.base.errors import InputError, unknown


def validated[Model: BaseModel](model: type[Model], values: object, source: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A mistyped key is also a missing one, and the suggestion is the more useful.
        found = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        problems = [_describe(model, problem) for problem in found]
        raise InputError(f"{source}: " + "\n  ".join(problems)) from None


def _describe(model: type[BaseModel], problem: ErrorDetails) -> str:
    location = problem["loc"]
    key = ".".join(str(step) for step in location)
    if problem["type"] == "extra_forbidden":
        inside = f"under `{key.rpartition('.')[0]}`, " if len(location) > 1 else ""
        return inside + unknown("key", location[-1], _keys(model, location[:-1]))
    if problem["type"] == "missing":
        return f"`{key}` is required."
    if problem["type"] == "value_error":
        reason = str(problem["ctx"]["error"])
    elif problem["type"] == "model_type":
        reason = f"expected keys with values, not {reprlib.repr(problem['input'])}"
    else:
        reason = f"{problem['msg']}, not {reprlib.repr(problem['input'])}"
    return f"`{key}`: {reason}" if key else reason


def _keys(model: type[BaseModel], location: Sequence[str | int]) -> list[str]:
    """The keys that the section at `location` accepts."""
    for step in location:
        if step in model.model_fields:
            model = _section(model.model_fields[str(step)].annotation) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def _section(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section, get_args(annotation))), None)
