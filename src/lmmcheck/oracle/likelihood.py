"""Generalised least squares, the deviance and its derivatives, at given variances.

Let V = LL' and W = L⁻¹. GLS is OLS of Wy on WX = HT (a QR decomposition), with residual e, and

    ML:    −2 log L = n log 2π + log|V| + e'e
    REML:  −2 log L = (n − p) log 2π + log|V| + e'e + log|X'V⁻¹X|,    X'V⁻¹X = T'T.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from lmmcheck.array_types import FloatArray
from lmmcheck.language import EstimationMethod
from lmmcheck.oracle.components import Component, EffectsComponent
from lmmcheck.oracle.regression import Regression

# V counts as singular if the SD of a row, given those before it, is below this times the largest.
_MIN_RELATIVE_PIVOT = 1e-11


@dataclass(frozen=True)
class GlsSolution:
    regression: Regression
    components: tuple[Component, ...]
    method: EstimationMethod
    lower: FloatArray  # L
    h: FloatArray
    t: FloatArray
    fitted: FloatArray  # H'Wy = Tγ, which has unit covariance
    e: FloatArray

    @property
    def dimension(self) -> int:
        """n for ML, and n − p for REML."""
        return len(self.e) - len(self.t) if self.method == "REML" else len(self.e)

    @property
    def deviance(self) -> float:
        total = (
            self.dimension * math.log(2 * math.pi)
            + _compute_log_gram_determinant(self.lower)
            + self.e @ self.e
        )
        if self.method == "REML":
            total += (
                _compute_log_gram_determinant(self.t) - 2 * self.regression.log_determinant_of_basis
            )
        return float(total)

    def whiten_matrix(self, matrix: FloatArray) -> FloatArray:
        return _solve_lower(self.lower, matrix)

    def optimize_scale(self) -> "GlsSolution":
        """The solution at the best multiple c²V of this V, which has c² = e'e / dimension."""
        c = math.sqrt(self.e @ self.e / self.dimension)
        return replace(
            self,
            components=tuple(
                replace(component, sds=c * component.sds) for component in self.components
            ),
            lower=self.lower * c,
            t=self.t / c,
            fitted=self.fitted / c,
            e=self.e / c,
        )


def solve_gls(
    regression: Regression, components: tuple[Component, ...], method: EstimationMethod
) -> GlsSolution | None:
    """GLS at these variances, or None if V is singular. V = FF' and F' = QL' give L without V."""
    root = np.concatenate([component.compute_root() for component in components], axis=1)
    lower = np.transpose(np.linalg.qr(root.T, mode="r"))
    pivots = np.abs(lower.diagonal())
    if len(pivots) < len(root) or not pivots.min() > _MIN_RELATIVE_PIVOT * np.abs(lower).max():
        return None
    q, r = np.linalg.qr(_solve_lower(lower, np.column_stack([regression.x, regression.y])))
    return GlsSolution(
        regression,
        components,
        method,
        lower,
        q[:, :-1],
        r[:-1, :-1],
        r[:-1, -1],
        q[:, -1] * r[-1, -1],
    )


def _solve_lower(lower: FloatArray, matrix: FloatArray) -> FloatArray:
    return np.asarray(solve_triangular(lower, matrix, lower=True, check_finite=False), dtype=float)


def _compute_log_gram_determinant(triangle: FloatArray) -> float:
    """log|A'A| of a triangular A."""
    return 2 * float(np.log(np.abs(triangle.diagonal())).sum())


@dataclass(frozen=True)
class DevianceExpansion:
    """The deviance to second order in θ, with each parameter measured in its `unit`."""

    first: FloatArray  # Aᵢ = W (∂V/∂θᵢ) W'
    gradient: FloatArray
    hessian: FloatArray
    unit: FloatArray
    lower: FloatArray
    upper: FloatArray
    splits: list[int]  # where each component's parameters end


def expand_deviance(solution: GlsSolution) -> DevianceExpansion:
    """With N = I − HH', and P = N for REML or I for ML (Harville 1977, whitened):

    gradient[i] = tr(PAᵢ) − e'Aᵢe
    hessian[i, j] = −tr(PAᵢPAⱼ) + 2 e'AᵢNAⱼe + tr((P − ee') W ∂²V/∂θᵢ∂θⱼ W')
    """
    h, e = solution.h, solution.e
    identity = np.eye(len(e))
    annihilator = identity - h @ h.T
    p = annihilator if solution.method == "REML" else identity
    m = p - np.outer(e, e)
    whitener = solution.whiten_matrix(identity)
    derivatives = [component.compute_derivatives(whitener, m) for component in solution.components]

    unit = np.concatenate([component.unit for component in derivatives])
    first = np.concatenate([component.first for component in derivatives]) * unit[:, None, None]
    hessian = 2 * (first @ e) @ annihilator @ (first @ e).T - compute_trace_products(p @ first)
    splits = [0]
    for component in derivatives:
        parameter_slice = slice(splits[-1], splits[-1] + len(component.unit))
        hessian[parameter_slice, parameter_slice] += component.second * np.outer(
            component.unit, component.unit
        )
        splits.append(parameter_slice.stop)
    return DevianceExpansion(
        first=first,
        gradient=(first * m).sum(axis=(1, 2)),
        hessian=hessian,
        unit=unit,
        lower=np.concatenate([component.lower for component in derivatives]) / unit,
        upper=np.concatenate([component.upper for component in derivatives]) / unit,
        splits=splits[1:-1],
    )


def compute_expected_information(solution: GlsSolution) -> tuple[FloatArray, FloatArray]:
    """Aᵢ, and the expected information tr(PAᵢPAⱼ)/2, with θ the entries of each G.

    A variance of zero counts like any other. Where V is linear in the variances, Aᵢ is the same
    at all of them up to a factor, so it is taken where every SD is 1.
    """
    identity = np.eye(len(solution.e))
    whitener = solution.whiten_matrix(identity)
    derivatives = []
    for component in solution.components:
        is_linear = isinstance(component, EffectsComponent) or component.correlation is None
        reference_component = (
            replace(component, sds=np.ones(len(component.sds))) if is_linear else component
        )
        derivatives.append(reference_component.compute_derivatives(whitener, identity).first)
    first = np.concatenate(derivatives)
    p = identity - solution.h @ solution.h.T
    return first, compute_trace_products(p @ first) / 2


def compute_trace_products(matrices: FloatArray) -> FloatArray:
    """tr(AᵢAⱼ) for each pair."""
    return matrices.reshape(len(matrices), -1) @ matrices.mT.reshape(len(matrices), -1).T
