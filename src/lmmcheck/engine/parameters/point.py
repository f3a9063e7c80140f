"""A value of the covariance parameters, and the coordinates in which to move from it.

Each G is kept as its eigenvalues and axes. The coordinates are the residual parameters, then for
each term the lower triangle of G *in its current axes*. V is linear in those, a variance of zero
or a correlation of ±1 is simply an eigenvalue of zero, and a huge variance along one axis does
not drown the derivatives along the others.
"""

from dataclasses import dataclass, replace

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.engine.batch import Batched
from lmmcheck.engine.kernels.linalg import diagonal, product
from lmmcheck.engine.parameters.effect_pairs import entries
from lmmcheck.engine.parameters.residual_structures import ResidualCovariance

# One step leaves at least this share of a residual variance.
LEAST_SHARE = 0.01


@dataclass(frozen=True)
class Spectrum(Batched):
    """G = axes · diag(variances) · axes', with the variances descending."""

    axes: FloatArray  # (batch, q, q)
    variances: FloatArray  # (batch, q)
    is_residual: bool = False  # if so, its variances may approach zero but not reach it

    @property
    def effects(self) -> int:
        return int(self.variances.shape[1])


@dataclass(frozen=True)
class Point(Batched):
    residual: FloatArray  # (batch, structure.size)
    terms: tuple[Spectrum, ...]  # in the order of Plan.terms

    def spans(self) -> list[slice]:
        """The coordinates of each term."""
        spans, start = [], self.residual.shape[1]
        for term in self.terms:
            spans.append(slice(start, start := start + len(entries(term.effects)[0])))
        return spans

    def coordinates(self) -> FloatArray:
        own = [term.variances @ on_diagonal(term.effects) for term in self.terms]
        return np.concatenate([self.residual, *own], axis=1)

    def is_residual(self) -> BoolArray:
        own = [np.full(len(entries(term.effects)[0]), term.is_residual) for term in self.terms]
        return np.concatenate([np.ones(self.residual.shape[1], dtype=bool), *own])

    def is_variance(self, strata: int) -> BoolArray:
        own = [np.equal(*entries(term.effects)) for term in self.terms]
        return np.concatenate([np.arange(self.residual.shape[1]) < strata, *own])


def on_diagonal(effects: int) -> FloatArray:
    return np.eye(effects, len(entries(effects)[0]))


def as_matrix(coordinates: FloatArray, effects: int) -> FloatArray:
    row, column = entries(effects)
    matrix = np.empty((*coordinates.shape[:-1], effects, effects), order="F")
    matrix[..., row, column] = matrix[..., column, row] = coordinates
    return matrix


def move(point: Point, change: FloatArray, structure: ResidualCovariance) -> Point:
    """Add a (batch, k) change, and then take each G to the nearest covariance matrix."""
    terms = []
    for term, span in zip(point.terms, point.spans(), strict=True):
        matrix = as_matrix(change[:, span], term.effects)
        diagonal(matrix)[:] += term.variances
        if term.effects == 1:
            terms.append(replace(term, variances=np.maximum(matrix[:, 0], 0)))
            continue
        values, axes = np.linalg.eigh(matrix)
        # A diagonal entry that was sent to zero must leave an exact zero, whatever the rounding.
        zeros = (diagonal(matrix) <= 0).sum(axis=1, keepdims=True)
        values = np.where(np.arange(term.effects) < zeros, 0, values)
        values = np.maximum(values[:, ::-1], term.is_residual * LEAST_SHARE * term.variances)
        axes = product(term.axes, np.asfortranarray(axes[..., ::-1]))
        terms.append(replace(term, axes=axes, variances=np.asfortranarray(values)))
    return Point(structure.moved(point.residual, change[:, : structure.size]), tuple(terms))


def has_loose_axes(point: Point) -> BoolArray:
    """Whether some G has two or more zero eigenvalues, whose axes are then arbitrary."""
    loose = np.zeros(len(point.residual), dtype=bool)
    for term in point.terms:
        if term.effects > 1:
            loose |= term.variances[:, -2] == 0
    return loose


def align(point: Point, gradient: FloatArray) -> Point:
    """Turn loose axes to the gradient's eigenvectors, so that the way downhill is along one."""
    terms = []
    for term, span in zip(point.terms, point.spans(), strict=True):
        row, column = entries(term.effects)
        slope = as_matrix(gradient[:, span] / np.where(row == column, 1, 2), term.effects)
        axes = term.axes.copy()
        rank = np.count_nonzero(term.variances, axis=1)
        for used in range(term.effects - 1):
            chosen = (rank == used) & np.isfinite(slope).all(axis=(1, 2))
            _, turn = np.linalg.eigh(slope[chosen, used:, used:])
            axes[chosen, :, used:] = axes[chosen, :, used:] @ turn
        terms.append(replace(term, axes=axes))
    return Point(point.residual, tuple(terms))
