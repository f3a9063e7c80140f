"""Converting the numeric dates, times and durations of R, Stata, SPSS and SAS to typed columns.

Stata, SPSS and SAS mark such a column only by its display format.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from lmmcheck.array_types import FloatArray
from lmmcheck.errors import InputError

_SECONDS_PER_DAY = 86_400
_SECONDS_PER_YEAR = 365.25 * _SECONDS_PER_DAY
_MAX_YEAR_COUNT = 10_000  # from the epoch; far beyond it, 64 bits of microseconds overflow


@dataclass(frozen=True)
class TimeEncoding:
    """A number counts `seconds` from `epoch`, or else periods of which a year has a fixed number.

    Without an epoch it is a duration or a time of day.
    """

    epoch: str | None
    seconds: float = 1
    periods_per_year: int | None = None

    def convert_numbers(self, numbers: FloatArray) -> "pd.Series[Any]":
        is_missing = ~np.isfinite(numbers)
        numbers = np.where(is_missing, 0, numbers)
        self._require_in_range(numbers)
        if self.seconds == _SECONDS_PER_DAY or self.periods_per_year:
            numbers = np.floor(numbers)
        if self.periods_per_year:
            values = self._convert_periods(numbers.astype(np.int64), self.periods_per_year)
        else:
            # Integer seconds are split off, because a double cannot represent every microsecond.
            fractions, seconds = np.modf(numbers * self.seconds)
            values = seconds.astype("m8[s]") + np.round(fractions * 1e6).astype("m8[us]")
            values = values if self.epoch is None else np.datetime64(self.epoch) + values
        return pd.Series(values).mask(is_missing)

    def _require_in_range(self, numbers: FloatArray) -> None:
        units_per_year = self.periods_per_year or _SECONDS_PER_YEAR / self.seconds
        if len(outliers := numbers[np.abs(numbers) > _MAX_YEAR_COUNT * units_per_year]):
            raise InputError(
                f"It is stored as a date or time, but its value {outliers[0]:.15g} would be over "
                f"{_MAX_YEAR_COUNT:,} years. Correct the value, or save it as a plain number."
            )

    def _convert_periods(self, counts: Any, periods_per_year: int) -> Any:
        """Return the first day of each period. Stata starts week 1 on 1 January."""
        years, periods = np.divmod(counts, periods_per_year)
        if periods_per_year <= 12:
            offsets = (periods * 12 // periods_per_year).astype("m8[M]")
        else:
            offsets = (periods * 7).astype("m8[D]")
        return (np.datetime64(self.epoch, "Y") + years + offsets).astype("M8[us]")


# Keyed by the prefix of the format. Stata's %ty is the year itself, and %tg has no unit.
STATA_FORMATS = {
    r"%-?t[cC]": TimeEncoding("1960", 0.001),
    r"%-?t?d": TimeEncoding("1960", _SECONDS_PER_DAY),
    r"%-?tw": TimeEncoding("1960", periods_per_year=52),
    r"%-?tm": TimeEncoding("1960", periods_per_year=12),
    r"%-?tq": TimeEncoding("1960", periods_per_year=4),
    r"%-?th": TimeEncoding("1960", periods_per_year=2),
    # Business days, whose calendar is in another file.
    r"%-?tb": TimeEncoding(None, _SECONDS_PER_DAY),
}
SPSS_FORMATS = {
    r"(?i)([AEJS]?DATE|QYR|MOYR|WKYR|DATETIME|YMDHMS)[\d.]*$": TimeEncoding("1582-10-14"),
    r"(?i)[DM]?TIME[\d.]*$": TimeEncoding(None),
}
SAS_FORMATS = {
    r"(?i)(DATETIME|DATEAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|MDYAMPM|EURDFDT|NLDATM[A-Z]*"
    r"|(B|E|IS)8601(D[NTXZ]|LX))[\d.]*$": TimeEncoding("1960"),
    r"(?i)(DATE|DAY|DOWNAME|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYMON|MON(NAME|TH|YY)"
    r"|QTRR?|YEAR|(WEEK|WORD)DAT[EX]|WEEKDAY|(YY)?WEEK[UVW]|JUL(DAY|IAN)|MINGUO|NENGO|H(EB)?DATE"
    r"|EURDF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|NLDATE[A-Z]*|(B|E|IS)8601DA)[\d.]*$": TimeEncoding(
        "1960", _SECONDS_PER_DAY
    ),
    r"(?i)(TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|NLTIM(E|AP)"
    r"|(B|E|IS)8601(T[MXZ]|LZ))[\d.]*$": TimeEncoding(None),
}


def find_time_encoding(
    display_format: str, formats: Mapping[str, TimeEncoding]
) -> TimeEncoding | None:
    matches = (
        encoding for pattern, encoding in formats.items() if re.match(pattern, display_format)
    )
    return next(matches, None)


def convert_r_dates(days: FloatArray) -> "pd.Series[Any]":
    return TimeEncoding("1970", _SECONDS_PER_DAY).convert_numbers(days)


def convert_r_times(seconds: FloatArray, time_zone: str) -> "pd.Series[Any]":
    """Convert POSIXct values to `time_zone`, or as in R to the system's if it is empty."""
    times: pd.Series[Any] = TimeEncoding("1970").convert_numbers(seconds).dt.tz_localize("UTC")
    if time_zone:
        return pd.Series(times.dt.tz_convert(_load_time_zone(time_zone)))
    local_times = {t: datetime.fromtimestamp(t.timestamp()) for t in times.dropna().unique()}
    return pd.Series(times.map(local_times), dtype="M8[us]")


def _load_time_zone(name: str) -> ZoneInfo:
    """Accept IANA names only: pandas would read "UTC+05:00" with the sign opposite to R's."""
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError):
        raise InputError(
            f"Its time zone {name!r} is not an IANA name, such as 'Europe/Berlin'. Set one in R, "
            'as in attr(times, "tzone") <- "UTC".'
        ) from None
