"""V as a sum of components, each held as a square root F, so that V = Σ FF' is never formed.

Forming V would round σ² away beside a τ² that is 1e8 times larger; F loses half as many digits.

Each component has local parameters θ, which are zero at its present value. For the whitening
matrix W (W'W = V⁻¹) and a symmetric M, `derivatives` gives

    first[i] = W (∂V/∂θᵢ) W'      and      second[i, j] = tr(M W (∂²V/∂θᵢ∂θⱼ) W').
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.oracle.conditioning import (
    compute_standardizing_basis,
    mark_independent_columns,
    multiply_exactly,
)
from lmmcheck.oracle.correlations import CorrelationMatrix, build_correlation_matrix
from lmmcheck.oracle.dataset import Dataset


class ComponentDerivatives(NamedTuple):
    first: FloatArray  # (parameters, rows, rows)
    second: FloatArray  # (parameters, parameters)
    unit: FloatArray  # the change in each parameter that alters V by about its own size
    lower: FloatArray  # limits of θ
    upper: FloatArray


@dataclass(frozen=True)
class EffectsComponent:
    """Effects with a free covariance matrix G: a random term, or unstructured residuals.

    G = (TΛ)(TΛ)', where T = `basis` standardises the effects and Λ = `axes` diag(`sds`) lists
    their principal axes, largest first. θ is a lower triangle added to diag(`sds`). It has no
    limits, so a zero variance or a correlation of ±1 is a stationary point like any other.
    """

    z: FloatArray  # (rows, effects), times T
    basis: FloatArray
    membership: FloatArray  # (rows, levels with a row): 0 or 1
    axes: FloatArray
    sds: FloatArray

    def with_factor(self, factor: FloatArray) -> Self:
        axes, sds, _ = np.linalg.svd(factor)
        return replace(self, axes=axes, sds=sds)

    def with_g_factor(self, factor: FloatArray) -> Self:
        return self.with_factor(np.linalg.solve(self.basis, factor).astype(float))

    def compute_g_factor(self) -> FloatArray:
        return self.basis @ (self.axes * self.sds)

    def build_design(self) -> FloatArray:
        """The columns of Z that belong to each principal axis: (effects, rows, levels)."""
        return (self.z @ self.axes).T[:, :, None] * self.membership

    def compute_root(self) -> FloatArray:
        return np.concatenate(self.build_design() * self.sds[:, None, None], axis=1)

    def apply_step(self, theta: FloatArray) -> Self:
        triangle = np.diag(self.sds)
        triangle[np.tri(len(triangle), dtype=bool)] += theta
        return self.with_factor(self.axes @ triangle)

    def compute_derivatives(self, whitener: FloatArray, m: FloatArray) -> ComponentDerivatives:
        """∂V/∂θ[a, b] = sds[b] (ZₐZ_b' + Z_bZₐ'), and ∂²V/∂θ[a, b]∂θ[c, b] = ZₐZ_c' + Z_cZₐ'."""
        z = whitener @ self.build_design()
        a, b = np.nonzero(np.tri(len(z)))
        half = z[a] @ z[b].mT * self.sds[b, None, None]
        traces = np.einsum("ail,cil->ac", z, m @ z)
        unbounded = np.full(len(a), np.inf)
        return ComponentDerivatives(
            half + half.mT,
            2 * traces[a][:, a] * (b[:, None] == b),
            _compute_parameter_units(z)[a],
            -unbounded,
            unbounded,
        )


@dataclass(frozen=True)
class ResidualComponent:
    """R = diag(s) C(ρ) diag(s), with s = `z` `sds`. θ is added to `sds`, and then to ρ.

    If C `has_ridge`, a change of ρ also multiplies R by (1 − old ρ)/(1 − new ρ). That keeps the
    variance of a difference between adjacent rows, which the data determine best, and so
    straightens the ridge.
    """

    z: FloatArray  # (rows, strata): 1/√weight in the column of the row's stratum
    sds: FloatArray
    correlation: CorrelationMatrix | None
    rho: FloatArray  # (parameters,)

    def _compute_correlation_root(self) -> FloatArray:
        if self.correlation is None:
            return np.eye(len(self.z))
        return self.correlation.compute_root(self.rho)

    def compute_root(self) -> FloatArray:
        return (self.z @ self.sds)[:, None] * self._compute_correlation_root()

    def apply_step(self, theta: FloatArray) -> Self:
        sd_step, rho_step = np.split(theta, [len(self.sds)])
        sds = np.abs(self.sds + sd_step)
        if self.correlation is None:
            return replace(self, sds=sds)
        rho = np.clip(self.rho + rho_step, self.correlation.search_lower, self.correlation.upper)
        if self.correlation.has_ridge and max(self.rho[0], rho[0]) < 1:
            sds = sds * np.sqrt((1 - self.rho) / (1 - rho))
        return replace(self, sds=sds, rho=rho)

    def compute_derivatives(self, whitener: FloatArray, m: FloatArray) -> ComponentDerivatives:
        """With F = Σ sds[a] Fₐ: ∂R/∂sds[a] = FₐF' + FFₐ', and ∂R/∂ρ = ss' ∘ C' + R/(1 − ρ)."""
        stratum_roots = whitener @ (self.z.T[:, :, None] * self._compute_correlation_root())
        root = np.tensordot(self.sds, stratum_roots, 1)
        half = stratum_roots @ root.T
        first = half + half.mT
        second = 2 * np.einsum("ail,cil->ac", stratum_roots, m @ stratum_roots)
        sd_units = _compute_parameter_units(stratum_roots)
        unbounded = np.full(len(self.sds), np.inf)
        if self.correlation is None:
            return ComponentDerivatives(first, second, sd_units, -unbounded, unbounded)

        s = self.z @ self.sds
        c_first, c_second = self.correlation.compute_derivatives(self.rho)
        growth = 1 / (1 - self.rho[0]) if self.correlation.has_ridge and self.rho[0] < 1 else 0.0
        rho_first = (whitener * s) @ c_first @ (whitener * s).T + growth * root @ root.T
        unwhitened = whitener.T @ m @ whitener
        mixed = 2 * self.z.T @ (unwhitened * c_first) @ s + growth * np.tensordot(first, m)
        rho_second = s @ (unwhitened * c_second) @ s + 2 * growth * np.tensordot(rho_first, m)
        rho_units = 1 / np.abs(rho_first).max(axis=(1, 2), initial=max(1, growth))
        return ComponentDerivatives(
            first=np.concatenate([first, rho_first]),
            second=np.block([[second, mixed.T], [mixed, rho_second]]),
            unit=np.append(sd_units, rho_units),
            lower=np.append(-self.sds, self.correlation.search_lower - self.rho),
            upper=np.append(unbounded, self.correlation.upper - self.rho),
        )


def _compute_parameter_units(whitened: FloatArray) -> FloatArray:
    """Compute 1 / (the largest column norm) of each whitened block, or 1 for a zero block."""
    max_norms = np.linalg.norm(whitened, axis=1).max(axis=1)
    return 1 / np.where(max_norms > 0, max_norms, 1.0)


Component = EffectsComponent | ResidualComponent


def build_components(data: Dataset) -> tuple[Component, ...]:
    """The random terms and then the residual, all of about the same size and uncorrelated."""
    random = [_build_effects_component(term.z, term.group.codes) for term in data.terms]
    z = np.eye(data.stratum_count)[data.stratum] / np.sqrt(data.weights)[:, None]
    if data.structure.is_unstructured:
        return (*random, _build_effects_component(z, data.unit))
    sds = np.full(data.stratum_count, np.sqrt(np.median(data.weights)))
    rho = data.structure.get_initial_parameters(np.zeros(1))[0]
    return (*random, ResidualComponent(z, sds, build_correlation_matrix(data), rho))


def _build_effects_component(z: FloatArray, codes: IntArray) -> EffectsComponent:
    k = z.shape[1]
    basis = compute_standardizing_basis(z) if mark_independent_columns(z).all() else np.eye(k)
    membership = (codes[:, None] == np.unique(codes)).astype(float)
    return EffectsComponent(multiply_exactly(z, basis), basis, membership, np.eye(k), np.ones(k))
