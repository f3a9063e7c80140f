"""The moments of the blocks, whose covariance R + ZGZ' is small enough to factorise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.engine.kernels.contraction import contract
from lmmcheck.engine.kernels.layout import stack_like
from lmmcheck.engine.kernels.linalg import (
    bordered,
    congruent,
    diagonal,
    log_determinant,
    mixtures,
    pairing,
    product,
    whitener,
)
from lmmcheck.engine.objectives.moments import Moments
from lmmcheck.engine.parameters.effect_pairs import Pairs, pairs_of
from lmmcheck.engine.parameters.point import Point
from lmmcheck.engine.preprocessing.problem import Problem
from lmmcheck.engine.preprocessing.stacks import BlockData, Stack


@dataclass(frozen=True)
class WhitenedStack:
    """A stack with K, where K'K = V⁻¹ for each shape. Arrays are (batch, shapes, rows, ...).

    If Z is zero throughout the stack, it has the coordinates of the residual alone.
    """

    stack: Stack
    root: FloatArray  # K
    data: BlockData  # KW
    middles: FloatArray  # along a first axis, the identity and then K Rᵢ K'
    # KZ along the axes of G. Its products stay accurate under a huge variance; K(ZZ')K' does not.
    z: FloatArray | None
    pairs: Pairs
    conditioning: FloatArray  # (batch,): how much a relative error in V is magnified in log |V|

    @cached_property
    def _on_z(self) -> tuple[FloatArray, FloatArray]:
        """Z'V⁻¹Z, and each K Rᵢ V⁻¹Z."""
        assert self.z is not None
        return product(self.z.mT, self.z, symmetric=True), product(self.middles[1:], self.z)

    def _counted(self, matrices: FloatArray) -> FloatArray:
        counts = self.stack.counts
        return matrices * counts[:, :, None, None] if (counts != 1).any() else matrices

    def moments(self) -> Moments:
        residual = self._counted(self.middles[1:])
        traces = np.einsum("kbsii->bk", residual)
        information = pairing(residual, self.middles[1:], symmetric=True)
        if self.z is None:
            products = self.data.sandwich(self.middles)
        else:
            inner = self._counted(self._on_z[0])
            traces = np.concatenate([traces, self.pairs.once(inner.sum(axis=1))], axis=1)
            information = self._with_effects(
                information[None], self._counted(self.z)[None], inner[None]
            )[0]
            products = self.data.sandwich_all(self.middles, self.z, self.pairs)
        determinant = contract("bs,bs->b", log_determinant(self.root), self.stack.counts)
        return Moments(determinant, traces, information, products)

    def second_order(self, pulled: FloatArray) -> FloatArray:
        """tr(Ω W'V⁻¹VᵢV⁻¹VⱼV⁻¹W), as (weights, batch, k, k), from each P = Σ KWΩW'K'."""
        residual = self.middles[1:]
        own = pairing(residual, product(pulled[:, None], residual), symmetric=True)
        if self.z is None:
            return own
        moved = product(pulled, self.z)
        return self._with_effects(own, moved, product(self.z.mT, moved, symmetric=True))

    def _with_effects(self, own: FloatArray, moved: FloatArray, inner: FloatArray) -> FloatArray:
        """tr(PVᵢVⱼ) after whitening, from its residual corner, PKZ and Z'K'PKZ for each P."""
        precision, residual = self._on_z
        mixed = self.pairs.once(contract("wbsra,kbsrc->wbkac", moved, residual))
        effects = self.pairs.twice(contract("wbsac,bsde->wbacde", inner, precision))
        return bordered(own, mixed.mT, effects)

    def averaged_second_order(self, covariance: FloatArray) -> FloatArray:
        """Σ covariance[i, j] W'V⁻¹VᵢV⁻¹VⱼV⁻¹W in each unit."""
        derivatives = self.middles[1:]
        if self.z is not None:
            derivatives = np.concatenate([derivatives, self.pairs.matrices(self.z)])
        own = slice(len(derivatives))
        mixed = mixtures(covariance[:, own, own], derivatives)
        inner = contract("kbsij,kbsjl->bsil", derivatives, mixed, symmetric=True)
        return np.asarray(self.data.sandwich(inner[None])[0])

    def slope(self, pulled: FloatArray) -> FloatArray:
        """The derivative of the deviance in each entry of V, given the deviance's own Ω pulled."""
        inner = -pulled
        diagonal(inner)[:] += self.stack.counts[..., None]
        return congruent(self.root.mT, inner)


@dataclass(frozen=True)
class BlockEffects:
    """The G of all the terms on the blocks, in the units of the weighted Z."""

    axes: FloatArray  # (batch, effects, effects)
    variances: FloatArray  # (batch, effects)
    pairs: Pairs

    @classmethod
    def of(cls, problem: Problem, point: Point) -> "BlockEffects":
        terms = point.terms[: len(problem.plan.block_terms)]
        pairs = pairs_of(tuple(term.effects for term in terms))
        parts = [product(z, t.axes) for z, t in zip(problem.scaling.z_axes, terms, strict=False)]
        batch = max(map(len, parts), default=1)
        axes, variances = np.zeros((batch, *[pairs.effects] * 2)), np.zeros((batch, pairs.effects))
        start = 0
        for part, term in zip(parts, terms, strict=True):
            own = slice(start, start := start + term.effects)
            axes[:, own, own], variances[:, own] = part, term.variances
        return cls(axes, variances, pairs)


def whiten(problem: Problem, stack: Stack, point: Point, effects: BlockEffects) -> WhitenedStack:
    shapes = stack.shapes
    covariance, derivatives = problem.structure.covariance(point.residual, shapes)
    if not shapes.present.all():
        diagonal(covariance)[:] += 1 - shapes.present[..., 0]
    z = None
    if shapes.z[:1].any() or shapes.z.any():
        z = product(shapes.z, effects.axes[:, None])
        own = product(z * effects.variances[:, None, None], z.mT, symmetric=True)
        covariance = own + covariance
    if not stack.counts.all():  # A shape that only other replicates have may be singular here.
        covariance = covariance * (is_used := stack.counts[..., None, None] != 0)
        diagonal(covariance)[:] += ~is_used[..., 0]
    root = whitener(covariance)
    middles = stack_like(root, 1 + len(derivatives), root.shape[-1])
    middles[0] = np.eye(root.shape[-1])
    # Only half of a sandwich is worked out, so any asymmetry would not cancel along with W.
    half = congruent(root, derivatives / 2)
    np.add(half, half.mT, out=middles[1:])
    inflation = contract("bsij,bsij->bsj", root, root) * diagonal(covariance)
    conditioning = contract("bs,bs->b", inflation.sum(axis=-1), abs(stack.counts))
    z = None if z is None else product(root, z)
    data = stack.data.whitened(root)
    return WhitenedStack(stack, root, data, middles, z, effects.pairs, conditioning)
