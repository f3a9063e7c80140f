"""The value of a contrast: for a function of the columns, and for a model's coefficients."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.data import Column, Factor, as_factor, format_number_label, relabel_factor
from lmmcheck.errors import InputError, suggest_name
from lmmcheck.language import (
    AVERAGING_FUNCTIONS,
    Call,
    Contrast,
    Name,
    Node,
    Term,
    find_group_means,
    format_expression,
    get_children,
    get_factor_name,
    is_call,
    is_centering,
    list_names,
    list_predictor_names,
    list_variables,
    replace_nodes,
)
from lmmcheck.model.coding.builder import Coding
from lmmcheck.model.coding.term_columns import CodedTerm
from lmmcheck.model.coding.variables import ModelVariables
from lmmcheck.model.contrasts.reference_grid import ReferenceGrid
from lmmcheck.model.expressions.derivatives import ColumnFunction
from lmmcheck.model.expressions.evaluation import as_numbers


class _MissingLevelError(Exception):
    """The contrast needs a level that none of the model's rows has."""


def apply_contrast(
    contrast: Contrast,
    grid: ReferenceGrid,
    function: ColumnFunction,
    input_names: Iterable[str],
    group_means: Sequence[Call] = (),
    expression: Node | None = None,
) -> FloatArray:
    """Compute the contrast of `function`, as (replicates or 1,).

    `function` receives the grid's columns in `input_names`, each (replicates or 1, points), and its
    value broadcasts to that shape. The column of a slope is complex. `group_means` are the calls
    `average(x, g)` whose values it reads as columns named by their text. `expression` is
    `function` as a tree, if it has one.
    """
    input_names = list(input_names)
    return grid.apply_contrast(
        contrast,
        lambda columns: function(columns)[:, None, :],
        input_names,
        expression or Call("function", tuple(map(Name, input_names))),
        group_means,
    )[:, 0]


def compute_coefficient_weights(
    contrast: Contrast, coding: Coding, grid: ReferenceGrid
) -> FloatArray:
    """Compute c, as (replicates or 1, coefficients), such that the contrast is c′β + offset.

    It is zero if the model cannot express the contrast, or its rows lack a level that is needed.
    """
    _require_levels(contrast, coding, grid)
    coefficient_count = len(coding.fixed.names)
    try:
        blocks = [
            grid.apply_contrast(
                contrast,
                partial(build_term_at, coding.variables, term),
                _list_input_columns(coding, term.term),
                Call("*", term.term),
                find_group_means(term.term),
            )
            for term in coding.fixed.terms
        ]
    except _MissingLevelError:
        return np.zeros((1, coefficient_count))
    vector = np.empty((max(map(len, blocks), default=1), coefficient_count))
    for term, block in zip(coding.fixed.terms, blocks, strict=True):
        vector[:, term.columns] = block
    return vector


def compute_contrast_offset(contrast: Contrast, coding: Coding, grid: ReferenceGrid) -> FloatArray:
    """Compute the contribution of the formula's offsets, as (replicates or 1,)."""
    total = np.zeros(1)
    for node in coding.spec.formula.offsets:
        offset = partial(_evaluate_numbers_at, coding, node)
        total = total + apply_contrast(
            contrast,
            grid,
            offset,
            _list_input_columns(coding, (node,)),
            find_group_means([node]),
            node,
        )
    return total


def list_predictor_columns(coding: Coding) -> tuple[str, ...]:
    """List the columns that the model's mean depends on."""
    formula = coding.spec.formula
    nodes = (*list_variables(formula.fixed), *formula.offsets)
    names = dict.fromkeys(name for node in nodes for name in list_predictor_names(node))
    return tuple(name for name in names if name in coding.variables.table.columns)


def list_numeric_factors(coding: Coding) -> tuple[str, ...]:
    """List the numeric columns that the fixed part reads through factor()."""
    columns = coding.variables.table.columns
    names = filter(None, map(get_factor_name, list_variables(coding.spec.formula.fixed)))
    return tuple(name for name in names if isinstance(columns.get(name), np.ndarray))


def list_term_columns(coding: Coding) -> list[list[str]]:
    """List the columns that each fixed term reads."""
    terms = coding.spec.formula.fixed.terms
    return [[name for node in term for name in list_predictor_names(node)] for term in terms]


def _list_input_columns(coding: Coding, nodes: Term) -> list[str]:
    """The group in `center(x, g)` is on the grid only if it is also a predictor."""
    names = [name for node in nodes for name in list_names(node)]
    if all(isinstance(node, Name) for node in nodes):
        return names
    return [name for name in names if name in list_predictor_columns(coding)]


def _require_levels(contrast: Contrast, coding: Coding, grid: ReferenceGrid) -> None:
    for name in list_numeric_factors(coding):
        for quantity in contrast.quantities:
            if quantity.slope_column == name:
                raise InputError(
                    f"{name!r} enters the model as a factor, so it has no slope. Compare its means."
                )
            setting = dict(quantity.settings).get(name)
            if setting is None and not grid.can_average(name):
                raise InputError(
                    f"{name!r} enters the model as a factor, but has no levels to average over. "
                    "Set it to one of its values."
                )
            if isinstance(setting, float) and setting not in grid.levels.get(name, ()):
                label = format_number_label(setting)
                levels = as_factor(grid.table.get_column(name)).levels
                if label not in levels:
                    raise InputError(
                        f"{name!r} has no level {label}. {suggest_name(label, levels)}"
                    )


def get_recomputed_name(group_mean: Call) -> str:
    """Return the column in which a grid may supply `average(x, g)` under its settings."""
    return f"<{format_expression(group_mean)}>"


def _use_recomputed_means(node: Node, columns: Mapping[str, Column]) -> Node:
    def get_replacement(part: Node) -> Node | None:
        if not is_centering(part) or len(get_children(part)) != 2:
            return None
        mean = find_group_means([part])[0]
        name = get_recomputed_name(mean)
        if name not in columns:
            return None
        if is_call(part, *AVERAGING_FUNCTIONS):
            return Name(name)
        return Call("-", (mean.arguments[0], Name(name)))

    return replace_nodes(node, get_replacement)


def _evaluate_numbers_at(coding: Coding, node: Node, columns: Mapping[str, Column]) -> FloatArray:
    return as_numbers(
        coding.variables.evaluate_at(_use_recomputed_means(node, columns), columns), node
    )


def build_term_at(
    variables: ModelVariables, term: CodedTerm, columns: Mapping[str, Column]
) -> FloatArray:
    values: dict[Node, Column] = {}
    for variable in term.variables:
        value = variables.evaluate_at(_use_recomputed_means(variable.node, columns), columns)
        if isinstance(value, Factor) and variable.levels not in (None, value.levels):
            value = relabel_factor(value, variable.levels or ())
            if (value.codes < 0).any():
                raise _MissingLevelError
        values[variable.node] = value
    return term.build_columns(values.__getitem__)
