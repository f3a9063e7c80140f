"""Formatting dates, times and durations as factor levels, identically for every file format."""

from collections.abc import Iterable
from datetime import datetime, time, timedelta


def format_dates(values: Iterable[object]) -> list[str]:
    """As in R, omit the time zone, and the time of day if all `values` are at midnight."""
    values = list(values)
    datetimes = [value for value in values if isinstance(value, datetime)]
    if len(datetimes) < len(values):
        return [
            _format_duration(value) if isinstance(value, timedelta) else str(value)
            for value in values
        ]
    if all(value.time() == time() for value in datetimes):
        return [value.isoformat().partition("T")[0] for value in datetimes]
    labels = [str(value.replace(tzinfo=None)) for value in datetimes]
    # An hour repeats when daylight saving time ends, so there the offsets are needed.
    return labels if len(set(labels)) == len(labels) else list(map(str, datetimes))


def _format_duration(duration: timedelta) -> str:
    """Format like a time of day, but the hours can exceed 23, as in 36:00:00."""
    hours, remainder = divmod(abs(duration), timedelta(hours=1))
    sign = "-" if duration < timedelta() else ""
    return f"{sign}{hours:02}:{(datetime(2000, 1, 1) + remainder).time().isoformat()[3:]}"
