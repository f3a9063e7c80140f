"""Compiled loops over many small matrices at once, one in each lane of the last axis."""

from typing import Any

import numpy as np
from numba import types

from lmmcheck.array_types import FloatArray
from lmmcheck.jit import TILE_LENGTH, compile_kernel, make_input_array_type, make_output_array_type

_ENTRIES_AT_ONCE = 40
_OFFSETS = make_output_array_type(2, types.intp)
_SETTINGS = types.Tuple([types.intp, types.intp, types.intp, types.boolean])


@compile_kernel(make_input_array_type(2, number=types.intp), _OFFSETS)
def _lay_out(axes: Any, offsets: Any) -> None:
    offsets[0, 0] = offsets[0, 1] = 0
    done = 1
    for axis in range(len(axes)):
        for at in range(done, done * axes[axis, 0]):
            offsets[at, 0] = offsets[at - done, 0] + axes[axis, 1]
            offsets[at, 1] = offsets[at - done, 1] + axes[axis, 2]
        done *= axes[axis, 0]


@compile_kernel(
    make_input_array_type(1),
    make_input_array_type(1),
    make_output_array_type(2),
    _OFFSETS,
    _OFFSETS,
    _SETTINGS,
)
def _add_up(left: Any, right: Any, out: Any, kept: Any, summed: Any, settings: Any) -> None:
    _, count, side, scales = settings
    is_total = out.shape[1] == 1
    for start in range(0, count, TILE_LENGTH):
        lanes = range(np.uintp(start), np.uintp(min(start + TILE_LENGTH, count)))
        # Two terms a pass halve the traffic to `out`. A last one alone is taken twice, by halves.
        for term in range(0, len(summed), 1 if is_total else 2):
            other = term if is_total else min(term + 1, len(summed) - 1)
            share = 0.5 if other == term else 1.0
            row, column = 0, -1
            for entry in range(len(kept)):
                if (column := column + 1) == side:
                    row, column = row + 1 if row + 1 < side else 0, 0
                i, j = kept[entry, 0], kept[entry, 1]
                a, b = np.uintp(i + summed[term, 0]), np.uintp(j + summed[term, 1])
                c, d = np.uintp(i + summed[other, 0]), np.uintp(j + summed[other, 1])
                if column < row:
                    if other == len(summed) - 1:
                        mirror = entry + (column - row) * (side - 1)
                        for at in range(np.uintp(1)) if is_total else lanes:
                            out[entry, at] = out[mirror, at]
                elif is_total:
                    total = out[entry, 0] if term or start else 0.0
                    for at in lanes:
                        total += left[a + at] * right[b + at]
                    out[entry, 0] = total
                elif scales:
                    one, two = share * left[a], share * left[c]
                    for at in lanes:
                        pair = one * right[b + at] + two * right[d + at]
                        out[entry, at] = pair + (out[entry, at] if term else 0.0)
                else:
                    for at in lanes:
                        pair = left[a + at] * right[b + at] + left[c + at] * right[d + at]
                        out[entry, at] = share * pair + (out[entry, at] if term else 0.0)


@compile_kernel(
    make_input_array_type(1),
    make_input_array_type(1),
    make_output_array_type(2),
    make_input_array_type(2, number=types.intp),
    _OFFSETS,
    _SETTINGS,
)
def sum_products(left: Any, right: Any, out: Any, axes: Any, room: Any, settings: Any) -> None:
    """Σ left · right into (entries, lanes), or into (entries, 1) to sum over the lanes too.

    Each operand is given by its first number, from which the others are reached. Each of the `axes`
    is a length and its step in each operand, innermost first: the `outer` ones make the entries,
    and the others are summed. The entries make symmetric matrices of some `side`, so only half
    are worked out. If `left` only `scales`, it is the same in all lanes.
    """
    outer, _, side, _ = settings
    kept, summed = room[: len(out)], room[len(out) :]
    _lay_out(axes[:outer], kept)
    _lay_out(axes[outer:], summed)
    # A few whole matrices at a time, so that each pass over them finds them in the cache.
    at_once = side * side * (1 + _ENTRIES_AT_ONCE // (side * side))
    for first in range(0, len(kept), at_once):
        some = slice(first, first + at_once)
        _add_up(left, right, out[some], kept[some], summed, settings)


@compile_kernel(make_output_array_type(4))
def invert_cholesky(work: FloatArray) -> None:
    """Replace each of the (stack, n, n, lanes) matrices by the inverse of its Cholesky factor."""
    size, lanes = work.shape[2], work.shape[3]
    for s in range(len(work)):
        for start in range(0, lanes, TILE_LENGTH):
            run = range(np.uintp(start), np.uintp(min(start + TILE_LENGTH, lanes)))
            for j in range(size):  # L' goes above the diagonal, and its reciprocal on it
                for at in run:
                    work[s, j, j, at] = 1 / np.sqrt(work[s, j, j, at])
                for i in range(j + 1, size):
                    for at in run:
                        work[s, j, i, at] *= work[s, j, j, at]
                    for k in range(j + 1, i + 1):
                        for at in run:
                            work[s, k, i, at] -= work[s, j, k, at] * work[s, j, i, at]
            for j in range(size - 1, -1, -1):  # KL = I
                for i in range(size - 1, j, -1):
                    for at in run:
                        work[s, i, j, at] = 0
                    for k in range(j + 1, i + 1):
                        for at in run:
                            work[s, i, j, at] -= work[s, i, k, at] * work[s, j, k, at]
                    for at in run:
                        work[s, i, j, at] *= work[s, j, j, at]
                        work[s, j, i, at] = 0
