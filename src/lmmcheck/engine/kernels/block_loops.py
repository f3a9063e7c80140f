"""Compiled loops for the two sums over listed blocks, with the conventions of `segment_loops`."""

from typing import Any

import numpy as np
from numba import types

from lmmcheck.engine.kernels.segment_loops import add_dots
from lmmcheck.jit import compile_kernel, make_input_array_type, make_output_array_type

_RUNS = make_input_array_type(2, number=types.uintp)


@compile_kernel(make_input_array_type(3), types.uintp, types.uintp, make_output_array_type(2))
def _line_up(values: Any, start: int, count: int, plain: Any) -> None:
    """A run of (columns, rows, blocks), with each column's rows end to end."""
    for c in range(len(values)):
        for i in range(np.uintp(values.shape[1])):
            for at in range(count):
                plain[c, i * count + at] = values[c, i, start + at]


@compile_kernel(
    make_input_array_type(4),
    make_input_array_type(5),
    _RUNS,
    make_output_array_type(5),
    make_output_array_type(2),
    make_output_array_type(2),
)
def add_sandwiches(values: Any, middles: Any, runs: Any, out: Any, plain: Any, mixed: Any) -> None:
    """Add Σ W'MW to (batch, k, segments, columns, columns), for each of k symmetric M.

    W is (batch, columns, rows, blocks), and M is (batch, k, rows, rows, blocks). `plain` and
    `mixed` are room for a run of W and of MW.
    """
    columns, rows = values.shape[1], np.uintp(values.shape[2])
    for b in range(len(out)):
        m = b % len(middles)
        for run in range(len(runs)):
            start, count, segment = runs[run, 0], runs[run, 1] - runs[run, 0], runs[run, 2]
            _line_up(values[b % len(values)], start, count, plain)
            for k in range(middles.shape[1]):
                for c in range(columns):
                    for i in range(rows):
                        for pair in range((values.shape[2] + 1) // 2):  # as in `sum_products`
                            j, n = (
                                np.uintp(2 * pair),
                                np.uintp(min(2 * pair + 1, values.shape[2] - 1)),
                            )
                            share = 0.5 if n == j else 1.0
                            for at in range(count):
                                one = middles[m, k, i, j, start + at] * plain[c, j * count + at]
                                two = middles[m, k, i, n, start + at] * plain[c, n * count + at]
                                before = mixed[c, i * count + at] if pair else 0.0
                                mixed[c, i * count + at] = before + share * (one + two)
                add_dots(mixed, plain, np.uintp(0), rows * count, out[b, k, segment], 0)


@compile_kernel(types.intp)
def _share(below_diagonal: int) -> float:
    return 0.5 * (below_diagonal >= 0) + 0.5 * (below_diagonal > 0)


@compile_kernel(
    make_input_array_type(4),
    make_input_array_type(5),
    _RUNS,
    make_output_array_type(5),
    make_output_array_type(2),
    make_output_array_type(1),
)
def add_pulled(values: Any, weights: Any, runs: Any, out: Any, plain: Any, mixed: Any) -> None:
    """Add WLW' to (batch, k, rows, rows, blocks), where L is the lower triangle of each weight
    with half its diagonal. That and its transpose make the product with the whole weight.

    W is as for `add_sandwiches`, and the weights are (batch, k, segments, columns, columns).
    """
    columns, rows = values.shape[1], np.uintp(values.shape[2])
    for b in range(len(out)):
        for run in range(len(runs)):
            start, count, segment = runs[run, 0], runs[run, 1] - runs[run, 0], runs[run, 2]
            _line_up(values[b % len(values)], start, count, plain)
            for k in range(weights.shape[1]):
                for c in range(columns):
                    weight = weights[b % len(weights), k, segment, c]
                    for d in range(0, c + 1, 3):
                        e, f = min(d + 1, c), min(d + 2, c)
                        first = weight[d] * _share(c - d)
                        second = weight[e] * _share(c - d - 1)
                        third = weight[f] * _share(c - d - 2)
                        for at in range(rows * count):
                            term = (
                                first * plain[d, at] + second * plain[e, at] + third * plain[f, at]
                            )
                            mixed[at] = term + (mixed[at] if d else 0.0)
                    for i in range(rows):
                        for j in range(rows):
                            for at in range(count):
                                term = mixed[i * count + at] * plain[c, j * count + at]
                                out[b, k, i, j, start + at] += term
