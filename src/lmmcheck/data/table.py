"""A batch of data sets that share their columns and their row positions.

Every array is (replicates, rows), or (1, rows) if it is the same in every replicate. The second
form makes a fixed design cheap, so it is broadcast only where necessary.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.errors import InputError, suggest_name

# The value of each name in an expression if the table has no such column.
CONSTANTS = {"pi": math.pi, "TRUE": 1.0, "FALSE": 0.0}


@dataclass(frozen=True)
class ContrastMatrix:
    """The columns that encode a factor in a model matrix, like R's `contrasts` attribute."""

    rows: tuple[tuple[float, ...], ...]  # (levels, columns)
    column_names: tuple[str, ...]  # suffixes of the coefficient names


@dataclass(frozen=True)
class Factor:
    """A categorical column. Codes index `levels`, and -1 is a missing value.

    It is coded by `contrasts` if it has any, else by orthogonal polynomials if `is_ordered`, else
    by treatment contrasts.
    """

    codes: IntArray
    levels: tuple[str, ...]
    is_ordered: bool = False
    contrasts: ContrastMatrix | None = None
    # For a column with value labels: each level's code in the data file, in code order.
    value_codes: Mapping[str, str] | None = None
    # R's ifelse() returns the labels of a character vector, but the integer codes of a factor.
    is_r_factor: bool = False
    # The levels in the order that the user or the file declared, or () if they were only sorted.
    declared_order: tuple[str, ...] = ()


# A missing number is NaN.
Column = FloatArray | Factor


def is_missing(column: Column) -> BoolArray:
    return column.codes < 0 if isinstance(column, Factor) else np.isnan(column)


@dataclass(frozen=True)
class Table:
    """Columns, and a mask of the rows present in each replicate.

    Replicates of different sizes are padded to the largest. `row_mask` is False for padding and
    for missing observations.
    """

    columns: Mapping[str, Column]
    row_mask: BoolArray
    replicate_count: int = 1

    @property
    def row_count(self) -> int:
        return int(self.row_mask.shape[1])

    def get_column(self, name: str) -> Column:
        if name not in self.columns:
            raise InputError(f"There is no column {name!r}. {suggest_name(name, self.columns)}")
        return self.columns[name]

    def get_replicate(self, index: int) -> "Table":
        """Return one replicate, with its masked rows still in position."""
        return self._map_arrays(lambda array: array if len(array) == 1 else array[index, None], 1)

    def extract_dataset(self, index: int) -> "Table":
        """Return one replicate without its masked rows."""
        replicate = self.get_replicate(index)
        return replicate.take_rows(np.flatnonzero(replicate.row_mask[0]))

    def take_rows(self, row_indices: IntArray) -> "Table":

        def take_entries(array: NDArray[Any]) -> NDArray[Any]:
            return np.broadcast_to(array, (len(array), self.row_count)).take(row_indices, axis=1)

        return self._map_arrays(take_entries, self.replicate_count)

    def _map_arrays(
        self, transform: Callable[[NDArray[Any]], NDArray[Any]], replicate_count: int
    ) -> "Table":
        columns: dict[str, Column] = {
            name: replace(column, codes=transform(column.codes))
            if isinstance(column, Factor)
            else transform(column)
            for name, column in self.columns.items()
        }
        return Table(columns, transform(self.row_mask), replicate_count)
