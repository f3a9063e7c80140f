"""The deviance with its gradient and both informations, in the engine's units.

Going forward, the blocks are factorised, then each stage and finally X is eliminated, which leaves
y'Py. With P in the place of V⁻¹ in the traces for REML,

    deviance = log |V| + y'Py                  expected = tr(V⁻¹VᵢV⁻¹Vⱼ)
    gradient = tr(V⁻¹Vᵢ) − y'PVᵢPy             observed = 2 y'PVᵢPVⱼPy − expected + (terms in Vᵢⱼ)
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.engine.batch import Batched
from lmmcheck.engine.kernels.contraction import contract
from lmmcheck.engine.kernels.layout import innermost, zeros
from lmmcheck.engine.kernels.linalg import diagonal, log_determinant, whitener
from lmmcheck.engine.objectives.block_moments import BlockEffects, WhitenedStack, whiten
from lmmcheck.engine.objectives.completion import compute_completion_penalty
from lmmcheck.engine.objectives.elimination import (
    Elimination,
    StageElimination,
    eliminate,
    eliminate_stage,
)
from lmmcheck.engine.objectives.moments import Moments
from lmmcheck.engine.parameters.point import Point
from lmmcheck.engine.preprocessing.problem import Problem


@dataclass(frozen=True)
class Evaluation(Batched):
    deviance: FloatArray  # (batch,); not finite where the point is not valid
    noise: FloatArray  # (batch,): the size of the rounding error in the deviance
    gradient: FloatArray  # (batch, k)
    expected: FloatArray  # (batch, k, k), of the deviance, so twice the information
    observed: FloatArray
    traces: FloatArray  # (batch, k)
    gross_information: FloatArray  # (batch, k): the size of the terms that cancel in `expected`
    coef: FloatArray  # these three as in `Optimum`
    root: FloatArray
    sensitivity: FloatArray
    squares: FloatArray  # (batch,): y'Py


@dataclass(frozen=True)
class Sweep:
    """The forward pass over the random part, which leaves moments for [X y]."""

    stacks: tuple[WhitenedStack, ...]
    stages: tuple[StageElimination, ...]
    first_products: FloatArray  # W'V⁻¹W of the blocks
    moments: Moments

    def averaged_second_order(self, covariance: FloatArray) -> FloatArray:
        """Σ covariance[i, j] W'V⁻¹VᵢV⁻¹VⱼV⁻¹W for W = [X y], as (batch, 1, c, c)."""
        total = reduce(np.add, (stack.averaged_second_order(covariance) for stack in self.stacks))
        for step in self.stages:
            total = step.averaged_second_order(total, covariance)
        return total

    def backward(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The stages' part of tr(Ω W'V⁻¹VᵢV⁻¹VⱼV⁻¹W) for each (batch, 1, c, c) Ω on [X y] along the
        first axis, and each Ω as it reaches the blocks.

        The first Ω gathers each stage's H on the way, which makes its result half of what the
        eliminations take from `Moments.information`.
        """
        size = self.moments.traces.shape[1]
        total = zeros((*weights.shape[:2], size, size), like=weights[:, :, 0])
        for step in reversed(self.stages):
            weights = step.stage.parents.spread(weights, axis=2)
            _add_to_corner(total, step.second_order(weights))
            weights = step.common.pull_back(weights)
            _add_to_corner(weights[0], step.common.inverse)
            weights = step.turn_back(step.turn_back(weights).mT).mT
        return total, weights


def _add_to_corner(matrices: FloatArray, corner: FloatArray) -> None:
    matrices[..., : corner.shape[-2], : corner.shape[-1]] += corner


def _combined(parts: list[Moments], size: int) -> Moments:
    """The sum, with zeros for those of the `size` coordinates that a part lacks."""
    largest = max((part.products for part in parts), key=lambda products: products.shape[1::-1])
    batch = largest.shape[1]
    total = Moments(
        np.zeros(batch),
        np.zeros((batch, size), order="F"),
        np.zeros((batch, size, size), order="F"),
        largest if len(largest) > size else zeros((1 + size, *largest.shape[1:]), like=largest),
    )
    for part in parts:
        total.log_determinant[:] += part.log_determinant
        total.traces[:, : part.traces.shape[1]] += part.traces
        _add_to_corner(total.information, part.information)
        if part.products is not total.products:
            total.products[: len(part.products)] += part.products
    return total


def sweep(problem: Problem, point: Point) -> Sweep:
    effects = BlockEffects.of(problem, point)
    stacks = tuple(whiten(problem, stack, point, effects) for stack in problem.stacks)
    size = problem.structure.size + len(effects.pairs.first)
    moments = _combined([stack.moments() for stack in stacks], size)
    first_products = moments.products[0]
    stages, start = [], len(problem.plan.block_terms)
    for stage in problem.plan.stages:
        terms = point.terms[start : (start := start + len(stage.placements))]
        moments, step = eliminate_stage(moments, stage, terms)
        stages.append(step)
    return Sweep(stacks, tuple(stages), first_products, moments)


def _eliminate_fixed(
    problem: Problem, point: Point, moments: Moments
) -> tuple[Moments, Elimination, FloatArray]:
    scaling = problem.scaling
    distinct = max(map(len, (point.residual, scaling.x_axes, *scaling.z_axes)))
    precision = moments.products[0, :distinct, :, :-1, :-1]
    if (aliased := scaling.aliased).any():
        precision = precision + aliased[:, None, None] * np.eye(aliased.shape[1])
    root = whitener(precision)
    determinant = log_determinant(root) if problem.method == "REML" else None
    return (*eliminate(moments, root, determinant), root)


def evaluate_profile(problem: Problem, point: Point) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The forward pass alone: the log-determinants, y'Py, and each y'PVᵢPy as (batch, k)."""
    moments, _, _ = _eliminate_fixed(problem, point, sweep(problem, point).moments)
    squares = moments.products[:, :, 0, 0, 0]
    return moments.log_determinant, squares[0], squares[1:].T


def evaluate(problem: Problem, point: Point) -> Evaluation:
    forward = sweep(problem, point)
    moments, fixed, root = _eliminate_fixed(problem, point, forward.moments)
    squares = moments.products[:, :, 0, 0, 0]

    # Two weights go backward: the covariance of all the effects, and the residual's outer product.
    weights = fixed.pull_back(np.array([0.0, 1.0]).reshape(2, 1, 1, 1, 1))
    if fixed.integrated:
        weights[0, ..., :-1, :-1] = fixed.inverse
    second, weights = forward.backward(weights)
    pulled = [stack.data.pull_back(weights) for stack in forward.stacks]
    in_blocks = [stack.second_order(own) for stack, own in zip(forward.stacks, pulled, strict=True)]
    for part in in_blocks:
        _add_to_corner(second, part)
    expected = moments.information - 2 * second[0]
    moved = contract("kbj,bij->bki", fixed.coupling[:, :, 0, :, 0], root[:, 0])
    observed = 2 * (second[1] - contract("bki,bli->bkl", moved, moved, symmetric=True)) - expected
    if not problem.structure.is_linear:
        for stack, own in zip(forward.stacks, pulled, strict=True):
            slope = stack.slope(own.sum(axis=0))
            curvature = problem.structure.curvature(point.residual, stack.stack.shapes, slope)
            _add_to_corner(observed, curvature)

    if problem.plan.is_cut:  # Pairs get this part wrong. Without it, `expected` is an upper bound.
        first = 1 if problem.structure.strata == 1 else 0  # A common variance is right as it is.
        linked = slice(first, problem.structure.size)
        for part in in_blocks:
            expected[:, linked, linked] += 2 * part[0, :, linked, linked]

    gross = forward.first_products
    for stack in forward.stacks:
        if (hidden := stack.data.hidden_cancellation()) is not None:
            gross = gross + hidden
    magnified = contract("bui,bui->b", diagonal(weights).sum(axis=0), diagonal(gross))
    magnified += sum(stack.conditioning for stack in forward.stacks)

    deviance, gradient = moments.log_determinant + squares[0], moments.traces - squares[1:].T
    if problem.unobserved_pairs is not None:
        index = problem.plan.residual_index
        penalty = compute_completion_penalty(point.terms[index], problem.unobserved_pairs)
        span = point.spans()[index]
        deviance += penalty.value
        gradient[:, span] += penalty.gradient
        expected[:, span, span] += penalty.hessian
        observed[:, span, span] += penalty.hessian
    return Evaluation(
        deviance,
        np.finfo(float).eps * (magnified + abs(moments.log_determinant)),
        innermost(gradient, 0),
        innermost(expected, 0),
        innermost(observed, 0),
        innermost(moments.traces, 0),
        diagonal(moments.information),
        -fixed.regression[:, 0, :, 0],
        root[:, 0],
        forward.moments.products[1:, :, 0, :-1, :-1].swapaxes(0, 1),
        squares[0],
    )
