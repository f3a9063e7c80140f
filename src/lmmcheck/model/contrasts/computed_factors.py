"""Marginal means of one fit over factors that its formula computes from numeric columns.

A column inside factor(), as in `factor(week > 2)`, is averaged over its distinct values, which is
the rule of R's emmeans. Any other computed factor, such as `I(week > 2)`, is averaged over its
levels with equal weights, as if it were a column of the data.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.data import Column, Factor, Table, as_factor, drop_unused_levels
from lmmcheck.errors import InputError
from lmmcheck.language import (
    Call,
    ColumnSettings,
    Contrast,
    MarginalQuantity,
    Name,
    Node,
    format_expression,
    get_children,
    list_predictor_names,
    list_variables,
)
from lmmcheck.model.coding.builder import Coding
from lmmcheck.model.coding.variables import ModelVariables, get_override_name
from lmmcheck.model.contrasts.reference_grid import GridPoints, ReferenceGrid
from lmmcheck.model.expressions.derivatives import ColumnFunction
from lmmcheck.model.expressions.evaluation import as_numbers


def find_computed_factors(coding: Coding) -> dict[Node, set[str]]:
    """Map each factor of the fixed part that reads numeric columns to the names of those."""
    variables = coding.variables
    numeric_names = {
        name for name, column in variables.table.columns.items() if not isinstance(column, Factor)
    }
    return {
        node: names
        for node in list_variables(coding.spec.formula.fixed)
        if isinstance(variables.get_value(node), Factor)
        and (names := numeric_names.intersection(list_predictor_names(node)))
    }


def find_averaged_numbers(coding: Coding) -> set[str]:
    """Find the numeric columns inside factor(), whose distinct values a mean averages over."""
    return {
        name
        for node, names in find_computed_factors(coding).items()
        if isinstance(factor := coding.variables.get_value(node), Factor) and factor.is_r_factor
        for name in names
    }


@dataclass(frozen=True, kw_only=True)
class FitGrid(ReferenceGrid):
    """A grid on the rows of one fit, with a further column for each of its computed factors."""

    variables: ModelVariables
    # The numeric columns of each computed factor, except those in `levels`.
    inputs_by_factor: dict[Node, set[str]]
    _attained_levels: dict[tuple[Node, ColumnSettings], list[str]] = field(default_factory=dict)

    @classmethod
    def from_coding(cls, coding: Coding, averaged_names: Collection[str]) -> "FitGrid":
        """`averaged_names` are the numeric columns to average over their distinct values."""
        variables = coding.variables
        columns: dict[str, Column] = {
            name: drop_unused_levels(column, column.codes[column.codes >= 0])
            if isinstance(column, Factor)
            else column
            for name, column in variables.table.columns.items()
        }
        numbers = {name: as_numbers(columns[name], Name(name)) for name in averaged_names}
        levels = {name: tuple(np.unique(x[~np.isnan(x)]).tolist()) for name, x in numbers.items()}
        inputs = {
            node: names - levels.keys() for node, names in find_computed_factors(coding).items()
        }
        columns |= {get_override_name(node): variables.get_value(node) for node in inputs}
        table = Table(columns, variables.is_used)
        return cls(table, levels, variables=variables, inputs_by_factor=inputs)

    def apply_contrast(
        self,
        contrast: Contrast,
        function: ColumnFunction,
        input_names: Iterable[str],
        expression: Node,
        group_means: Sequence[Call],
    ) -> FloatArray:
        nodes = [node for node in get_children(expression) if self.inputs_by_factor.get(node)]
        if nodes:
            parts = (
                part
                for quantity in contrast.quantities
                for part in self._expand_quantity(quantity, nodes)
            )
            contrast = replace(contrast, quantities=tuple(parts))
            input_names = [*input_names, *map(get_override_name, nodes)]
        return super().apply_contrast(contrast, function, input_names, expression, group_means)

    def _expand_quantity(
        self, quantity: MarginalQuantity, nodes: Sequence[Node]
    ) -> Iterator[MarginalQuantity]:
        axes = [self._find_attained_levels(node, quantity.settings) for node in nodes]
        cells = list(product(*axes))
        for cell in cells:
            settings = (*quantity.settings, *zip(map(get_override_name, nodes), cell, strict=True))
            yield replace(quantity, weight=quantity.weight / len(cells), settings=settings)

    def _find_attained_levels(self, node: Node, settings: ColumnSettings) -> list[str]:
        """Find the levels of `node` on the rows of the fit, after applying `settings`."""
        names = list_predictor_names(node)
        key = node, tuple((name, value) for name, value in settings if name in names)
        if key not in self._attained_levels:
            coordinates = {
                name: np.full((1, 1), float(self.get_coordinate(name, value)))
                for name, value in key[1]
            }
            set_columns = self.build_columns(GridPoints(None, np.ones(1), coordinates))
            factor = as_factor(
                self.variables.evaluate_at(node, {**self.variables.table.columns, **set_columns})
            )
            codes = np.unique(factor.codes[factor.codes >= 0])
            if not len(codes):
                raise InputError(
                    f"{format_expression(node)} is undefined at these settings. Choose values that "
                    "its functions allow."
                )
            self._attained_levels[key] = [factor.levels[code] for code in codes]
        return self._attained_levels[key]
