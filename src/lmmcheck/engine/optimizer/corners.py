"""A start in each basin that theory suggests.

In a misspecified model the strata of the data disagree on β: within groups, between groups, at one
residual variance or another. Each can have a maximum at which β fits it closely, so that its own
variance is small and the others absorb the misfit. A correlation can have one for each sign.
"""

import itertools
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.engine.batch import expand, join
from lmmcheck.engine.parameters.point import Point, Spectrum
from lmmcheck.engine.parameters.residual_structures import ResidualCovariance
from lmmcheck.engine.preprocessing.problem import Problem

Item = TypeVar("Item")

# A variance this many times the rest gives its stratum no weight in β.
_DOMINANT = 1e6
# Correlations of neighbouring rows. An extreme one leaves β to their differences, or their sums.
_NO_CORRELATION = 0.02
_MODERATE = (0.7, -0.7)
_EXTREME = (0.999, -0.999)
# Basins that favour one direction of a G were 22 degrees wide or more in generated cases.
_ANGLES = np.radians(np.arange(0, 180, 15))
_MAX_START_COUNT = 64  # of each kind, for one replicate


@dataclass(frozen=True)
class _Corner:
    """A start, by which parts of V dominate. The defaults give OLS."""

    is_dominant: tuple[bool, ...] | None  # each axis of each G, or else zero; None keeps each G
    precise_stratum: int | None = None  # every other residual variance dominates
    correlation: float = _NO_CORRELATION


def build_corner_starts(problem: Problem, optimum: Point) -> tuple[IntArray, Point]:
    """The extremes of the random effects, of the residual variances and of the correlation."""
    corners = _list_basic_corners(problem.structure, optimum)
    starts = [_build_corner(problem.structure, optimum, corner) for corner in corners]
    if problem.plan.residual_term is not None:
        index = problem.plan.residual_index
        base = starts[0] if starts else optimum  # with no random effects
        terms = _build_unstructured_starts(optimum.terms[index])
        starts += [_replace_term(base, index, term) for term in terms]
    return _stack_starts(starts, optimum)


def build_combined_starts(problem: Problem, optimum: Point) -> tuple[IntArray, Point]:
    """The other combinations of those extremes, and each G singular in directions at all angles."""
    masks, strata, moderate, extreme = _list_choices(problem.structure, optimum)
    masks = list(dict.fromkeys([*masks, *(tuple(not flag for flag in mask) for mask in masks)]))
    choices = itertools.product(masks, [None, *strata], [_NO_CORRELATION, *moderate, *extreme])
    basic = _list_basic_corners(problem.structure, optimum)
    corners = _limit_count([c for c in itertools.starmap(_Corner, choices) if c not in basic])
    starts = [_build_corner(problem.structure, optimum, corner) for corner in corners]
    stratum_count = problem.structure.strata
    if stratum_count > 1 and moderate:
        # Near a correlation of 1, V depends on little but the squared differences of the SDs.
        variances = optimum.residual[:, :stratum_count]
        mirrored = np.exp(2 * np.log(variances).mean(axis=1, keepdims=True)) / variances
        residual = np.hstack([mirrored, optimum.residual[:, stratum_count:]])
        starts.append(replace(optimum, residual=residual))
    rotations = [
        (index, plane, angle)
        for index, term in enumerate(optimum.terms)
        for plane in itertools.combinations(range(term.effects), 2)
        for angle in _ANGLES
    ]
    for index, (first, second), angle in _limit_count(rotations):
        term = optimum.terms[index]
        identity = np.eye(term.effects)
        direction = np.cos(angle) * identity[first] + np.sin(angle) * identity[second]
        starts.append(_replace_term(optimum, index, _build_singular_term(term, direction)))
    return _stack_starts(starts, optimum)


def _list_choices(
    structure: ResidualCovariance, optimum: Point
) -> tuple[list[tuple[bool, ...]], list[int], tuple[float, ...], tuple[float, ...]]:
    """The dominant axes (none, all, all but one), the precise strata, and the correlations."""
    effect_count = sum(term.effects for term in optimum.terms if not term.is_residual)
    masks = [(False,) * effect_count, (True,) * effect_count]
    masks += [tuple(mask) for mask in ~np.eye(effect_count, dtype=bool)]
    strata = list(range(structure.strata)) if structure.strata > 1 else []
    moderate, extreme = ((), ()) if structure.is_linear else (_MODERATE, _EXTREME)
    return list(dict.fromkeys(masks)), strata, moderate, extreme


def _list_basic_corners(structure: ResidualCovariance, optimum: Point) -> list[_Corner]:
    masks, strata, moderate, extreme = _list_choices(structure, optimum)
    no_effects = masks[0]
    corners = [_Corner(mask) for mask in masks if mask]
    corners += [_Corner(mask, stratum) for mask in masks[:2] for stratum in strata]
    corners += [_Corner(None, None, correlation) for correlation in moderate]
    return corners + [_Corner(no_effects, k, rho) for k in [None, *strata] for rho in extreme]


def _limit_count(items: list[Item]) -> list[Item]:
    indices = np.random.default_rng(0).permutation(len(items))[:_MAX_START_COUNT]
    return [items[index] for index in indices]


def _stack_starts(starts: list[Point], optimum: Point) -> tuple[IntArray, Point]:
    """The replicate that each start is for, and the starts as one batch."""
    replicate_count = len(optimum.residual)
    stacked = join([expand(start, replicate_count) for start in starts or [optimum]])
    return np.tile(np.arange(replicate_count), len(starts)), stacked


def _replace_term(point: Point, index: int, term: Spectrum) -> Point:
    return replace(point, terms=(*point.terms[:index], term, *point.terms[index + 1 :]))


def _build_corner(structure: ResidualCovariance, optimum: Point, corner: _Corner) -> Point:
    variances, terms = optimum.residual[:, : structure.strata], list(optimum.terms)
    if corner.is_dominant is not None:
        # A basin's residual variance is near the optimum's, or near that of OLS, which is 1.
        level = np.sqrt(variances.min(axis=1, keepdims=True, initial=1).clip(1e-8))
        variances = np.repeat(level / (1 - abs(corner.correlation)), structure.strata, axis=1)
        flags = iter(corner.is_dominant)
        for index, term in enumerate(terms):
            if not term.is_residual:
                mask = np.fromiter(flags, bool, term.effects)
                order = np.argsort(~mask, kind="stable")
                terms[index] = Spectrum(term.axes[..., order], _DOMINANT * mask[None, order])
    if corner.precise_stratum is not None:
        is_precise = np.arange(structure.strata) == corner.precise_stratum
        # Under a correlation, the SDs' ratio chooses which differences of rows are precise.
        ratio = _DOMINANT if corner.correlation == _NO_CORRELATION else 10
        variances = variances * np.where(is_precise, 1, ratio)
    residual = structure.start(variances, np.full(1, corner.correlation))
    if corner.correlation < 0:  # A correlation that cannot be negative starts at its limit of zero.
        is_correlation = np.arange(structure.size) >= structure.strata
        is_nonnegative = is_correlation & (structure.limits(residual)[0] == 0)
        residual = residual * np.where(is_nonnegative, 1 / _DOMINANT, 1)
    return Point(residual, tuple(terms))


def _build_singular_term(optimum: Spectrum, directions: FloatArray) -> Spectrum:
    """The G that dominates except along a direction, given as (effects,) or (batch, effects)."""
    frames: FloatArray = np.linalg.qr(np.atleast_2d(directions)[..., None], mode="complete").Q
    is_dominant = np.arange(optimum.effects) < optimum.effects - 1
    if optimum.is_residual:  # which cannot be zero, and shrinks only a hundredfold in a step
        variances = np.sqrt(optimum.variances[:, -1:] * _DOMINANT**is_dominant)
        return Spectrum(frames[..., ::-1], variances, is_residual=True)
    return Spectrum(frames[..., ::-1], np.where(is_dominant[None], _DOMINANT, 0.0))


def _build_unstructured_starts(optimum: Spectrum) -> list[Spectrum]:
    """The limit within groups, and as the precise direction each visit and the two extreme axes."""
    identity = np.eye(optimum.effects)
    mean_first = np.linalg.qr(np.tri(optimum.effects)).Q[None].astype(float)
    variances = np.sqrt(optimum.variances[:, -1:] * _DOMINANT ** identity[0])
    directions = [*identity, optimum.axes[..., 0], optimum.axes[..., -1]]
    singular = [_build_singular_term(optimum, direction) for direction in directions]
    return [Spectrum(mean_first, variances, is_residual=True), *singular]
