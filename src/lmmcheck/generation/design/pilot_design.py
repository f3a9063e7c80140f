"""A design read from a data file, resized to a scenario's unit counts."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.data import Factor, ReadOptions, Table, as_factor, format_key_path, read_as_labels
from lmmcheck.errors import InputError, locate_errors
from lmmcheck.generation.design.layout import (
    Design,
    build_unit_labels,
    check_design_size,
    evaluate_unit_counts,
)
from lmmcheck.generation.design.scope import DrawScope
from lmmcheck.generation.design.units import UnitIndex, get_column_array
from lmmcheck.language import Node, format_expression
from lmmcheck.model import is_constant_within


@dataclass(frozen=True)
class FileDesign:
    table: Table
    levels: Mapping[str, tuple[float, ...]]  # of numeric columns
    units: Mapping[str, Node]  # the target unit count, by column
    units_within: Mapping[tuple[str, str], Node]  # the target count, by (outer, inner) column
    groups: tuple[str, ...]  # the columns that group the rows
    # (columns, rows), from all columns of the file, so that resizing is independent of the methods.
    sort_keys: FloatArray
    source_digest: str  # of the file and of [pilot]; independent of which columns `table` has

    def build_design(self, parameters: DrawScope) -> Design:
        table, sort_keys = self.table, self.sort_keys
        for name in self.levels:
            if isinstance(table.get_column(name), Factor):
                location = format_key_path("pilot", "levels", name)
                raise InputError(f"{location}: The column is a factor. Put its levels in quotes.")
        # Innermost first, so that each target count is compared with the original count.
        pairs = sorted(self.units_within, key=lambda pair: -_code_units(table, *pair).max())
        for outer, inner in pairs:
            with locate_errors(format_key_path("pilot", "units_within", outer, inner)):
                node, codes = self.units_within[outer, inner], _code_units(table, outer, inner)
                outer_codes = _code_units(table, outer)
                pilot_mean = (codes.max() + 1) / (outer_codes.max() + 1)
                if (parameters.evaluate_scalar(node) != round_unit_count(pilot_mean)).any():
                    unit_count = _evaluate_count(node, parameters)
                    selected = _select_within(sort_keys, codes, outer_codes, unit_count)
                    table, sort_keys = self._copy_units(table, sort_keys, inner, codes, selected)
        for name, node in self.units.items():
            with locate_errors(format_key_path("pilot", "units", name)):
                unit_count, codes = _evaluate_count(node, parameters), _code_units(table, name)
                if unit_count != (pilot_count := codes.max() + 1):
                    positions = (2 * np.arange(unit_count) + 1) * pilot_count // (2 * unit_count)
                    selected = _sort_units(sort_keys, codes)[positions]
                    table, sort_keys = self._copy_units(table, sort_keys, name, codes, selected)
        return Design(table, self.levels)

    def _copy_units(
        self,
        table: Table,
        sort_keys: FloatArray,
        name: str,
        codes: IntArray,
        selected_units: IntArray,
    ) -> tuple[Table, FloatArray]:
        """Copy the rows of `selected_units`. Nested units get new labels in each copy."""
        sizes, unit_count = np.bincount(codes), len(selected_units)
        check_design_size(int(sizes[selected_units].sum()))
        new_codes = np.repeat(np.arange(unit_count), sizes[selected_units])
        shift = np.cumsum(sizes)[selected_units] - np.cumsum(sizes[selected_units])
        row_indices = np.argsort(codes, kind="stable")[np.arange(len(new_codes)) + shift[new_codes]]
        resized = table.take_rows(row_indices)
        columns = {**resized.columns, name: Factor(new_codes[None], build_unit_labels(unit_count))}
        for group_name in set(self.groups).intersection(table.columns) - {name}:
            inner_codes = as_factor(table.columns[group_name]).codes[0]
            if inner_codes.min() >= 0 and is_constant_within(codes, inner_codes):
                keys = new_codes * table.row_count + as_factor(resized.columns[group_name]).codes[0]
                cells, renumbered = np.unique(keys, return_inverse=True)
                columns[group_name] = Factor(renumbered[None], build_unit_labels(len(cells)))
        return replace(resized, columns=columns), sort_keys[:, row_indices]


def round_unit_count(mean_count: float) -> float:
    """Round a mean number of inner units to the precision written in a study file."""
    return int(mean_count) if mean_count.is_integer() else round(float(mean_count), 4)


def _evaluate_count(node: Node, parameters: DrawScope) -> int:
    if len(counts := evaluate_unit_counts(node, parameters.with_draw_units(()), minimum=1)) > 1:
        raise InputError(
            f"{format_expression(node)} is drawn again in each replicate. Use a constant."
        )
    return int(counts[0, 0])


def _code_units(table: Table, *names: str) -> IntArray:
    """Code each row's combination of the columns `names` with consecutive integers from 0."""
    return np.unique(UnitIndex.from_table(table, names).codes[0], return_inverse=True)[1]


def _select_within(
    sort_keys: FloatArray, codes: IntArray, outer_codes: IntArray, unit_count: int
) -> IntArray:
    """Select `unit_count` units from each outer unit by systematic sampling.

    The starting offset differs between outer units, so that they do not all favor the same arm.
    """
    outer_of_unit = outer_codes[np.unique(codes, return_index=True)[1]]
    order = _sort_units(sort_keys, codes)
    order = order[np.argsort(outer_of_unit[order], kind="stable")]
    sizes = np.bincount(outer_of_unit)
    check_design_size(unit_count * len(sizes))
    offsets = (np.arange(len(sizes)) + 0.5) / len(sizes)
    positions = ((np.arange(unit_count) + offsets[:, None]) * sizes[:, None] / unit_count).astype(
        np.intp
    )
    return order[(np.cumsum(sizes) - sizes)[:, None] + positions].ravel()


def _sort_units(sort_keys: FloatArray, codes: IntArray) -> IntArray:
    """Sort the units by their unit-level columns (fewest distinct values first), then by size.

    A systematic sample in this order preserves the proportions of arms and covariates.
    """
    first_rows = np.unique(codes, return_index=True)[1]
    unit_keys = [values[first_rows] for values in sort_keys if is_constant_within(values, codes)]
    unit_keys.sort(key=lambda values: -len(np.unique(values)))
    return np.lexsort([np.bincount(codes), *unit_keys])


def read_sort_keys(
    path: Path, names: Sequence[str], ignored_names: Set[str], read_options: ReadOptions
) -> FloatArray:
    table = read_as_labels(path, names, read_options)
    columns = (column for name, column in table.columns.items() if name not in ignored_names)
    return np.array([get_column_array(column)[0] for column in columns], float).reshape(
        -1, table.row_count
    )
