"""Marginal means in a study, which the true values and the estimates share.

A contrast sets some columns. Those computed from them are recomputed, `levels` columns are averaged
with equal weights, and all others are averaged over the rows (standardization).
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.data import Column, Factor, is_missing
from lmmcheck.generation.design.scope import WITHIN_UNIT_FUNCTIONS, DrawScope
from lmmcheck.generation.design.units import (
    UnitIndex,
    broadcast_column,
    gather_rows,
    get_column_array,
)
from lmmcheck.generation.estimands.column_graph import (
    ColumnGraph,
    Definitions,
    find_ancestors,
    list_inputs,
)
from lmmcheck.generation.estimands.recomputation import Recomputation
from lmmcheck.language import (
    AVERAGING_FUNCTIONS,
    CENTERING_FUNCTIONS,
    Call,
    Contrast,
    MarginalQuantity,
    Name,
    Node,
    bind_arguments,
    compute_degree,
    format_expression,
    get_children,
    list_names,
    replace_nodes,
    walk_tree,
)
from lmmcheck.model import (
    ColumnFunction,
    Coordinate,
    ExpressionFunction,
    GridPoints,
    ReferenceGrid,
    get_recomputed_name,
)

AVERAGE_OVER_ROWS = "rows"


@dataclass(frozen=True, kw_only=True)
class StudyGrid(ReferenceGrid):
    graph: ColumnGraph
    recomputation: Recomputation
    average_over: str | None = None
    definitions: Definitions = field(default_factory=dict)

    @classmethod
    def from_scope(cls, scope: DrawScope, graph: ColumnGraph) -> "StudyGrid":
        return cls(scope.table, scope.levels, graph=graph, recomputation=Recomputation(scope))

    def with_contrast(self, contrast: Contrast, average_over: str | None) -> "StudyGrid":
        definitions = self.graph.select_definitions(contrast.names)
        return replace(self, definitions=definitions, average_over=average_over)

    def with_definition(
        self, name: str, node: Node, column: Column, functions: Mapping[str, ExpressionFunction]
    ) -> "StudyGrid":
        """Add a computed column, whose values on the rows are `column`."""
        table = replace(self.table, columns={**self.table.columns, name: column})
        recomputation = self.recomputation.with_table(table, functions)
        definitions = {**self.definitions, name: node}
        return replace(self, table=table, recomputation=recomputation, definitions=definitions)

    def can_average(self, name: str) -> bool:
        return True

    def apply_contrast(
        self,
        contrast: Contrast,
        function: ColumnFunction,
        input_names: Iterable[str],
        expression: Node,
        group_means: Sequence[Call],
    ) -> FloatArray:
        input_names = list(input_names)
        by_fixed_names: dict[frozenset[str], list[MarginalQuantity]] = defaultdict(list)
        for quantity in contrast.quantities:
            names = replace(contrast, quantities=(quantity,)).names
            by_fixed_names[frozenset(self.definitions.keys() & names)].append(quantity)
        total = np.zeros((1, 1))
        for fixed_names, quantities in by_fixed_names.items():
            grid, means = self._restrict_definitions(
                input_names, fixed_names, contrast, group_means
            )
            inputs = [name for node in grid.definitions.values() for name in list_inputs(node)]
            roots = [name for name in (*input_names, *inputs) if name not in grid.definitions]
            parts = (part for q in quantities for part in grid._replace_binary_slope(q, expression))
            total = total + ReferenceGrid.apply_contrast(
                grid,
                replace(contrast, quantities=tuple(parts)),
                partial(grid._call_with_computed_columns, function),
                roots,
                expression,
                means,
            )
        return total

    def sum_points(
        self, points: GridPoints, function: ColumnFunction, expression: Node
    ) -> FloatArray:
        row_names = [name for name, values in points.coordinates.items() if np.isnan(values).any()]
        if self._equals_value_at_means(points, row_names, expression):
            return super().sum_points(points, function, expression)
        groups = [bind_arguments(call, "x", "group")[1] for call in _find_group_calls(expression)]
        group_names = [name for group in groups for name in list_names(group)]
        row_columns, is_used = self._get_row_columns([*row_names, *group_names])
        weights = self._compute_row_weights(is_used)[:, None, :]
        total = np.zeros((1, 1))
        for index, point_weight in enumerate(points.weights):
            coordinates = {
                name: values[:, index, None]
                for name, values in points.coordinates.items()
                if not np.isnan(values[0, index])
            }
            values = function(
                row_columns | self.build_columns(replace(points, coordinates=coordinates))
            )
            # A group whose rows are all missing has no mean in the fitted model.
            used_weights = np.where(np.isnan(values), 0.0, weights) if groups else weights
            products = np.where(used_weights > 0, values * used_weights, 0.0)
            total = total + point_weight * products.sum(axis=-1) / used_weights.sum(axis=-1)
        return total

    def compute_degree(
        self, expression: Node, names: Collection[str], other_rows_degree: float = 0
    ) -> float:
        """Bound the degree in `names`. A value taken from other rows has `other_rows_degree`."""
        degrees: dict[str, float] = dict.fromkeys(names, 1)

        def get_degree(call: Call) -> float | None:
            if not other_rows_degree or not _reads_other_rows(call):
                return None
            return max(
                compute_degree(get_children(call)[0], degrees, get_degree), other_rows_degree
            )

        for name, node in self.definitions.items():
            degrees.setdefault(name, compute_degree(node, degrees, get_degree))
        return compute_degree(expression, degrees, get_degree)

    def get_axis(self, name: str) -> tuple[Coordinate, ...]:
        is_drawn = name in self.graph.expressions or name in self.graph.unit_names
        if self.average_over or is_drawn or name in self.recomputation.fixed_columns:
            return (None,)
        return super().get_axis(name)

    def _restrict_definitions(
        self,
        input_names: Sequence[str],
        fixed_names: Collection[str],
        contrast: Contrast,
        formula_means: Sequence[Call],
    ) -> tuple["StudyGrid", list[Call]]:
        """Keep the definitions that `input_names` need; fix values from other rows as columns.

        Setting a column changes other rows of a unit only if the column is constant in the unit.
        Also returns the group-mean calls, which a slope may differentiate.
        """
        unset = {name: node for name, node in self.definitions.items() if name not in fixed_names}
        fixed_calls: list[Call] = []

        def is_changed(call: Call) -> bool:
            inputs = find_ancestors(unset, list_inputs(call)) & self.table.columns.keys()
            return any(
                (name in contrast.names or self.get_axis(name) != (None,))
                and self.recomputation.is_constant_in_unit(name, call)
                for name in inputs - unset.keys()
            )

        changed_means = {get_recomputed_name(c): c for c in formula_means if is_changed(c)}
        unset |= changed_means
        input_names = [*input_names, *changed_means]
        ancestors = find_ancestors(unset, input_names)

        def replace_fixed_call(node: Node) -> Node | None:
            if (
                not isinstance(node, Call)
                or node.function not in WITHIN_UNIT_FUNCTIONS
                or is_changed(node)
            ):
                return None
            fixed_calls.append(node)
            return Name(format_expression(node))

        definitions = {
            name: replace_nodes(unset[name], replace_fixed_call)
            for name in unset
            if name in ancestors
        }
        if not any(q.variable and q.variable.group for q in contrast.quantities):
            # A column of fixed values only keeps its drawn values, which reflect missingness.
            for name in self.graph.expressions.keys() & definitions.keys():
                if definitions[name] != unset[name] and self.table.columns.keys().isdisjoint(
                    list_names(definitions[name])
                ):
                    del definitions[name]
        ancestors = find_ancestors(definitions, input_names)
        columns = {
            format_expression(call): self.recomputation.get_fixed_column(call)
            for call in fixed_calls
        }
        grid = replace(
            self,
            table=replace(self.table, columns={**self.table.columns, **columns}),
            definitions={name: node for name, node in definitions.items() if name in ancestors},
        )
        parts = (part for node in grid.definitions.values() for part in walk_tree(node))
        calls = [*fixed_calls, *(part for part in parts if isinstance(part, Call))]
        means = [*formula_means, *(call for call in calls if call.function == "average")]
        return grid, list(dict.fromkeys(means))

    def _call_with_computed_columns(
        self, function: ColumnFunction, columns: Mapping[str, Column]
    ) -> FloatArray:
        return function(self.recomputation.compute_columns(self.definitions, columns))

    def _replace_binary_slope(
        self, quantity: MarginalQuantity, expression: Node
    ) -> Iterator[MarginalQuantity]:
        """In a column with two values, a slope is the difference quotient between them.

        That is the derivative of a linear function, and gives `arm == 1` the slope of `arm`.
        """
        variable = quantity.variable
        if (
            variable
            and variable.node == Name(variable.column)
            and not variable.group
            and variable.column not in dict(quantity.settings)
            and self.compute_degree(expression, [variable.column]) > 1
            and (values := self.find_binary_values(variable.column))
        ):
            for sign, value in zip((-1, 1), values, strict=True):
                weight = sign * quantity.weight / (values[1] - values[0])
                yield MarginalQuantity(weight, None, (*quantity.settings, (variable.column, value)))
        else:
            yield quantity

    def find_binary_values(self, name: str) -> tuple[float, float] | None:
        if isinstance(column := self.table.get_column(name), Factor):
            return None
        column, row_mask = np.broadcast_arrays(column, self.table.row_mask)
        values = np.array(self.levels.get(name) or column[row_mask & ~np.isnan(column)])
        if np.isin(values, (0, 1)).all():
            return 0.0, 1.0
        low, high = float(values.min()), float(values.max())
        return (low, high) if low < high and np.isin(values, (low, high)).all() else None

    def _equals_value_at_means(
        self, points: GridPoints, row_names: Sequence[str], expression: Node
    ) -> bool:
        """Whether the function, or its derivative, is linear in what is averaged over the rows."""
        if self.average_over or any(isinstance(self.table.columns[n], Factor) for n in row_names):
            return False
        calls = (part for node in self.definitions.values() for part in walk_tree(node))
        if any(isinstance(call, Call) and call.function in WITHIN_UNIT_FUNCTIONS for call in calls):
            return False
        max_degree = 1
        if (variable := points.variable) and np.isnan(points.coordinates[variable.column]).all():
            max_degree = 2 if isinstance(variable.node, Name) else 0
        return self.compute_degree(expression, row_names, other_rows_degree=1) <= max_degree

    def _get_row_columns(self, names: Iterable[str]) -> tuple[dict[str, Column], BoolArray]:
        """Get the columns and the mask of usable rows. Other rows repeat a usable one."""
        table = self.table
        columns = {
            name: broadcast_column(table.get_column(name), table.row_count) for name in names
        }
        is_used = table.row_mask
        for column in columns.values():
            if (missing := is_missing(column)).any():
                is_used = is_used & ~missing
        if not is_used.all():
            indices = np.where(is_used, np.arange(table.row_count), is_used.argmax(axis=1)[:, None])
            for name, column in columns.items():
                values = gather_rows(get_column_array(column), indices)
                columns[name] = (
                    replace(column, codes=values) if isinstance(column, Factor) else values
                )
        return columns, is_used

    def _compute_row_weights(self, is_used: BoolArray) -> FloatArray:
        if self.average_over in (None, AVERAGE_OVER_ROWS):
            return is_used.astype(np.float64)
        units = self._averaging_units
        return np.asarray(
            is_used / units.broadcast_to_rows(np.maximum(units.sum_by_unit(is_used), 1))
        )

    @cached_property
    def _averaging_units(self) -> UnitIndex:
        return UnitIndex.from_table(self.table, [str(self.average_over)])


def _reads_other_rows(call: Call) -> bool:
    return (
        call.function in (*CENTERING_FUNCTIONS, *AVERAGING_FUNCTIONS, *WITHIN_UNIT_FUNCTIONS)
        and len(get_children(call)) == 2
    )


def _find_group_calls(expression: Node) -> list[Call]:
    return [
        node for node in walk_tree(expression) if isinstance(node, Call) and _reads_other_rows(node)
    ]
