"""Evaluating an expression over columns.

Every array is 2-D and broadcasts to (replicates, rows). A missing value stays missing, and a value
outside a function's domain gives NaN or an infinity. The caller validates the result, because such
a value is harmless in the branch of an `ifelse` that is not taken.

Every function also accepts complex numbers, and is analytic wherever it is differentiable, which
the complex-step derivatives in `derivatives` rely on.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from types import MappingProxyType

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.data import (
    CONSTANTS,
    LOGICAL_LEVELS,
    Column,
    Factor,
    as_factor,
    build_logical_factor,
    format_number_label,
    is_missing,
    relabel_factor,
)
from lmmcheck.errors import InputError, suggest_name
from lmmcheck.language import (
    Call,
    Name,
    Node,
    Number,
    Text,
    bind_arguments,
    format_expression,
    get_character_hint,
    get_function_hint,
    is_logical,
)

Evaluator = Callable[[Node], Column]
ExpressionFunction = Callable[[Call, Evaluator], Column]


def evaluate_expression(
    node: Node,
    names: Mapping[str, Column],
    functions: Mapping[str, ExpressionFunction] = MappingProxyType({}),
) -> Column:
    """`functions` extends or overrides the built-in ones. Each receives its call and evaluator."""

    def evaluate_node(part: Node) -> Column:
        match part:
            case Name(name) if name in names:
                return names[name]
            case Name(name) if name in CONSTANTS:
                return np.full((1, 1), CONSTANTS[name])
            case Name(name):
                raise InputError(f"There is no column {name!r}. {_get_name_hint(name, names)}")
            case Number(number):
                return np.full((1, 1), number)
            case Text(text):
                return Factor(np.zeros((1, 1), dtype=np.intp), (text,))
        if function := functions.get(part.function) or BUILTIN_FUNCTIONS.get(part.function):
            return function(part, evaluate_node)
        valid_names = [name for name in {**functions, **BUILTIN_FUNCTIONS} if name[0].isalpha()]
        hint = get_function_hint(part.function, valid_names)
        if not part.function.replace(".", "_").isidentifier():
            raise InputError(
                f"{part.function!r} has no meaning in {format_expression(part)}. {hint}"
            )
        raise InputError(f"There is no function {part.function}(). {hint}")

    with np.errstate(all="ignore"):
        return evaluate_node(node)


def _get_name_hint(name: str, names: Mapping[str, Column]) -> str:
    if name in ("True", "False", "true", "false"):
        return f"Write {name.upper()}."
    if any(isinstance(column, Factor) and name in column.levels for column in names.values()):
        return f"For the level, write it in quotes: {name!r}."
    if name in ("T", "F"):
        return f"For the logical constant, write {'TRUE' if name == 'T' else 'FALSE'}."
    return get_character_hint(name) or suggest_name(name, names)


def as_numbers(column: Column, node: Node) -> FloatArray:
    """Convert `column`, the value of `node`, to numbers. FALSE and TRUE count as 0 and 1."""
    if not isinstance(column, Factor):
        return column
    if set(column.levels) <= set(LOGICAL_LEVELS):
        codes = relabel_factor(column, LOGICAL_LEVELS).codes
        return np.where(codes < 0, np.nan, codes)
    if isinstance(node, Text):
        raise InputError(
            f"{format_expression(node)} is text, where a number is needed. Drop the quotes."
        )
    raise InputError(
        f"{format_expression(node)} is a factor, where a number is needed. Use a numeric column, "
        f"or compare it with a level, as in ({format_expression(node)} == {column.levels[-1]!r})."
    )


def _wrap_numeric_function(
    operation: Callable[..., FloatArray], *parameters: str, required_count: int | None = None
) -> ExpressionFunction:
    def evaluate_call(call: Call, evaluate: Evaluator) -> Column:
        arguments = bind_arguments(call, *parameters, required_count=required_count)
        return operation(*(as_numbers(evaluate(argument), argument) for argument in arguments))

    return evaluate_call


def _wrap_predicate(predicate: Callable[..., object]) -> ExpressionFunction:
    """Build a function whose value is 0 or 1, or missing if an argument is missing."""

    def apply_predicate(*operands: FloatArray) -> FloatArray:
        is_undefined = reduce(np.logical_or, map(np.isnan, operands))
        return np.where(is_undefined, np.nan, np.asarray(predicate(*operands)))

    return _wrap_numeric_function(apply_predicate, "x", "y", required_count=1)


def _evaluate_equality(call: Call, evaluate: Evaluator) -> Column:
    (left, left_node), (right, right_node) = ((evaluate(node), node) for node in call.arguments)
    if not isinstance(left, Factor) or isinstance(left_node, Text):
        (left, left_node), (right, right_node) = (right, right_node), (left, left_node)
    if isinstance(left, Factor) and (
        other := _convert_comparand(left, left_node, right, right_node)
    ):
        is_equal = left.codes == relabel_factor(other, left.levels).codes
        is_undefined = (left.codes < 0) | (other.codes < 0)
    else:
        x, y = as_numbers(left, left_node), as_numbers(right, right_node)
        is_equal, is_undefined = x == y, np.isnan(x) | np.isnan(y)
    return np.where(is_undefined, np.nan, is_equal == (call.function == "=="))


def _convert_comparand(
    factor: Factor, node: Node, other: Column, other_node: Node
) -> Factor | None:
    """Convert `other` to labels for comparison with `factor`, or return None to use numbers."""
    match other_node:
        case Call("-", (Number(magnitude),)):
            other_node = Number(-magnitude)
    if isinstance(other_node, Number) and not set(factor.levels) <= set(LOGICAL_LEVELS):
        other = Factor(np.zeros((1, 1), dtype=np.intp), (format_number_label(other_node.value),))
    if not isinstance(other, Factor):
        return None
    is_literal = isinstance(other_node, Text | Number) and not isinstance(node, Text)
    if is_literal and (label := other.levels[0]) not in factor.levels:
        raise InputError(
            f"{format_expression(node)} has no level {label!r}. "
            f"{suggest_name(label, factor.levels)}"
        )
    return other


def _evaluate_ifelse(call: Call, evaluate: Evaluator) -> Column:
    test_node, yes_node, no_node = bind_arguments(call, "test", "yes", "no")
    test, yes, no = (
        as_numbers(evaluate(test_node), test_node),
        evaluate(yes_node),
        evaluate(no_node),
    )
    if isinstance(yes, Factor) and isinstance(no, Factor):
        levels = tuple(dict.fromkeys((*yes.levels, *no.levels)))
        codes = np.where(
            test != 0, relabel_factor(yes, levels).codes, relabel_factor(no, levels).codes
        )
        return Factor(np.where(np.isnan(test), -1, codes), levels)
    selected = np.where(test != 0, as_numbers(yes, yes_node), as_numbers(no, no_node))
    return np.where(np.isnan(test), np.nan, selected)


def _evaluate_factor(call: Call, evaluate: Evaluator) -> Column:
    (node,) = bind_arguments(call, "x")
    column = evaluate(node)
    factor = (
        build_logical_factor(as_numbers(column, node)) if is_logical(node) else as_factor(column)
    )
    # R's factor() makes a new factor, without stored contrasts. as.factor() keeps them.
    contrasts = factor.contrasts if call.function == "as.factor" else None
    return replace(factor, contrasts=contrasts, is_r_factor=True)


def _evaluate_dummy(call: Call, evaluate: Evaluator) -> Column:
    """lme4's indicator of one level."""
    return evaluate(Call("==", tuple(bind_arguments(call, "f", "levelsToKeep"))))


def _evaluate_is_na(call: Call, evaluate: Evaluator) -> Column:
    return is_missing(evaluate(*bind_arguments(call, "x"))).astype(np.float64)


def _evaluate_identity(call: Call, evaluate: Evaluator) -> Column:
    return evaluate(*bind_arguments(call, "x"))


def _wrap_extremum(extremum: Callable[[FloatArray, FloatArray], FloatArray]) -> ExpressionFunction:
    def evaluate_call(call: Call, evaluate: Evaluator) -> Column:
        if len(call.arguments) < 2 or call.keywords:
            raise InputError(
                f"{format_expression(call)} has the wrong arguments. It compares two or more "
                f"values in each row: write {call.function}(x, y)."
            )
        return reduce(extremum, (as_numbers(evaluate(node), node) for node in call.arguments))

    return evaluate_call


def _round_half_even(x: FloatArray, digits: FloatArray | float = 0.0) -> FloatArray:
    """As in R 4: the nearer, as doubles, of the two candidates, and the even one if they tie.

    So 0.15, which is stored as slightly less, rounds to 0.1.
    """
    x, digits = x.real, np.floor(np.asarray(digits).real + 0.5)
    if not np.any(digits):
        return np.asarray(np.rint(x + digits))
    magnitude, unit = np.abs(x), 10.0**digits
    count = np.floor(magnitude * unit)
    lower, upper = count / unit, np.ceil(magnitude * unit) / unit
    excess = (magnitude - lower) - (upper - magnitude)
    rounded = np.where((excess < 0) | ((excess == 0) & (count % 2 == 0)), lower, upper)
    # A double has 15 significant digits, so rounding to more changes nothing.
    is_exact = digits + (np.frexp(x)[1] - 0.5) * math.log10(2) > 15
    return np.where(is_exact, x, np.copysign(rounded, x))


def _compute_log(x: FloatArray, base: FloatArray | None = None) -> FloatArray:
    """Exact at the powers of base 10 and of base 2, as in R, where floor() may follow."""
    if base is None:
        return np.asarray(np.log(x))
    general = np.log(x) / np.log(base)
    if np.iscomplexobj(base):  # A slope in the base.
        return np.asarray(general)
    return np.where(base == 10, np.log10(x), np.where(base == 2, np.log2(x), general))


def _compute_remainder(x: FloatArray, y: FloatArray) -> FloatArray:
    """x − y⌊x/y⌋, without the rounding error of the product."""
    remainder = np.mod(x.real, y.real)
    if np.iscomplexobj(x) or np.iscomplexobj(y):
        return np.asarray(remainder + 1j * (x.imag - y.imag * (x.real // y.real)))
    return np.asarray(remainder)


_ORDERINGS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
_CONNECTIVES = {
    **dict.fromkeys(["&", "and"], np.logical_and),
    **dict.fromkeys(["|", "||", "or"], np.logical_or),
    **dict.fromkeys(["!", "not"], np.logical_not),
}
_UNARY_FUNCTIONS: dict[str, Callable[[FloatArray], FloatArray]] = {
    "abs": lambda x: np.where(x < 0, -x, x),
    "sqrt": np.sqrt,
    "exp": np.exp,
    "expm1": np.expm1,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "logit": lambda x: np.log(x / (1 - x)),
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "sign": lambda x: np.sign(x.real),
    "floor": lambda x: np.floor(x.real),
    "ceiling": lambda x: np.ceil(x.real),
    "trunc": lambda x: np.trunc(x.real),
}
_BINARY_FUNCTIONS: dict[str, Callable[[FloatArray, FloatArray], FloatArray]] = {
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%/%": lambda x, y: x.real // y.real,
    "%%": _compute_remainder,
}
BUILTIN_FUNCTIONS: dict[str, ExpressionFunction] = {
    "log": _wrap_numeric_function(_compute_log, "x", "base", required_count=1),
    "ifelse": _evaluate_ifelse,
    "dummy": _evaluate_dummy,
    "is.na": _evaluate_is_na,
    **dict.fromkeys(["factor", "as.factor"], _evaluate_factor),
    **dict.fromkeys(["I", "("], _evaluate_identity),
    **{
        name: _wrap_numeric_function(operation, "x") for name, operation in _UNARY_FUNCTIONS.items()
    },
    **{
        name: _wrap_numeric_function(operation, "x", "y")
        for name, operation in _BINARY_FUNCTIONS.items()
    },
    **{
        name: _wrap_predicate(predicate)
        for name, predicate in {**_ORDERINGS, **_CONNECTIVES}.items()
    },
    **dict.fromkeys(["==", "!="], _evaluate_equality),
    **dict.fromkeys(["min", "pmin"], _wrap_extremum(np.minimum)),
    **dict.fromkeys(["max", "pmax"], _wrap_extremum(np.maximum)),
    "+": _wrap_numeric_function(
        lambda x, y=None: x if y is None else x + y, "x", "y", required_count=1
    ),
    "-": _wrap_numeric_function(
        lambda x, y=None: -x if y is None else x - y, "x", "y", required_count=1
    ),
    "round": _wrap_numeric_function(_round_half_even, "x", "digits", required_count=1),
}
