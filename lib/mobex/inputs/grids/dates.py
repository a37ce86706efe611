"""The dates of a NetCDF file's layers, by the CF conventions."""

import re
from typing import NamedTuple

import cftime
import numpy as np
import xarray as xr

# cftime takes these only in calendars where they have one length.
LONG_UNITS = re.compile(r"\s*(month|year)s? since (\d{1,4})-(\d{1,2})", re.IGNORECASE)
DAYS_IN_A_SEASON = 100


class Date(NamedTuple):
    year: int | None
    month: int | None
    moment: str = ""  # tells layers within a month apart; a lone one may stand for its whole year
    calendar: str = "standard"

    @property
    def days_in_month(self) -> int:
        first = cftime.datetime(self.year or 2001, self.month or 1, 1, calendar=self.calendar)
        return first.daysinmonth


def is_time(coordinate: xr.DataArray) -> bool:
    return " since " in str(coordinate.attrs.get("units", ""))


def dates_of(time: xr.DataArray, file: xr.Dataset) -> list[Date]:
    """A mean may be stamped at the end of its period, so the middle of any bounds dates it."""
    units, calendar = time.attrs["units"], time.attrs.get("calendar", "standard").lower()
    ends = file.get(time.attrs.get("bounds"), time).to_numpy().reshape(time.size, -1)
    if long := LONG_UNITS.match(units):
        months = ends * (12 if long[1].lower() == "year" else 1)
        index = np.floor(12 * int(long[2]) + int(long[3]) - 1 + months.mean(axis=1) + 1e-3)
        stamps = [(int(i // 12), int(i % 12) + 1) for i in index]
        days = 30 * np.ptp(months, axis=1)
    else:
        stamps = [(t.year, t.month) for t in cftime.num2date(ends.mean(axis=1), units, calendar)]
        first, last = (cftime.num2date(ends[:, end], units, calendar) for end in (0, -1))
        days = np.array([abs(period).days for period in last - first])
    # Bounds of a month or a season say that the layer is no year's mean.
    moments = [
        "" if 28 <= length <= DAYS_IN_A_SEASON else f"{middle} {units}"
        for length, middle in zip(days, ends.mean(axis=1), strict=True)
    ]
    return [Date(*stamp, moment, calendar) for stamp, moment in zip(stamps, moments, strict=True)]
