"""Derivatives of a function of the columns, in a column or in a variable computed from one.

They are complex-step derivatives, f′(x) = Im f(x + ih) / h (Squire and Trapp 1998). Nothing is
subtracted, so h can be tiny and the result is exact to rounding, whatever the origin of x.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.data import Column, Table, as_factor, cross_factors
from lmmcheck.errors import InputError, locate_errors
from lmmcheck.language import (
    Call,
    Name,
    Node,
    SlopeVariable,
    bind_arguments,
    format_expression,
    list_names,
    parse_groups,
)
from lmmcheck.model.expressions.evaluation import as_numbers, evaluate_expression
from lmmcheck.model.rank import is_constant_within

ColumnFunction = Callable[[Mapping[str, Column]], FloatArray]

# Two steps, of different size and sign, disagree at a kink, a pole or the boundary of the domain.
_STEPS = (2.0**-200, -(2.0**-300))


def select_moving_means(
    variable: SlopeVariable, group_means: Iterable[Call], table: Table
) -> list[Call]:
    """Select the calls `average(u, h)` that change when a group of `variable` is shifted.

    In those, u reads `variable.column` and h is nested in `variable.group`.
    """
    if variable.group is None:
        return []
    outer_codes = _get_group_codes(variable.group, table)
    arguments = {call: bind_arguments(call, "x", "group") for call in group_means}
    return [
        call
        for call, (node, group) in arguments.items()
        if variable.column in list_names(node)
        and is_constant_within(outer_codes, _get_group_codes(group, table))
    ]


def compute_slope(
    function: ColumnFunction,
    columns: Mapping[str, Column],
    variable: SlopeVariable,
    moving_means: Sequence[Call],
) -> FloatArray:
    """Compute the derivative of `function` in `variable`, at the points in `columns`.

    The step of each of `moving_means` is the imaginary part of the column named by its text.
    """
    right, left = (
        function(_shift_columns(columns, variable, moving_means, step)).imag / step
        for step in _STEPS
    )
    # Where the derivative is zero, the result is of the order of a step or its root.
    if (np.abs(right - left) > 1e-10 * np.abs(right) + 1e-25).any():
        raise InputError(
            f"The mean has no slope in {variable.column!r} here: it has a kink or is undefined. "
            f"Set {variable.column} to a value where the mean is smooth."
        )
    return np.asarray(left)


def _shift_columns(
    columns: Mapping[str, Column],
    variable: SlopeVariable,
    moving_means: Sequence[Call],
    step: float,
) -> dict[str, Column]:
    name = variable.column
    origin = as_numbers(columns[name], Name(name))
    shifted: dict[str, Any] = {**columns, name: origin + 1j * step}
    if not isinstance(variable.node, Name):  # The chain rule: the step is in units of `node`.
        derivative = _compute_step(variable.node, shifted) / step
        if not (np.isfinite(derivative) & (derivative != 0)).all():
            raise InputError(
                f"The derivative of {format_expression(variable.node)} in {name!r} is zero or "
                "undefined here, so there is no slope in it. Compare means instead."
            )
        shifted[name] = origin + 1j * step / derivative
    for call in moving_means:
        mean_name, argument = format_expression(call), bind_arguments(call, "x", "group")[0]
        mean = as_numbers(columns.get(mean_name, np.zeros((1, 1))), call)
        shifted[mean_name] = mean + 1j * _compute_step(argument, shifted)
    return shifted


def _compute_step(node: Node, shifted: Mapping[str, Column]) -> FloatArray:
    with locate_errors(
        f"A slope in {format_expression(node)} needs it to be arithmetic on one row's columns"
    ):
        return np.asarray(as_numbers(evaluate_expression(node, shifted), node).imag)


def _get_group_codes(group: Node, table: Table) -> IntArray:
    """Return the codes in the first replicate. A missing group counts as one more group."""
    columns = table.extract_dataset(0).columns
    cells = cross_factors(
        [as_factor(evaluate_expression(node, columns)) for node in parse_groups(group)[-1]]
    )
    return np.asarray(cells.codes[0] + 1)
