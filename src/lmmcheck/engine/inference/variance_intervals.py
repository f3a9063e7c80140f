"""Wald intervals for variances and correlations, on scales where their range is the real line."""

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.engine.fitting import compute_data_axes, map_sub_batches, to_model_order
from lmmcheck.engine.kernels.linalg import diagonal
from lmmcheck.engine.parameters.effect_pairs import entries
from lmmcheck.engine.parameters.point import as_matrix
from lmmcheck.engine.parameters.residual_structures import CorrelatedCovariance
from lmmcheck.engine.preprocessing.problem import Problem
from lmmcheck.engine.result import EngineFit, Optimum
from lmmcheck.model import Variances

# (batch, 2, ...): lower and upper limits.
_Limits = FloatArray
_PERFECT_CORRELATION = 1 - 1e-10


def compute_variance_intervals(fit: EngineFit, alpha: float = 0.05) -> tuple[Variances, Variances]:
    """Lower and upper limits, from the observed information.

    Off the diagonal of each G they are limits for the correlation. A parameter on its boundary
    has none, and the others are conditional on that value.
    """
    from scipy.special import ndtri

    z = np.array([1, -1]) * ndtri(alpha / 2)

    def compute_limits(
        problem: Problem, optimum: Optimum, replicate_slice: slice
    ) -> tuple[tuple[_Limits, ...], _Limits, _Limits | None]:
        point, structure = optimum.point, problem.structure
        nan_mask = np.where(fit.converged[replicate_slice], 1, np.nan)[:, None, None]
        covariance = optimum.observed_covariance * nan_mask
        random = [
            _compute_matrix_limits(
                axes, term.variances, covariance[:, coordinate_slice, coordinate_slice], z
            )
            for axes, term, coordinate_slice in zip(
                compute_data_axes(problem, point), point.terms, point.spans(), strict=True
            )
        ]
        ordered = to_model_order(problem, random)
        if problem.plan.residual_term is not None:
            is_diagonal = np.eye(ordered[-1].shape[-1], dtype=bool)
            return ordered[:-1], diagonal(ordered[-1]), np.where(is_diagonal, 1, ordered[-1])
        ses = np.sqrt(np.where(diagonal(covariance) > 0, diagonal(covariance), np.nan))
        variances = point.residual[:, None, : structure.strata]
        factors = np.exp(z[:, None] * ses[:, None, : structure.strata] / variances)
        correlation = None
        if isinstance(structure, CorrelatedCovariance):
            correlations = slice(structure.strata, structure.size)
            r = point.residual[:, correlations]
            lower, upper = structure.family.limits(r)
            center, half_width = (upper + lower) / 2, (upper - lower) / 2
            ends = _compute_fisher_limits(
                (r - center) / half_width, ses[:, correlations] / half_width, z[:, None, None]
            )
            correlation = structure.family.to_parameters(center + half_width * ends).swapaxes(0, 1)
        residual = problem.scaling.scale[:, None, None] ** 2 * variances * factors
        return ordered, residual, correlation

    random, residual, correlation = map_sub_batches(fit, compute_limits)
    lower, upper = (
        Variances(
            tuple(term[:, end] for term in random),
            residual[:, end],
            None if correlation is None else correlation[:, end],
        )
        for end in (0, 1)
    )
    return lower, upper


def compute_variance_vcov(fit: EngineFit) -> tuple[FloatArray, FloatArray]:
    """The diagonal of each G and then the residual variances, as (batch, k), and their covariance.

    It is from the observed information, with any parameter on its boundary treated as fixed.
    """

    def compute_vcov(problem: Problem, optimum: Optimum, _: slice) -> FloatArray:
        point, parameter_covariance = optimum.point, optimum.observed_covariance
        derivatives = []
        for axes, coordinate_slice in zip(
            compute_data_axes(problem, point), point.spans(), strict=True
        ):
            derivatives.append(
                np.zeros((len(parameter_covariance), axes.shape[1], parameter_covariance.shape[1]))
            )
            derivatives[-1][..., coordinate_slice] = diagonal(_compute_g_derivatives(axes)).mT
        strata = np.eye(problem.structure.strata, parameter_covariance.shape[1])
        residual = problem.scaling.scale[:, None, None] ** 2 * strata
        jacobian = np.concatenate([*to_model_order(problem, derivatives), residual], axis=1)
        return np.asarray(jacobian @ parameter_covariance @ jacobian.mT)

    values = np.hstack([*map(diagonal, fit.variances.random), fit.variances.residual])
    return values, map_sub_batches(fit, compute_vcov)


def _compute_g_derivatives(axes: FloatArray) -> FloatArray:
    """∂G in each of its coordinates: (batch, coordinates, effects, effects)."""
    size = axes.shape[1]
    return axes[:, None] @ as_matrix(np.eye(len(entries(size)[0])), size) @ axes[:, None].mT


def _compute_fisher_limits(correlation: FloatArray, se: FloatArray, z: FloatArray) -> FloatArray:
    ends: FloatArray = np.tanh(np.arctanh(correlation) + z * se / (1 - correlation**2))
    return np.where(abs(correlation) < _PERFECT_CORRELATION, ends, np.nan)


def _compute_matrix_limits(
    axes: FloatArray, spectrum: FloatArray, covariance: FloatArray, z: FloatArray
) -> _Limits:
    """Limits for axes · diag(spectrum) · axes', by the delta method from its coordinates."""
    matrix = (axes * spectrum[:, None]) @ axes.mT
    derivatives = _compute_g_derivatives(axes)
    variances = diagonal(matrix)
    products = np.sqrt(variances[:, None] * variances[..., None])
    correlation = matrix / products
    log_derivatives = diagonal(derivatives) / variances[:, None]
    scale_derivatives = (log_derivatives[..., None] + log_derivatives[..., None, :]) / 2
    derivatives = derivatives / products[:, None] - correlation[:, None] * scale_derivatives
    diagonal(derivatives)[:] = log_derivatives
    ses = np.sqrt(np.einsum("bixy,bij,bjxy->bxy", derivatives, covariance, derivatives))[:, None]
    limits = _compute_fisher_limits(correlation[:, None], ses, z[:, None, None])
    diagonal(limits)[:] = variances[:, None] * np.exp(z[:, None] * diagonal(ses))
    return limits
