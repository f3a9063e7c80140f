"""R's column reductions in a formula: mean(), sd(), min(), max() and scale().

R evaluates them before it drops incomplete rows, so they count every row of the data.
"""

from collections.abc import Container
from functools import reduce

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.errors import InputError
from lmmcheck.language import (
    Call,
    Name,
    Node,
    bind_arguments,
    format_expression,
    get_children,
    is_logical,
    is_summary,
    walk_tree,
)
from lmmcheck.model.expressions.evaluation import Evaluator, as_numbers

_TRUE, _FALSE = Name("TRUE"), Name("FALSE")


class ColumnSummaries:
    """Constants of each replicate, (replicates or 1, 1), over the rows in `row_mask`.

    `evaluate_on_data` gives the value of a node on all those rows.
    """

    def __init__(self, evaluate_on_data: Evaluator, row_mask: BoolArray) -> None:
        self._evaluate_on_data, self._row_mask = evaluate_on_data, row_mask
        self._summaries: dict[Call, FloatArray] = {}
        self._scalings: dict[Call, tuple[Node, FloatArray, FloatArray]] = {}

    def evaluate_summary(self, call: Call, _: Evaluator) -> FloatArray:
        if call not in self._summaries:
            self._summaries[call] = self._compute_summary(call)
        return self._summaries[call]

    def evaluate_scale(self, call: Call, evaluate: Evaluator) -> FloatArray:
        if call not in self._scalings:
            self._scalings[call] = self._compute_scaling(call)
        node, origin, unit = self._scalings[call]
        return (as_numbers(evaluate(node), node) - origin) / unit

    def _compute_summary(self, call: Call) -> FloatArray:
        keywords = dict(call.keywords)
        removes_missing = keywords.pop("na.rm", _FALSE) == _TRUE
        nodes = list(call.arguments)
        if call.function in ("mean", "sd"):
            nodes = bind_arguments(
                Call(call.function, call.arguments, tuple(keywords.items())), "x"
            )
        elif keywords or not nodes:
            raise InputError(
                f"{format_expression(call)} has the wrong arguments. Write {call.function}(x)."
            )
        columns = [self._get_values(node) for node in nodes]
        for node, (_, is_valid) in zip(nodes, columns, strict=True):
            if not removes_missing and (self._row_mask & ~is_valid).any():
                raise InputError(
                    f"{format_expression(node)} has missing values, so in R "
                    f"{format_expression(call)} is NA in every row. Add na.rm = TRUE."
                )
        if call.function in ("min", "max"):
            extremum, initial = (
                (np.minimum, np.inf) if call.function == "min" else (np.maximum, -np.inf)
            )
            extrema = (
                extremum.reduce(np.where(is_valid, x, initial), axis=1, keepdims=True)
                for x, is_valid in columns
            )
            return np.asarray(reduce(extremum, extrema))
        x, is_valid = columns[0]
        mean = self._compute_mean(nodes[0], x, is_valid)
        return mean if call.function == "mean" else _compute_rms(x - mean, is_valid)

    def _compute_scaling(self, call: Call) -> tuple[Node, FloatArray, FloatArray]:
        """Return the argument of scale(), the origin to subtract and the unit to divide by."""
        node, center, scale = _bind_scale(call)
        x, is_valid = self._get_values(node)
        origin, unit = np.zeros((1, 1)), np.ones((1, 1))
        if isinstance(center_option := self._get_option(center), np.ndarray):
            origin = center_option
        elif center_option:
            origin = self._compute_mean(node, x, is_valid)
        if isinstance(scale_option := self._get_option(scale), np.ndarray):
            unit = scale_option
        elif scale_option:
            unit = _compute_rms(x - origin, is_valid)
            # The mean of equal numbers can differ from them by rounding.
            is_constant = unit <= 4 * np.finfo(float).eps * np.abs(origin)
            if is_constant.all():
                raise InputError(
                    f"{format_expression(node)} is constant, so it cannot be scaled. Remove it."
                )
            unit = np.where(is_constant, np.inf, unit)
        return node, origin, unit

    def _get_option(self, node: Node) -> bool | FloatArray:
        """Evaluate `center` or `scale` of scale(): a flag to compute it, or its value."""
        values = as_numbers(self._evaluate_on_data(node), node)
        if values.shape[1] > 1:
            raise InputError(
                f"scale() needs TRUE, FALSE or one number where {format_expression(node)} has a "
                "value for each row. Write the arithmetic in I()."
            )
        while isinstance(node, Call) and node.function == "(":
            node = node.arguments[0]
        return bool(values.all()) if node in (_TRUE, _FALSE) or is_logical(node) else values

    def _get_values(self, node: Node) -> tuple[FloatArray, BoolArray]:
        x = as_numbers(self._evaluate_on_data(node), node)
        is_missing = np.isnan(x)
        return x, self._row_mask & ~is_missing if is_missing.any() else self._row_mask

    def _compute_mean(self, node: Node, x: FloatArray, is_valid: BoolArray) -> FloatArray:
        summands = np.where(is_valid, x, 0)
        if (is_infinite := np.isinf(summands)).any():
            raise InputError(
                f"{format_expression(node)} is infinite in row "
                f"{np.argwhere(is_infinite)[0, 1] + 1}, so it has no mean. Correct the value, or "
                "leave it missing to drop the row."
            )
        row_count = np.maximum(is_valid.sum(axis=1, keepdims=True), 1)
        return np.asarray(summands.sum(axis=1, keepdims=True) / row_count)


def _compute_rms(x: FloatArray, is_valid: BoolArray) -> FloatArray:
    """√(Σx² / (n − 1)), which is the SD of a centred column."""
    divisor = np.maximum(is_valid.sum(axis=1, keepdims=True) - 1, 1)
    return np.asarray(np.sqrt(np.where(is_valid, x * x, 0).sum(axis=1, keepdims=True) / divisor))


def _bind_scale(call: Call) -> list[Node]:
    defaults = [("center", _TRUE), ("scale", _TRUE)][max(len(call.arguments) - 1, 0) :]
    keywords = tuple((dict(defaults) | dict(call.keywords)).items())
    return bind_arguments(Call("scale", call.arguments, keywords), "x", "center", "scale")


def require_value_per_row(variable: Node, columns: Container[str]) -> None:
    """Raise InputError where R would get one number for `variable`, or for an ifelse() in it."""
    hint = "To compare within each row, write pmin() or pmax()."
    calls = [node for node in walk_tree(variable) if isinstance(node, Call)]
    if not any(call.function in ("min", "max") for call in calls):
        hint = "Combine it with a column, as in I(x - mean(x))."
    if calls and _is_scalar(variable, columns):
        raise InputError(f"In R, {format_expression(variable)} is one number for all rows. {hint}")
    for call in (call for call in calls if call.function == "ifelse"):
        test = bind_arguments(call, "test", "yes", "no")[0]
        if _is_scalar(test, columns) and not _is_scalar(call, columns):
            raise InputError(
                f"In R, {format_expression(call)} uses only the first row, because "
                f"{format_expression(test)} is one value for all rows. {hint}"
            )


def _is_scalar(node: Node, columns: Container[str]) -> bool:
    if is_summary(node):
        return True
    if isinstance(node, Name):
        return node.value not in columns
    return all(_is_scalar(child, columns) for child in get_children(node))
