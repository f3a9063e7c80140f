"""Evaluating a study's expressions, including random draws and within-unit functions."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.data import Column, Factor, Table, order_visits
from lmmcheck.errors import InputError
from lmmcheck.generation.design.units import (
    UnitIndex,
    broadcast_column,
    get_column_array,
    take_column_rows,
)
from lmmcheck.generation.draws.distributions import DRAW_FAMILIES
from lmmcheck.generation.draws.sobol import SobolGenerator, compute_quantiles
from lmmcheck.language import (
    Call,
    Name,
    Node,
    bind_arguments,
    calls_any,
    format_expression,
    get_children,
    get_factor_name,
    list_names,
    parse_groups,
)
from lmmcheck.model import (
    Evaluator,
    ExpressionFunction,
    as_numbers,
    evaluate_expression,
    format_group_name,
)
from lmmcheck.size_limits import MAX_TRUE_MAGNITUDE

WITHIN_UNIT_FUNCTIONS: tuple[str, ...] = ("average", "first", "previous")


@dataclass(frozen=True)
class RecordedDraw:
    call: Call
    values: FloatArray
    standard_values: FloatArray | None  # u of the family's `standard`, if `call` reads a column


@dataclass(frozen=True)
class DrawScope:
    parameters: Mapping[str, Column]  # each (replicates or 1, 1)
    table: Table
    generator: np.random.Generator
    draw_units: UnitIndex | None = None  # one draw per unit; if None, one per row
    levels: Mapping[str, tuple[float, ...]] = field(default_factory=dict)  # of numeric columns
    recorded_draws: list[RecordedDraw] | None = None  # if not None, each draw is appended

    @property
    def variables(self) -> dict[str, Column]:
        return {**self.parameters, **self.table.columns}

    def with_draw_units(self, names: Sequence[str]) -> "DrawScope":
        """Draw once per combination of the columns `names`; once per replicate if it is empty."""
        return replace(self, draw_units=UnitIndex.from_table(self.table, names))

    def evaluate_node(self, node: Node) -> Column:
        functions: dict[str, ExpressionFunction] = {
            **dict.fromkeys(DRAW_FAMILIES, self._evaluate_draw),
            **dict.fromkeys(WITHIN_UNIT_FUNCTIONS, self._evaluate_within_unit),
        }
        return evaluate_expression(node, self.variables, functions)

    def evaluate_column(self, node: Node) -> Column:
        """Evaluate `node` for every row. It must be constant within `draw_units`."""
        column = self.evaluate_node(node)
        if self.draw_units:
            self._require_constant(node, self.draw_units, get_column_array(column))
        return broadcast_column(column, self.table.row_count)

    def evaluate_numbers(self, node: Node) -> FloatArray:
        """Evaluate `node` to finite numbers. Invalid values in masked rows are replaced."""
        values = as_numbers(self.evaluate_node(node), node)
        if values.min() >= -MAX_TRUE_MAGNITUDE and values.max() <= MAX_TRUE_MAGNITUDE:
            return values
        is_valid = np.abs(values) <= MAX_TRUE_MAGNITUDE
        self.require_valid(
            is_valid, node, values, f"Its magnitude must be at most {MAX_TRUE_MAGNITUDE:g}."
        )
        return np.where(is_valid, values, values.flat[is_valid.argmax()])

    def evaluate_per_unit(self, node: Node) -> FloatArray:
        """Evaluate `node` as (replicates or 1, units or 1), or per row without `draw_units`."""
        values = self.evaluate_numbers(node)
        if self.draw_units is None:
            return values
        self._require_constant(node, self.draw_units, values)
        return self.draw_units.take_unit_values(values)

    def evaluate_scalar(self, node: Node) -> FloatArray:
        """Evaluate `node` once per replicate, as (replicates or 1, 1)."""
        return self.with_draw_units(()).evaluate_per_unit(node)

    def evaluate_times(self, node: Node) -> FloatArray:
        """Evaluate `node` as times. Consecutive levels of a factor are one step apart."""
        column = self.evaluate_node(node)
        if isinstance(column, Factor):
            times = order_visits(
                column, get_factor_name(node) or format_expression(node)
            ).codes.astype(float)
        else:
            times = self.evaluate_numbers(node)
        return np.broadcast_to(times, (len(times), self.table.row_count))

    def evaluate_units(self, group: Sequence[Node]) -> UnitIndex:
        columns = [
            broadcast_column(self.evaluate_node(node), self.table.row_count) for node in group
        ]
        return UnitIndex.from_columns(format_group_name(tuple(group)), columns)

    def require_valid(self, is_valid: BoolArray, node: Node, values: FloatArray, hint: str) -> None:
        """Raise `InputError` with the first of `values` that is invalid in an unmasked row."""
        if is_valid.all() or not (is_invalid := ~is_valid & self.table.row_mask).any():
            return
        value = np.broadcast_to(values, is_invalid.shape)[is_invalid][0]
        value_text = "missing or undefined" if np.isnan(value) else f"{value:.15g}"
        text = format_expression(node)
        raise InputError(f"{'The value' if text == value_text else text} is {value_text}. {hint}")

    def are_shared(self, nodes: Iterable[Node]) -> bool:
        """Whether `nodes` are equal in all replicates. `table` must have at least two."""
        names = self.variables
        return len(self.table.row_mask) == 1 and not any(
            calls_any(node, DRAW_FAMILIES)
            or any(
                len(get_column_array(names[name])) > 1 for name in list_names(node) if name in names
            )
            for node in nodes
        )

    def _require_constant(self, node: Node, units: UnitIndex, values: NDArray[Any]) -> None:
        columns = self.table.columns
        input_arrays = {
            name: get_column_array(columns[name])
            for name in _list_row_inputs(node)
            if name in columns
        }
        if calls_any(node, WITHIN_UNIT_FUNCTIONS):  # These can vary even if their inputs do not.
            input_arrays[format_expression(node)] = values
        for name, array in input_arrays.items():
            if not units.is_constant_within(array):
                raise InputError(
                    f"{name!r} varies within each {units.name}, but one value is needed for each. "
                    "Use only parameters and columns that are constant there."
                )

    def _evaluate_draw(self, call: Call, _: Evaluator) -> FloatArray:
        family = DRAW_FAMILIES[call.function]
        arguments = family.evaluate_arguments(call, self.evaluate_per_unit)
        draw_count = self.draw_units.count if self.draw_units else self.table.row_count
        shape = (max([self.table.replicate_count, *map(len, arguments)]), draw_count)

        generator = self.generator
        probabilities = None
        if isinstance(generator, SobolGenerator):
            probabilities = generator.draw_probabilities(shape)

        def draw_values(name: str, generator: np.random.Generator, *arguments: Any) -> FloatArray:
            if probabilities is None:
                draws = np.asarray(
                    DRAW_FAMILIES[name].sample(generator, shape, *arguments), np.float64
                )
            else:
                draws = compute_quantiles(name, probabilities, *arguments)
            return (
                self.draw_units.broadcast_to_rows(draws)
                if self.draw_units and draw_count > 1
                else draws
            )

        if self.recorded_draws is None:
            return draw_values(call.function, generator, *arguments)
        standard_values = None
        if family.standard and self.table.columns.keys() & list_names(call):
            base = family.standard[0]
            standard_values = draw_values(
                base, deepcopy(generator), *np.array(DRAW_FAMILIES[base].defaults)
            )
        values = draw_values(call.function, generator, *arguments)
        self.recorded_draws.append(RecordedDraw(call, values, standard_values))
        return values

    def _evaluate_within_unit(self, call: Call, _: Evaluator) -> Column:
        node, unit = bind_arguments(call, "x", "unit")
        units, row_mask = self.evaluate_units(parse_groups(unit)[-1]), self.table.row_mask
        column = replace(self, draw_units=None).evaluate_node(node)
        if call.function == "average":
            return units.average_by_unit(as_numbers(column, node), row_mask)
        find_rows = units.find_first_rows if call.function == "first" else units.find_previous_rows
        return take_column_rows(column, find_rows(row_mask))


def _list_row_inputs(node: Node) -> list[str]:
    """List the names that `node` reads from the current row."""
    if isinstance(node, Call) and node.function in WITHIN_UNIT_FUNCTIONS:
        return []
    if isinstance(node, Name):
        return [node.value]
    return [name for child in get_children(node) for name in _list_row_inputs(child)]
