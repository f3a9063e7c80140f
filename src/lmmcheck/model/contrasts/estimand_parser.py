"""Parsing estimands. Weights and settings are constant expressions, which are evaluated here."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from lmmcheck.data import CONSTANTS
from lmmcheck.errors import InputError, require_distinct, suggest_name
from lmmcheck.language import (
    ALL_ROWS,
    CENTERING_FUNCTIONS,
    Call,
    ColumnSettings,
    Contrast,
    Estimand,
    MarginalQuantity,
    Name,
    Node,
    SlopeVariable,
    Text,
    VarianceEstimand,
    bind_arguments,
    calls_any,
    format_expression,
    format_term,
    list_names,
    parse_expression,
    parse_groups,
)
from lmmcheck.model.expressions.evaluation import as_numbers, evaluate_expression
from lmmcheck.size_limits import MAX_JOINT_CONTRAST_COUNT, check_size_limit

_QUANTITY_FUNCTIONS = ("mean", "slope")
_RESIDUAL = Name("residual")

_Keywords = Sequence[tuple[str, Node]]


def parse_estimand(source: str | Sequence[str]) -> Estimand:
    """Parse one contrast, variance or ICC, or a sequence of contrasts to test jointly."""
    if isinstance(source, str):
        if variance := _parse_variance(source):
            return Estimand((source,), variance=variance)
        return Estimand((source,), (parse_contrast(source),))
    check_size_limit(len(source), MAX_JOINT_CONTRAST_COUNT, "lines in this test", "Use fewer.")
    if any(map(_parse_variance, source)):
        raise InputError("A joint test is of means and slopes. Give a variance on its own.")
    return Estimand(tuple(source), tuple(map(parse_contrast, source)), is_joint=True)


@lru_cache(maxsize=1024)
def parse_contrast(text: str) -> Contrast:
    return Contrast(text, tuple(_parse_combination(parse_expression(text))))


def _parse_variance(text: str) -> VarianceEstimand | None:
    """Return None if `text` calls neither variance() nor icc()."""
    node = parse_expression(text)
    match node:
        case Call("variance", (argument,), keywords) if argument == _RESIDUAL:
            return VarianceEstimand((), row_condition=_build_row_condition(keywords))
        case Call("variance", (group,), ()):
            return VarianceEstimand((parse_groups(group)[-1],))
        case Call("variance", (group, Text(effect) | Name(effect)), ()) if group != _RESIDUAL:
            return VarianceEstimand((parse_groups(group)[-1],), effect)
        case Call("icc", groups, keywords) if groups and _RESIDUAL not in groups:
            terms = tuple(parse_groups(group)[-1] for group in groups)
            require_distinct(map(format_term, terms))
            condition = _build_row_condition(keywords)
            return VarianceEstimand(terms, is_icc=True, row_condition=condition)
    if calls_any(node, {"variance", "icc", "var", "sd", "ICC"}):
        raise InputError(
            f"{format_expression(node)} is not one variance or ICC. Write variance(id), "
            "variance(id, 't'), variance(residual), variance(residual, arm='a') or "
            "icc(school, class), on its own."
        )
    return None


def _build_row_condition(keywords: _Keywords) -> Node:
    condition: Node = ALL_ROWS
    for column, value in keywords:
        condition = Call("&", (condition, Call("==", (Name(column), value))))
    return condition


def _parse_combination(node: Node) -> list[MarginalQuantity]:
    match node:
        case Call("mean", (), keywords):
            return [MarginalQuantity(1.0, None, _parse_settings(keywords))]
        case Call("slope", (argument,), keywords):
            variable = _parse_slope_variable(argument)
            return [MarginalQuantity(1.0, variable, _parse_settings(keywords))]
        case Call("mean"):
            raise InputError(
                f"{format_expression(node)} has to name its settings, as in mean(arm='a')."
            )
        case Call("slope"):
            raise InputError(
                f"{format_expression(node)} has to start with one column: slope(t, arm='a')."
            )
        case Call("(", (inner,)):
            return _parse_combination(inner)
        case Call("+" | "-" as sign, (*left, right)):
            preceding = _parse_combination(left[0]) if left else []
            return preceding + _scale_combination(-1.0 if sign == "-" else 1.0, right)
        case Call("*", (left, right)) if _is_constant(left):
            return _scale_combination(_evaluate_constant(left), right)
        case Call("*", (left, right)) if _is_constant(right):
            return _scale_combination(_evaluate_constant(right), left)
        case Call("/", (left, right)) if _is_constant(right) and _evaluate_constant(right):
            return _scale_combination(1 / _evaluate_constant(right), left)
        case Call(function) if function.isidentifier() and not calls_any(node, _QUANTITY_FUNCTIONS):
            hint = suggest_name(function, _QUANTITY_FUNCTIONS)
            raise InputError(f"{function}() is not a contrast. {hint}")
    raise InputError(
        f"{format_expression(node)} is not a linear combination of means and slopes. Write "
        "something like mean(arm='b') - mean(arm='a'), or slope(t)."
    )


def _parse_slope_variable(node: Node) -> SlopeVariable:
    group = None
    if isinstance(node, Call) and node.function == "average":
        node, group = bind_arguments(node, "x", "group")
    elif isinstance(node, Call) and node.function in CENTERING_FUNCTIONS:
        node = bind_arguments(node, "x", "group", required_count=1)[0]
    if calls_any(node, {"scale"}):
        raise InputError(
            f"A slope in {format_expression(node)} is not supported. Write the slope in the column "
            "itself, and multiply it by the column's SD, as in 2.5 * slope(x)."
        )
    if isinstance(node, Name | Text):
        return SlopeVariable(node.value, Name(node.value), group)
    columns = [name for name in list_names(node) if name not in CONSTANTS]
    if len(columns) != 1:
        raise InputError(
            f"{format_expression(node)} reads {len(columns)} columns, and a slope has to start "
            "with one column or a function of one: slope(t, arm='a'), slope(log(t))."
        )
    return SlopeVariable(columns[0], node, group)


def _is_constant(node: Node) -> bool:
    return set(list_names(node)) <= set(CONSTANTS) and not calls_any(node, _QUANTITY_FUNCTIONS)


def _scale_combination(factor: float, node: Node) -> list[MarginalQuantity]:
    return [replace(part, weight=factor * part.weight) for part in _parse_combination(node)]


def _evaluate_constant(node: Node) -> float:
    value = float(as_numbers(evaluate_expression(node, {}), node)[0, 0])
    if not math.isfinite(value):
        raise InputError(
            f"{format_expression(node)} is infinite or undefined. Give a finite number."
        )
    return value


def _parse_settings(keywords: _Keywords) -> ColumnSettings:
    return tuple((column, _parse_setting(column, node)) for column, node in keywords)


def _parse_setting(column: str, node: Node) -> str | float:
    match node:
        case Text(label) | Name("TRUE" | "FALSE" as label):
            return label
    if not _is_constant(node):
        raise InputError(
            f"{column} can be set only to a number or to a level in quotes. "
            f"Write {column}={format_expression(node)!r} if that is a level."
        )
    return _evaluate_constant(node)
