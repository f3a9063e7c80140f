"""Counting the intervals that contain the mean estimate, exactly and in one pass.

The mean of all replicates is not known until the end, but it will lie within a few Monte Carlo SEs
of the mean so far. An interval with no limit in that window covers all of it or none, so it is
counted and discarded. The window shrinks as 1/√n, and so about 3√n intervals are retained.
"""

import math
from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.study.measures.running_moments import RunningMoments

_HALF_WIDTH_IN_MCSES = 10
# Fewer replicates estimate the Monte Carlo SE too imprecisely to discard any interval.
_MIN_REPLICATE_COUNT = 500
_ROUNDING_TOLERANCE = 1e-9
# The slope of coverage is a central difference over at most this many empirical SEs on each side.
_MAX_STEP_IN_SES = 0.3


@dataclass(frozen=True)
class CoverageWindow:
    """The true value is subtracted from every number, so the mean estimate is the bias."""

    retained_intervals: FloatArray  # (3, intervals): the error, the lower limit and the upper
    low: float = -math.inf
    high: float = math.inf
    covering_count: int = 0  # of the discarded intervals that cover the window
    covering_error_sum: float = 0

    def __add__(self, other: "CoverageWindow") -> "CoverageWindow":
        return CoverageWindow(
            np.concatenate([self.retained_intervals, other.retained_intervals], axis=1),
            max(self.low, other.low),
            min(self.high, other.high),
            self.covering_count + other.covering_count,
            self.covering_error_sum + other.covering_error_sum,
        )

    def narrow_window(self, errors: RunningMoments) -> "CoverageWindow":
        if errors.count < _MIN_REPLICATE_COUNT:
            return self
        bias, mcse = float(errors.mean[0]), math.sqrt(errors.products[1, 1]) / errors.count
        half_width = _HALF_WIDTH_IN_MCSES * mcse + _ROUNDING_TOLERANCE * abs(bias)
        low, high = max(self.low, bias - half_width), min(self.high, bias + half_width)
        error, lower, upper = self.retained_intervals
        is_covering = (lower <= low) & (upper >= high)
        is_retained = (lower <= high) & (upper >= low) & ~is_covering
        return CoverageWindow(
            self.retained_intervals.compress(is_retained, axis=1),
            low,
            high,
            self.covering_count + int(np.count_nonzero(is_covering)),
            self.covering_error_sum + float(error @ is_covering),
        )

    def contains_mean(self, errors: RunningMoments) -> bool:
        """An outlying estimate can move the mean out of the window."""
        return self.low <= float(errors.mean[0]) <= self.high

    def compute_coverage(self, errors: RunningMoments) -> tuple[float, float] | None:
        """Return the proportion and its MCSE, or None if the mean has left the window.

        The mean is itself simulated, which matters if intervals are not symmetric. So a replicate
        contributes its indicator of coverage, plus its deviation times the slope of coverage.
        """
        if not self.contains_mean(errors):
            return None
        n, bias = errors.count, float(errors.mean[0])
        variance = float(errors.compute_covariance()[0, 0])
        error, lower, upper = self.retained_intervals
        step = min(_MAX_STEP_IN_SES * math.sqrt(variance), bias - self.low, self.high - bias)
        covers_below, covers_mean, covers_above = (
            (lower <= point) & (point <= upper) for point in bias + step * np.arange(-1, 2)
        )
        coverage = (self.covering_count + int(covers_mean.sum())) / n
        slope = (covers_above.sum() - covers_below.sum()) / (2 * step * n) if step > 0 else 0
        covariance = (self.covering_error_sum + error[covers_mean].sum()) / n - coverage * bias
        total_variance = coverage * (1 - coverage) + 2 * slope * covariance + slope**2 * variance
        return coverage, math.sqrt(max(total_variance, 0) / n)
