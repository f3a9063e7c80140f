"""A batch of generated replicates, with or without its generating parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmmcheck.array_types import IntArray
from lmmcheck.data import Column, Factor, Table
from lmmcheck.generation.design.scope import DrawScope
from lmmcheck.generation.estimands.reference_grid import StudyGrid
from lmmcheck.generation.random_part.components import RandomPart
from lmmcheck.generation.true_mean import TrueMean
from lmmcheck.language import Contrast


@dataclass(frozen=True)
class ObservedBatch:
    """The part of a batch of replicates that a method may read."""

    table: Table  # missing rows are masked
    grid: StudyGrid  # on the complete rows, before missingness
    parameters: Mapping[str, Column]
    seeds: IntArray  # one per replicate, for a method that draws random numbers
    contrast_rows: Mapping[str, tuple[Contrast, ...]]  # with nested factors expanded

    @property
    def observed_scope(self) -> DrawScope:
        """A scope over the observed rows, for expressions without draws."""
        return DrawScope(self.parameters, self.table, np.random.default_rng(0))

    def slice_replicates(self, start: int, stop: int) -> "ObservedBatch":
        """Return the replicates from `start` to `stop`, exclusive."""

        def slice_array(array: NDArray[Any]) -> NDArray[Any]:
            return array if len(array) == 1 else array[start:stop]

        def slice_columns(columns: Mapping[str, Column]) -> dict[str, Column]:
            return {
                name: replace(column, codes=slice_array(column.codes))
                if isinstance(column, Factor)
                else slice_array(column)
                for name, column in columns.items()
            }

        table = Table(
            slice_columns(self.table.columns), slice_array(self.table.row_mask), stop - start
        )
        parameters, complete_table = slice_columns(self.parameters), self.grid.table
        draws = {
            name: complete_table.columns[name]
            for name in complete_table.columns.keys() - table.columns
        }
        complete_table = Table(
            {**table.columns, **slice_columns(draws)},
            slice_array(complete_table.row_mask),
            stop - start,
        )
        scope = replace(self.grid.recomputation.scope, parameters=parameters, table=complete_table)
        grid = StudyGrid.from_scope(scope, self.grid.graph)
        return ObservedBatch(table, grid, parameters, self.seeds[start:stop], self.contrast_rows)

    def get_replicate(self, index: int) -> "ObservedBatch":
        return self.slice_replicates(index, index + 1)


@dataclass(frozen=True)
class GeneratedBatch(ObservedBatch):
    """A batch with the true mean and the random part that generated its response."""

    mean: TrueMean
    random_part: RandomPart
    scope: DrawScope  # the parameters, with the table of the grid
