"""Whether a simulated value differs significantly from the exact one."""

import math

from scipy.special import bdtr, bdtrc, stdtr

from lmmcheck.study.outcome import RATES, Performance

# The probability that any value of a correct study is flagged.
FAMILYWISE_ERROR_RATE = 0.001
# With fewer replicates a Monte Carlo SE is too imprecise for a verdict so far out in the tail.
MIN_AGREEMENT_REPLICATE_COUNT = 100
_EXACT_VALUE_TOLERANCE = 1e-9


def compute_agreement_p_value(row: Performance, *, is_normal: bool) -> float | None:
    """Two-sided, or None if there is nothing to compare or no valid test."""
    n, exact = row.n_used or 0, row.exact
    if exact is None or row.mcse is None:
        return None
    # Intervals lie nearer the mean of a few estimates than their expectation.
    if row.measure == "bias_eliminated_coverage" and n < MIN_AGREEMENT_REPLICATE_COUNT:
        return None
    if row.measure in RATES:
        success_count = round(row.value * n)
        probability = min(max(exact, _EXACT_VALUE_TOLERANCE), 1 - _EXACT_VALUE_TOLERANCE)
        lower_tail = bdtr(success_count, n, probability)
        return 2 * float(min(lower_tail, bdtrc(success_count - 1, n, probability)))
    # With heavy tails, a sample with few extreme values underestimates both the SD and its MCSE.
    if n < MIN_AGREEMENT_REPLICATE_COUNT or not (is_normal or row.measure == "bias"):
        return None
    mcse = row.mcse
    if row.measure != "bias" and row.value > 0:
        mcse *= max(exact / row.value, 1)  # An SD that is randomly low has a low MCSE too.
    distance = abs(row.value - exact) - _EXACT_VALUE_TOLERANCE * abs(exact)
    if mcse == 0 or math.isnan(mcse):
        return float(distance <= 0)
    return 2 * float(stdtr(n - 1, -distance / mcse))
