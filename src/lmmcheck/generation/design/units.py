"""Rows grouped into units, such as people or schools, and the functions that work within them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.data import Column, Factor, Table, as_factor, cross_factors
from lmmcheck.errors import InputError


def gather_rows(values: NDArray[Any], positions: IntArray) -> NDArray[Any]:
    """Return values[b, positions[b, j]]. Either array may have a replicate axis of length 1."""
    if len(positions) == 1:
        return np.asarray(values.take(positions[0], axis=1))
    return np.take_along_axis(values, positions, axis=1)


def broadcast_column(column: Column, row_count: int) -> Column:
    """Broadcast a column with one value per replicate to `row_count` rows."""
    if isinstance(column, Factor):
        return replace(column, codes=np.broadcast_to(column.codes, (len(column.codes), row_count)))
    return np.broadcast_to(column, (len(column), row_count))


def get_column_array(column: Column) -> NDArray[Any]:
    return column.codes if isinstance(column, Factor) else column


@dataclass(frozen=True)
class UnitIndex:
    name: str
    codes: IntArray  # (replicates or 1, rows)
    count: int

    @classmethod
    def from_table(cls, table: Table, names: Sequence[str]) -> "UnitIndex":
        """Create one unit per combination of the columns `names`; one in total if it is empty."""
        if not names:
            return cls("replicate", np.zeros((1, table.row_count), dtype=np.intp), 1)
        return cls.from_columns(":".join(names), [table.get_column(name) for name in names])

    @classmethod
    def from_columns(cls, name: str, columns: Sequence[Column]) -> "UnitIndex":
        factor = cross_factors([as_factor(column) for column in columns])
        if factor.codes.min() < 0:
            raise InputError(f"{name!r} is missing in some rows. Give every row a unit.")
        return cls(name, factor.codes, len(factor.levels))

    def broadcast_to_rows(self, values: NDArray[Any]) -> NDArray[Any]:
        """Map (replicates or 1, units) to (replicates or 1, rows)."""
        return gather_rows(values, self.codes)

    def sum_by_unit(self, values: NDArray[Any]) -> FloatArray:
        codes, values = np.broadcast_arrays(self.codes, values)
        cells = codes + self.count * np.arange(len(codes))[:, None]
        sums = np.bincount(cells.ravel(), values.ravel(), len(codes) * self.count)
        return np.asarray(sums, dtype=np.float64).reshape(len(codes), self.count)

    def take_unit_values(self, values: NDArray[Any]) -> NDArray[Any]:
        """Map row values that are constant within units to one value per unit."""
        if values.shape[1] == 1:
            return values
        row_indices = np.zeros((len(self.codes), self.count), dtype=np.intp)
        np.put_along_axis(row_indices, self.codes, np.arange(self.codes.shape[1])[None], axis=1)
        return gather_rows(values, row_indices)

    def is_constant_within(self, values: NDArray[Any]) -> bool:
        if values.shape[1] == 1:
            return True
        unit_values = self.broadcast_to_rows(self.take_unit_values(values))
        is_equal = unit_values == values
        return bool(is_equal.all() or (is_equal | (np.isnan(unit_values) & np.isnan(values))).all())

    def sort_rows(self, time: FloatArray | None = None) -> tuple[IntArray, IntArray]:
        """Sort by unit, then by `time` or position. Return the order and the within-unit ranks."""
        order = np.lexsort(np.broadcast_arrays(*([] if time is None else [time]), self.codes))
        codes = gather_rows(self.codes, order)
        positions = np.arange(order.shape[1])
        starts = np.where(np.diff(codes, prepend=-1) != 0, positions, 0)
        return order, positions - np.maximum.accumulate(starts, axis=1)

    def average_by_unit(self, values: FloatArray, row_mask: BoolArray) -> FloatArray:
        with np.errstate(invalid="ignore"):
            return self.broadcast_to_rows(
                self.sum_by_unit(np.where(row_mask, values, 0)) / self.sum_by_unit(row_mask)
            )

    def find_previous_rows(self, row_mask: BoolArray) -> IntArray:
        """Find the index of the last unmasked row before each row in its unit, or -1."""
        order, rank = self.sort_rows()
        positions = np.arange(order.shape[1])
        last_present_positions = np.maximum.accumulate(
            np.where(gather_rows(row_mask, order), positions, -1), axis=1
        )
        previous_positions = np.roll(last_present_positions, 1, axis=1)
        has_previous = (rank > 0) & (previous_positions >= positions - rank)
        return gather_rows(
            np.where(has_previous, gather_rows(order, previous_positions), -1),
            np.argsort(order, axis=1),
        )

    def find_first_rows(self, row_mask: BoolArray) -> IntArray:
        """Find the index of the first unmasked row in each row's unit, or -1."""
        is_first = row_mask & (self.find_previous_rows(row_mask) < 0)
        row_numbers = is_first * np.arange(1, row_mask.shape[1] + 1)
        return self.broadcast_to_rows(self.sum_by_unit(row_numbers).astype(np.intp) - 1)


def take_column_rows(column: Column, row_indices: IntArray) -> Column:
    """Take the values of `column` at `row_indices`. Index -1 gives a missing value."""
    values = gather_rows(
        get_column_array(broadcast_column(column, row_indices.shape[1])), row_indices
    )
    if isinstance(column, Factor):
        return replace(column, codes=np.where(row_indices < 0, -1, values))
    return np.where(row_indices < 0, np.nan, values)
