"""The oracle's fit where a G has a negative eigenvalue and V is positive definite all the same.

SAS and SPSS bound only the diagonal of an unstructured G, so their estimates can be of this kind.
Such a G has no square root, so V is formed and factorised, and θ is the entries of G.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from lmmcheck.array_types import FloatArray
from lmmcheck.errors import InputError
from lmmcheck.language import EstimationMethod
from lmmcheck.model import ModelMatrices, Variances
from lmmcheck.oracle.components import ComponentDerivatives, EffectsComponent
from lmmcheck.oracle.covariance import build_dense_matrices
from lmmcheck.oracle.fitting import OracleFit, fit_at_variances


@dataclass(frozen=True)
class _IndefiniteEffects(EffectsComponent):
    """`z` is not standardised and `axes` is the identity."""

    g: FloatArray

    def compute_derivatives(self, whitener: FloatArray, m: FloatArray) -> ComponentDerivatives:
        """∂V/∂θ[a, b] = ZₐZ_b' + Z_bZₐ'. A variance of exactly zero is at its lower limit."""
        z = whitener @ self.build_design()
        a, b = np.nonzero(np.tri(len(z)))
        half = z[a] @ z[b].mT
        norms = np.linalg.norm(z, axis=1).max(axis=1)
        lower = np.where((a == b) & (self.g[a, b] == 0), 0.0, -np.inf)
        second, upper = np.zeros((len(a), len(a))), np.full(len(a), np.inf)
        return ComponentDerivatives(half + half.mT, second, 1 / (norms[a] * norms[b]), lower, upper)


@dataclass(frozen=True)
class _IndefiniteFit(OracleFit):
    fixed_variances: Variances

    @property
    def variances(self) -> Variances:
        return self.fixed_variances

    @property
    def blups(self) -> tuple[FloatArray, ...]:
        """b̂ = GZ'V⁻¹(y − Xβ̂)."""
        weighted = solve_triangular(self.solution.lower.T, self.solution.e)
        predictions = []
        for term, g in zip(self.data.terms, self.variances.random, strict=True):
            sums = np.zeros((len(term.group.levels), len(g)))
            np.add.at(sums, term.group.codes, term.z * weighted[:, None])
            predictions.append(sums @ g)
        return tuple(predictions)


def fit_at_indefinite_variances(
    model: ModelMatrices, variances: Variances, method: EstimationMethod
) -> OracleFit:
    """As `fit_at_variances`, for any symmetric G. Raises InputError if V is indefinite."""
    is_indefinite = [np.linalg.eigvalsh(g)[0] < 0 for g in variances.random]
    semidefinite = [g * (not flag) for g, flag in zip(variances.random, is_indefinite, strict=True)]
    start = fit_at_variances(model, replace(variances, random=tuple(semidefinite)), method)
    try:
        lower = np.linalg.cholesky(build_dense_matrices(model, variances).v).astype(float)
    except np.linalg.LinAlgError:
        raise InputError("V is not positive definite at these variances.") from None
    components = list(start.solution.components)
    for index in np.flatnonzero(is_indefinite):
        component, g = components[index], variances.random[index]
        assert isinstance(component, EffectsComponent)
        identity, z = np.eye(len(g)), start.data.terms[index].z
        components[index] = _IndefiniteEffects(
            z, identity, component.membership, identity, component.sds, g
        )
    regression = start.solution.regression
    columns = np.column_stack([regression.x, regression.y])
    q, r = np.linalg.qr(solve_triangular(lower, columns, lower=True))
    solution = replace(
        start.solution,
        components=tuple(components),
        lower=lower,
        h=q[:, :-1],
        t=r[:-1, :-1],
        fitted=r[:-1, -1],
        e=q[:, -1] * r[-1, -1],
    )
    return _IndefiniteFit(start.data, solution, variances)
