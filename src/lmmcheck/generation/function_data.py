"""Stacking the data frames of a `generate` function into one batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmmcheck.data import Column, Factor, Table, relabel_factor
from lmmcheck.errors import InputError
from lmmcheck.generation.design.layout import check_design_size
from lmmcheck.generation.design.units import get_column_array


def generate_table(
    generate: Callable[..., object],
    parameters: Mapping[str, Column],
    replicate_count: int,
    generator: np.random.Generator,
) -> Table:
    """Call generate(generator, **parameters) once per replicate, and stack the results."""
    import pandas as pd

    from lmmcheck.data import from_frame

    tables = []
    for index in range(replicate_count):
        values = {name: _get_parameter_value(column, index) for name, column in parameters.items()}
        frame = generate(generator, **values)
        if not isinstance(frame, pd.DataFrame):
            raise InputError(
                f"The function returned a {type(frame).__name__}. Return a pandas DataFrame."
            )
        check_design_size(len(frame))
        tables.append(from_frame(frame))
    column_types = [
        {name: type(column) for name, column in replicate_table.columns.items()}
        for replicate_table in tables
    ]
    if any(types != column_types[0] for types in column_types):
        raise InputError(
            "The returned data frames differ in their columns. Return the same names and types in "
            "every call."
        )
    row_count = max(table.row_count for table in tables)
    columns = {
        name: _stack_columns([t.columns[name] for t in tables], row_count)
        for name in column_types[0]
    }
    return Table(
        columns,
        _pad_and_stack([table.row_mask for table in tables], row_count, False),
        replicate_count,
    )


def _get_parameter_value(column: Column, index: int) -> float | str:
    """Get the value in replicate `index`. An integral value is an int, for use as a size."""
    value = get_column_array(column)[index % len(get_column_array(column)), 0].item()
    if isinstance(column, Factor):
        return column.levels[int(value)]
    return int(value) if value.is_integer() else float(value)


def _stack_columns(columns: Sequence[Column], row_count: int) -> Column:
    if not (factors := [column for column in columns if isinstance(column, Factor)]):
        return _pad_and_stack([get_column_array(column) for column in columns], row_count, None)
    levels = tuple(dict.fromkeys(level for factor in factors for level in factor.levels))
    codes = _pad_and_stack(
        [relabel_factor(replicate_factor, levels).codes for replicate_factor in factors],
        row_count,
        None,
    )
    return Factor(codes, levels, declared_order=max((f.declared_order for f in factors), key=len))


def _pad_and_stack(
    arrays: Sequence[NDArray[Any]], row_count: int, fill_value: bool | None
) -> NDArray[Any]:
    """Pad to `row_count` with `fill_value`, or if it is None with the longest array's values."""
    longest = max(arrays, key=np.size)
    batch = np.repeat(
        longest if fill_value is None else np.full((1, row_count), fill_value), len(arrays), 0
    )
    for index, array in enumerate(arrays):
        batch[index, : array.size] = array[0]
    return batch[:1] if (batch == batch[0]).all() else batch
