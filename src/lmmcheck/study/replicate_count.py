"""The number of replicates that bounds the Monte Carlo SE of every rate."""

import math
from numbers import Real

from lmmcheck.errors import InputError, format_value
from lmmcheck.size_limits import MAX_REPLICATE_COUNT


def resolve_replicate_count(replicates: int | None, mcse: object) -> int | None:
    """A rate's √(p(1 − p)/n) is largest at p = ½. No result is consulted, so none is biased."""
    if mcse is None:
        return replicates
    if replicates is not None:
        raise InputError("mcse: It determines `replicates`. Give one of the two.")
    min_mcse = 0.5 / math.sqrt(MAX_REPLICATE_COUNT)
    if not (isinstance(mcse, Real) and min_mcse <= float(mcse) < 0.5):
        raise InputError(
            f"mcse: Found {format_value(mcse)}. Write a number from {min_mcse:g} to under 0.5."
        )
    return math.ceil(round((0.5 / float(mcse)) ** 2, 6))
