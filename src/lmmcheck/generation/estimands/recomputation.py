"""The values of computed columns at the points of a contrast."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from lmmcheck.data import Column, Factor, Table, as_factor, is_missing, relabel_factor
from lmmcheck.errors import InputError
from lmmcheck.generation.design.scope import WITHIN_UNIT_FUNCTIONS, DrawScope
from lmmcheck.generation.design.units import (
    UnitIndex,
    broadcast_column,
    get_column_array,
    take_column_rows,
)
from lmmcheck.generation.estimands.column_graph import (
    Definitions,
    find_ancestors,
    list_inputs,
    require_recomputable,
)
from lmmcheck.language import (
    COMPARISONS,
    Call,
    Node,
    bind_arguments,
    format_expression,
    parse_groups,
)
from lmmcheck.model import (
    BUILTIN_FUNCTIONS,
    Evaluator,
    ExpressionFunction,
    as_numbers,
    evaluate_expression,
)

# Locally constant functions, which are evaluated without the complex step of a slope.
STEP_FUNCTIONS = (*COMPARISONS, "factor", "as.factor", "dummy")


@dataclass(frozen=True)
class Recomputation:
    scope: DrawScope  # on the complete rows, before missingness
    functions: Mapping[str, ExpressionFunction] = field(default_factory=dict)
    fixed_columns: dict[str, Column] = field(default_factory=dict)  # by the text of their call
    _units: dict[Node, UnitIndex] = field(default_factory=dict)

    def with_table(
        self, table: Table, functions: Mapping[str, ExpressionFunction]
    ) -> "Recomputation":
        scope = replace(self.scope, table=table)
        return replace(self, scope=scope, functions={**self.functions, **functions})

    def get_fixed_column(self, call: Call) -> Column:
        """Return the values of a call such as average(x, id) on the rows as they were drawn."""
        if (name := format_expression(call)) not in self.fixed_columns:
            self.fixed_columns[name] = self.scope.evaluate_column(call)
        return self.fixed_columns[name]

    def is_constant_in_unit(self, name: str, call: Call) -> bool:
        """Whether the column `name` is constant in the units of a call such as first(x, id)."""
        column = self.fixed_columns.get(name, self.scope.table.columns.get(name))
        if column is None:
            return False
        units = self._get_units(call)
        return units.is_constant_within(get_column_array(column)[: len(units.codes)])

    def compute_columns(
        self, definitions: Definitions, columns: Mapping[str, Column]
    ) -> dict[str, Column]:
        """Return `columns` and those of `definitions`, computed from them."""
        values = dict(columns)
        for name, node in definitions.items():
            require_recomputable(name, node)
            value = self._evaluate_node(node, definitions, values)
            drawn_column = self.scope.table.columns.get(name)
            if isinstance(drawn_column, Factor):
                factor = replace(
                    drawn_column, codes=relabel_factor(as_factor(value), drawn_column.levels).codes
                )
                if (is_missing(factor) & ~is_missing(value)).any():
                    raise InputError(
                        f"At these settings {name!r} has a level that the design lacks. Choose "
                        "values that the design has."
                    )
                value = factor
            values[name] = value
        return values

    def _evaluate_node(
        self, node: Node, definitions: Definitions, columns: Mapping[str, Column]
    ) -> Column:
        functions: dict[str, ExpressionFunction] = {
            **dict.fromkeys(STEP_FUNCTIONS, _evaluate_step),
            **dict.fromkeys(
                WITHIN_UNIT_FUNCTIONS, partial(self._evaluate_in_unit, definitions, columns)
            ),
            **self.functions,
        }
        return evaluate_expression(node, {**self.scope.parameters, **columns}, functions)

    def _evaluate_in_unit(
        self, definitions: Definitions, columns: Mapping[str, Column], call: Call, _: Evaluator
    ) -> Column:
        """Evaluate a within-unit call, applying only the settings that are constant in units."""
        table, units = self.scope.table, self._get_units(call)
        ancestors = find_ancestors(definitions, list_inputs(call))
        required_definitions = {
            name: node for name, node in definitions.items() if name in ancestors
        }
        settings = {
            name: column
            for name, column in columns.items()
            if name in ancestors
            and name not in required_definitions
            and self.is_constant_in_unit(name, call)
        }
        row_columns = self.compute_columns(
            required_definitions, {**table.columns, **self.fixed_columns, **settings}
        )
        node = bind_arguments(call, "x", "unit")[0]
        column = broadcast_column(
            self._evaluate_node(node, required_definitions, row_columns), table.row_count
        )
        if call.function == "average":
            values = as_numbers(column, node)
            mean = units.average_by_unit(values.real, table.row_mask)
            # A slope in a group mean passes its complex step in a column named by the call.
            if np.iscomplexobj(
                stepped := get_column_array(columns.get(format_expression(call), mean))
            ):
                return np.asarray(mean + 1j * stepped.imag)
            if np.iscomplexobj(values):
                return np.asarray(mean + 1j * units.average_by_unit(values.imag, table.row_mask))
            return mean
        find_rows = units.find_first_rows if call.function == "first" else units.find_previous_rows
        indices = find_rows(table.row_mask)
        # A row without a predecessor uses its own value, so that the average stays defined.
        return take_column_rows(column, np.where(indices < 0, np.arange(table.row_count), indices))

    def _get_units(self, call: Call) -> UnitIndex:
        if (unit := bind_arguments(call, "x", "unit")[1]) not in self._units:
            self._units[unit] = self.scope.evaluate_units(parse_groups(unit)[-1])
        return self._units[unit]


def get_real_part(column: Column) -> Column:
    return column if isinstance(column, Factor) else column.real


def _evaluate_step(call: Call, value: Evaluator) -> Column:
    return BUILTIN_FUNCTIONS[call.function](call, lambda node: get_real_part(value(node)))
