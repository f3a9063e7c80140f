"""Parsing labels such as "Baseline" and "Week 2" as times, where that is unambiguous."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from itertools import pairwise

# A hyphen between digits is no sign, as in "Week 1-2".
_NUMBER = re.compile(r"((?<!\d)[-+])?(\d+(?:\.\d+)?|(?<![\w.])\.\d+)")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_SEPARATING_HYPHEN = re.compile(r"(?<=[^\W\d])-(?=-?\d)")
# On a 12-hour clock, "12 pm" precedes "1 pm".
_NOON_OR_MIDNIGHT = re.compile(r"(?<![\d:.])12([:.]\d\d)?\s*[ap]\.?m\b")

# The shortest and the longest duration of each unit. The two scales are never mixed, because
# "Hour 4" may be an hour of "Day 1".
_UNIT_SCALES: tuple[dict[str, tuple[float, float]], ...] = (
    {
        **dict.fromkeys(("day", "d"), (1, 1)),
        **dict.fromkeys(("week", "wk", "w"), (7, 7)),
        **dict.fromkeys(("month", "mth", "mo", "m"), (28, 31)),
        **dict.fromkeys(("year", "yr", "y"), (364, 366)),
    },
    {
        **dict.fromkeys(("minute", "min", "m"), (1, 1)),
        **dict.fromkeys(("hour", "hr", "h"), (60, 60)),
    },
)
# Words that count occasions forward in time.
_COUNTERS = {"visit", "vis", "v", "time", "t", "wave", "session", "followup", "fu", "post"}
_BASELINE = {"baseline", "bl"}
_SCREENING = {"screening"}


def parse_visit_times(labels: Sequence[str]) -> dict[str, float] | None:
    """Map each label to a distinct time, or return None if their order is ambiguous.

    Labels must differ only in their numbers, or in their units of time as well. Beside those,
    "Baseline" is time zero and "Screening" is minus infinity.
    """
    with suppress(ValueError):
        return _require_distinct({label: float(label) for label in labels})
    with suppress(ValueError):
        if all(map(_ISO_DATE.fullmatch, labels)):
            return {label: date.fromisoformat(label).toordinal() for label in labels}
    texts = {label: label.casefold().replace("−", "-") for label in labels if _NUMBER.search(label)}
    # In "V-1", "V-2" the hyphen is a separator; in "D-7", "D1" it is a sign.
    if all(map(_SEPARATING_HYPHEN.search, texts.values())):
        texts = {label: _SEPARATING_HYPHEN.sub(" ", text) for label, text in texts.items()}
    if not texts or (times := _parse_numbered_labels(texts)) is None:
        return None
    words = {_extract_word(text) for text in texts.values()}
    has_units = any(words <= scale.keys() for scale in _UNIT_SCALES)
    numbers = sorted(times.values())
    # A gap could be the baseline's own number, as in "Visit 1", "Baseline", "Visit 3".
    is_count = words <= _COUNTERS and all(b - a == 1 for a, b in pairwise(numbers))
    for label in labels:
        if label in texts:
            continue
        word = _extract_word(label.casefold())
        if word in _BASELINE and has_units:
            times[label] = 0
        elif word in _BASELINE and is_count and numbers[0] in (1, 2):
            times[label] = numbers[0] - 1
        elif word in _SCREENING and (has_units or is_count) and numbers[0] >= 0:
            times[label] = -math.inf
        else:
            return None
    return _require_distinct({label: times[label] for label in labels})


def _parse_numbered_labels(texts: dict[str, str]) -> dict[str, float] | None:
    matches = {label: list(_NUMBER.finditer(text)) for label, text in texts.items()}
    numbers = {
        label: [float(match[0]) for match in label_matches]
        for label, label_matches in matches.items()
    }
    fractions = {
        match[0].partition(".")[2] for label_matches in matches.values() for match in label_matches
    } - {""}
    # "V1.10" beside "V1.2" may be the tenth, and "0,25" is one number or two.
    if len(set(map(len, fractions))) > 1 and any(re.fullmatch(r"\d+0", f) for f in fractions):
        return None
    if any(re.search(r"\d,\d", text) for text in texts.values()):
        return None
    if any(map(_NOON_OR_MIDNIGHT.search, texts.values())):
        return None
    templates = {re.sub(r"s\b", "", _NUMBER.sub("#", text)) for text in texts.values()}
    if len(templates) == 1:
        return _order_by_all_numbers(numbers)
    if any(len(values) > 1 for values in numbers.values()):
        return None
    # "Week-2" beside "Week 4" may be week 2.
    if any(map(_SEPARATING_HYPHEN.search, texts.values())) and " " in "".join(texts.values()):
        return None
    units = {label: _extract_word(text) for label, text in texts.items()}
    for scale in _UNIT_SCALES:
        if set(units.values()) <= scale.keys():
            lengths = {label: scale[unit] for label, unit in units.items()}
            return _convert_units({label: numbers[label][0] for label in texts}, lengths)
    return None


def _order_by_all_numbers(numbers: dict[str, list[float]]) -> dict[str, float] | None:
    """With several numbers in a label, the order must not depend on which is most significant."""
    ordered = sorted(numbers.values())
    if any(x > y for a, b in pairwise(ordered) for x, y in zip(a, b, strict=True)):
        return None
    return {label: sum(values) for label, values in numbers.items()}


def _convert_units(
    numbers: dict[str, float], lengths: dict[str, tuple[float, float]]
) -> dict[str, float] | None:
    """Return None if labels in different units could coincide, as "Week 4" and "Month 1"."""
    ranges = {
        label: sorted(numbers[label] * length for length in lengths[label]) for label in numbers
    }
    ends: dict[tuple[float, float], float] = {}  # of the latest label in each unit
    for label in sorted(ranges, key=ranges.__getitem__):
        start, ends[lengths[label]] = ranges[label]
        if any(end >= start for unit, end in ends.items() if unit != lengths[label]):
            return None
    return {label: sum(ranges[label]) / 2 for label in numbers}


def _extract_word(text: str) -> str:
    return "".join(filter(str.isalpha, text)).removesuffix("s")


def _require_distinct(times: dict[str, float]) -> dict[str, float] | None:
    return times if len(set(times.values())) == len(times) else None
