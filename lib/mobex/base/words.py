"""Numbers and lists as people write them."""

import math
from collections.abc import Sequence


def listed(items: Sequence[str]) -> str:
    """`a, b and c`"""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def span(numbers: Sequence[int | None]) -> str:
    """Such as `2008 to 2012`."""
    unbroken = len(numbers) > 2 and (numbers[-1] or 0) - (numbers[0] or 0) == len(numbers) - 1
    return f"{numbers[0]} to {numbers[-1]}" if unbroken else ", ".join(map(str, numbers))


def _decimals(size: float, digits: int) -> int:
    return max(0, digits - 1 - math.floor(math.log10(size))) if 0 < size < math.inf else 0


def number(value: float, digits: int = 3, decimals: int | None = None) -> str:
    """To `digits` significant figures, or to fixed `decimals`, with a true minus sign."""
    if decimals is None:
        decimals = min(_decimals(abs(value), digits), 6)
    return f"{value:z,.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def decimals_for(width: float) -> int:
    """As many as an interval of this width warrants."""
    return _decimals(width / 2, 2)


def interval(estimate: float, lower: float, upper: float, decimals: int | None = None) -> str:
    """`4.4 (0.1 to 8.9)`"""
    if math.isnan(estimate):
        return "not estimated"
    if math.isinf(upper - lower):
        return "no bound"
    decimals = decimals_for(upper - lower) if decimals is None else decimals
    point, low, high = (number(value, decimals=decimals) for value in (estimate, lower, upper))
    return f"{point} ({low} to {high})"
