"""The fit of one data set at fixed, instead of estimated, variances."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.linalg import block_diag, null_space

from lmmcheck.array_types import FloatArray
from lmmcheck.engine.fitting import compute_data_axes, map_sub_batches
from lmmcheck.engine.fitting import to_variance_fields as to_variance_fields
from lmmcheck.engine.objectives.gaussian import Evaluation, evaluate, sweep
from lmmcheck.engine.optimizer.local_optimization import descend, evaluate_aligned
from lmmcheck.engine.parameters.effect_pairs import entries
from lmmcheck.engine.parameters.point import Point, Spectrum, as_matrix
from lmmcheck.engine.parameters.residual_structures import CorrelatedCovariance
from lmmcheck.engine.preprocessing.problem import Problem, pieces
from lmmcheck.engine.result import EngineFit, FitStatus, Optimum
from lmmcheck.errors import InputError
from lmmcheck.language import EstimationMethod
from lmmcheck.model import ModelMatrices, Variances, get_replicate_variances

# Rounding error in the deviance above which the rows are reduced again without pooling.
_MAX_ROUNDING_ERROR = 1e-5
# An eigenvalue of an information matrix with a unit diagonal below which it counts as zero.
_MIN_INFORMATION = 1e-9


class FixedVarianceFitter:
    """Reduces the rows of a model with one replicate once, for any number of evaluations."""

    def __init__(self, model: ModelMatrices, method: EstimationMethod) -> None:
        self.model, self.method = model, method
        self._problems: dict[bool, Problem] = {}

    @np.errstate(all="ignore")
    def fit_at(self, variances: Variances, *, is_indefinite: bool = False) -> "FixedVarianceFit":
        """Generalised least squares at `variances`, which have no replicate axis.

        A negative eigenvalue of a G is rounding error and is set to zero, unless `is_indefinite`.
        Raises InputError if V is not positive definite.
        """
        for merge in (True, False):
            if merge not in self._problems:
                self._problems[merge] = next(pieces(self.model, self.method, merge=merge))[1]
            problem = self._problems[merge]
            point = _build_point(problem, variances, is_indefinite=is_indefinite)
            # The penalty only guides the optimizer among covariances that V does not contain.
            evaluation = evaluate(replace(problem, unobserved_pairs=None), point)
            if not evaluation.noise[0] > _MAX_ROUNDING_ERROR:
                break
        if not np.isfinite(evaluation.deviance[0]):
            raise InputError("V is not positive definite at these variances.")
        return FixedVarianceFit(self.model, variances, problem, point, evaluation, is_indefinite)


def _build_point(problem: Problem, variances: Variances, *, is_indefinite: bool) -> Point:
    scaling, structure, plan = problem.scaling, problem.structure, problem.plan
    unit_variance = scaling.scale[0] ** 2
    matrices = list(variances.random)
    residual = (variances.residual / unit_variance)[: structure.strata]
    if plan.residual_term is not None:
        sds = np.sqrt(variances.residual)
        matrices.append(np.outer(sds, sds) * np.asarray(variances.correlation))
    elif isinstance(structure, CorrelatedCovariance):
        parameters = np.asarray(variances.correlation).reshape(1, -1)
        residual = np.append(residual, structure.family.from_parameters(parameters))
    spectra = []
    for term, z_axes in zip(plan.terms, scaling.z_axes, strict=True):
        scaled = np.linalg.solve(z_axes[0], np.linalg.solve(z_axes[0], matrices[term]).T)
        values, axes = np.linalg.eigh(scaled / unit_variance)
        if not is_indefinite:
            values = np.maximum(values, 0)
        values = np.where((values < 0) & (values > -_MIN_INFORMATION * values[-1]), 0, values)
        axes, values = (np.asfortranarray(part[None, ..., ::-1]) for part in (axes, values))
        spectra.append(Spectrum(axes, values, term == plan.residual_term))
    return Point(residual[None], tuple(spectra))


@dataclass(frozen=True, eq=False)
class FixedVarianceFit:
    model: ModelMatrices
    variances: Variances
    problem: Problem
    point: Point
    evaluation: Evaluation
    is_indefinite: bool

    @cached_property
    def batch(self) -> EngineFit:
        """An `EngineFit` whose estimates are `variances`."""
        scaling, evaluation, variances = self.problem.scaling, self.evaluation, self.variances
        coef = (scaling.shift + scaling.scale[:, None] * evaluation.coef) * ~scaling.aliased
        jacobian, hessian = self._free_parameters
        return EngineFit(
            self.model,
            self.problem.method,
            np.array([FitStatus.CONVERGED]),
            np.array([any(term.variances.min() <= 0 for term in self.point.terms)]),
            scaling.n_obs,
            scaling.aliased,
            -(evaluation.deviance + scaling.deviance_constant) / 2,
            (scaling.x_axes @ coef[..., None])[..., 0],
            Variances(
                tuple(g[None] for g in variances.random),
                variances.residual[None],
                None if variances.correlation is None else variances.correlation[None],
            ),
            Optimum(
                self.point,
                scaling,
                evaluation.coef,
                evaluation.root,
                evaluation.sensitivity,
                (2 * jacobian @ _invert_information(hessian) @ jacobian.T)[None],
                2 * _invert_information(evaluation.expected[0])[None],
            ),
            ((slice(0, 1), self.problem),),
        )

    def with_information(self, information: Literal["expected", "observed"]) -> EngineFit:
        """`batch`, in which every kind of test takes cov(θ̂) from this information."""
        return self._observed_batch if information == "observed" else self._expected_batch

    @cached_property
    def _observed_batch(self) -> EngineFit:
        return self._with_covariance(self.batch.optimum.observed_covariance)

    @cached_property
    def _expected_batch(self) -> EngineFit:
        if not self.problem.plan.is_cut:
            return self._with_covariance(self.batch.optimum.expected_covariance)
        expected = map_sub_batches(
            self.batch, lambda problem, *_: evaluate(problem, self.point).expected, merge=False
        )
        return self._with_covariance(2 * _invert_information(expected[0])[None])

    def _with_covariance(self, covariance: FloatArray) -> EngineFit:
        optimum = replace(
            self.batch.optimum, observed_covariance=covariance, expected_covariance=covariance
        )
        return replace(self.batch, optimum=optimum)

    @np.errstate(all="ignore")
    def compute_joint_vcov(self) -> FloatArray:
        """Φ + B cov(θ̂) B', where column i of B is ∂β̂/∂θᵢ = −Φ X'V⁻¹VᵢV⁻¹(y − Xβ̂)."""
        optimum, scaling = self.batch.optimum, self.problem.scaling
        products = sweep(self.problem, self.point).moments.products[1:, 0, 0, :-1]
        scores = products @ np.append(-optimum.coef[0], 1)
        axes = scaling.scale[0] * scaling.x_axes[0] * ~scaling.aliased[0]
        slopes = axes @ optimum.root[0].T @ optimum.root[0] @ scores.T
        return np.asarray(self.batch.vcov[0] + slopes @ optimum.observed_covariance[0] @ slopes.T)

    @np.errstate(all="ignore")
    def maximize_likelihood(self) -> Variances | None:
        """The nearest local maximum among positive semidefinite G, or None if there is none."""
        start = evaluate_aligned(self.problem, self.point)
        descent = descend(self.problem, *start, np.array([FitStatus.CONVERGED]), warily=True)
        if descent.status[0] != FitStatus.CONVERGED:
            return None
        values = np.where(descent.pinned, 0, descent.point.coordinates())
        return get_replicate_variances(
            Variances(*to_variance_fields(self.problem, descent.point, values)), 0
        )

    def get_derivatives(self) -> tuple[FloatArray, FloatArray]:
        """The gradient and the Hessian of the deviance in the free parameters."""
        jacobian, hessian = self._free_parameters
        return self.evaluation.gradient[0] @ jacobian, hessian

    @cached_property
    def _free_parameters(self) -> tuple[FloatArray, FloatArray]:
        """∂coordinates/∂θ, and the Hessian of the deviance in θ.

        For a semidefinite G, θ is a lower triangle added to its square root, so that a variance
        of zero is treated as fixed. For an indefinite G, θ spans the changes that keep each
        variance of exactly zero.
        """
        point, gradient = self.point, self.evaluation.gradient[0]
        lower_limits = self.problem.structure.limits(point.residual)[0]
        is_free = (point.residual > lower_limits)[0]
        jacobians = [np.eye(len(is_free))[:, is_free]]
        curvatures = [np.zeros((is_free.sum(),) * 2)]
        terms = zip(point.terms, point.spans(), compute_data_axes(self.problem, point), strict=True)
        for index, (term, coordinates, axes) in zip(self.problem.plan.terms, terms, strict=True):
            row, column = entries(term.effects)
            multiplicity = np.where(row == column, 1, 2)
            if term.variances.min() < 0:
                zero_axes = axes[0][self.variances.random[index].diagonal() == 0]
                constraints = zero_axes[:, row] * zero_axes[:, column] * multiplicity
                jacobians.append(null_space(constraints))
                curvatures.append(np.zeros((jacobians[-1].shape[1],) * 2))
                continue
            jacobians.append(np.diag(2 * np.sqrt(term.variances[0, column]) / multiplicity))
            slopes = as_matrix(gradient[coordinates] / multiplicity, term.effects)
            curvatures.append(2 * slopes[np.ix_(row, row)] * np.equal.outer(column, column))
        jacobian = block_diag(*jacobians)
        observed = self.evaluation.observed[0]
        return jacobian, jacobian.T @ observed @ jacobian + block_diag(*curvatures)


def _invert_information(information: FloatArray) -> FloatArray:
    """The inverse on the directions of positive curvature, and zero on the others."""
    scales = np.sqrt(np.abs(information.diagonal()))
    scales = np.outer(*[np.where(scales > 0, scales, 1)] * 2)
    values, vectors = np.linalg.eigh(information / scales)
    has_information = values > _MIN_INFORMATION
    return np.asarray((vectors / np.where(has_information, values, np.inf)) @ vectors.T / scales)
