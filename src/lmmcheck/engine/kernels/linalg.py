"""Linear algebra on many small matrices, where one bad matrix must not stop the rest.

Stacks of matrices are (..., batch, count, rows, columns), or (batch, rows, columns).
"""

from functools import cache
from math import prod

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.engine.kernels.contraction import contract
from lmmcheck.engine.kernels.lane_loops import invert_cholesky
from lmmcheck.engine.kernels.layout import LARGEST_IN_LANES, empty, lanes_last, lanes_of

_LARGEST_UNSPLIT = 32


def product(left: FloatArray, right: FloatArray, *, symmetric: bool = False) -> FloatArray:
    """left @ right."""
    return contract(_product(left.ndim, right.ndim), left, right, symmetric=symmetric)


@cache
def _product(left: int, right: int) -> str:
    one, other = "abcde"[7 - left :], "abcde"[7 - right :]
    return f"{one}ij,{other}jk->{max(one, other, key=len)}ik"


def times(matrices: FloatArray, vectors: FloatArray) -> FloatArray:
    """Each replicate's matrix times its vector."""
    return contract("bij,bj->bi", matrices, vectors)


def congruent(outer: FloatArray, middle: FloatArray) -> FloatArray:
    """outer @ middle @ outer', for a symmetric middle."""
    return product(product(outer, middle), outer.mT, symmetric=True)


def pairing(left: FloatArray, right: FloatArray, *, symmetric: bool = False) -> FloatArray:
    """Σ over units of tr(left[i]' right[j]).

    From (i, batch, units, r, c) and (..., j, batch, units, r, c) to (..., batch, i, j).
    """
    outer = "w" * (right.ndim - 5)
    return contract(f"iburc,{outer}jburc->{outer}bij", left, right, symmetric=symmetric)


def mixtures(weights: FloatArray, matrices: FloatArray) -> FloatArray:
    """Σⱼ weights[i, j] matrices[j], from (batch, i, j) and (j, batch, ...) to (i, batch, ...)."""
    rest = "urc"[5 - matrices.ndim :]
    return contract(f"bij,jb{rest}->ib{rest}", weights, matrices)


def bordered(old: FloatArray, mixed: FloatArray, new: FloatArray) -> FloatArray:
    """The symmetric matrices [[old, mixed'], [mixed, new]]."""
    inner, size = old.shape[-1], old.shape[-1] + new.shape[-1]
    whole = empty((*np.broadcast_shapes(old.shape[:-2], new.shape[:-2]), size, size), -3)
    whole[..., :inner, :inner], whole[..., :inner, inner:] = old, mixed.mT
    whole[..., inner:, :inner], whole[..., inner:, inner:] = mixed, new
    return whole


def diagonal(matrices: FloatArray) -> FloatArray:
    """The diagonals, as a view that is writable if the matrices are."""
    view: FloatArray = np.einsum("...ii->...i", matrices)
    return view


def as_correlation(covariances: FloatArray) -> FloatArray:
    variances = diagonal(covariances)
    correlations: FloatArray = covariances / np.sqrt(variances[..., None] * variances[..., None, :])
    return correlations


def whitener(matrices: FloatArray) -> FloatArray:
    """The lower triangular K with K'K = matrix⁻¹, which is the inverse of the Cholesky factor.

    A matrix that is not positive definite gives NaN or infinity on the diagonal.
    """
    size = matrices.shape[-1]
    if size <= _LARGEST_UNSPLIT:
        return _in_lanes(matrices)
    half = size // 2
    root = np.zeros(matrices.shape)
    first = root[..., :half, :half] = whitener(matrices[..., :half, :half])
    below = matrices[..., half:, :half] @ first.mT
    second = root[..., half:, half:] = whitener(matrices[..., half:, half:] - below @ below.mT)
    root[..., half:, :half] = -(second @ below) @ first
    return root


def _in_lanes(matrices: FloatArray) -> FloatArray:
    if matrices.ndim == 2:
        return np.asarray(_in_lanes(matrices[None])[0])
    *stack, size, _ = matrices.shape
    lanes = lanes_of(matrices)
    axis = stack.index(max(stack)) - matrices.ndim if lanes is None else lanes
    root = empty(matrices.shape, axis)
    root[...] = matrices
    others = prod(stack) // max(matrices.shape[axis], 1)
    invert_cholesky(lanes_last(root, axis).reshape(others, size, size, matrices.shape[axis]))
    return root if lanes or size <= LARGEST_IN_LANES else np.ascontiguousarray(root)


def log_determinant(root: FloatArray) -> FloatArray:
    """log |matrix| from its whitener."""
    total: FloatArray = -2 * np.log(diagonal(root)).sum(axis=-1)
    return total
