"""The next step: the minimum of a quadratic model of the deviance, within the limits.

Far from the optimum the model uses the expected information (Fisher scoring), which finds the
size of each variance in one step from any start. Near it the model uses the observed information
(Newton's method), with a correction for the skewness of a variance's likelihood.
"""

from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.engine.batch import Batched, substitute, take
from lmmcheck.engine.kernels.linalg import congruent, diagonal, times, whitener
from lmmcheck.engine.objectives.gaussian import Evaluation
from lmmcheck.engine.parameters.effect_pairs import entries
from lmmcheck.engine.parameters.point import LEAST_SHARE, Point, as_matrix
from lmmcheck.engine.parameters.residual_structures import CORRELATION_REACH, ResidualCovariance

# A variance within this many standard errors of zero is zero.
_NEGLIGIBLE = 1e-9
# Within this many, the boundary is near enough to bend the path.
_NEARLY_SINGULAR = 1e-3
# Scoring gives way to Newton's method once no variance changes V by more than this share,
_NEAR = 0.3
# or once it promises less deviance than this.
_SMALL_GAIN = 0.05
# Below this, Newton's step needs no correction to end the search.
_EXACT_ENOUGH = 1e-7
# Below this, neither model has anything to gain.
_NOTHING_LEFT = 1e-16
# Keeps a Hessian positive definite along a ridge that is flat to within rounding.
_RIDGE = 1e-12
# Where the deviance is flat or concave, it is given this share of the expected curvature at least.
_LEAST_CURVATURE = 0.02


@dataclass(frozen=True)
class Region(Batched):
    """The steps that a point allows. Arrays are (batch, k)."""

    lowest: FloatArray
    highest: FloatArray
    fixed: BoolArray
    # Turning a singular G keeps it singular only along a curve, which adds this to the Hessian.
    bending: FloatArray


@dataclass(frozen=True)
class Step(Batched):
    change: FloatArray  # (batch, k)
    gain: FloatArray  # (batch,): the fall in deviance that the model promises
    pinned: BoolArray  # (batch, k): stopped by a limit


def region(point: Point, here: Evaluation, structure: ResidualCovariance) -> Region:
    gradient = here.gradient
    lowest, highest = np.full_like(gradient, -np.inf), np.full_like(gradient, np.inf)
    fixed, bending = np.zeros_like(gradient, dtype=bool), np.zeros_like(gradient)
    lower, upper = structure.limits(point.residual)
    own = slice(structure.size)
    is_variance = np.arange(structure.size) < structure.strata
    reach = np.where(is_variance, 1 - LEAST_SHARE, CORRELATION_REACH)
    lowest[:, own] = reach * (lower - point.residual)
    highest[:, own] = reach * (upper - point.residual)
    for term, span in zip(point.terms, point.spans(), strict=True):
        lowest[:, span][:, : term.effects] = (LEAST_SHARE * term.is_residual - 1) * term.variances
        if term.effects > 1:
            row, column = (index[term.effects :] for index in entries(term.effects))
            smaller, larger = term.variances[:, row], term.variances[:, column]
            off_diagonal = slice(span.start + term.effects, span.stop)
            fixed[:, off_diagonal] = larger == 0
            pressure = np.maximum(gradient[:, span][:, row], 0)
            in_errors = smaller * np.sqrt(diagonal(here.expected)[:, span][:, row])
            bends = (in_errors < _NEARLY_SINGULAR) & (larger > 2 * smaller)
            bending[:, off_diagonal] = np.where(bends, 2 * pressure / larger, 0)
    # X can absorb nearly all of an effect. If only rounding is left of it, its variance stays zero.
    fixed |= (lowest == 0) & (
        diagonal(here.expected) < here.noise[:, None] * here.gross_information
    )
    return Region(lowest, highest, fixed, bending)


def free_whitener(hessian: FloatArray, held: BoolArray) -> FloatArray:
    """K with K'K the inverse of the Hessian among the free coordinates, and zero for the held."""
    hessian = hessian.copy(order="K")
    diagonal(hessian)[:] *= 1 + _RIDGE
    if not held.any():
        return whitener(hessian)
    free = ~held[:, None]
    np.copyto(hessian, np.eye(held.shape[1]), where=~(free & free.mT))
    return whitener(hessian) * free


def bent(hessian: FloatArray, limits: Region) -> FloatArray:
    if limits.bending.any():
        hessian = hessian.copy(order="K")
        diagonal(hessian)[:] += limits.bending
    return hessian


def _minimise(gradient: FloatArray, hessian: FloatArray, limits: Region) -> Step:
    """Head for the model's minimum; each coordinate that meets a limit on the way stays there."""
    hessian = bent(hessian, limits)
    pinned = (limits.lowest == 0) & (gradient >= 0)
    change, met = _advance(gradient, hessian, limits, np.zeros_like(gradient), pinned)
    moving = np.arange(len(change))
    for _ in range(gradient.shape[1]):
        pinned[moving] |= met
        if not len(moving := moving[met.any(axis=1)]):
            break
        slope, curvature, box, so_far = take((gradient, hessian, limits, change), moving)
        slope = slope + times(curvature, so_far)
        change[moving], met = _advance(slope, curvature, box, so_far, pinned[moving])
    gain = -(change * (gradient + times(hessian, change) / 2)).sum(axis=1)
    return Step(change, gain, pinned)


def _advance(
    slope: FloatArray, hessian: FloatArray, limits: Region, so_far: FloatArray, pinned: BoolArray
) -> tuple[FloatArray, BoolArray]:
    """The change up to the minimum or the first limit, and the coordinates that met theirs."""
    root = free_whitener(hessian, pinned | limits.fixed)
    direction = -times(root.mT, times(root, slope))
    limit = np.where(direction < 0, limits.lowest, limits.highest)
    room = np.where(direction != 0, (limit - so_far) / direction, np.inf)
    share = np.minimum(room.min(axis=1, keepdims=True), 1)
    met = room <= share
    return np.where(met, limit, so_far + share * direction), met


def _skewed(point: Point, here: Evaluation, step: Step, limits: Region, strata: int) -> Step:
    """Newton's step δ for a lone variance v falls short by 2δ²/v, and its step Δ for G by 2ΔAΔ,
    where A is a level's Z'V⁻¹Z. The traces give a typical A, which mends most of that.
    """
    change, precisions = step.change, diagonal(here.expected) / here.traces
    extra = np.zeros_like(change)
    extra[:, :strata] = 2 * change[:, :strata] ** 2 * precisions[:, :strata]
    for term, span in zip(point.terms, point.spans(), strict=True):
        row, column = entries(term.effects)
        total = as_matrix(here.traces[:, span] / np.where(row == column, 1, 2), term.effects)
        scales = np.sqrt(precisions[:, span][:, : term.effects] / diagonal(total))
        delta = as_matrix(change[:, span], term.effects) * scales[:, None]
        extra[:, span] = 2 * congruent(delta, total)[:, row, column]
    # While the correction is the smaller part, the step is still downhill.
    is_small = (extra * times(here.observed, extra)).sum(axis=1) < step.gain / 2
    total = change + extra
    is_free = ~step.pinned & ~limits.fixed & (limits.lowest < total) & (total < limits.highest)
    is_safe = is_small & is_free.all(axis=1) & (step.gain > _EXACT_ENOUGH)
    return Step(np.where(is_safe[:, None], total, change), step.gain, step.pinned)


def _convexified(here: Evaluation, limits: Region) -> FloatArray:
    """The observed Hessian with its curvatures, relative to the expected ones, made positive."""
    held = limits.fixed | ((limits.lowest == 0) & (here.gradient >= 0))
    expected = bent(here.expected, limits)
    root = free_whitener(expected, held)
    relative = np.nan_to_num(root @ bent(here.observed, limits) @ root.mT, posinf=0, neginf=0)
    values, vectors = np.linalg.eigh(relative)
    back = expected @ root.mT @ vectors
    values = np.maximum(abs(values), _LEAST_CURVATURE)
    convex: FloatArray = (back * values[:, None]) @ back.mT - bent(0 * expected, limits)
    return convex


def propose(
    point: Point, here: Evaluation, structure: ResidualCovariance, travelled: BoolArray
) -> Step:
    """Until it has `travelled` a whole step a replicate gets scoring, exact if it is balanced."""
    limits = region(point, here, structure)
    step = _minimise(here.gradient, here.expected, limits)

    is_variance = point.is_variance(structure.strata)
    information = diagonal(here.expected)
    relative = (abs(step.change) * information / here.traces)[:, is_variance]
    travelled = travelled & (step.gain > _NOTHING_LEFT)
    near = np.flatnonzero(travelled & ((relative.max(axis=1) < _NEAR) | (step.gain < _SMALL_GAIN)))
    if len(near):
        everyone = len(near) == len(step.gain)
        at, there, box = (point, here, limits) if everyone else take((point, here, limits), near)
        newton = _minimise(there.gradient, there.observed, box)
        if (newton.gain > _EXACT_ENOUGH).any():
            newton = _skewed(at, there, newton, box, structure.strata)
        if len(concave := np.flatnonzero(~np.isfinite(newton.gain))):
            bad, own = take((there, box), concave)
            mended = _minimise(bad.gradient, _convexified(bad, own), own)
            newton = substitute(newton, concave, mended)
        step = newton if everyone else substitute(step, near, newton)

    vanishes = (step.change - limits.lowest) * np.sqrt(information) < _NEGLIGIBLE
    vanishes &= ~point.is_residual()
    return Step(np.where(vanishes, limits.lowest, step.change), step.gain, step.pinned | vanishes)


def wary_length(point: Point, here: Evaluation, step: Step) -> FloatArray:
    """The share of the step that leaves a quarter of any variance that matters and would vanish.

    One that dwarfs the rest of V goes straight to ten times the rest.
    """
    share = point.coordinates() * diagonal(here.expected) / here.traces
    left = np.clip(10 * (1 - share) / share, 1e-4, 0.25)
    vanishes = step.pinned & ~point.is_residual() & (share > 0.1)
    length: FloatArray = np.where(vanishes, 1 - left, 1).min(axis=1)
    return length
