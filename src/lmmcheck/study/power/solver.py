"""Solving for the value of a parameter that gives the target power, in one scenario."""

from contextlib import suppress

import numpy as np

from lmmcheck.errors import InputError
from lmmcheck.study.power.axes import generate_axes
from lmmcheck.study.power.curve import NoExactPowerError, PowerCurve
from lmmcheck.study.power.points import ParameterAxis, PowerPoint
from lmmcheck.study.power.problem import PowerProblem
from lmmcheck.study.power.search import Crossing, CrossingSearch, compute_min_replicate_count
from lmmcheck.study.power.solution import PowerSolution, SolutionStatus

_MAX_CURVE_REPLICATE_COUNT = 1_000


def solve_scenario(curve: PowerCurve, problem: PowerProblem) -> PowerSolution:
    """Search with exact power, and repeat by simulation if theory fails at any point."""
    start = curve.study_value
    if curve.is_null(start) and all(
        curve.is_null(value)
        for value in (2 * start, start / 2, start + 0.5)
        if curve.is_valid_value(value)
    ):
        return PowerSolution(curve.scenario.values, "null")
    with suppress(NoExactPowerError):
        return _search_axes(curve, problem)
    curve.is_exact = False
    curve.points.clear()
    return _search_axes(curve, problem)


def _search_axes(curve: PowerCurve, problem: PowerProblem) -> PowerSolution:
    target = problem.target
    replicates = max(curve.study.replicates, compute_min_replicate_count(target))
    for axis, start in generate_axes(curve, problem.between, problem.step):
        search = CrossingSearch(curve, axis, target, curve.study.alphas[0])
        # Only the first start must be valid. Its error explains why there is no curve.
        evaluate_point = curve if curve.points else curve.compute_point
        point = evaluate_point(start, search.initial_replicate_count)
        if point and (crossing := search.find_crossing(point, replicates)):
            return _build_solution(curve, axis, crossing, replicates)
    if not (points := _deduplicate_points(curve)):
        raise InputError(
            f"between: The study is not valid at any {curve.parameter} tried in "
            f"{problem.between}. Use a range that contains {curve.study_value:g}."
        )
    nearest = min(points, key=lambda point: abs(point.power - target))
    is_above = sum(point.power >= target for point in points) > len(points) / 2
    status: SolutionStatus = "exceeded" if is_above else "unreachable"
    return PowerSolution(curve.scenario.values, status, points, nearest, origin=axis.origin)


def _build_solution(
    curve: PowerCurve, axis: ParameterAxis, crossing: Crossing, replicates: int
) -> PowerSolution:
    value, distance = crossing.value, crossing.value - axis.origin
    root = curve.compute_point(value, replicates)
    ratios = np.linspace(0.1, 2, 39).tolist() if curve.is_exact else (0.25, 0.5, 0.75, 1.35, 1.75)
    with suppress(NoExactPowerError):
        for ratio in ratios if distance else ():
            nearby_value = axis.to_value(axis.to_position(axis.origin + distance * ratio))
            curve(nearby_value, min(replicates, _MAX_CURVE_REPLICATE_COUNT))
    points = _deduplicate_points(curve)
    if curve.is_exact:  # Bisection leaves dozens of points that all print as the root.
        points = tuple(
            point
            for point in points
            if point is root or abs(point.value - value) > abs(distance) / 1e3
        )
    low, high = sorted([value, curve.study_value])
    return PowerSolution(
        curve.scenario.values,
        "solved",
        points,
        root,
        crossing.interval,
        error_rate=curve.compute_size(value, replicates),
        unusable_count=replicates - root.n_used if root.n_used else 0,
        bias=curve.compute_bias(value, replicates),
        origin=axis.origin,
        is_beyond_null=any(
            minimum.is_null and low < minimum.value < high for minimum in curve.effect_minima
        ),
    )


def _deduplicate_points(curve: PowerCurve) -> tuple[PowerPoint, ...]:
    """For each value, the point with the largest number of replicates."""
    points = sorted(curve.points.values(), key=lambda point: (point.value, point.replicates or 0))
    return tuple({point.value: point for point in points}.values())
