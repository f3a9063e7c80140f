"""Wald tests of Lβ = 0 with small-sample degrees of freedom. One row of L gives a t test.

All is in the whitened terms of `likelihood`, where u = Tγ has the estimate H'Wy with covariance
Φ = I, and the derivative of Φ is H'AᵢH.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc

from lmmcheck.array_types import FloatArray
from lmmcheck.errors import InputError
from lmmcheck.oracle.conditioning import mark_independent_columns, multiply_exactly
from lmmcheck.oracle.fitting import OracleFit
from lmmcheck.oracle.likelihood import DevianceExpansion, compute_trace_products

InformationKind = Literal["expected", "observed"]

_MIN_INFORMATION = 1e-9  # an eigenvalue of an information matrix with a unit diagonal
_BOUND_TOLERANCE = 1e-9  # a distance from a parameter's limit, in its own unit


@dataclass(frozen=True)
class WaldTest:
    estimate: FloatArray  # one for each row of L
    se: FloatArray
    statistic: float  # F, which is t² for one row
    num_df: int
    den_df: float

    @property
    def p(self) -> float:
        return float(fdtrc(self.num_df, self.den_df, self.statistic))


def compute_satterthwaite_test(
    fit: OracleFit, hypothesis: ArrayLike, information: InformationKind = "observed"
) -> WaldTest:
    """A contrast of variance v has ν = 2v² / var(v̂) df, by the delta method.

    Several rows are turned to the q eigenvectors of their covariance, and F gets the df at which
    its mean is E/q, where E = Σ ν/(ν − 2); or 2 if any ν ≤ 2 (Fai and Cornelius 1996).
    """
    estimate, rows, rank = _transform_contrasts(fit, hypothesis)
    solution = fit.solution
    first, covariance = (
        _invert_expected_information(fit)
        if information == "expected"
        else _invert_observed_information(fit.expansion)
    )
    directions, u = _compute_principal_contrasts(rows, estimate, rank)
    slopes = np.einsum("ra,iab,rb->ri", directions, solution.h.T @ first @ solution.h, directions)
    nu = 2 / np.einsum("ri,ij,rj->r", slopes, covariance, slopes)
    if np.ptp(nu) < 1e-8:
        df = nu.mean()
    elif nu.min() <= 2:
        df = 2.0
    else:
        mean = np.sum(nu / (nu - 2))
        df = 2 * mean / (mean - rank)
    return WaldTest(estimate, np.linalg.norm(rows, axis=1), float(u @ u / rank), rank, float(df))


def compute_kenward_roger_test(
    fit: OracleFit, hypothesis: ArrayLike, information: InformationKind
) -> WaldTest:
    """Kenward and Roger (1997) without second derivatives of V, with their names for the terms.

    With w = cov(θ̂), the adjusted covariance is Φ + 2 Σ w[i, j] H'Aᵢ(I − HH')AⱼH.
    """
    solution = fit.solution
    if solution.method != "REML":
        raise InputError("Kenward and Roger's adjustment is for REML. Fit the model by REML.")
    estimate, rows, q = _transform_contrasts(fit, hypothesis)
    h = solution.h
    first, w = (
        _invert_expected_information(fit)
        if information == "expected"
        else _invert_observed_information(fit.expansion)
    )
    orthogonal_part = first @ h - h @ (h.T @ first @ h)
    adjusted = np.eye(h.shape[1]) + 2 * np.einsum(
        "ij,ina,jnb->ab", w, orthogonal_part, orthogonal_part, optimize=True
    )

    directions, u = _compute_principal_contrasts(rows, estimate, q)
    slopes = directions @ h.T @ first @ h @ directions.T
    traces = np.trace(slopes, axis1=1, axis2=2)
    scale, df = _match_moments(traces @ w @ traces, np.sum(w * compute_trace_products(slopes)), q)
    wald = u @ np.linalg.solve(directions @ adjusted @ directions.T, u) / q
    se = np.sqrt(np.einsum("ra,ab,rb->r", rows, adjusted, rows))
    return WaldTest(estimate, se, float(scale * wald), q, df)


def _match_moments(a1: float, a2: float, q: int) -> tuple[float, float]:
    """The scale λ and the df m at which λF has the mean and the variance of F(q, m)."""
    if abs(a1 - q * a2) <= 1e-10 * a1:
        # One row, or an exact F test. The general formula gives this too, but is 0/0 at m = 2.
        return 1.0, float(2 * q / a2)
    b = (a1 + 6 * a2) / (2 * q)
    g = ((q + 1) * a1 - (q + 4) * a2) / ((q + 2) * a2)
    c1, c2, c3 = np.array([g, q - g, q + 2 - g]) / (3 * q + 2 * (1 - g))
    mean = 1 / (1 - a2 / q)
    variance = 2 / q * (1 + c1 * b) / ((1 - c2 * b) ** 2 * (1 - c3 * b))
    m = 4 + (q + 2) / (q * variance / (2 * mean**2) - 1)
    return float(m / (mean * (m - 2))), float(m)


def _transform_contrasts(
    fit: OracleFit, hypothesis: ArrayLike
) -> tuple[FloatArray, FloatArray, int]:
    """Lβ̂, the rows of L on u, and their rank."""
    contrasts = np.atleast_2d(np.asarray(hypothesis, dtype=float))
    solution = fit.solution
    rows = solution.regression.transform_contrasts(contrasts) @ np.linalg.inv(solution.t)
    at_origin = multiply_exactly(contrasts, solution.regression.origin[:, None])[:, 0]
    return (
        at_origin + rows @ solution.fitted,
        rows,
        int(mark_independent_columns(contrasts.T).sum()),
    )


def _compute_principal_contrasts(
    rows: FloatArray, estimate: FloatArray, rank: int
) -> tuple[FloatArray, FloatArray]:
    """The uncorrelated combinations of the rows, scaled to unit variance, and their estimates."""
    combinations, sds, directions = np.linalg.svd(rows, full_matrices=False)
    return directions[:rank], (estimate @ combinations)[:rank] / sds[:rank]


def _invert_observed_information(expansion: DevianceExpansion) -> tuple[FloatArray, FloatArray]:
    """Aᵢ, and cov(θ̂) from the observed information, which is half the deviance's Hessian.

    θ holds square roots, so Aᵢ = 0 for a variance of zero, and it is treated as fixed. So is a
    parameter at a bound.
    """
    is_free = (expansion.lower < -_BOUND_TOLERANCE) & (expansion.upper > _BOUND_TOLERANCE)
    return expansion.first[is_free], _invert_information(expansion.hessian[is_free][:, is_free] / 2)


def _invert_expected_information(fit: OracleFit) -> tuple[FloatArray, FloatArray]:
    """Aᵢ, and cov(θ̂) from the expected information."""
    first, information = fit.expected
    return first, _invert_information(information)


def _invert_information(information: FloatArray) -> FloatArray:
    """Invert `information` on the directions in which it is not zero."""
    scales = np.sqrt(np.abs(information.diagonal()))
    scales[scales == 0] = 1
    values, vectors = np.linalg.eigh(information / np.outer(scales, scales))
    has_information = values > _MIN_INFORMATION
    root = vectors[:, has_information] / np.sqrt(values[has_information]) / scales[:, None]
    inverse: FloatArray = root @ root.T
    return inverse
