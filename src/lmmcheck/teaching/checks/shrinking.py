"""Shrinking a counterexample by deleting rows and by bisection.

Hypothesis shrinks only the cases that it generated, and can stop at a local minimum.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import TypeVar

from lmmcheck.teaching.checks.search_space import SearchCase, SearchSpace, StepTable

_Item = TypeVar("_Item")


@dataclass
class CaseShrinker:
    """`case` is the smallest counterexample so far."""

    case: SearchCase
    is_counterexample: Callable[[SearchCase], bool]
    remaining_attempt_count: int  # for changes to the tables

    def shrink_case(self, space: SearchSpace, stratum_count: int) -> None:
        """Delete rows, lower each variable with a scan of `stratum_count` values, lower cells."""
        datasets = list(space.data.values()) if self.case.tables else []
        for table_index, data in enumerate(datasets):
            for row_index in reversed(range(len(self.case.tables[table_index]))):
                table = self.case.tables[table_index]
                if len(table) > data.min_row_count:
                    self._try_table(table_index, table[:row_index] + table[row_index + 1 :])
        for index, step_index in enumerate(self.case.variables):
            _minimize_index(step_index, partial(self._try_variable, index), stratum_count)
        for table_index, data in enumerate(datasets):
            table = self.case.tables[table_index]
            for i, j in product(range(len(table)), range(len(data.columns))):
                _minimize_index(table[i][j], partial(self._try_cell, table_index, i, j))

    def _try_case(self, candidate: SearchCase) -> bool:
        """Adopt `candidate` if it is a counterexample, and return whether it is."""
        if not self.is_counterexample(candidate):
            return False
        self.case = candidate
        return True

    def _try_variable(self, index: int, step_index: int) -> bool:
        variables = _replace_item(self.case.variables, index, step_index)
        return self._try_case(self.case._replace(variables=variables))

    def _try_table(self, table_index: int, table: StepTable) -> bool:
        if self.remaining_attempt_count <= 0:
            return False
        self.remaining_attempt_count -= 1
        tables = _replace_item(self.case.tables, table_index, table)
        return self._try_case(self.case._replace(tables=tables))

    def _try_cell(
        self, table_index: int, row_index: int, column_index: int, step_index: int
    ) -> bool:
        table = self.case.tables[table_index]
        row = _replace_item(table[row_index], column_index, step_index)
        return self._try_table(table_index, _replace_item(table, row_index, row))


def _replace_item(items: tuple[_Item, ...], index: int, item: _Item) -> tuple[_Item, ...]:
    return (*items[:index], item, *items[index + 1 :])


def _minimize_index(
    failing_index: int, try_index: Callable[[int], bool], stratum_count: int = 1
) -> None:
    """Scan evenly spaced indices below `failing_index`, and bisect below the first that fails."""
    passing_index = -1
    for index in sorted({failing_index * i // stratum_count for i in range(stratum_count)}):
        if try_index(index):
            failing_index = index
            break
        passing_index = index
    while failing_index - passing_index > 1:
        index = (passing_index + failing_index) // 2
        if try_index(index):
            failing_index = index
        else:
            passing_index = index
