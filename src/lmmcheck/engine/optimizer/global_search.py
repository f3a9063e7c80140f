"""The search for the global maximum.

After a first descent, each stage takes the replicates whose maximum is still open to doubt: a proof
for one variance ratio, then a start in each basin, then every combination of those starts.
"""

from collections.abc import Callable

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.engine.batch import substitute, take
from lmmcheck.engine.kernels.linalg import diagonal, whitener
from lmmcheck.engine.objectives.gaussian import Evaluation
from lmmcheck.engine.optimizer.corners import build_combined_starts, build_corner_starts
from lmmcheck.engine.optimizer.initial_values import (
    find_uncertain_coordinates,
    first_start,
    other_starts,
)
from lmmcheck.engine.optimizer.local_optimization import Descent, descend, evaluate_aligned
from lmmcheck.engine.optimizer.optimality_certificate import find_lower_points, has_one_ratio
from lmmcheck.engine.optimizer.restarts import SearchResult, add_covariance, restart_search
from lmmcheck.engine.preprocessing.problem import Problem
from lmmcheck.engine.result import FitStatus

# A parameter is not identified if the others and X leave less than this share of its information.
IDENTIFIED_SHARE = 1e-10
# Observed and expected information that agree to this relative difference differ by rounding.
_SAME_INFORMATION = 1e-11


def search(problem: Problem) -> SearchResult:
    point, here = evaluate_aligned(problem, first_start(problem))
    best = add_covariance(problem, descend(problem, point, here, _screen(problem, here)))
    is_open = (best[0].status < FitStatus.UNIDENTIFIED) & ~_has_one_maximum(best[0])
    if has_one_ratio(problem, point):
        best, is_open = _refine(_prove_maximum, problem, best, is_open)
    while is_open.any():  # again around each maximum that the last stage finds
        best, is_open = _refine(_search_basins, problem, best, is_open)
        best, is_open = _refine(_search_combinations, problem, best, is_open)
    return best


def _refine(
    stage: Callable[[Problem, SearchResult], tuple[SearchResult, BoolArray]],
    problem: Problem,
    best: SearchResult,
    is_open: BoolArray,
) -> tuple[SearchResult, BoolArray]:
    """Apply `stage` to the open replicates. It returns their optima, and which remain open."""
    if is_open.all():
        return stage(problem, best)
    if len(replicates := np.flatnonzero(is_open)):
        refined, remains_open = stage(*take((problem, best), replicates))
        return substitute((best, is_open), replicates, (refined, remains_open))
    return best, is_open


def _has_one_maximum(optimum: Descent) -> BoolArray:
    """Whether the likelihood is an exponential family, as it is for many balanced designs.

    Exactly then, bar coincidences, is the observed information at the maximum the expected one.
    """
    evaluation = optimum.evaluation
    scales = np.sqrt(diagonal(evaluation.expected))[:, None]
    difference = abs(evaluation.observed - evaluation.expected) / (scales * scales.mT)
    is_interior = (optimum.status == FitStatus.CONVERGED) & ~optimum.pinned.any(axis=1)
    is_family = is_interior & (difference < _SAME_INFORMATION).all(axis=(1, 2))
    return np.asarray(is_family | (difference.shape[1] == 1))


def _prove_maximum(problem: Problem, best: SearchResult) -> tuple[SearchResult, BoolArray]:
    """Descend from each point that disproves an optimum, and prove the new one in turn."""
    is_proved, replicates, starts = find_lower_points(problem, best[0])
    outcome = restart_search(problem, best, replicates, starts)
    is_new = outcome.is_improved & _is_converged(outcome.best)
    best, is_still_open = _refine(_prove_maximum, problem, outcome.best, is_new)
    return best, np.where(is_new, is_still_open, ~is_proved) | ~_is_converged(best)


def _search_basins(problem: Problem, best: SearchResult) -> tuple[SearchResult, BoolArray]:
    """Start in each basin; and at random too, given a vague parameter or a second maximum."""
    corners = restart_search(problem, best, *build_corner_starts(problem, best[0].point))
    best = corners.best
    is_uncertain = find_uncertain_coordinates(problem, *best) | corners.is_multimodal[:, None]
    starts = other_starts(problem, best[0], is_uncertain)
    scattered = restart_search(problem, best, *starts, warily=True)
    is_open = corners.has_conflict | corners.is_multimodal | scattered.is_improved
    return scattered.best, is_open & _is_converged(scattered.best)


def _search_combinations(problem: Problem, best: SearchResult) -> tuple[SearchResult, BoolArray]:
    starts = build_combined_starts(problem, best[0].point)
    outcome = restart_search(problem, best, *starts, warily=True)
    return outcome.best, outcome.is_improved & _is_converged(outcome.best)


def _is_converged(result: SearchResult) -> BoolArray:
    return np.asarray(result[0].status == FitStatus.CONVERGED)


def relative_information(here: Evaluation) -> FloatArray:
    size = np.sqrt(np.where(here.gross_information > 0, here.gross_information, 1))[:, None]
    relative: FloatArray = here.expected / (size * size.mT)
    return relative


def is_identified(here: Evaluation) -> BoolArray:
    pivots = diagonal(whitener(relative_information(here))) ** -2
    return np.asarray(pivots.min(axis=1) > IDENTIFIED_SHARE)


def _screen(problem: Problem, here: Evaluation) -> IntArray:
    """The status of replicates that cannot be fitted, judged at the first start."""
    conditions = np.broadcast_arrays(
        problem.scaling.exact_fit,
        problem.duplicate_times,
        ~np.isfinite(here.deviance + problem.scaling.deviance_constant),
        ~is_identified(here),
    )
    causes = [
        FitStatus.EXACT_FIT,
        FitStatus.DUPLICATE_TIMES,
        FitStatus.NOT_FINITE,
        FitStatus.UNIDENTIFIED,
    ]
    return np.select(conditions, causes, FitStatus.CONVERGED)
