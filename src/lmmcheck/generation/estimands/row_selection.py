"""The rows that a method fits: those that match its `where`, or their means by `average`."""

from dataclasses import dataclass, replace

import numpy as np

from lmmcheck.array_types import BoolArray
from lmmcheck.data import Column, Factor, Table, is_missing
from lmmcheck.errors import InputError, locate_errors
from lmmcheck.generation.config.analyses import MethodEntry
from lmmcheck.generation.design.scope import DrawScope
from lmmcheck.generation.design.units import UnitIndex, get_column_array
from lmmcheck.model import as_numbers


@dataclass(frozen=True)
class RowSelection:
    table: Table
    is_used: BoolArray  # the input rows that contribute to `table`
    units: UnitIndex | None  # set if the rows of `table` are unit means


def select_method_rows(method_entry: MethodEntry, scope: DrawScope) -> RowSelection:
    table = scope.table
    if method_entry.where is not None:
        with locate_errors("where"):
            matches = as_numbers(scope.evaluate_node(method_entry.where), method_entry.where)
            if not ((matches == 0) | (matches == 1) | np.isnan(matches)).all():
                raise InputError(
                    "The value is a number and not a test. Write a condition such as 'week == 4'."
                )
            table = replace(table, row_mask=table.row_mask & (matches == 1))
            if not table.row_mask.any():
                raise InputError("No row matches. Change the condition.")
    if not method_entry.average:
        return RowSelection(table, table.row_mask, None)
    with locate_errors("average"):
        units, is_used = UnitIndex.from_table(table, method_entry.average), table.row_mask
        required_names = {*method_entry.spec.names, method_entry.cluster}
        required_columns = {
            name: column for name, column in table.columns.items() if name in required_names
        }
        for column in required_columns.values():
            if (missing := is_missing(column)).any():
                is_used = is_used & ~missing
        columns = {
            name: _compute_unit_means(name, column, units, is_used)
            for name, column in required_columns.items()
        }
    return RowSelection(
        Table(columns, units.sum_by_unit(is_used) > 0, table.replicate_count), is_used, units
    )


def _compute_unit_means(name: str, column: Column, units: UnitIndex, is_used: BoolArray) -> Column:
    """Average by unit. A column that is constant within units stays exact and shared."""
    values = get_column_array(column)
    if units.is_constant_within(values):
        means = units.take_unit_values(values)
    else:
        means = units.sum_by_unit(np.where(is_used, values, 0)) / np.maximum(
            units.sum_by_unit(is_used), 1
        )
    if not isinstance(column, Factor):
        return means
    if (is_used & (units.broadcast_to_rows(means) != values)).any():
        raise InputError(
            f"The factor {name!r} varies within each {units.name}, so it has no mean there. Add "
            "it to 'average', or take it out of the model."
        )
    return replace(column, codes=means.astype(np.intp))
