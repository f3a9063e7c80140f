"""Deciding whether each raw column is numeric or a factor, and converting it."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.data.conversion.read_options import ReadOptions
from lmmcheck.data.conversion.summary_rows import reject_labelled_summary, reject_unlabelled_summary
from lmmcheck.data.conversion.text_columns import (
    MAX_NUMBERED_LEVEL_COUNT,
    TextColumn,
    find_non_number,
    is_mostly_numeric,
    require_one_decimal_mark,
)
from lmmcheck.data.factors import format_scientific, relabel_factor, sort_text
from lmmcheck.data.readers.base import RawTable
from lmmcheck.data.table import Column, Factor
from lmmcheck.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def convert_columns(
    raw_table: RawTable, label_names: Collection[str], options: ReadOptions
) -> dict[str, Column]:
    """Convert every column. Those in `label_names` are ids, unless `options` declares a type."""
    for name, cells in {**raw_table.first_column, **raw_table.columns}.items():
        if isinstance(cells, list):
            declared_levels = options.factors.get(name, ())
            reject_labelled_summary(name, cells, raw_table.describe_row, declared_levels)
    columns: dict[str, Column] = {}
    numeric_columns = []
    for name, cells in raw_table.columns.items():
        is_response = name == options.response or options.is_stacked(name)
        is_declared_numeric = name in options.numeric
        is_id = name in label_names and not is_declared_numeric and name not in options.factors
        is_label = is_id or name in options.factors
        if not isinstance(cells, list):
            if not is_declared_numeric:
                _require_value_labels(name, raw_table, is_label)
                column = _convert_typed_column(name, cells, raw_table, is_label, is_response)
                if is_id and not isinstance(column, Factor):
                    _require_exact_ids(name, column[0], raw_table)
                columns[name] = column
                continue
            cells = cells.astype(str).where(cells.notna(), "").tolist()
        text_column = TextColumn(name, cells, raw_table.describe_row)
        declared_levels = options.factors.get(name, ())
        if is_label or text_column.numbers is None:
            text_column.reject_spreadsheet_errors(declared_levels)
        if is_id:
            text_column.reject_rounded_ids()
            columns[name] = text_column.to_ids()
        elif not is_label and (is_declared_numeric or text_column.is_numeric):
            if not is_declared_numeric and not is_response:
                text_column.reject_zero_padded_duplicates()
            columns[name] = text_column.to_numbers()
            numeric_columns.append(text_column)
        else:
            columns[name] = text_column.to_factor(declared_levels)
    require_one_decimal_mark(numeric_columns, raw_table.default_decimal_mark, options.decimal)
    for first_cells in raw_table.first_column.values():
        reject_unlabelled_summary(first_cells, numeric_columns)
    return columns


def convert_to_labels(raw_table: RawTable, options: ReadOptions) -> dict[str, Column]:
    """Convert every column to ids or a factor. Stacked columns become zeros."""
    columns: dict[str, Column] = {}
    for name, cells in raw_table.columns.items():
        if options.is_stacked(name):
            columns[name] = np.zeros((1, raw_table.row_count))
        elif isinstance(cells, list):
            text_column = TextColumn(name, cells, raw_table.describe_row)
            levels = options.factors.get(name)
            columns[name] = (
                text_column.to_ids() if levels is None else text_column.to_factor(levels)
            )
        else:
            columns[name] = _convert_typed_column(name, cells, raw_table, is_label=True)
    return columns


def _require_value_labels(name: str, raw_table: RawTable, is_label: bool) -> None:
    if name in raw_table.value_label_errors and not is_label:
        raise InputError(
            f"Column {name!r} {raw_table.value_label_errors[name]}. To use its codes, pass "
            f"--factor {name} or --numeric {name}."
        )


def _require_exact_ids(name: str, ids: FloatArray, raw_table: RawTable) -> None:
    """A double represents every integer only up to 2⁵³."""
    row_indices = np.flatnonzero(np.abs(ids) > 2**53)
    cells = [format_scientific(value) for value in ids[row_indices].tolist()]
    large_ids = TextColumn(
        name, cells, lambda index: raw_table.describe_row(int(row_indices[index]))
    )
    large_ids.reject_rounded_ids()


def _convert_typed_column(
    name: str,
    series: "pd.Series[Any]",
    raw_table: RawTable,
    is_label: bool,
    is_response: bool = False,
) -> Column:
    from lmmcheck.data.readers.dataframes import build_labelled_factor, convert_series

    if name in raw_table.factors:
        return raw_table.factors[name]
    value_labels = raw_table.value_labels.get(name)
    if value_labels and (
        factor := build_labelled_factor(name, series, value_labels, is_label, is_response)
    ):
        return factor
    column = convert_series(name, series, is_factor=is_label)
    if not isinstance(column, Factor) or series.dtype == "category":
        return column
    levels = tuple(level for level in column.levels if level.strip())
    if not raw_table.has_literal_text:  # In Stata, SPSS and SAS, blank text is the missing value.
        column = relabel_factor(column, levels)
    elif series.dtype == object:
        column = relabel_factor(column, sort_text(column.levels))
    # A few integers stored as text are level codes, as they are in R.
    are_codes = len(levels) <= MAX_NUMBERED_LEVEL_COUNT and all(map(str.isdigit, levels))
    if not is_label and (is_response or not are_codes) and is_mostly_numeric(levels):
        example = find_non_number(levels) or levels[0]
        row_index = int(np.argmax(column.codes[0] == column.levels.index(example)))
        raise InputError(
            f"Column {name!r} looks numeric, but contains text such as {example!r} in "
            f"{raw_table.describe_row(row_index)}. Declare its type with --numeric {name} or "
            f"--factor {name} (Python: numeric, factors)."
        )
    return column
