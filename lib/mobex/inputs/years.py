"""Which outcome years have all that an analysis needs."""

from mobex.base.words import span
from mobex.inputs.inputs import Inputs
from mobex.inputs.schema import Settings


def why_lacking(inputs: Inputs, settings: Settings, year: int) -> str:
    """Why a year cannot be analysed, or nothing if it can."""
    columns = inputs.columns
    own = [columns.outcome, columns.standard_error, *columns.covariates, columns.population]
    lagged = [*settings.all_exposures, inputs.time_at_home_column]
    needed = [(column, year) for column in own]
    needed += [(column, year - lag) for column in lagged for lag in settings.lags]
    for column, wanted in needed:
        if column and not inputs.has_year(column, wanted):
            because = "" if wanted == year else f" (`exposure_lag` is {span(settings.lags)})"
            hint = ""
            if column != columns.outcome:
                hint = (
                    " If one date stands for every year, give that table `all_years: true`; "
                    "`fill: carry` carries each value on to later years."
                )
            return f"{inputs.files[column]} has no {column!r} for {wanted}{because}.{hint}"
    return ""
