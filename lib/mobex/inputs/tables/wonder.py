"""What the footnotes of a CDC WONDER export say about its rows."""

import re

from mobex.base.errors import InputError
from mobex.inputs.notes import Note
from mobex.inputs.source import Source

HIDES_SUPPRESSED, HIDES_ZEROS = "Show Suppressed: False", "Show Zero Values: False"
BY_DATE = {"Year", "Month", "Yearly July 1st Estimates"}
YEAR = r"(?:19|20)\d\d"
MONTH = rf"[A-Z][a-z]+\.?, {YEAR}"


def require_all_rows(source: Source, with_people: bool) -> None:
    """For rows that are to be added up. Those `with_people` count even without deaths."""
    if HIDES_SUPPRESSED in source.footnotes:
        raise InputError(
            f"{source.name} leaves out its suppressed rows, whose deaths would pass for zero. "
            "Export it with 'Show Suppressed Values'."
        )
    if HIDES_ZEROS in source.footnotes and with_people:
        raise InputError(
            f"{source.name} leaves out its rows without deaths, and so the people in them. "
            "Export it with 'Show Zero Values'."
        )


def _parameter(footnotes: str, start: str) -> list[str]:
    """Its values. A long list goes on in the next lines, which have no name of their own."""
    match = re.search(rf"^{start}(.*(?:\n(?!---)[^:\n]*$)*)", footnotes, re.MULTILINE)
    return [" ".join(value.split()) for value in match[1].split(";")] if match else []


def years_pooled(source: Source) -> float:
    """How many years each row's deaths and population are summed over."""
    grouped_by = _parameter(source.footnotes, "Group By: ")
    if not grouped_by or BY_DATE.intersection(grouped_by):
        return 1
    if dates := _parameter(source.footnotes, rf"[^:\n]*Year[^:\n]*: (?={YEAR}|{MONTH})"):
        years = sum(bool(re.match(YEAR, date)) for date in dates)
        months = sum(bool(re.match(MONTH, date)) for date in dates)
        return years + months / 12 or 1
    # With no dates chosen, an export covers all of its data set.
    if span := re.search(rf"^Dataset: .*({YEAR}) ?- ?({YEAR})", source.footnotes, re.MULTILINE):
        return int(span[2]) - int(span[1]) + 1
    if "Dataset: " in source.footnotes:
        text = (
            f"{source.name} does not say how many years it covers. If it is more than one, set "
            "`outcome.years` and `outcome.person_years`."
        )
        source.notes.append(Note(text))
    return 1
