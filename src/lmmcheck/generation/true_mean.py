"""The true mean of the response."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.data import Column, Factor, as_factor, format_number_label, relabel_factor
from lmmcheck.errors import InputError, locate_errors
from lmmcheck.generation.config.schema import Truth
from lmmcheck.generation.config.value_types import has_shape, iter_leaves
from lmmcheck.generation.design.scope import DrawScope
from lmmcheck.generation.estimands.recomputation import get_real_part
from lmmcheck.language import CELLS, Call, Name, Node, Number
from lmmcheck.model import Evaluator, ExpressionFunction, as_numbers


@dataclass(frozen=True)
class TrueMean:
    """The mean as a function of the columns, defined at any point of a reference grid."""

    scope: DrawScope
    expression: Node
    cell_levels: Mapping[str, tuple[str, ...]]
    cell_means: tuple[Node, ...]

    @classmethod
    def from_truth(
        cls, truth: Truth, scope: DrawScope, levels: Mapping[str, tuple[float, ...]]
    ) -> "TrueMean":
        cell_levels: dict[str, tuple[str, ...]] = {}
        means: tuple[Node, ...] = ()
        if cells := truth.cells:
            with locate_errors("truth.cells"):
                cell_levels = {name: _get_cell_levels(name, scope, levels) for name in cells.by}
                if not has_shape(cells.means, tuple(map(len, cell_levels.values()))):
                    counts = ", each with ".join(
                        f"{len(cell_levels[name])} for {name}" for name in cell_levels
                    )
                    raise InputError(f"'means' needs one entry for each level. List {counts}.")
                means = tuple(iter_leaves(cells.means))
        return cls(scope, truth.mean or Number(0), cell_levels, means)

    @cached_property
    def row_values(self) -> FloatArray:
        """The mean of each row, as (replicates or 1, rows)."""
        with locate_errors("truth.mean"):
            mean = self.scope.evaluate_numbers(self.expression)
        if self.cell_means:
            with locate_errors("truth.cells"):
                means = [self.scope.evaluate_numbers(node) for node in self.cell_means]
                mean = mean + self._select_cell_means(self.scope.table.columns, means)
        return np.broadcast_to(mean, (len(mean), self.scope.table.row_count))

    @property
    def node(self) -> Node:
        """The mean as one expression, which needs `functions`."""
        if not self.cell_means:
            return self.expression
        columns = tuple((name, Name(name)) for name in self.cell_levels)
        return Call("+", (self.expression, Call(CELLS, self.cell_means, columns)))

    @property
    def functions(self) -> dict[str, ExpressionFunction]:
        return {CELLS: self._evaluate_cells}

    def _evaluate_cells(self, call: Call, value: Evaluator) -> FloatArray:
        columns = {name: get_real_part(value(node)) for name, node in call.keywords}
        return self._select_cell_means(
            columns, [as_numbers(value(node), node) for node in call.arguments]
        )

    def _select_cell_means(
        self, columns: Mapping[str, Column], means: list[FloatArray]
    ) -> FloatArray:
        cell: IntArray = np.zeros((1, 1), dtype=np.intp)
        for name, levels in self.cell_levels.items():
            codes = relabel_factor(as_factor(columns[name]), levels).codes
            if codes.min() < 0:
                raise InputError(
                    f"The table of cells has no mean for this value of {name!r}. Give it one of "
                    f"the values {', '.join(levels)}."
                )
            cell = cell * len(levels) + codes
        mean = means[0]
        for position, value in enumerate(means):
            mean = np.where(cell == position, value, mean)
        return mean


def _get_cell_levels(
    name: str, scope: DrawScope, levels: Mapping[str, tuple[float, ...]]
) -> tuple[str, ...]:
    """Get the levels of the column `name`, in the order in which the design lists them."""
    if name in levels:
        return tuple(map(format_number_label, levels[name]))
    column = scope.table.get_column(name)
    if not isinstance(column, Factor) and len(column) > 1:
        raise InputError(f"{name!r} is drawn, and has no levels. Make it a factor with ifelse().")
    return as_factor(column).levels
