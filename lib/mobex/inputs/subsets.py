"""A study's settings, narrowed to some of its strata, causes or areas."""

from collections.abc import Mapping

import numpy as np

from mobex.base.validation import validated
from mobex.inputs.file_schema import Table
from mobex.inputs.schema import Restriction, Settings


def narrowed(settings: Settings, where: Mapping[str, object]) -> Settings:
    """A column that tables choose or add up rows by is chosen anew there; any other restricts."""
    plain = {column: np.asarray(values).tolist() for column, values in where.items()}
    chosen = validated(Restriction, {"where": plain}, "within").where

    def choices_of(table: Table) -> dict[str, list[str]]:
        return {c: values for c, values in chosen.items() if c in [*table.where, *table.add_up]}

    tables = [t.model_copy(update={"where": t.where | choices_of(t)}) for t in settings.tables]
    in_tables = {column for table in settings.tables for column in choices_of(table)}
    others = {column: values for column, values in chosen.items() if column not in in_tables}
    restrict = settings.restrict.model_copy(update={"where": settings.restrict.where | others})
    return settings.model_copy(update={"tables": tables, "restrict": restrict})
