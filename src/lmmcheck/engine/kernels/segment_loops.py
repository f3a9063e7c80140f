"""Compiled loops over segments of the last axis, a replicate at a time.

An array with a batch of one is shared by all replicates. `bounds` delimits whole segments. `runs`
is (runs, 3): the start, the end and the segment of pieces that are short enough for the cache.
"""

from typing import Any

import numpy as np
from numba import types

from lmmcheck.jit import compile_kernel, make_input_array_type, make_output_array_type

# One pass of Gram-Schmidt is accurate unless it removes nearly all of the column.
_REPEAT_BELOW = 0.05

GROUPS = 3
_BOUNDS = make_input_array_type(1, number=types.uintp)


@compile_kernel(
    make_input_array_type(2),
    make_input_array_type(2),
    types.uintp,
    types.uintp,
    make_output_array_type(2),
    types.intp,
)
def add_dots(left: Any, right: Any, start: int, end: int, out: Any, first: int) -> None:
    """Add a product that is known to be symmetric, apart from its `first` rows' own square."""
    for i in range(first, len(left)):
        for j in range(i + 1):
            total = out[i, j]
            for at in range(start, end):
                total += left[i, at] * right[j, at]
            out[i, j] = out[j, i] = total


@compile_kernel(
    make_input_array_type(2), _BOUNDS, make_output_array_type(1), make_output_array_type(2)
)
def _take_out(vectors: Any, bounds: Any, column: Any, loadings: Any) -> None:
    for j in range(len(vectors)):
        for s in range(len(bounds) - 1):
            total = 0.0
            for at in range(bounds[s], bounds[s + 1]):
                total += vectors[j, at] * column[at]
            loadings[j, s] += total
            for at in range(bounds[s], bounds[s + 1]):
                column[at] -= total * vectors[j, at]


@compile_kernel(
    types.UniTuple(make_input_array_type(3), GROUPS),
    make_input_array_type(2, number=types.uintp),
    make_input_array_type(3),
    _BOUNDS,
    make_input_array_type(3, number=types.uintp),
    types.UniTuple(make_output_array_type(4), GROUPS),
    make_output_array_type(3),
    make_output_array_type(4),
)
def add_cross_products(
    groups: Any,
    order: Any,
    vectors: Any,
    bounds: Any,
    runs: Any,
    loadings: Any,
    rest: Any,
    out: Any,
) -> None:
    """Put the groups' columns in `order`, if there is one, take out the vectors, and add the
    products of the `rest` over each replicate's runs.

    A group whose loadings are shared is done once, and so are the products of such leading groups.
    """
    for b in range(len(out)):
        own, first, at_column = rest[b % len(rest)], 0, 0
        for g in range(GROUPS):
            columns, places = groups[g][b % len(groups[g])], order[b % len(order)]
            is_new = b < len(loadings[g])
            first += len(columns) * (first == at_column and not is_new)
            for c in range(len(columns) * is_new):
                column = own[at_column + c]
                for at in range(np.uintp(len(places))):
                    column[at] = columns[c, places[at]]
                for at in range(np.uintp(len(places)), np.uintp(len(column))):
                    column[at] = columns[c, at]
                _take_out(vectors[b % len(vectors)], bounds, column, loadings[g][b, c])
            at_column += len(columns)
        for run in range(runs.shape[1]):
            piece = runs[b % len(runs), run]
            start, end, segment = piece[0], piece[1], piece[2]
            for i in range(first):
                for j in range(first):
                    out[b, segment, i, j] = out[0, segment, i, j]
            add_dots(own, own, start, end, out[b, segment], first)


@compile_kernel(make_input_array_type(1), _BOUNDS, make_output_array_type(1))
def _measure(column: Any, bounds: Any, lengths: Any) -> None:
    for s in range(len(lengths)):
        total = 0.0
        for at in range(bounds[s], bounds[s + 1]):
            total += column[at] * column[at]
        lengths[s] = np.sqrt(total)


@compile_kernel(
    make_input_array_type(3),
    make_input_array_type(2),
    _BOUNDS,
    types.float64,
    types.float64,
    make_output_array_type(3),
    make_output_array_type(4),
    make_output_array_type(4),
    make_output_array_type(3),
)
def gram_schmidt(
    columns: Any,
    roots: Any,
    bounds: Any,
    tolerance: float,
    precision: float,
    vectors: Any,
    loadings: Any,
    recipes: Any,
    lengths: Any,
) -> None:
    """Fill the fields of a `Basis`, whose `loadings` and `recipes` start as zeros.

    `tolerance` and `precision` are the two constants of the rule in `model.rank`.
    """
    for b in range(len(lengths)):
        own, root = vectors[b % len(vectors)], roots[b % len(roots)]
        for j in range(columns.shape[1]):
            vector, left, column = own[j], loadings[b, j, j], columns[b % len(columns), j]
            along = weight = squares = 0.0
            for at in range(bounds[-1]):
                vector[at] = value = column[at] * root[at]
                along += value * root[at]
                weight += root[at] * root[at]
                squares += value * value
            least = precision * np.sqrt(max(squares - along * along / weight, 0.0))
            _measure(vector, bounds, lengths[b, j])
            for _ in range(2 if j else 0):
                _take_out(own[:j], bounds, vector, loadings[b, j])
                _measure(vector, bounds, left)
                is_accurate = True
                for s in range(len(left)):
                    is_accurate &= left[s] >= _REPEAT_BELOW * lengths[b, j, s]
                if is_accurate:
                    break
            for s in range(len(left)):
                length, cancelled = left[s] if j else lengths[b, j, s], lengths[b, j, s]
                for i in range(j):
                    for k in range(i, j):
                        recipes[b, j, i, s] -= recipes[b, k, i, s] * loadings[b, j, k, s]
                    cancelled += abs(recipes[b, j, i, s]) * lengths[b, i, s]
                is_kept = length > tolerance * cancelled and not length <= least
                left[s] = length * is_kept
                recipes[b, j, j, s] = reciprocal = 1 / length if is_kept else 1.0
                for i in range(j):
                    recipes[b, j, i, s] *= reciprocal
                for at in range(bounds[s], bounds[s + 1]):
                    vector[at] *= reciprocal * is_kept
