"""Residual structures: from parameters to a block's covariance and its derivatives.

The parameters are (batch, size), and begin with the variance of each stratum. Matrices are
(batch, shapes, rows, rows), with the parameter in front for derivatives.

An unstructured R is not here. It is the G of one effect for each stratum, with nothing added, so
it is fitted as a random term and the structure has no parameters: see `with_residual_term`.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.engine.batch import Batched
from lmmcheck.engine.kernels.contraction import contract
from lmmcheck.engine.kernels.layout import zeros
from lmmcheck.engine.kernels.linalg import diagonal, pairing
from lmmcheck.engine.parameters.correlations import CorrelationFamily
from lmmcheck.engine.parameters.shapes import Shapes
from lmmcheck.model import ModelMatrices, RandomTerm

# How much of the way to its limit a correlation may go in one step.
CORRELATION_REACH = 0.8


def with_residual_term(model: ModelMatrices) -> ModelMatrices:
    """The model with an unstructured residual, if it has one, as its last random term."""
    residual = model.residual_term
    if not residual.structure.is_unstructured or not (residual.group and residual.strata):
        return model
    levels = residual.strata.levels
    z = np.equal.outer(np.arange(len(levels)), residual.strata.codes).astype(float)
    return replace(
        model, random_terms=(*model.random_terms, RandomTerm(residual.group, levels, z[None]))
    )


class ResidualCovariance(Protocol):
    @property
    def strata(self) -> int: ...

    @property
    def size(self) -> int: ...

    @property
    def is_linear(self) -> bool: ...

    def start(self, variances: FloatArray, correlation: FloatArray) -> FloatArray:
        """Parameters with these (batch, strata) variances and about this (batch,) correlation."""

    def limits(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Lower and upper limits, which the parameters may approach but not reach."""

    def moved(self, parameters: FloatArray, change: FloatArray) -> FloatArray:
        """The parameters after a step, whose path may curve."""

    def covariance(self, parameters: FloatArray, shapes: Shapes) -> tuple[FloatArray, FloatArray]:
        """R and its first derivatives."""

    def curvature(self, parameters: FloatArray, shapes: Shapes, slope: FloatArray) -> FloatArray:
        """Σ over shapes of tr(slope · ∂²R) along those paths, as (batch, size, size)."""

    def correlation(self, parameters: FloatArray) -> FloatArray | None:
        """As `Variances.correlation`."""


def _members(shapes: Shapes, strata: int) -> FloatArray:
    """1 where a row is in a stratum: (strata, batch, shapes, rows, 1)."""
    members: FloatArray = (shapes.stratum == np.arange(strata).reshape(-1, 1, 1, 1, 1)) * (
        shapes.present
    )
    return members


def _each(parameters: FloatArray) -> FloatArray:
    return parameters.T[:, :, None, None, None]


@dataclass(frozen=True)
class DiagonalCovariance(Batched):
    """R is diagonal, with a variance for each stratum."""

    strata: int
    is_linear = True

    @property
    def size(self) -> int:
        return self.strata

    def start(self, variances: FloatArray, correlation: FloatArray) -> FloatArray:
        return variances

    def limits(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        return np.zeros(parameters.shape), np.full(parameters.shape, np.inf)

    def moved(self, parameters: FloatArray, change: FloatArray) -> FloatArray:
        return parameters + change

    def covariance(self, parameters: FloatArray, shapes: Shapes) -> tuple[FloatArray, FloatArray]:
        members = _members(shapes, self.strata)
        basis = zeros((*members.shape[:-1], members.shape[-2]), like=shapes.present)
        diagonal(basis)[:] = members[..., 0]
        return contract("kbsij,bk->bsij", basis, parameters), basis

    def curvature(self, parameters: FloatArray, shapes: Shapes, slope: FloatArray) -> FloatArray:
        return np.zeros((1, self.size, self.size))

    def correlation(self, parameters: FloatArray) -> FloatArray | None:
        return None


@dataclass(frozen=True)
class CorrelatedCovariance(Batched):
    """R[j, k] = s[j] s[k] c[j, k](r), where the last parameters r belong to a family."""

    strata: int
    family: CorrelationFamily
    is_linear = False

    @property
    def size(self) -> int:
        return self.strata + self.family.size

    def start(self, variances: FloatArray, correlation: FloatArray) -> FloatArray:
        r = self.family.start(correlation)
        parameters = np.empty((max(len(variances), len(r)), self.size))
        parameters[:, : self.strata], parameters[:, self.strata :] = variances, r
        return parameters

    def limits(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        lower, upper = np.zeros(parameters.shape), np.full(parameters.shape, np.inf)
        r = slice(self.strata, None)
        lower[:, r], upper[:, r] = self.family.limits(parameters[:, r])
        return lower, upper

    def moved(self, parameters: FloatArray, change: FloatArray) -> FloatArray:
        """The path is straight in the variance and the covariance, and so curved in r.

        Compound symmetry is linear in those, and so is a serial structure as r nears 1.
        """
        strata = self.strata
        moved, r = parameters + change, parameters[:, strata:]
        growth = (moved[:, :strata] / parameters[:, :strata]).mean(axis=1, keepdims=True)
        ends = (r + CORRELATION_REACH * (limit - r) for limit in self.family.limits(r))
        moved[:, strata:] = np.clip(r + change[:, strata:] / growth, *ends)
        return moved

    def _parts(
        self, parameters: FloatArray, shapes: Shapes, order: int
    ) -> tuple[FloatArray, FloatArray]:
        """R with its derivatives in r up to `order`, and ∂ log R / ∂ variance for each stratum."""
        members, variances = _members(shapes, self.strata), _each(parameters[:, : self.strata])
        deviations = (members * np.sqrt(variances)).sum(axis=0)
        matrices = self.family.build_matrices(parameters[:, self.strata :], shapes, order)
        return deviations * deviations.mT * matrices, (members + members.mT) / (2 * variances)

    def covariance(self, parameters: FloatArray, shapes: Shapes) -> tuple[FloatArray, FloatArray]:
        in_r, shares = self._parts(parameters, shapes, order=1)
        return in_r[0], np.concatenate([in_r[0] * shares, in_r[1:]])

    def curvature(self, parameters: FloatArray, shapes: Shapes, slope: FloatArray) -> FloatArray:
        strata, count = self.strata, self.family.size
        in_r, shares = self._parts(parameters, shapes, order=2)
        weighted, variances = in_r * slope, parameters[:, :strata]
        mixed = pairing(shares, weighted[: 1 + count])
        totals = weighted[1:].sum(axis=(2, 3, 4)).T
        result = np.empty((len(mixed), self.size, self.size))
        result[:, :strata, :strata] = pairing(shares, shares * weighted[0])
        diagonal(result)[:, :strata] -= mixed[..., 0] / variances
        bending = totals[:, None, :count] / (strata * variances[..., None])
        result[:, :strata, strata:] = mixed[..., 1:] - bending
        result[:, strata:, :strata] = result[:, :strata, strata:].mT
        result[:, strata:, strata:] = totals[:, count:].reshape(-1, count, count)
        return result

    def correlation(self, parameters: FloatArray) -> FloatArray | None:
        return self.family.to_parameters(parameters[:, self.strata :])
