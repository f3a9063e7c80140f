"""The ranges of a parameter that a power search tries, in order.

Power is lowest near a null and rises on both sides of it. So a range ends at each minimum of the
true effect, and the first range is the one that contains the study's value.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from lmmcheck.errors import InputError
from lmmcheck.size_limits import MAX_EXACT_SEARCH_ROW_COUNT, MAX_SIMULATED_SEARCH_ROW_COUNT
from lmmcheck.study.power.curve import PowerCurve
from lmmcheck.study.power.null_hypotheses import EffectMinimum
from lmmcheck.study.power.points import ParameterAxis
from lmmcheck.study.power.problem import SearchBounds

# Without `between`, a continuous parameter's distance from the origin varies by this factor.
_MAX_FACTOR = 1e9


def generate_axes(
    curve: PowerCurve, between: SearchBounds | None, step: int | None
) -> Iterator[tuple[ParameterAxis, float]]:
    """Each axis, with the value at which its search starts."""
    study_value, step = curve.study_value, step or curve.count_step
    if curve.effect_minima or not (step or between):
        minima = curve.effect_minima or [EffectMinimum(0, is_null=False)]
        yield from _generate_branches(curve, minima, between, step)
        return
    if step:
        axis = _build_count_axis(curve, between, step)
    else:
        assert between is not None
        axis = ParameterAxis(*between)
    yield axis, axis.clip_value(study_value)


def _build_count_axis(curve: PowerCurve, between: SearchBounds | None, step: int) -> ParameterAxis:
    if between:
        low, high = math.ceil(between[0] / step), math.floor(between[1] / step)
        if not max(low, 1) < high:
            raise InputError(
                f"between: The range must contain two positive multiples of {step}. Widen it."
            )
        return ParameterAxis(step * max(low, 1), step * high, step)
    max_row_count = MAX_EXACT_SEARCH_ROW_COUNT if curve.is_exact else MAX_SIMULATED_SEARCH_ROW_COUNT
    growth = max(
        max_row_count / curve.build_process(curve.study_value).probe_batch.table.row_count, 4
    )
    return ParameterAxis(step, step * math.ceil(max(curve.study_value, step) * growth / step), step)


def _generate_branches(
    curve: PowerCurve,
    minima: Sequence[EffectMinimum],
    between: SearchBounds | None,
    step: int | None,
) -> Iterator[tuple[ParameterAxis, float]]:
    """Beyond a null the effect has the opposite sign, so only `between` leads there."""
    study_value = curve.study_value
    branches = list(pairwise([-math.inf, *(minimum.value for minimum in minima), math.inf]))
    is_study_branch = {branch: branch[0] <= study_value < branch[1] for branch in branches}
    for low, high in sorted(branches, key=is_study_branch.__getitem__, reverse=True):
        minimum = min(
            (minimum for minimum in minima if minimum.value in (low, high)),
            key=lambda minimum: abs(minimum.value - study_value),
        )
        if minimum.is_null and not (between or is_study_branch[low, high]):
            continue
        origin, direction = minimum.value, 1 if minimum.value == low else -1
        distance = abs(study_value - origin) or 1
        min_distance = max(distance / _MAX_FACTOR, abs(origin) * 1e-14)
        ends = sorted(
            origin + direction * offset for offset in (min_distance, distance * _MAX_FACTOR)
        )
        lower, upper = max(low, ends[0]), min(high, ends[1])
        if between:
            lower, upper = max(lower, between[0]), min(upper, between[1])
        if step:
            lower, upper = step * math.ceil(lower / step), step * math.floor(upper / step)
        if lower > upper:
            continue
        axis = ParameterAxis(lower, upper, step, origin)
        starts = [
            axis.clip_value(origin + direction * distance * factor) for factor in (1, 0.1, 0.01)
        ]
        if (start := next(filter(curve.is_valid_value, starts), None)) is not None:
            yield axis, start
