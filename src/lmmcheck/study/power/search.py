"""Where a power curve meets its target, whether the curve is exact or simulated.

The probit of power is about the test's noncentrality less its critical value. Between neighbouring
simulated points the noncentrality is taken to be a power of the distance from the origin, as it is
of a sample size, an effect or an SD. The interval holds the values at which this curve does not
differ significantly from the target (Fieller's).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
from scipy.special import ndtri

from lmmcheck.study.power.points import ParameterAxis, PowerFunction, PowerPoint

CONFIDENCE = 0.95
_CRITICAL_Z = float(ndtri((1 + CONFIDENCE) / 2))
# The first replicates of a point are enough for this many of the rarer outcome, at the target.
_MIN_RARE_OUTCOME_COUNT = 50
# A round's two points lie this many SEs from the last estimate: far enough to estimate the slope,
# and near enough for the interpolation error to be a small fraction of one SE.
_HALF_WIDTH = 6
_MAX_WIDENING_COUNT = 6
_MAX_HALVING_COUNT = 12
_POSITION_TOLERANCE = 1e-9
# The number of points used to locate a local extremum between two steps.
_MAX_EXACT_REFINEMENTS, _MAX_SIMULATED_REFINEMENTS = 24, 12
# A point this many SEs from its prediction shows curvature between the other points.
_MAX_RESIDUAL = 3
_MAX_RECENTERING_COUNT = 4
# Exact powers closer than this differ only by the error of integration.
_POWER_TOLERANCE = 1e-6
# By chance a noncentrality can be estimated as zero or less, which has no logarithm.
_MIN_NONCENTRALITY_RATIO = 0.05


@dataclass(frozen=True)
class Crossing:
    value: float
    interval: tuple[float | None, float | None] | None = None  # None for an end that was not found


def compute_min_replicate_count(target: float) -> int:
    return round(_MIN_RARE_OUTCOME_COUNT / min(target, 1 - target))


class CrossingSearch:
    def __init__(
        self, curve: PowerFunction, axis: ParameterAxis, target: float, alpha: float
    ) -> None:
        self._target_probit, self._critical_value = float(ndtri(target)), -float(ndtri(alpha / 2))
        self.curve, self.axis, self.target = curve, axis, target
        self.initial_replicate_count = compute_min_replicate_count(target)

    def find_crossing(self, start: PowerPoint, replicates: int) -> Crossing | None:
        """None if power never crosses the target. A count returns its minimum if that suffices."""
        inner_point, outer_point = self._find_bracket(start)
        if outer_point is None and not (self.axis.step and self._meets_target(inner_point)):
            return None
        inner_point, outer_point = (
            self._bisect_bracket(inner_point, outer_point)
            if outer_point
            else (inner_point, inner_point)
        )
        if inner_point.replicates is None:
            return Crossing((inner_point if self._meets_target(inner_point) else outer_point).value)
        round_sizes = [max(replicates, self.initial_replicate_count)]
        while round_sizes[0] >= 4 * self.initial_replicate_count:
            round_sizes.insert(0, round_sizes[0] // 4)
        points = sorted({inner_point, outer_point}, key=self._get_position)
        slope_sign = 1 if self._meets_target(points[-1]) else -1
        for replicate_count in round_sizes:
            points = self._simulate_enclosing_points(points, slope_sign, replicate_count) or points
        for _ in range(_MAX_RECENTERING_COUNT):
            crossing = self._compute_fieller_interval(points, slope_sign)
            root_point = self.curve(crossing.value, round_sizes[-1]) if crossing else None
            if (
                not root_point
                or root_point in points
                or abs(self._compute_z_score(root_point)) < _MAX_RESIDUAL
            ):
                return crossing
            points = sorted([*points, root_point], key=self._get_position)
        return self._compute_fieller_interval(points, slope_sign)

    def _get_position(self, point: PowerPoint) -> float:
        return self.axis.to_position(point.value)

    def _meets_target(self, point: PowerPoint) -> bool:
        return point.power >= self.target

    def _get_gap(self, point: PowerPoint) -> float:
        return abs(point.power - self.target)

    def _is_significantly_nearer(self, point: PowerPoint, other: PowerPoint) -> bool:
        """Whether `point` is nearer to the target than `other`, beyond their errors."""
        if point.replicates is None:
            return self._get_gap(point) < self._get_gap(other) - _POWER_TOLERANCE
        (z, se), (other_z, other_se) = point.probit, other.probit
        margin = _CRITICAL_Z * math.hypot(se, other_se)
        return abs(z - self._target_probit) < abs(other_z - self._target_probit) - margin

    def _find_bracket(self, start: PowerPoint) -> tuple[PowerPoint, PowerPoint | None]:
        """Adjacent points on either side of the target, or else the last point and None.

        Power is assumed to increase with a count, until the curve shows otherwise. For any other
        parameter, the search extends the side whose power is nearer to the target.
        """
        points, is_size = [start], bool(self.axis.step)
        sides = [-1 if self._meets_target(start) else 1] if is_size else [1, -1]
        if pair := self._expand_bracket(start, sides, points):
            return pair
        end = points[-1]
        if is_size and (end is start or self._is_significantly_nearer(start, end)):
            pair = self._expand_bracket(start, [-sides[0]], points, stop_if_diverging=True)
        if not (pair or (is_size and self._meets_target(start))):
            pair = self._refine_extremum(start, points)
        return pair or (end, None)

    def _expand_bracket(
        self,
        start: PowerPoint,
        sides: list[int],
        points: list[PowerPoint],
        *,
        stop_if_diverging: bool = False,
    ) -> tuple[PowerPoint, PowerPoint] | None:
        """Step until the power crosses the target. Each point before that joins `points`."""
        axis, is_size = self.axis, bool(self.axis.step)
        width = abs(axis.to_position(axis.high) - axis.to_position(axis.low))
        stride = math.log(2) if is_size else min(math.log(2), width / 8)
        frontier = dict.fromkeys(sides, (start, stride, 0))
        while frontier:
            side = min(frontier, key=lambda side: self._get_gap(frontier[side][0]))
            last, stride, halving_count = frontier.pop(side)
            value = axis.to_value(self._get_position(last) + side * stride, side)
            if value == last.value:
                continue
            if (point := self.curve(value, self.initial_replicate_count)) is None:
                if halving_count < _MAX_HALVING_COUNT:
                    frontier[side] = last, stride / 2, halving_count + 1
            elif self._meets_target(point) != self._meets_target(start):
                return last, point
            else:
                points.append(point)
                if not stop_if_diverging or self._get_gap(point) < self._get_gap(last):
                    frontier[side] = (
                        point,
                        stride * (1 if is_size or halving_count else 1.5),
                        halving_count,
                    )
        return None

    def _refine_extremum(
        self, start: PowerPoint, points: list[PowerPoint]
    ) -> tuple[PowerPoint, PowerPoint] | None:
        """Bisect about the point nearest the target, if the curve turns back on both sides."""
        max_iteration_count = (
            _MAX_SIMULATED_REFINEMENTS if start.replicates else _MAX_EXACT_REFINEMENTS
        )
        for _ in range(max_iteration_count):
            points.sort(key=self._get_position)
            best_point = min(points, key=self._get_gap)
            index = points.index(best_point)
            sides = points[:index], points[index + 1 :]
            if not all(
                any(self._is_significantly_nearer(best_point, other) for other in side_points)
                for side_points in sides
            ):
                break
            intervals = [(points[index - 1], best_point), (best_point, points[index + 1])]
            intervals.sort(
                key=lambda ends: self._get_position(ends[0]) - self._get_position(ends[1])
            )
            for left, right in intervals:
                value = self.axis.to_value(
                    (self._get_position(left) + self._get_position(right)) / 2
                )
                is_new = value not in (left.value, right.value)
                if is_new and (point := self.curve(value, self.initial_replicate_count)):
                    break
            else:
                break
            assert point is not None
            if self._meets_target(point) != self._meets_target(start):
                return left if self._get_position(start) <= self._get_position(
                    left
                ) else right, point
            points.append(point)
        return None

    def _bisect_bracket(
        self, inner_point: PowerPoint, outer_point: PowerPoint
    ) -> tuple[PowerPoint, PowerPoint]:
        """Bisect until the ends are within the tolerance, or within 1 on the probit scale."""
        while (
            abs(self._get_position(inner_point) - self._get_position(outer_point))
            > _POSITION_TOLERANCE
        ):
            if inner_point.replicates and abs(inner_point.probit[0] - outer_point.probit[0]) < 1:
                break
            value = self.axis.to_value(
                (self._get_position(inner_point) + self._get_position(outer_point)) / 2
            )
            if value in (inner_point.value, outer_point.value) or not (
                point := self.curve(value, self.initial_replicate_count)
            ):
                break
            inner_point, outer_point = (
                (point, outer_point)
                if self._meets_target(point) == self._meets_target(inner_point)
                else (inner_point, point)
            )
        return inner_point, outer_point

    def _compute_z_score(self, point: PowerPoint) -> float:
        """The probit's excess over the target, in SEs."""
        z, se = point.probit
        return (z - self._target_probit) / se

    def _simulate_enclosing_points(
        self, previous_points: Sequence[PowerPoint], slope_sign: int, replicate_count: int
    ) -> list[PowerPoint]:
        """Points on both sides of the previous crossing that differ clearly from the target."""
        axis, ends = self.axis, (previous_points[0], previous_points[-1])
        centre = self._interpolate_root(previous_points, slope_sign)
        if centre is None:
            centre = self._get_position(
                min(previous_points, key=lambda point: abs(self._compute_z_score(point)))
            )
        position_change = self._get_position(ends[1]) - self._get_position(ends[0])
        probit_change = max(abs(ends[1].probit[0] - ends[0].probit[0]), ends[0].probit[1])
        se = PowerPoint(0, self.target, 2 * replicate_count).probit[1]
        points: dict[float, PowerPoint | None] = {}
        for side, end in zip((-1, 1), ends, strict=True):
            position = centre + side * max(
                _HALF_WIDTH * se * position_change / probit_change, _POSITION_TOLERANCE
            )
            for _ in range(_MAX_WIDENING_COUNT):
                value = axis.to_value(position, side)
                point = points[value] = self.curve(value, replicate_count)
                if point is None or side * slope_sign * self._compute_z_score(point) > _CRITICAL_Z:
                    break
                # Beyond a local maximum the curve recrosses the target, so use the previous end.
                (z, z_se), (end_z, end_se) = point.probit, end.probit
                if side * slope_sign * (end_z - z) > _MAX_RESIDUAL * math.hypot(z_se, end_se) and (
                    side * (axis.to_position(value) - self._get_position(end)) > 0
                ):
                    midpoint = axis.to_value((self._get_position(end) + centre) / 2)
                    points |= {
                        value: self.curve(value, replicate_count) for value in (end.value, midpoint)
                    }
                    break
                position = 2 * axis.to_position(value) - centre + side * 1000 * _POSITION_TOLERANCE
        # Curvature can be large over a few integers, so each of them is evaluated.
        for low, high in pairwise(sorted(points) if axis.step else ()):
            between = range(int(low), int(high), axis.step or 1)[1:]
            if len(between) < 4:
                points |= {value: self.curve(value, replicate_count) for value in between}
        ordered = sorted(filter(None, points.values()), key=self._get_position)
        if len({self._meets_target(point) for point in ordered}) < 2:
            return ordered
        # Drop the points beyond an extremum: keep the largest change with `slope_sign`.
        first, last = max(
            combinations(range(len(ordered)), 2),
            key=lambda pair: slope_sign * (ordered[pair[1]].power - ordered[pair[0]].power),
        )
        return ordered[first : last + 1]

    def _compute_linearized_excess(self, point: PowerPoint) -> float:
        """The excess over the target, linear in position and in probit units at the target."""
        if not self.axis.is_log:
            return point.probit[0] - self._target_probit
        target_noncentrality = self._target_probit + self._critical_value
        return target_noncentrality * math.log(
            max(
                (point.probit[0] + self._critical_value) / target_noncentrality,
                _MIN_NONCENTRALITY_RATIO,
            )
        )

    def _interpolate_root(self, points: Sequence[PowerPoint], slope_sign: int) -> float | None:
        """The median position at which segments with `slope_sign` cross the target."""
        roots = []
        for left, right in pairwise(points):
            start, end = (
                self._compute_linearized_excess(left),
                self._compute_linearized_excess(right),
            )
            if (start < 0) != (end < 0) and slope_sign * (end - start) > 0:
                fraction = start / (start - end)
                roots.append(
                    (1 - fraction) * self._get_position(left) + fraction * self._get_position(right)
                )
        return float(np.median(roots)) if roots else None

    def _compute_fieller_interval(
        self, points: Sequence[PowerPoint], slope_sign: int
    ) -> Crossing | None:
        axis = self.axis
        if (root := self._interpolate_root(points, slope_sign)) is None:
            if not (axis.step and self._meets_target(points[0])):
                return None
            root = self._get_position(points[0])
        accepted_positions, fraction = [root], np.linspace(0, 1, 2_001)
        for left, right in pairwise(points):
            # Each SE is scaled as its distance from the target was.
            (z0, se0), (z1, se1) = (
                (
                    self._compute_linearized_excess(point),
                    self._compute_linearized_excess(point) / self._compute_z_score(point),
                )
                if self._compute_z_score(point)
                else (0, point.probit[1])
                for point in (left, right)
            )
            gap = np.abs((1 - fraction) * z0 + fraction * z1)
            accepted_fractions = fraction[
                gap <= _CRITICAL_Z * np.hypot((1 - fraction) * se0, fraction * se1)
            ]
            accepted_positions += list(
                (1 - accepted_fractions) * self._get_position(left)
                + accepted_fractions * self._get_position(right)
            )
        limits: list[float | None] = [
            axis.to_value(position, slope_sign)
            for position in (min(accepted_positions), max(accepted_positions))
        ]
        # A count has a minimum valid value, so its lower limit is never open.
        if slope_sign * self._compute_z_score(points[0]) > -_CRITICAL_Z and not axis.step:
            limits[0] = None
        if slope_sign * self._compute_z_score(points[-1]) < _CRITICAL_Z:
            limits[1] = None
        low, high = limits[::-1] if axis.direction < 0 else limits
        return Crossing(axis.to_value(root, slope_sign), (low, high))
