"""E g(Y) for a normal Y, by Gauss-Legendre quadrature between the jumps and kinks of g."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.special import roots_legendre

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.errors import InputError

# In SDs from the mean. Beyond them lies a probability of 1e-32, enough for g = exp with SDs to 5.
_PANEL_EDGES = np.array([-12.0, -7, -3.5, 0, 3.5, 7, 12])
_NODES, _WEIGHTS = roots_legendre(14)
# The degree of the polynomial that interpolates between means. It reproduces a normal CDF to about
# 1e-12.
_MIN_DEGREE, _DEGREE_PER_SD = 20, 4
_SCAN_COUNT, _BISECTION_COUNT, _MAX_BREAKPOINT_COUNT = 64, 50, 2_000
# The probability with which g may be undefined, as log(y) is below zero. Such data fail their fit.
_MAX_UNDEFINED_PROBABILITY = 1e-3

# Maps values of Y to arrays that identify the smooth segment of g containing each value.
SegmentFinder = Callable[[FloatArray], list[FloatArray]]


def compute_normal_expectation(
    function: Callable[[FloatArray], FloatArray],
    find_segments: SegmentFinder,
    mean: FloatArray,
    sd: FloatArray,
) -> FloatArray:
    """Compute E function(Y), elementwise, where it is defined.

    `mean` and `sd` may carry a complex step. It enters through the density alone, so the derivative
    is correct even if `function` jumps.
    """
    if not sd.real.any():
        return function(mean)
    if not sd.real.all():
        raise InputError("its variance is zero in some rows only")
    # The interval has a width even if all means are equal.
    low, high = mean.real.min(), mean.real.max() + sd.real.min()
    degree = int(_MIN_DEGREE + _DEGREE_PER_SD * (high - low) / sd.real.min())
    if mean.size > 4 * degree and sd.size == function(sd.real).size == 1 and not sd.imag.any():
        # The expectation then depends on the mean alone, and smoothly, whatever the function is.
        def integrate_at_means(means: FloatArray) -> FloatArray:
            return _integrate_panels(function, find_segments, means[None], sd.real).ravel()

        return np.asarray(Chebyshev.interpolate(integrate_at_means, degree, (low, high))(mean))
    return _integrate_panels(function, find_segments, mean, sd)


def _integrate_panels(
    function: Callable[[FloatArray], FloatArray],
    find_segments: SegmentFinder,
    mean: FloatArray,
    sd: FloatArray,
) -> FloatArray:
    limits = [mean.real + edge * sd.real for edge in _PANEL_EDGES]
    breakpoints = _find_breakpoints(find_segments, float(limits[0].min()), float(limits[-1].max()))
    clipped = [np.clip(breakpoint, limits[0], limits[-1]) for breakpoint in breakpoints]
    total, mass = np.zeros((1, 1)), np.zeros((1, 1))
    for low, high in pairwise(np.sort(np.broadcast_arrays(*limits, *clipped), axis=0)):
        half_width = (high - low) / 2
        if not half_width.any():
            continue
        for node, weight in zip(_NODES, _WEIGHTS, strict=True):
            y = low + half_width * (1 + node)
            values = function(y)
            is_defined = np.isfinite(values)
            density = np.exp(-(((y - mean) / sd) ** 2) / 2) * (weight * half_width / sd)
            total = total + np.where(is_defined, values, 0.0) * density
            mass = mass + is_defined * density
    if (mass.real < (1 - _MAX_UNDEFINED_PROBABILITY) * np.sqrt(2 * np.pi)).any():
        raise InputError("it is undefined for a part of the values that the response takes")
    return total / mass


def _find_breakpoints(find_segments: SegmentFinder, low: float, high: float) -> list[FloatArray]:
    """Find each element's breakpoints in increasing order, padded with `high`."""
    breakpoints: list[FloatArray] = []
    start = np.full((1, 1), low)
    while segments := find_segments(start):

        def is_new_segment(y: FloatArray, segments: list[FloatArray] = segments) -> BoolArray:
            pairs = zip(find_segments(y), segments, strict=True)
            changes = [(new != old) & ~(np.isnan(new) & np.isnan(old)) for new, old in pairs]
            return np.asarray(np.any(np.broadcast_arrays(*changes), axis=0))

        lower, upper = start, np.full((1, 1), high)
        for fraction in np.linspace(1, 0, _SCAN_COUNT, endpoint=False):
            y = start + fraction * (high - start)
            upper = np.where(is_new_segment(y), y, upper)
        if not is_new_segment(upper).any():
            break
        for _ in range(_BISECTION_COUNT):
            middle = (lower + upper) / 2
            is_beyond = is_new_segment(middle)
            lower, upper = np.where(is_beyond, lower, middle), np.where(is_beyond, middle, upper)
        breakpoints.append(upper)
        start = upper
        if len(breakpoints) > _MAX_BREAKPOINT_COUNT:
            raise InputError(f"it has over {_MAX_BREAKPOINT_COUNT:,} jumps")
    return breakpoints
