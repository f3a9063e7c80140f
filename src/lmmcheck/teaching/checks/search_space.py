"""The cases of a counterexample search, as points of an integer grid, and ways to generate them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from random import Random
from typing import NamedTuple

import numpy as np

from lmmcheck.teaching.checks.searched_data import SearchedData
from lmmcheck.teaching.claim_files.entries import SearchRange
from lmmcheck.teaching.context.claim_context import EvaluationPoint

_MAX_CORNER_COUNT = 64
_CLUSTERED_PROPORTION = 2 / 3

# For each of several ranges, the number of steps from its minimum.
StepIndices = tuple[int, ...]
StepTable = tuple[StepIndices, ...]


class SearchCase(NamedTuple):
    variables: StepIndices
    # One table per searched data set. If data are searched, () represents the source data, whose
    # values need not lie on the grid.
    tables: tuple[StepTable, ...] = ()

    @property
    def sort_key(self) -> tuple[int, "SearchCase"]:
        """A case is smaller if it has fewer rows, and then if its indices are lower."""
        return sum(map(len, self.tables)), self


@dataclass(frozen=True)
class SearchSpace:
    ranges: Mapping[str, SearchRange]
    data: Mapping[str, SearchedData]

    @property
    def case_count(self) -> int:
        count = _count_grid_points(self.ranges)
        for data in self.data.values():
            row_counts = range(data.min_row_count, data.max_row_count + 1)
            count *= sum(_count_grid_points(data.columns) ** row_count for row_count in row_counts)
        return count

    def iter_grid(self) -> Iterator[SearchCase]:
        """Yield every case of a space without searched data, in ascending order."""
        indices = (range(bounds.step_count + 1) for bounds in self.ranges.values())
        return map(SearchCase, product(*indices))

    def iter_corners(self) -> Iterator[SearchCase]:
        """Counterexamples are most frequent at the endpoints of the ranges."""
        if not self.ranges:
            return
        random, corner_count = Random(0), 2 ** len(self.ranges)
        for bit_mask in range(min(corner_count, _MAX_CORNER_COUNT)):
            if corner_count > _MAX_CORNER_COUNT:
                bit_mask = random.getrandbits(len(self.ranges))
            variables = tuple(
                bounds.step_count if bit_mask >> index & 1 else 0
                for index, bounds in enumerate(self.ranges.values())
            )
            yield SearchCase(variables, self._draw_tables(random))

    def iter_latin_hypercubes(self, stratum_count: int) -> Iterator[SearchCase]:
        """Yield endless hypercubes, each with one case in every stratum of every range."""
        random = Random(1)
        while True:
            permutations = [random.sample(range(stratum_count), stratum_count) for _ in self.ranges]
            for index in range(stratum_count):
                variables = tuple(
                    int((strata[index] + random.random()) / stratum_count * (bounds.step_count + 1))
                    for strata, bounds in zip(permutations, self.ranges.values(), strict=True)
                )
                yield SearchCase(variables, self._draw_tables(random))

    def decode_case(self, case: SearchCase) -> EvaluationPoint:
        is_source = bool(self.data) and not case.tables
        # With the source data, a searched column that replaces no source column is still drawn.
        tables = self._draw_tables(Random(2)) if is_source else case.tables
        cells = {}
        for (name, data), table in zip(self.data.items(), tables, strict=True):
            cells[name] = {
                column: tuple(bounds.get_value(row[index]) for row in table)
                for index, (column, bounds) in enumerate(data.columns.items())
            }
            if is_source:
                cells[name].update(data.source_values)
        values = {
            name: bounds.get_value(step_index)
            for (name, bounds), step_index in zip(self.ranges.items(), case.variables, strict=True)
        }
        return EvaluationPoint(values, cells, is_source)

    def _draw_tables(self, random: Random) -> tuple[StepTable, ...]:
        """Independent uniform cells have an ICC near zero, so most draws are clustered instead."""
        tables = []
        for data in self.data.values():
            rng = np.random.default_rng(random.getrandbits(64))
            maximums = [bounds.step_count for bounds in data.columns.values()]
            shape = random.randint(data.min_row_count, data.max_row_count), len(maximums)
            steps = rng.integers(maximums, size=shape, endpoint=True).astype(float)
            if rng.random() < _CLUSTERED_PROPORTION:
                steps = data.draw_clustered(steps, rng)
            tables.append(tuple(map(tuple, steps.astype(int).tolist())))
        return tuple(tables)


def _count_grid_points(ranges: Mapping[str, SearchRange]) -> int:
    return prod(bounds.step_count + 1 for bounds in ranges.values())
