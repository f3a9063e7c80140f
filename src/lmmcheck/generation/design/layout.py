"""Building the rows and columns of a design from the entries of [design]."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.data import Column, Factor, Table
from lmmcheck.errors import InputError, require_distinct
from lmmcheck.generation.config.schema import DesignEntry, Levels
from lmmcheck.generation.design.scope import DrawScope
from lmmcheck.generation.design.units import UnitIndex, gather_rows, get_column_array
from lmmcheck.language import Call, Node, bind_arguments, format_expression
from lmmcheck.size_limits import MAX_CELL_COUNT, MAX_ROW_COUNT, check_size_limit

# A count such as 0.1 * 30 differs from an integer by rounding error.
_COUNT_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Design:
    """The result of the entries applied so far. The empty design has one row."""

    table: Table = field(default_factory=lambda: Table({}, np.ones((1, 1), dtype=bool)))
    levels: Mapping[str, tuple[float, ...]] = field(default_factory=dict)  # of numeric columns
    allocations: tuple[IntArray, ...] = ()  # of earlier `per` levels, (replicates or 1, rows)
    random_count_units: frozenset[str] = frozenset()  # units whose number is drawn
    draws: Mapping[str, Column] = field(default_factory=dict)  # see `ColumnGraph.name_draws`

    @property
    def is_shared(self) -> bool:
        arrays = [self.table.row_mask, *map(get_column_array, self.table.columns.values())]
        return all(len(array) == 1 for array in arrays)

    def with_entry(self, name: str, entry: DesignEntry, scope: DrawScope) -> "Design":
        """Apply `entry` as the column `name`. `scope.table` must be this design's table."""
        if entry.units is not None:
            design = self._with_units(name, entry, entry.units, scope.with_draw_units(entry.within))
        elif entry.levels is not None:
            design = self._with_levels(name, entry, _evaluate_levels(entry.levels, scope, entry))
        else:
            assert entry.value is not None
            scope = scope.with_draw_units(entry.per) if entry.per else scope
            design = self._with_column(name, scope.evaluate_column(entry.value))
        if entry.fixed:
            self._require_fixed(name, entry, design)
        return design

    def _require_fixed(self, name: str, entry: DesignEntry, design: "Design") -> None:
        do_rows_vary = entry.value is not None and not entry.per and len(self.table.row_mask) > 1
        if (
            do_rows_vary
            or len(get_column_array(design.table.columns[name])) > 1
            or design.random_count_units & {name, *entry.per}
        ):
            raise InputError(
                f"Column {name!r} cannot be fixed, because its rows or its inputs are drawn again "
                "in each replicate. Add fixed = true to those entries, or remove 'fixed'."
            )

    def _with_column(self, name: str, column: Column) -> "Design":
        return replace(
            self, table=replace(self.table, columns={**self.table.columns, name: column})
        )

    def _repeat_rows(self, repeat_counts: IntArray) -> tuple["Design", IntArray, IntArray]:
        """Repeat the rows. Also return each new row's source row and copy index."""
        check_design_size(int(repeat_counts.sum()))
        source_rows = np.repeat(np.arange(self.table.row_count), repeat_counts)
        copy_indices = (
            np.arange(len(source_rows)) - (np.cumsum(repeat_counts) - repeat_counts)[source_rows]
        )
        allocations = tuple(ranks[:, source_rows] for ranks in self.allocations)
        draws = (
            replace(self.table, columns=self.draws).take_rows(source_rows).columns
            if self.draws
            else {}
        )
        return (
            replace(
                self, table=self.table.take_rows(source_rows), allocations=allocations, draws=draws
            ),
            source_rows,
            copy_indices,
        )

    def _with_units(
        self, name: str, entry: DesignEntry, count_node: Node, scope: DrawScope
    ) -> "Design":
        """Allocate rows for each parent's maximum unit count over replicates; mask the excess."""
        parents = scope.draw_units
        assert parents is not None
        if len(parents.codes) > 1:
            raise InputError(
                f"{parents.name!r} is drawn again in each replicate, so it cannot contain units. "
                "Add fixed = true to its entry, or set 'within' to another column."
            )
        counts = evaluate_unit_counts(count_node, scope, minimum=0 if entry.within else 1)
        counts = np.broadcast_to(counts, (len(counts), parents.count))
        max_counts = counts.max(axis=0)
        design, source_rows, copy_indices = self._repeat_rows(max_counts[parents.codes[0]])
        parent_codes = parents.codes[0, source_rows]
        if len(counts) > 1:
            row_mask = design.table.row_mask & (copy_indices < counts[:, parent_codes])
            design = replace(design, table=replace(design.table, row_mask=row_mask))
        if len(counts) > 1 or self.random_count_units.intersection(entry.within):
            design = replace(design, random_count_units=self.random_count_units | {name})
        codes = (np.cumsum(max_counts) - max_counts)[parent_codes] + copy_indices
        return design._with_column(
            name, Factor(codes[None], build_unit_labels(int(max_counts.sum())))
        )

    def _with_levels(self, name: str, entry: DesignEntry, levels: Column) -> "Design":
        level_count = get_column_array(levels).shape[1]
        if entry.per:
            ranks = tuple(self._compute_allocation_ranks(unit) % level_count for unit in entry.per)
            design = replace(self, allocations=(*self.allocations, *ranks))
            codes = np.sum(np.broadcast_arrays(*ranks), axis=0) % level_count
        else:
            design, _, copy_indices = self._repeat_rows(np.full(self.table.row_count, level_count))
            codes = copy_indices[None]
        if isinstance(levels, Factor):
            return design._with_column(
                name, replace(levels, codes=codes, declared_order=levels.levels)
            )
        design = replace(design, levels={**self.levels, name: tuple(levels[0].tolist())})
        return design._with_column(name, levels[0, codes])

    def _compute_allocation_ranks(self, name: str) -> IntArray:
        """Rank the units of `name`, sorted by their earlier allocations; one rank per row."""
        units = UnitIndex.from_table(self.table, [name])
        keys = [
            units.take_unit_values(ranks)
            for ranks in self.allocations[::-1]
            if units.is_constant_within(ranks)
        ]
        unit_order = np.lexsort(np.broadcast_arrays(np.arange(units.count)[None], *keys))
        if (is_unit_present := units.sum_by_unit(self.table.row_mask) > 0).all():
            is_unit_present = is_unit_present[:1]
        positions = np.cumsum(gather_rows(is_unit_present, unit_order), axis=1) - 1
        return units.broadcast_to_rows(gather_rows(positions, np.argsort(unit_order, axis=1)))


def check_design_size(row_count: float, column_count: int = 1) -> None:
    if not 0 < row_count <= MAX_ROW_COUNT:
        count_text = f"{row_count:,.0f}" if row_count < 1e15 else "over 1e15"
        raise InputError(
            f"The design has {count_text} rows, and a design can have from 1 to {MAX_ROW_COUNT:,}. "
            "Change the counts."
        )
    description = f"numbers in {row_count:,.0f} rows of {column_count:,} columns"
    check_size_limit(row_count * column_count, MAX_CELL_COUNT, description, "Use fewer of either.")


def evaluate_unit_counts(node: Node, scope: DrawScope, minimum: int) -> IntArray:
    values = scope.evaluate_per_unit(node)
    counts = np.round(values)
    if (is_invalid := (np.abs(values - counts) > _COUNT_TOLERANCE) | (counts < minimum)).any():
        raise InputError(
            f"The number of units is {values[is_invalid][0]:.15g}. It must be an integer of at "
            f"least {minimum}."
        )
    check_design_size(float(counts.max()))
    return counts.astype(np.intp)


@lru_cache(maxsize=8)
def build_unit_labels(unit_count: int) -> tuple[str, ...]:
    return tuple(map(str, range(1, unit_count + 1)))


def _evaluate_levels(levels: Levels, scope: DrawScope, entry: DesignEntry) -> Column:
    """Evaluate `levels` as a column of shape (1, levels)."""
    if isinstance(levels, Call):
        return _evaluate_sequence(levels, scope, 1 if entry.per else scope.table.row_count)[None]
    if labels := tuple(level for level in levels if isinstance(level, str)):
        return Factor(np.arange(len(labels))[None], labels)
    numbers = [_evaluate_constant(level, scope) for level in levels if not isinstance(level, str)]
    require_distinct(numbers)
    return np.array([numbers])


def _evaluate_sequence(call: Call, scope: DrawScope, row_count: int) -> FloatArray:
    """Evaluate seq(from, to, by), whose values will be crossed with `row_count` rows."""
    nodes = bind_arguments(call, "from", "to", "by", required_count=2)
    start, end, *optional_arguments = (_evaluate_constant(node, scope) for node in nodes)
    step = optional_arguments[0] if optional_arguments else 1.0
    if step == 0 or (step_count := (end - start) / step) < 0:
        raise InputError(
            f"{format_expression(call)} never reaches {end:.15g}. Change its limits or step."
        )
    check_design_size(row_count * float(np.floor(step_count + 1)))
    # Round, so that the level 3 × 0.1 equals the setting 0.3 in a contrast.
    values = start + step * np.arange(math.floor(step_count + _COUNT_TOLERANCE) + 1)
    digit_count = 12 - math.floor(math.log10(abs(step)))
    return np.array([round(value, digit_count) for value in values.tolist()])


def _evaluate_constant(node: Node, scope: DrawScope) -> float:
    if len(value := scope.evaluate_scalar(node)) > 1:
        raise InputError(
            f"{format_expression(node)} is drawn again in each replicate, and levels cannot be. "
            "Use 'value' for a random column, or 'units' for a random number of rows."
        )
    return float(value[0, 0])
