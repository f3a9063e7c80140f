"""Descents from further starts, and the choice among their ends."""

from dataclasses import dataclass, replace

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.engine.batch import substitute, take
from lmmcheck.engine.kernels.linalg import diagonal, times, whitener
from lmmcheck.engine.kernels.segments import rank_within_runs
from lmmcheck.engine.optimizer.basins import Basin
from lmmcheck.engine.optimizer.local_optimization import MERGED, Descent, descend, evaluate_aligned
from lmmcheck.engine.optimizer.newton_step import bent, free_whitener, region
from lmmcheck.engine.parameters.point import Point
from lmmcheck.engine.preprocessing.problem import Problem
from lmmcheck.engine.result import FitStatus

# Another peak must be higher by more than the errors of convergence and of rounding, or the
# luckiest rounding would win. That is between these amounts of deviance.
_HIGHER_BY = (1e-8, 5e-5)
# Relative changes of V. Maxima can be closer together where a parameter is poorly determined.
_BASIN_RADIUS = 0.35
_CAUTIOUS_BASIN_RADIUS = 0.15
# A descent that failed must be lower by this much more.
_FAILURE_MARGIN = 0.01

# An optimum, and the covariance of its parameters.
SearchResult = tuple[Descent, FloatArray]


@dataclass(frozen=True)
class RestartOutcome:
    best: SearchResult
    is_improved: BoolArray
    is_multimodal: BoolArray  # a descent ended away from the known maximum
    has_conflict: BoolArray  # at a start, both β and the next variances were far from it


def add_covariance(problem: Problem, descent: Descent) -> SearchResult:
    """Add the parameters' covariance, which exists only if the point is a maximum."""
    limits = region(descent.point, descent.evaluation, problem.structure)
    held = descent.pinned | limits.fixed | (limits.lowest == 0)
    root = free_whitener(bent(descent.evaluation.observed, limits), held)
    saddle = (descent.status == FitStatus.CONVERGED) & ~np.isfinite(diagonal(root)).all(axis=1)
    status = np.where(saddle, FitStatus.NOT_CONVERGED, descent.status)
    return replace(descent, status=status), 2 * root.mT @ root


def restart_search(
    problem: Problem,
    best: SearchResult,
    replicates: IntArray,
    starts: Point,
    *,
    warily: bool = False,
) -> RestartOutcome:
    """Descend from `starts`, of which each belongs to one of `replicates`."""
    is_improved, is_multimodal, has_conflict = np.zeros((3, len(best[0].status)), dtype=bool)
    is_maximum = best[0].status == FitStatus.CONVERGED
    radius = _CAUTIOUS_BASIN_RADIUS if warily else _BASIN_RADIUS
    basins = Basin.from_optimum(problem, best[0].point, best[0].evaluation, is_maximum, radius)
    for first in range(0, len(replicates), problem.capacity):
        chunk = slice(first, first + problem.capacity)
        subproblem, basin = take((problem, basins), replicates[chunk])
        point, here = evaluate_aligned(subproblem, take(starts, chunk))
        # Without limits a scoring step is the same from every multiple of V, however far.
        root = whitener(here.expected)
        change = -times(root.mT, times(root, here.gradient))
        is_distinct = ~basin.contains_step(subproblem, point, here, change)
        is_distinct &= np.isfinite(here.deviance)
        is_moved = ~replace(basin, radius=_CAUTIOUS_BASIN_RADIUS).contains_step(
            subproblem, point, here, change
        )
        has_conflict[
            replicates[chunk][is_moved & basin.conflicts_with(subproblem, here, change)]
        ] = True
        if not len(owners := replicates[chunk][is_distinct]):
            continue
        subproblem, point, here, basin = take((subproblem, point, here, basin), is_distinct)
        status = np.full(len(owners), FitStatus.CONVERGED.value)
        descent = descend(subproblem, point, here, status, warily=warily, basin=basin)
        others = add_covariance(subproblem, descent)

        margin = np.clip(1000 * descent.evaluation.noise, *_HIGHER_BY)
        is_same = abs(descent.evaluation.deviance - basin.deviance) < margin
        is_multimodal[owners[(descent.status != MERGED) & ~is_same]] = True
        # Beside a known edge, a descent that failed is most likely on its way there.
        is_eligible = (others[0].status == FitStatus.CONVERGED) | (
            best[0].status[owners] != FitStatus.EDGE
        )
        merits = np.where(is_eligible, _compute_merit(others[0]), np.inf)
        ranked = np.lexsort([merits, owners])
        leaders = ranked[rank_within_runs(owners[ranked]) == 0]
        winners = leaders[(merits + margin < _compute_merit(best[0])[owners])[leaders]]
        best = substitute(best, owners[winners], take(others, winners))
        is_improved[owners[winners]] = True
    return RestartOutcome(best, is_improved, is_multimodal, has_conflict)


def _compute_merit(descent: Descent) -> FloatArray:
    """The deviance by which searches are ranked.

    One that failed counts if it is clearly lower, since a maximum elsewhere is then not global. One
    that ends at a singular V does not, since the likelihood may be unbounded there.
    """
    evaluation, status = descent.evaluation, descent.status
    has_failed = (status == FitStatus.NOT_CONVERGED) | (status == FitStatus.IMPRECISE)
    handicap = _FAILURE_MARGIN + 100 * evaluation.noise
    merit = evaluation.deviance + np.select(
        [status == FitStatus.CONVERGED, has_failed], [0, handicap], np.inf
    )
    return np.where(np.isfinite(merit), merit, np.inf)
