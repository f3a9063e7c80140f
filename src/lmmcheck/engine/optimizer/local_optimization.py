"""From one start to the nearest optimum, for all replicates at once. Each stops when it is done."""

from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import BoolArray, IntArray
from lmmcheck.engine.batch import Batched, expand, join, substitute, take
from lmmcheck.engine.objectives.completion import limit_step_length
from lmmcheck.engine.objectives.gaussian import Evaluation, evaluate
from lmmcheck.engine.optimizer.basins import Basin
from lmmcheck.engine.optimizer.newton_step import Step, propose, wary_length
from lmmcheck.engine.parameters.point import Point, align, has_loose_axes, move
from lmmcheck.engine.preprocessing.problem import Problem
from lmmcheck.engine.result import FitStatus

# The deviance left to gain is the squared distance to the optimum in standard errors, so this
# puts every parameter within a millionth of a standard error.
_GAIN_TOLERANCE = 1e-12
# What may be left when rounding stops the search.
_MOST_SHORTFALL = 1e-5
# The deviance is promised to 1e-4, or to 1e-6 a row beyond this many rows. Either way a variance
# keeps six digits. The estimate of the rounding error has to leave some room for that promise.
_FEW_ROWS = 100
_MOST_NOISE_PER_ROW = 3e-7
_HOPELESS_NOISE_PER_ROW = 1e-4
# A residual variance this far below the total, with the likelihood still rising, is an exact fit.
_VANISHED = 1e-22
_STILL_RISING = 0.1
# A search that fails with a correlation within this share of its range from a limit has met it.
_NEAR_LIMIT = 1e-4
_SUFFICIENT_GAIN = 1e-3
_SHORTEST_STEP = 1e-7
# A curved ridge, as at a correlation near 1 with unequal variances, can take a thousand steps. So
# with a correlation parameter the best search gets another round, if its last gained this much.
_ROUND_LENGTH = 200
_MIN_ROUND_GAIN = 0.1
_MOST_EVALUATIONS = 15 * _ROUND_LENGTH
_RUNNING = -1
# In place of a status: the search was stopped because it leads to a known maximum.
MERGED = -2


@dataclass(frozen=True)
class Descent(Batched):
    point: Point
    evaluation: Evaluation
    status: IntArray
    pinned: BoolArray  # (batch, k): coordinates at a limit


def evaluate_aligned(problem: Problem, point: Point) -> tuple[Point, Evaluation]:
    evaluation = evaluate(problem, point)
    point, evaluation = expand((point, evaluation), len(evaluation.deviance))
    if len(loose := np.flatnonzero(has_loose_axes(point))):
        turned = align(take(point, loose), evaluation.gradient[loose])
        again = turned, evaluate(take(problem, loose), turned)
        return substitute((point, evaluation), loose, again)
    return point, evaluation


def descend(
    problem: Problem,
    point: Point,
    here: Evaluation,
    status: IntArray,
    *,
    warily: bool = False,
    basin: Basin | None = None,
) -> Descent:
    """Minimise the deviance of the replicates whose status is CONVERGED so far.

    With `warily`, a variance nears zero in several steps, so as not to jump a peak on the way.
    A search that steps into `basin` ends as MERGED.
    """
    status = np.where(status == FitStatus.CONVERGED, _RUNNING, status)
    replicates = np.arange(len(status))
    length = np.ones(len(status))
    travelled = np.zeros(len(status), dtype=bool)
    to_beat = np.full(len(status), np.inf) if basin is None else basin.deviance
    finished: list[tuple[IntArray, Descent]] = []
    for evaluations in range(1, _MOST_EVALUATIONS + 1):
        step = propose(point, here, problem.structure, travelled)
        travelled |= ~(step.pinned & (step.change != 0)).any(axis=1) | (evaluations > 6)
        exhausted = (length < _SHORTEST_STEP) | (evaluations == _MOST_EVALUATIONS)
        if evaluations % _ROUND_LENGTH == 0:
            exhausted |= problem.structure.is_linear | ~(here.deviance < to_beat - _MIN_ROUND_GAIN)
            to_beat = here.deviance
        status = np.where(
            status == _RUNNING, _verdict(problem, point, here, step, exhausted), status
        )
        if warily:
            length = np.minimum(length, wary_length(point, here, step))
        if basin is not None:
            change = length[:, None] * step.change
            has_merged = basin.contains_step(problem, point, here, change)
            status = np.where((status == _RUNNING) & has_merged, MERGED, status)
        state = replicates, Descent(point, here, status, step.pinned)
        if not (running := status == _RUNNING).any():
            finished.append(state)
            break
        if not running.all():
            finished.append(take(state, ~running))
            problem, point, here, step, basin = take((problem, point, here, step, basin), running)
            replicates, status, length, travelled, to_beat = take(
                (replicates, status, length, travelled, to_beat), running
            )

        if problem.unobserved_pairs is not None:
            index = problem.plan.residual_index
            limit = limit_step_length(point.terms[index], step.change[:, point.spans()[index]])
            length = np.minimum(length, limit)
        trial = move(point, length[:, None] * step.change, problem.structure)
        trial, there = evaluate_aligned(problem, trial)
        allowed = here.deviance + 20 * here.noise - _SUFFICIENT_GAIN * length * step.gain
        accepted = (there.deviance <= allowed) & (there.deviance > -np.inf)
        if len(rejected := np.flatnonzero(~accepted)):
            trial, there = substitute((trial, there), rejected, take((point, here), rejected))
        point, here = trial, there
        length = np.where(accepted, 1, length / 2.5)
    order, descent = join(finished)
    return descent if len(finished) == 1 else take(descent, np.argsort(order))


def _verdict(
    problem: Problem, point: Point, here: Evaluation, step: Step, exhausted: BoolArray
) -> IntArray:
    structure = problem.structure
    is_residual, is_variance = point.is_residual(), point.is_variance(structure.strata)
    # A variance that is on its way to zero has to arrive.
    arriving = (step.pinned & (step.change != 0) & ~is_residual).any(axis=1)
    noise_per_row = here.noise / np.maximum(problem.scaling.n_obs, _FEW_ROWS)
    tolerance = np.minimum(np.maximum(10 * here.noise**2, _GAIN_TOLERANCE), _MOST_SHORTFALL)
    settled = (step.gain < tolerance) & (exhausted | ~arriving)
    settled |= exhausted & (step.gain < np.minimum(10 * here.noise, _MOST_SHORTFALL))

    stuck = exhausted | ~np.isfinite(step.gain) | (noise_per_row > _HOPELESS_NOISE_PER_ROW)
    is_noisy = noise_per_row > _MOST_NOISE_PER_ROW
    pressing = step.pinned & is_residual
    if not (pressing.any() or (stuck | is_noisy).any()):
        return np.where(settled, FitStatus.CONVERGED.value, _RUNNING)
    lower, upper = structure.limits(point.residual)
    target = np.where(step.change[:, : structure.size] < 0, lower, upper)
    singular_limit = (pressing[:, : structure.size] & (target != 0)).any(axis=1)
    vanished = (pressing & is_variance & (point.coordinates() < _VANISHED)).any(axis=1)
    vanished &= step.gain > _STILL_RISING
    room = np.minimum(point.residual - lower, upper - point.residual) / (upper - lower)
    at_edge = pressing.any(axis=1) | (room[:, structure.strata :] < _NEAR_LIMIT).any(axis=1)
    return np.select(
        [
            settled & singular_limit,
            settled & (noise_per_row <= _MOST_NOISE_PER_ROW),
            vanished | ((stuck | settled) & at_edge),
            (stuck | settled) & is_noisy,
            stuck,
        ],
        [
            FitStatus.EDGE,
            FitStatus.CONVERGED,
            FitStatus.EDGE,
            FitStatus.IMPRECISE,
            FitStatus.NOT_CONVERGED,
        ],
        _RUNNING,
    )
