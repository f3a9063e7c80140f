"""Row-wise functions that have R's semantics in a formula, unlike in study and claim files."""

from functools import partial

import numpy as np

from lmmcheck.data import (
    LOGICAL_LEVELS,
    Column,
    Factor,
    build_logical_factor,
    relabel_factor,
    sort_text,
)
from lmmcheck.errors import InputError
from lmmcheck.language import Call, Name, Node, bind_arguments, format_expression, is_logical
from lmmcheck.model.expressions.evaluation import (
    BUILTIN_FUNCTIONS,
    Evaluator,
    ExpressionFunction,
    as_numbers,
)


def _evaluate_ifelse(call: Call, evaluate: Evaluator) -> Column:
    """Text results become levels in alphabetical order, and two logical branches stay logical."""
    test, *branches = bind_arguments(call, "test", "yes", "no")
    values = {node: evaluate(node) for node in (test, *branches)}
    for node in branches:
        if isinstance(column := values[node], Factor) and column.is_r_factor:
            raise InputError(
                f"{format_expression(node)} is a factor, and R's ifelse() returns a factor's "
                "integer codes, not its labels. Write the labels as text, or make the column in "
                "the data."
            )
    result = BUILTIN_FUNCTIONS["ifelse"](call, values.__getitem__)
    if all(_has_logical_type(node, values[node]) for node in branches):
        return build_logical_factor(as_numbers(result, call))
    return (
        relabel_factor(result, sort_text(result.levels)) if isinstance(result, Factor) else result
    )


def _has_logical_type(node: Node, column: Column) -> bool:
    if isinstance(column, Factor):
        return set(column.levels) <= set(LOGICAL_LEVELS)
    return is_logical(node) or (isinstance(node, Name) and node.value in LOGICAL_LEVELS)


def _evaluate_connective(deciding_value: bool, call: Call, evaluate: Evaluator) -> Column:
    """An operand equal to `deciding_value` decides: NA & FALSE is FALSE, NA | TRUE is TRUE."""
    x, y = (as_numbers(evaluate(node), node) for node in call.arguments)
    is_decided = (~np.isnan(x) & ((x != 0) == deciding_value)) | (
        ~np.isnan(y) & ((y != 0) == deciding_value)
    )
    otherwise = np.where(np.isnan(x) | np.isnan(y), np.nan, not deciding_value)
    return np.where(is_decided, float(deciding_value), otherwise)


def _reject_scalar_or(call: Call, _: Evaluator) -> Column:
    raise InputError(
        f"In R, {format_expression(call)} tests only one row. Write | to test each row."
    )


FORMULA_FUNCTIONS: dict[str, ExpressionFunction] = {
    "ifelse": _evaluate_ifelse,
    **dict.fromkeys(["&", "and"], partial(_evaluate_connective, False)),
    **dict.fromkeys(["|", "or"], partial(_evaluate_connective, True)),
    "||": _reject_scalar_or,
}
