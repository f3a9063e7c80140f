"""Performance measures and their Monte Carlo SEs (Morris, White and Crowther 2019).

The SEs that involve an empirical variance use the fourth moments of the estimates, and so do not
assume that they are normal.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lmmcheck.study.measures.accumulators import ContrastAccumulator, PairAccumulator
from lmmcheck.study.measures.running_moments import RunningMeans
from lmmcheck.study.measures.scores import MAX_INTERVAL_WIDTH, ScoreKey, list_score_keys
from lmmcheck.study.outcome import MEASURES, RATES

# An error below this multiple of the SE is rounding error.
_ROUNDING_TOLERANCE = 1e-10
# A mean width beyond this includes an unbounded interval.
_UNBOUNDED_MEAN_WIDTH = MAX_INTERVAL_WIDTH * 1e-20


@dataclass(frozen=True)
class MeasureEstimate:
    measure: str
    value: float
    mcse: float
    n_used: int
    alpha: float | None = None
    bounds: tuple[float, float] | None = None


def compute_contrast_measures(
    accumulator: ContrastAccumulator, attempted_count: int, alphas: Sequence[float]
) -> list[MeasureEstimate]:
    """With no usable replicate there are none, and with one there is no empirical SE."""
    measures = {
        (estimate.measure, estimate.alpha): estimate
        for estimate in _compute_mean_measures(accumulator.means, list_score_keys(alphas))
    }
    measures |= {
        (estimate.measure, None): estimate for estimate in _compute_variance_measures(accumulator)
    }
    n = accumulator.moments.count
    for alpha, window in zip(alphas, accumulator.coverage_windows, strict=True):
        coverage = measures.get(("coverage", alpha))
        if not (coverage and coverage.n_used == n > 1):
            continue
        if value_and_mcse := window.compute_coverage(accumulator.moments):
            name = "bias_eliminated_coverage"
            measures[name, alpha] = MeasureEstimate(name, *value_and_mcse, n, alpha)
    for key, estimate in measures.items():
        if estimate.measure in RATES and estimate.measure != "bias_eliminated_coverage":
            measures[key] = _convert_to_rate(estimate, attempted_count)
    return sorted(measures.values(), key=lambda estimate: list(MEASURES).index(estimate.measure))


def _compute_mean_measures(
    means: RunningMeans, keys: Sequence[ScoreKey]
) -> Iterator[MeasureEstimate]:
    rows = zip(keys, means.count.tolist(), means.mean.tolist(), means.squares, strict=True)
    for (measure, alpha), n, mean, squares in rows:
        if n and not (measure == "interval_width" and abs(mean) > _UNBOUNDED_MEAN_WIDTH):
            mcse = math.sqrt(squares / (n - 1) / n) if n > 1 else math.nan
            yield MeasureEstimate(measure, mean, mcse, n, alpha)


def _convert_to_rate(estimate: MeasureEstimate, attempted_count: int) -> MeasureEstimate:
    rate, n = estimate.value, estimate.n_used
    success_count = round(rate * n)
    bounds = (
        (success_count / attempted_count, (success_count + attempted_count - n) / attempted_count)
        if n < attempted_count
        else None
    )
    return replace(estimate, mcse=math.sqrt(rate * (1 - rate) / n), bounds=bounds)


@np.errstate(all="ignore")
def _compute_variance_measures(accumulator: ContrastAccumulator) -> list[MeasureEstimate]:
    n = accumulator.moments.count
    if not n:
        return []
    # Of the means of: the error, the squared SE, and the squared deviation of each.
    covariance = accumulator.moments.compute_covariance() / n
    bias, model_variance = accumulator.moments.mean
    variance, var_model_variance = n * covariance[0, 0], covariance[1, 1]
    # var(s²) = (μ₄ − σ⁴ (n − 3) / (n − 1)) / n, which for small n exceeds (μ₄ − σ⁴) / n.
    var_variance = covariance[2, 2] + np.divide(2 * variance**2, n * (n - 1))
    # The delta method, for half of log(model variance) − log(variance).
    var_log_ratio = (
        var_model_variance / model_variance**2
        + var_variance / variance**2
        - 2 * covariance[1, 2] / (model_variance * variance)
    ) / 4
    ratio = np.sqrt(model_variance / variance)
    measures = {"empirical_se": (np.sqrt(variance), var_variance / (4 * variance))}
    if accumulator.se_count == n:
        var_model_se = (
            var_model_variance / (4 * model_variance) if model_variance else var_model_variance
        )
        measures["model_se"] = (np.sqrt(model_variance), var_model_se)
        measures["se_ratio"] = (ratio, ratio**2 * var_log_ratio)
    rounding_variance = _ROUNDING_TOLERANCE**2 * model_variance
    if variance <= rounding_variance:
        constant = bias if bias**2 > rounding_variance else 0
        measures |= {"bias": (constant, 0), "mse": (constant**2, 0), "empirical_se": (0, 0)}
        measures.pop("se_ratio", None)
    return [
        MeasureEstimate(measure, float(value), _compute_square_root(squared_error), n)
        for measure, (value, squared_error) in measures.items()
        if math.isfinite(value)
    ]


def compute_paired_measures(
    accumulator: PairAccumulator, alphas: Sequence[float]
) -> Iterator[MeasureEstimate]:
    """The first method's measures minus the second's, and their ratio of precisions."""
    n, covariance = accumulator.errors.count, accumulator.errors.compute_covariance()
    first_variance, second_variance = covariance[0, 0], covariance[1, 1]
    differences = accumulator.differences
    mean_squared_difference = differences.mean[0] ** 2 + differences.squares[0] / max(n, 1)
    are_identical = mean_squared_difference <= _ROUNDING_TOLERANCE**2 * first_variance
    for estimate in _compute_mean_measures(differences, list_score_keys(alphas, paired=True)):
        is_rounding = are_identical and estimate.alpha is None
        yield replace(estimate, value=0.0, mcse=0.0) if is_rounding else estimate
    if first_variance > 0 and second_variance > 0:
        gradient = np.array([-1 / first_variance, 1 / second_variance])
        var_log_ratio = gradient @ covariance[2:, 2:] @ gradient / n
        value, mcse = (
            (1, 0)
            if are_identical
            else (
                second_variance / first_variance,
                second_variance / first_variance * _compute_square_root(var_log_ratio),
            )
        )
        yield MeasureEstimate("relative_precision", float(value), float(mcse), n)


def _compute_square_root(variance: float) -> float:
    """Rounding can take a variance just below zero. NaN stays NaN."""
    return float(np.sqrt(np.maximum(variance, 0)))
