"""The order in time of the levels of a factor, which ar1() puts one step apart.

It is separate from the order of `Factor.levels`, which fixes the reference level and is
alphabetical for text.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from lmmcheck.data.factors import relabel_factor
from lmmcheck.data.levels.visit_labels import parse_visit_times
from lmmcheck.data.table import Factor
from lmmcheck.errors import InputError

# Sort keys of the C locale, of pandas and R in most others, and of those that ignore punctuation.
_COLLATIONS: tuple[Callable[[str], str], ...] = (
    str,
    str.casefold,
    lambda label: "".join(filter(str.isalnum, label)).casefold(),
)
_MAX_DISPLAYED_LEVEL_COUNT = 12


def order_visits(visits: Factor, name: str) -> Factor:
    """Return `visits` with its levels in time order: as declared, or else by their numbers.

    Raises InputError, which names the column `name`, if neither gives the order.
    """
    if set(visits.levels) <= set(visits.declared_order):
        return relabel_factor(visits, visits.declared_order)
    if len(visits.levels) <= 2:  # The lag is the same in either order.
        return visits
    if (times := parse_visit_times(visits.levels)) is None:
        listing = ", ".join(map(repr, visits.levels[:_MAX_DISPLAYED_LEVEL_COUNT]))
        ellipsis = ", ..." if len(visits.levels) > _MAX_DISPLAYED_LEVEL_COUNT else ""
        raise InputError(
            f"ar1() needs the order in time of the levels of {name}, and their labels do not give "
            f"it: {listing}{ellipsis}. List all of them from first to last, with --factor "
            f"{name}=FIRST,SECOND,... (factors in Python and in a claim file, levels in a study), "
            "or use a numeric column."
        )
    return relabel_factor(visits, tuple(sorted(visits.levels, key=times.__getitem__)))


def infer_declared_order(levels: Sequence[str], *, is_ordered: bool) -> tuple[str, ...]:
    """Return the stored levels of a categorical column if their order is deliberate, else ().

    R's factor(), pandas' astype("category") and Stata's encode sort the labels, and relevel() then
    moves one to the front, so such an order says nothing about time.
    """
    is_sorted = _is_sorted_as_text(levels)
    if is_sorted and not is_ordered:
        return ()
    times = parse_visit_times(levels) if _is_sorted_as_text(levels[1:]) else None
    if times and (is_sorted or any(times[a] > times[b] for a, b in pairwise(levels[1:]))):
        return ()
    return tuple(levels)


def _is_sorted_as_text(labels: Sequence[str]) -> bool:
    return any(all(a <= b for a, b in pairwise(map(key, labels))) for key in _COLLATIONS)


def build_spacing_warning(levels: Sequence[str]) -> str | None:
    """Warn if the numbers in `levels`, which are in time order, are not one step apart."""
    times = parse_visit_times(levels) or {}
    steps = np.diff([time for time in times.values() if np.isfinite(time)])
    if np.allclose(steps, steps[:1]):
        return None
    return (
        "ar1() puts the levels of its time one step apart, but the numbers in them are not evenly "
        "spaced in that order. For lags in units of time, use a numeric column."
    )
