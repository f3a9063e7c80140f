"""A proof that no deviance is lower, where V = aA + bB has only the ratio b/a to search.

With the scale profiled out the deviance is d + ν log r, up to a constant, where d is log |V| (with
log |X'V⁻¹X| under REML) and r = y'Py. Along any line in (a, b), d is concave and r is convex. So
between two evaluated ratios d is above its chord and r above its two tangents, which bounds the
deviance from below. Branch and bound splits each interval whose bound is under the known optimum.
"""

from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.engine.batch import Batched, expand, join, take
from lmmcheck.engine.objectives.gaussian import Evaluation, evaluate_profile
from lmmcheck.engine.optimizer.local_optimization import Descent
from lmmcheck.engine.parameters.correlations import ExchangeableCorrelation
from lmmcheck.engine.parameters.point import Point, Spectrum
from lmmcheck.engine.parameters.residual_structures import CorrelatedCovariance
from lmmcheck.engine.preprocessing.problem import Problem

# The proof excludes a deviance lower by more than this, or by more than rounding if that is larger.
_DEVIANCE_TOLERANCE = 1e-5
# It covers ratios from 1e-12 to 1e12. Beyond them, rounding decides.
_MAX_LOG_RATIO = np.log(1e12)
# The first nodes are the two ends and these offsets from the optimum's log ratio.
_FIRST_OFFSETS = np.array([-np.inf, -0.6, 0, 0.5, 1.5, np.inf])
_MAX_ROUND_COUNT = 30
_MAX_INTERVAL_COUNT = 200  # of one replicate in one round


@dataclass(frozen=True)
class _Nodes(Batched):
    """The profile at (a, b) = (1, e^log_ratio). A and B split r: y'PAPy + b y'PBPy = r."""

    log_ratio: FloatArray
    log_determinant: FloatArray
    squares: FloatArray
    fractions: FloatArray  # (nodes, 2): the parts of r from A and from B, which add up to 1


def has_one_ratio(problem: Problem, point: Point) -> bool:
    """True for one random effect, two residual variances, or compound symmetry."""
    structure = problem.structure
    is_linear = not isinstance(structure, CorrelatedCovariance) or isinstance(
        structure.family, ExchangeableCorrelation
    )
    return is_linear and point.coordinates().shape[1] == 2


def find_lower_points(problem: Problem, best: Descent) -> tuple[BoolArray, IntArray, Point]:
    """Which replicates' optima are proved global; and which are disproved, with a lower point."""
    replicate_count = len(best.status)
    dimension = np.broadcast_to(problem.dimension, replicate_count)
    evaluation = best.evaluation
    tolerance = np.maximum(_DEVIANCE_TOLERANCE, 100 * evaluation.noise)
    threshold = evaluation.deviance - dimension * (1 - np.log(dimension)) - tolerance
    weights, directions = _decompose_point(problem, best.point)
    centre = np.clip(np.log(weights[:, 1] / weights[:, 0]), -_MAX_LOG_RATIO, _MAX_LOG_RATIO)
    # A ratio much below this has no effect on V, so the nodes are spaced as if it were the optimum.
    information = np.einsum("bi,bij,bj->b", directions[:, 1], evaluation.expected, directions[:, 1])
    anchor = np.maximum(centre, -np.log(weights[:, 0] * np.sqrt(information)) - 1)
    direction = (weights[:, 0] * np.exp(centre))[:, None] * directions[:, 1]  # which doubles b

    log_ratios = np.clip(anchor[:, None] + _FIRST_OFFSETS, -_MAX_LOG_RATIO, _MAX_LOG_RATIO)
    log_ratios[:, 2] = centre
    log_ratios.sort(axis=1)
    replicates = np.arange(replicate_count).repeat(log_ratios.shape[1])
    nodes = _evaluate_nodes(problem, replicates, log_ratios.ravel())
    is_first = np.diff(replicates, append=-1) == 0
    owners, left, right = replicates[is_first], *(take(nodes, np.roll(is_first, k)) for k in (0, 1))

    lowest, is_proved = threshold.copy(), np.ones(replicate_count, dtype=bool)
    lower_point = np.full((2, replicate_count), np.nan)  # its log ratio and its scale
    for _ in range(_MAX_ROUND_COUNT):
        deviance = nodes.log_determinant + dimension[replicates] * np.log(nodes.squares)
        np.fmin.at(lowest, replicates, deviance)
        is_lowest = deviance == lowest[replicates]
        scale = nodes.squares / dimension[replicates]
        lower_point[:, replicates[is_lowest]] = nodes.log_ratio[is_lowest], scale[is_lowest]
        is_proved &= lowest == threshold
        is_proved &= np.bincount(owners, minlength=replicate_count) <= _MAX_INTERVAL_COUNT

        is_open = is_proved[owners] & (left.log_ratio < right.log_ratio)
        is_open &= ~(_compute_lower_bound(left, right, dimension[owners]) >= threshold[owners])
        offsets = np.array([left.log_ratio, right.log_ratio]) - centre[owners]
        adjacent = np.flatnonzero(is_open & (offsets == 0).any(axis=0))
        is_open[adjacent] = ~_is_rising(
            take((evaluation, direction, dimension, tolerance), owners[adjacent]),
            np.expm1(offsets[:, adjacent].sum(axis=0)),
        )
        replicates = owners[is_open]
        if not len(replicates):
            break
        left, right = (
            take(expand(ends, len(owners)), np.flatnonzero(is_open)) for ends in (left, right)
        )
        # Intervals far from the optimum need less resolution, so the midpoint is taken in asinh.
        ends = np.arcsinh(np.array([left.log_ratio, right.log_ratio]) - anchor[replicates])
        nodes = _evaluate_nodes(
            problem, replicates, anchor[replicates] + np.sinh(ends.mean(axis=0))
        )
        owners, left, right = np.tile(replicates, 2), join([left, nodes]), join([nodes, right])
    is_proved[replicates] = False

    disproved = np.flatnonzero(lowest < threshold)
    return is_proved, disproved, _build_point(take(problem, disproved), *lower_point[:, disproved])


def _get_lowest_correlation(problem: Problem) -> FloatArray | None:
    """For compound symmetry, whose A and B are the correlation matrices at the two limits."""
    structure = problem.structure
    return (
        structure.family.limits(np.zeros((1, 1)))[0][:, 0]
        if isinstance(structure, CorrelatedCovariance)
        else None
    )


def _build_point(problem: Problem, log_ratio: FloatArray, scale: FloatArray) -> Point:
    a, b = scale, scale * np.exp(log_ratio)
    if (lowest := _get_lowest_correlation(problem)) is not None:
        return Point(np.column_stack([a + b, (lowest * a + b) / (a + b)]), ())
    if problem.plan.terms:
        return Point(a[:, None], (Spectrum(np.ones((len(b), 1, 1)), b[:, None]),))
    return Point(np.column_stack([a, b]), ())


def _decompose_point(problem: Problem, point: Point) -> tuple[FloatArray, FloatArray]:
    """(a, b), and as (batch, 2, 2) the change of coordinates that adds A, and that which adds B."""
    coordinates = point.coordinates()
    lowest = _get_lowest_correlation(problem)
    if lowest is None:
        return coordinates, np.broadcast_to(np.eye(2), (len(coordinates), 2, 2))
    variance, r = coordinates.T
    weights = np.column_stack([1 - r, r - lowest]) * (variance / (1 - lowest))[:, None]
    slopes = np.column_stack([lowest - r, 1 - r]) / variance[:, None]
    return weights, np.stack([np.ones_like(slopes), slopes], axis=2)


def _evaluate_nodes(problem: Problem, replicates: IntArray, log_ratios: FloatArray) -> _Nodes:
    parts = []
    for first in range(0, len(replicates), problem.capacity):
        chunk = slice(first, first + problem.capacity)
        subproblem, log_ratio = take(problem, replicates[chunk]), log_ratios[chunk]
        point = _build_point(subproblem, log_ratio, np.ones(len(log_ratio)))
        log_determinant, squares, slopes = evaluate_profile(subproblem, point)
        weights, directions = _decompose_point(subproblem, point)
        fractions = weights * np.vecdot(directions, slopes[:, None]) / squares[:, None]
        parts.append(_Nodes(log_ratio, log_determinant, squares, fractions))
    return join(parts)


def _compute_lower_bound(left: _Nodes, right: _Nodes, dimension: FloatArray) -> FloatArray:
    """The better of two bounds: along the line on which a is constant, and that on which b is."""
    width = right.log_ratio - left.log_ratio
    rise, decay = right.log_determinant - left.log_determinant, right.squares / left.squares
    bounds = [
        start.log_determinant
        + dimension * np.log(start.squares)
        + _bound_change(width, dimension, change, ratio, start.fractions[:, k], end.fractions[:, k])
        for start, end, k, change, ratio in [
            (left, right, 1, rise, decay),
            (right, left, 0, dimension * width - rise, np.exp(-width) / decay),
        ]
    ]
    return np.asarray(np.fmax(*bounds))


def _bound_change(
    width: FloatArray,
    dimension: FloatArray,
    rise: FloatArray,
    decay: FloatArray,
    start_fraction: FloatArray,
    end_fraction: FloatArray,
) -> FloatArray:
    """The least change in the deviance while one weight grows by the factor e^width.

    Over that interval, scaled to [0, 1], d rises by `rise` and r falls from 1 to `decay`. The bound
    is concave on either side of the point where the tangents of r meet, so is least there.
    """
    start_slope = start_fraction * np.expm1(width)
    end_slope = end_fraction * decay * -np.expm1(-width)
    meeting = np.clip((1 - decay - end_slope) / (start_slope - end_slope), 0, 1)
    meeting = np.where(start_slope > end_slope, meeting, 0)
    at_meeting = rise * meeting + dimension * np.log(decay + end_slope * (1 - meeting))
    return np.asarray(np.minimum(np.minimum(at_meeting, rise + dimension * np.log(decay)), 0))


def _is_rising(
    optimum: tuple[Evaluation, FloatArray, FloatArray, FloatArray], extent: FloatArray
) -> BoolArray:
    """Whether second derivatives at the optimum bound the deviance from b to b (1 + extent).

    Chords cannot do that beside a minimum. A change t multiplies each eigenvalue of the whitened V
    by some 1 + x, with x between 0 and t. Then log(1 + x) ≥ x − x² (1/6 + 1/(3 + 3 min x)) and
    1/(1 + x) ≥ 1 − x + x²/(1 + max x), and the sums of x and x² are known.
    """
    evaluation, direction, dimension, tolerance = optimum

    def compute_form(matrix: FloatArray) -> FloatArray:
        return np.asarray(np.einsum("bi,bij,bj->b", direction, matrix, direction))

    def bound_log_curvature(smallest: FloatArray) -> FloatArray:
        return np.where(smallest > -1, 1 / 6 + 1 / (3 + 3 * smallest), np.inf)

    trace, trace_of_square = (
        np.vecdot(direction, evaluation.traces),
        compute_form(evaluation.expected),
    )
    first = (trace - np.vecdot(direction, evaluation.gradient)) / evaluation.squares
    second = (compute_form(evaluation.observed) + trace_of_square) / (2 * evaluation.squares)
    extreme = extent * np.minimum(np.sqrt(trace_of_square), 1)  # no x is further from 0
    second = second / (1 + np.maximum(extreme, 0))
    # r changes by the fraction z ≥ t (t second − first), whose logarithm is bounded likewise.
    slope = np.maximum(abs(first), abs(extent * second - first))
    curvature = dimension * (
        second - slope**2 * bound_log_curvature(-np.maximum(extent * first, 0))
    )
    curvature -= trace_of_square * bound_log_curvature(np.minimum(extreme, 0))
    gradient = trace - dimension * first
    vertex = np.clip(-gradient / (2 * curvature * extent), 0, 1)
    lowest_at = extent * np.where(curvature > 0, vertex, 1)
    return np.asarray(lowest_at * (gradient + curvature * lowest_at) > -tolerance)
