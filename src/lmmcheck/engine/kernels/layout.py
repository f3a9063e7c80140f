"""How stacks of small matrices lie in memory. Only speed depends on it.

A call to BLAS for each small matrix costs far more than its arithmetic. So one long axis, the
*lanes*, is put innermost, and one entry of all the matrices is worked out at a time. The lanes are
the replicates, or else the blocks.
"""

from functools import cache

import numpy as np

from lmmcheck.array_types import FloatArray

FEWEST_LANES = 16
# Matrices with more rows or columns than this are laid out for BLAS.
LARGEST_IN_LANES = 12


def lanes_of(matrices: FloatArray) -> int | None:
    """The axis of a stack of matrices that is in the lanes, counted from the end."""
    for axis in range(-3, -matrices.ndim - 1, -1):
        if matrices.strides[axis] == matrices.itemsize and matrices.shape[axis] > 1:
            return axis
    return None


def innermost(array: FloatArray, axis: int) -> FloatArray:
    """The array with this axis contiguous in memory, copied only if it has to be."""
    if array.strides[axis] == array.itemsize or array.shape[axis] == 1:
        return array
    there, back = _to_the_end(array.ndim, axis % array.ndim)
    return np.ascontiguousarray(array.transpose(there)).transpose(back)


def lanes_last(array: FloatArray, axis: int) -> FloatArray:
    """A view with this axis moved to the end."""
    return array.transpose(_to_the_end(array.ndim, axis % array.ndim)[0])


def empty(shape: tuple[int, ...], lanes: int | None) -> FloatArray:
    """A new array with the axis `lanes`, if there is one, innermost."""
    if lanes is None:
        return np.empty(shape)
    there, back = _to_the_end(len(shape), lanes % len(shape))
    return np.empty([shape[axis] for axis in there]).transpose(back)


@cache
def _to_the_end(dimensions: int, axis: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    there = (*range(axis), *range(axis + 1, dimensions), axis)
    return there, tuple(map(there.index, range(dimensions)))


def pack(matrices: FloatArray) -> FloatArray:
    """The same (..., batch, count, rows, columns) array, with the lanes that suit its shape."""
    if max(matrices.shape[-2:]) <= LARGEST_IN_LANES:
        for axis in (-4, -3):
            if matrices.shape[axis] >= FEWEST_LANES:
                return innermost(matrices, axis)
    return np.ascontiguousarray(matrices)


def zeros(shape: tuple[int, ...], like: FloatArray) -> FloatArray:
    """With the lanes of another array, whose axes are matched from the last."""
    array = empty(shape, lanes_of(like))
    array.fill(0)
    return array


def stack_like(matrices: FloatArray, count: int, columns: int) -> FloatArray:
    """Room for `count` arrays like this (batch, ...) one, of which a replicate's lie together."""
    lanes = lanes_of(matrices)
    shape = (len(matrices), count, *matrices.shape[1:-1], columns)
    return empty(shape, 0 if lanes == -matrices.ndim else lanes).swapaxes(0, 1)
