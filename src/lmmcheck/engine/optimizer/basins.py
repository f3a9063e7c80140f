"""The neighbourhood of a known maximum, and what a search from elsewhere says about it."""

from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.engine.batch import Batched
from lmmcheck.engine.kernels.linalg import congruent, diagonal, product, times, whitener
from lmmcheck.engine.objectives.gaussian import Evaluation
from lmmcheck.engine.parameters.point import Point, as_matrix
from lmmcheck.engine.preprocessing.problem import Problem

# A shift of β is large beyond this many SDs of a χ² with one df for each coefficient.
_LARGE_SHIFT = 4


@dataclass(frozen=True)
class Basin(Batched):
    point: Point
    deviance: FloatArray  # infinite if the point is not a maximum
    precisions: FloatArray  # (batch, k): the relative change of V for a unit change in a coordinate
    radius: float  # a step that ends within this relative change of V leads to the maximum
    coef: FloatArray
    coef_root: FloatArray  # coef_root' coef_root is the inverse of the covariance of `coef`

    @classmethod
    def from_optimum(
        cls,
        problem: Problem,
        point: Point,
        evaluation: Evaluation,
        is_maximum: BoolArray,
        radius: float,
    ) -> "Basin":
        precisions = diagonal(evaluation.expected) / evaluation.traces
        if not problem.structure.is_linear:
            correlations = slice(problem.structure.strata, problem.structure.size)
            precisions[:, correlations] = 2 / (1 - abs(point.residual[:, correlations]))
        deviance = np.where(is_maximum, evaluation.deviance, np.inf)
        coef_root = whitener(product(evaluation.root.mT, evaluation.root))
        return cls(point, deviance, precisions, radius, evaluation.coef, coef_root)

    def contains_step(
        self, problem: Problem, point: Point, evaluation: Evaluation, change: FloatArray
    ) -> BoolArray:
        """Whether `change` leads from a lower likelihood at `point` into the neighbourhood."""
        size = problem.structure.size
        residual = problem.structure.moved(point.residual, change[:, :size])
        distances = abs(residual - self.point.residual) * self.precisions[:, :size]
        distance = distances.max(axis=1, initial=0)
        # A correlation can have a maximum at zero and one of each sign, however close they are.
        reaches_zero = residual * self.point.residual < 0.1 * self.point.residual**2
        distance[reaches_zero[:, problem.structure.strata :].any(axis=1)] = np.inf
        for term, optimum, span in zip(point.terms, self.point.terms, point.spans(), strict=True):
            target = as_matrix(change[:, span], term.effects)
            diagonal(target)[:] += term.variances
            difference = congruent(product(optimum.axes.mT, term.axes), target)
            diagonal(difference)[:] -= optimum.variances
            scales = np.sqrt(self.precisions[:, span][:, None, : term.effects])
            distance = np.maximum(distance, abs(difference * scales * scales.mT).max(axis=(1, 2)))
        return np.asarray((distance < self.radius) & (evaluation.deviance > self.deviance))

    def conflicts_with(
        self, problem: Problem, evaluation: Evaluation, change: FloatArray
    ) -> BoolArray:
        """Whether β at another V is many standard errors away, as in Hausman's (1978) test.

        With several residual variances β can rest on a few rows. It must then also be far by its
        own sandwich errors, taking the end of the scoring step `change` as the true V.
        """
        shift, root = evaluation.coef - self.coef, evaluation.root
        inverse_roots = [self.coef_root]
        if problem.structure.strata != 1:
            middle = congruent(root, np.einsum("bk,bkij->bij", change, evaluation.sensitivity))
            diagonal(middle)[:] += 1
            inverse_roots.append(whitener(congruent(root.mT, middle)))
        df = shift.shape[1]
        statistics = [np.square(times(matrix, shift)).sum(axis=1) for matrix in inverse_roots]
        return np.asarray(np.fmin.reduce(statistics) > df + _LARGE_SHIFT * np.sqrt(2 * df))
