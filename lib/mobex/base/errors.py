"""The error for bad input, and the phrases that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice


class InputError(ValueError):
    """The user's files, settings or arguments cannot be used; the message says what to fix."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of the library's own frames."""
        return [f"InputError: {self}"]


class UnsupportedShiftError(InputError):
    """The data hold too few areas that look like the shifted ones."""


class UnsupportedComparisonError(InputError):
    """A panel has too few years, or its exposures do not vary in the way that is compared."""

    def __init__(self, message: str, *, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class NoChangeError(InputError):
    """A policy leaves every exposure as it is."""


def examples(values: Iterable[object], most: int = 5) -> str:
    """The first few values, for a message."""
    first = [str(value) for value in islice(values, most + 1)]
    return ", ".join([*first[:most], "…"] if len(first) > most else first)


def unknown(kind: str, name: object, known: Iterable[object]) -> str:
    """Say that a name is unknown, and suggest the nearest known one."""
    choices = [str(choice) for choice in known]
    in_lower_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(name.lower(), in_lower_case, n=1) if isinstance(name, str) else []
    hint = f" Did you mean {in_lower_case[nearest[0]]!r}?" if nearest else ""
    return f"unknown {kind} {name!r}.{hint} Choose from: {examples(choices, 40) or 'none'}."
