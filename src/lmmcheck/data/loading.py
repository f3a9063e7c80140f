"""The entry point for a user's data: a file of any format, or a DataFrame."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from lmmcheck.data.conversion.columns import convert_columns, convert_to_labels
from lmmcheck.data.conversion.read_options import ReadOptions
from lmmcheck.data.conversion.wide_format import ROW_COLUMN
from lmmcheck.data.factors import apply_declared_levels
from lmmcheck.data.levels.label_warnings import build_label_warnings
from lmmcheck.data.readers.base import RawTable, ReadRequest
from lmmcheck.data.readers.registry import get_file_reader
from lmmcheck.data.table import CONSTANTS, Column, Table
from lmmcheck.data.text_files import require_file
from lmmcheck.errors import InputError, locate_errors
from lmmcheck.size_limits import MAX_DATA_FILE_BYTES

if TYPE_CHECKING:
    import pandas as pd

DataSource: TypeAlias = "pd.DataFrame | str | os.PathLike[str]"


def read_table(
    source: DataSource,
    names: Collection[str] | None = None,
    labels: Collection[str] = (),
    read_options: ReadOptions | None = None,
) -> Table:
    """Read the columns in `names`, or all if it is None. Errors in other columns are ignored.

    `labels` names the columns that only identify rows, such as ids. They may mix numbers with
    words, and `01` differs from `1` in them.
    """
    options = read_options or ReadOptions()
    selected_names = dict.fromkeys([*(names or ()), *options.factors, *options.numeric])
    request = _build_request(selected_names, options, reads_all_columns=names is None)
    with _open_source(source, request) as raw_table:
        table = _build_long_table(convert_columns(raw_table, labels, options), raw_table, options)
        if names is not None:
            columns = {
                name: table.columns[name] for name in table.columns if name in selected_names
            }
            table = replace(table, columns=columns)
        if options.rejects_suspect_labels:
            _reject_suspect_labels(table, options.factors)
        return apply_declared_levels(table, options.factors)


def read_as_labels(source: DataSource, names: Collection[str], read_options: ReadOptions) -> Table:
    """Read every column as labels, so that no cell is invalid. `names` identify the header."""
    request = _build_request([*names, *read_options.factors], read_options, reads_all_columns=True)
    with _open_source(source, request) as raw_table:
        columns = convert_to_labels(raw_table, read_options)
        table = _build_long_table(columns, raw_table, read_options)
        return apply_declared_levels(table, read_options.factors)


def _build_request(
    names: Collection[str], options: ReadOptions, *, reads_all_columns: bool
) -> ReadRequest:
    # The source need not have constants or generated columns. Stacking reports a name collision.
    optional_names = set(CONSTANTS).intersection(names)
    stacked_names = []
    if layout := options.wide_layout:
        optional_names |= {layout.key, layout.value, ROW_COLUMN}
        stacked_names = layout.literal_names
    required_names = [name for name in names if name not in optional_names]
    return ReadRequest(
        required_names=dict.fromkeys([*required_names, *stacked_names]),
        is_optional=lambda name: reads_all_columns or name in optional_names,
        is_stacked=options.is_stacked,
        sheet=options.sheet,
        encoding=options.encoding,
        decimal=options.decimal,
    )


@contextmanager
def _open_source(source: DataSource, request: ReadRequest) -> Iterator[RawTable]:
    """Read `source`. If it is a path, that prefixes any InputError raised in the block."""
    if isinstance(source, str | os.PathLike):
        with locate_errors(os.fspath(source)):
            path = Path(os.path.expanduser(source))
            require_file(path, MAX_DATA_FILE_BYTES)
            yield get_file_reader(path).read_file(path, request)
    else:
        from lmmcheck.data.readers.dataframes import read_frame

        yield read_frame(source, request)


def _build_long_table(
    columns: Mapping[str, Column], raw_table: RawTable, options: ReadOptions
) -> Table:
    table = Table(columns, np.ones((1, raw_table.row_count), dtype=bool))
    return options.wide_layout.stack_columns(table) if options.wide_layout else table


def _reject_suspect_labels(table: Table, declared_factors: Collection[str]) -> None:
    columns = {name: table.columns[name] for name in table.columns if name not in declared_factors}
    if warning := next(build_label_warnings(columns), None):
        raise InputError(f"{warning} Correct the data, or if it is meant, list its levels.")
