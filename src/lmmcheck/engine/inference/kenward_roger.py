"""Kenward and Roger's (1997) correction, in the variant that treats V as linear in its parameters.

    adjusted Φ = Φ + 2 Φ [Σ Wᵢⱼ (Qᵢⱼ − Pᵢ Φ Pⱼ)] Φ

Here Pᵢ = X'V⁻¹VᵢV⁻¹X, Qᵢⱼ = X'V⁻¹VᵢV⁻¹VⱼV⁻¹X and W is the covariance of the parameters.
"""

from weakref import WeakKeyDictionary

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.engine.fitting import map_sub_batches
from lmmcheck.engine.kernels.linalg import diagonal, mixtures, whitener
from lmmcheck.engine.objectives.gaussian import sweep
from lmmcheck.engine.preprocessing.problem import Problem
from lmmcheck.engine.result import EngineFit, Optimum

# The adjustment takes a pass over the data, and every test of a fit uses it.
_ADJUSTED_COVARIANCE_CACHE: WeakKeyDictionary[EngineFit, FloatArray] = WeakKeyDictionary()


def get_parameter_covariance(fit: EngineFit) -> FloatArray:
    """W: from the expected information as in pbkrtest, or with correlated residuals as in mmrm."""
    if fit.model.residual_term.group:
        return fit.optimum.observed_covariance
    return fit.optimum.expected_covariance


def compute_adjusted_covariance(fit: EngineFit) -> FloatArray:
    """The adjusted Φ of the whitened coefficients, whose unadjusted Φ is the identity."""
    if fit not in _ADJUSTED_COVARIANCE_CACHE:
        covariance = get_parameter_covariance(fit)

        def compute_second_order(
            problem: Problem, optimum: Optimum, replicate_slice: slice
        ) -> FloatArray:
            return sweep(problem, optimum.point).averaged_second_order(covariance[replicate_slice])

        root, derivatives = fit.optimum.root, _compute_phi_derivatives(fit).swapaxes(0, 1)
        sums = map_sub_batches(fit, compute_second_order, merge=not fit.plan.is_cut)
        correction = root @ sums[:, 0, :-1, :-1] @ root.mT
        correction -= (derivatives @ mixtures(covariance, derivatives)).sum(axis=0)
        _ADJUSTED_COVARIANCE_CACHE[fit] = np.eye(root.shape[1]) + 2 * correction
    return _ADJUSTED_COVARIANCE_CACHE[fit]


def _compute_phi_derivatives(fit: EngineFit) -> FloatArray:
    root = fit.optimum.root[:, None]
    return root @ fit.optimum.sensitivity @ root.mT


def compute_scaled_f(
    fit: EngineFit, rows: FloatArray, scores: FloatArray, rank: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The scaled F and its denominator df, for orthonormal whitened contrasts with these z scores.

    Beyond a replicate's `rank`, the rows and the scores are zero.
    """
    adjusted = rows @ compute_adjusted_covariance(fit) @ rows.mT
    diagonal(adjusted)[:] += np.arange(rows.shape[1]) >= rank[:, None]
    wald = np.square(whitener(adjusted) @ scores[..., None]).sum(axis=(1, 2)) / rank

    covariance = get_parameter_covariance(fit)
    derivatives = rows[:, None] @ _compute_phi_derivatives(fit) @ rows[:, None].mT
    traces = diagonal(derivatives).sum(axis=2)
    a1 = np.einsum("bi,bij,bj->b", traces, covariance, traces)
    flat = derivatives.reshape(*derivatives.shape[:2], -1)
    a2 = (covariance * (flat @ flat.mT)).sum(axis=(1, 2))

    b = (a1 + 6 * a2) / (2 * rank)
    g = ((rank + 1) * a1 - (rank + 4) * a2) / ((rank + 2) * a2)
    c1, c2, c3 = np.array([g, rank - g, rank + 2 - g]) / (3 * rank + 2 * (1 - g))
    inverse_mean = 1 - a2 / rank
    rho = (inverse_mean / (1 - c2 * b)) ** 2 * (1 + c1 * b) / (1 - c3 * b) / rank
    df = 4 + (rank + 2) / (rank * rho - 1)
    factor = df * inverse_mean / (df - 2)
    # In an exact ANOVA test those formulae reduce to these, but are 0/0 at 2 and at 4 df.
    is_exact = abs(a1 - rank * a2) <= 1e-9 * a1
    return wald * np.where(is_exact, 1, factor), np.where(is_exact, 2 * rank / a2, df)
