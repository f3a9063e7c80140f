"""Whether a method's inference for a contrast is anticonservative, calibrated or conservative.

The criterion is the error rate: the noncoverage of the interval or, without an interval, the type
I error rate of the test. Exact values decide where they exist. A simulated value is miscalibrated
only beyond Monte Carlo error, and calibrated only if its confidence interval is narrow enough.
"""

import math
from dataclasses import dataclass
from enum import StrEnum

from scipy.special import ndtri

from lmmcheck.study.measures.agreement import MIN_AGREEMENT_REPLICATE_COUNT
from lmmcheck.study.measures.binomial_interval import compute_rate_interval
from lmmcheck.study.measures.performance_grid import (
    PerformanceCell,
    PerformanceGrid,
    get_best_value,
)
from lmmcheck.study.outcome import Performance

# An error rate within a tenth of alpha is calibrated: Bradley's stringent criterion. At alpha =
# 0.05, an SE error of 2% or a bias of 0.2 SE moves the rate about as far.
RATE_TOLERANCE = 0.1
SE_RATIO_TOLERANCE = 0.02
BIAS_TOLERANCE = 0.2
# The 95% interval of a calibrated rate lies within half of alpha: Bradley's liberal criterion.
RATE_PRECISION = 0.5
# The probability that Monte Carlo error alone makes any verdict of one report miscalibrated.
CALIBRATION_ERROR_RATE = 0.01


class CalibrationVerdict(StrEnum):
    """The values are the words that reports print, in the order in which they list them."""

    BIASED = "biased"
    ANTICONSERVATIVE = "too confident"
    CALIBRATED = "right"
    CONSERVATIVE = "too cautious"
    UNDECIDED = "undecided"

    @property
    def is_miscalibrated(self) -> bool:
        return self not in (CalibrationVerdict.CALIBRATED, CalibrationVerdict.UNDECIDED)


@dataclass(frozen=True)
class CellCalibration:
    cell: PerformanceCell
    verdict: CalibrationVerdict
    error_rate: float  # noncoverage, else the type I error rate, else NaN


def classify_calibration(grid: PerformanceGrid) -> list[CellCalibration]:
    """Classify, at the study's first alpha, each cell of `grid` that has a relevant measure."""
    alpha = grid.outcome.alphas[0]
    cells = [cell for cell in grid if cell.measures]
    # Bonferroni, over the two tails of the three measures of each cell.
    tail_probability = CALIBRATION_ERROR_RATE / (6 * max(len(cells), 1))
    return [
        CellCalibration(cell, verdict, _get_error_rate(cell, alpha))
        for cell in cells
        if (verdict := _classify_cell(cell, alpha, tail_probability))
    ]


def classify_error_rate(
    rate: float, replicate_count: int | None, alpha: float, tail_probability: float
) -> CalibrationVerdict:
    """Compare `rate` with `alpha`. Without a `replicate_count`, the rate is exact."""
    low, high = precision_limits = rate, rate
    if replicate_count:
        low, high = compute_rate_interval(rate, replicate_count, tail_probability)
        precision_limits = compute_rate_interval(rate, replicate_count)
    if abs(rate / alpha - 1) > RATE_TOLERANCE and not low <= alpha <= high:
        return _classify_direction(is_anticonservative=rate > alpha)
    if all(abs(limit / alpha - 1) <= RATE_PRECISION for limit in precision_limits):
        return CalibrationVerdict.CALIBRATED
    return CalibrationVerdict.UNDECIDED


def _classify_direction(*, is_anticonservative: bool) -> CalibrationVerdict:
    if is_anticonservative:
        return CalibrationVerdict.ANTICONSERVATIVE
    return CalibrationVerdict.CONSERVATIVE


def _get_error_rate(cell: PerformanceCell, alpha: float) -> float:
    if not cell.is_test_only and (coverage := cell.get_measure("coverage", alpha)):
        return 1 - get_best_value(coverage)
    return get_best_value(cell.get_measure("rejection", alpha)) if cell.is_null else math.nan


def _differs_significantly(row: Performance, target: float, tail_probability: float) -> bool:
    if row.exact is not None:
        return True
    if row.mcse is None or (row.n_used or 0) < MIN_AGREEMENT_REPLICATE_COUNT:
        return False
    return abs(row.value - target) > -float(ndtri(tail_probability)) * row.mcse


def _classify_cell(
    cell: PerformanceCell, alpha: float, tail_probability: float
) -> CalibrationVerdict | None:
    if cell.is_test_only:
        row = cell.get_measure("rejection", alpha) if cell.is_null else None
        return _classify_row(row, get_best_value(row), alpha, tail_probability)
    verdict = _classify_by_rate_or_se_ratio(cell, alpha, tail_probability)
    bias = cell.get_measure("bias")
    max_bias = BIAS_TOLERANCE * get_best_value(cell.get_measure("empirical_se"))
    if not bias or not abs(get_best_value(bias)) > max_bias:
        return verdict
    # A correct estimator of a variance or an ICC has a small bias, so the null is `max_bias`.
    if _differs_significantly(
        bias, math.copysign(max_bias, get_best_value(bias)), tail_probability
    ):
        return CalibrationVerdict.BIASED
    has_no_defect = verdict in (None, CalibrationVerdict.CALIBRATED)
    if has_no_defect and _differs_significantly(bias, 0, tail_probability):
        return CalibrationVerdict.UNDECIDED
    return verdict


def _classify_by_rate_or_se_ratio(
    cell: PerformanceCell, alpha: float, tail_probability: float
) -> CalibrationVerdict | None:
    row = cell.get_measure("coverage", alpha)
    rate = 1 - get_best_value(row)
    if math.isnan(rate) and cell.is_null:
        row = cell.get_measure("rejection", alpha)
        rate = get_best_value(row)
    rate_verdict = _classify_row(row, rate, alpha, tail_probability)
    ratio_row = cell.get_measure("se_ratio")
    ratio = get_best_value(ratio_row)
    if rate_verdict not in (None, CalibrationVerdict.UNDECIDED) or ratio_row is None:
        return rate_verdict
    # A correct SE does not imply a correct interval, so the ratio can show only miscalibration.
    # With heavy tails a small SE can go with a low error rate, and then the ratio is ignored.
    if (ratio - 1) * (rate - alpha) > 0:
        return rate_verdict
    if abs(ratio - 1) > SE_RATIO_TOLERANCE and _differs_significantly(
        ratio_row, 1, tail_probability
    ):
        return _classify_direction(is_anticonservative=ratio < 1)
    return rate_verdict


def _classify_row(
    row: Performance | None, rate: float, alpha: float, tail_probability: float
) -> CalibrationVerdict | None:
    """Classify the error `rate` that was derived from `row`."""
    if row is None or math.isnan(rate):
        return None
    replicate_count = row.n_used if row.exact is None else None
    return classify_error_rate(rate, replicate_count, alpha, tail_probability)
