"""The table of an entry of [data]: its source rows, then its columns, then its row filters."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lmmcheck.data import (
    Column,
    Factor,
    Table,
    apply_declared_levels,
    format_key_path,
    read_table,
    relabel_factor,
    sort_labels,
)
from lmmcheck.errors import InputError, format_value, locate_errors, parse_integer
from lmmcheck.generation import DRAW_FAMILIES, DataProcess, DrawScope, create_stream
from lmmcheck.language import Node, calls_any, format_expression, list_names, list_predictor_names
from lmmcheck.model import as_numbers
from lmmcheck.teaching.claim_files.entries import DataEntry, SearchRange
from lmmcheck.teaching.errors import NoEstimateError

# The variable whose value is the number of the data set that is drawn from a study.
DRAW_VARIABLE = "draw"

# The values of the searched columns, by data set and column.
SearchedValues = Mapping[str, Mapping[str, tuple[float, ...]]]


def iter_lineage(name: str, entries: Mapping[str, DataEntry]) -> Iterator[tuple[str, DataEntry]]:
    """Yield the entry `name`, then its origin, and so on."""
    yield name, entries[name]
    if (origin := entries[name].origin) is not None:
        yield from iter_lineage(origin, entries)


def list_expressions(entry: DataEntry) -> list[Node]:
    sources = [*entry.columns.values(), entry.where]
    return [source for source in sources if not isinstance(source, SearchRange | tuple | None)]


@dataclass(frozen=True)
class Datasets:
    """The data sets at one point: with these `values` of the variables, and these `cells`."""

    entries: Mapping[str, DataEntry]
    values: Mapping[str, float]
    cells: SearchedValues
    get_process: Callable[[str], DataProcess]

    def build_table(
        self, name: str, column_names: Collection[str], label_names: Collection[str] = ()
    ) -> Table:
        """Only `column_names` are read from a file, and `label_names` may be read as labels."""
        entry = self.entries[name]
        source_names = {*column_names, *entry.factors}
        if entry.where:
            source_names.update(list_names(entry.where))
        source_labels = set(label_names)
        for column_name, source in reversed(list(entry.columns.items())):
            source_names.discard(column_name)
            source_labels.discard(column_name)
            if not isinstance(source, SearchRange | tuple):
                source_names |= set(list_names(source))
                source_labels |= set(list_names(source)) - set(list_predictor_names(source))
        source_names -= set(self.values)
        table = None
        if entry.origin is not None:
            table = self.build_table(entry.origin, source_names, source_labels)
        with locate_errors(format_key_path("data", name)):
            table = table or self._load_source(name, source_names, source_labels)
            for column_name, source in entry.columns.items():
                if isinstance(source, SearchRange):
                    source = self.cells[name][column_name]
                with locate_errors(format_key_path("columns", column_name)):
                    column = self._build_column(source, table)
                table = replace(table, columns={**table.columns, column_name: column})
            return apply_declared_levels(self._apply_row_filters(entry, table), entry.factors)

    def evaluate_column(self, node: Node, table: Table) -> Column:
        if calls_any(node, DRAW_FAMILIES):
            raise InputError(
                f"{format_expression(node)} makes a draw. Generate random data with 'study'."
            )
        for name in list_names(node):
            if name in self.values and name in table.columns:
                raise InputError(f"{name!r} is both a column and a variable. Rename the variable.")
        variables: dict[str, Column] = {
            name: np.full((1, 1), value) for name, value in self.values.items()
        }
        return DrawScope(variables, table, create_stream(0, "unused")).evaluate_column(node)

    def filter_rows(self, condition: Node, table: Table) -> Table:
        is_retained = as_numbers(self.evaluate_column(condition, table), condition)[0]
        row_indices = np.flatnonzero(np.nan_to_num(is_retained))
        if not row_indices.size:
            raise NoEstimateError(f"No row has {format_expression(condition)}.")
        return table.take_rows(row_indices)

    def _load_source(self, name: str, column_names: set[str], label_names: set[str]) -> Table:
        entry = self.entries[name]
        if entry.file is not None:
            factors = {column: () for column in entry.factors if column in column_names}
            options = entry.to_read_options(factors)
            return read_table(entry.file, sorted(column_names) or None, label_names, options)
        if entry.study is not None:
            with locate_errors(DRAW_VARIABLE):
                draw_number = parse_integer(self.values.get(DRAW_VARIABLE, 1), 1)
            process = self.get_process(entry.study)
            rng = process.scenario.create_stream(process.study.seed, f"data {draw_number}")
            table = process.draw_batch(1, rng).table
            return table.take_rows(np.flatnonzero(table.row_mask[0]))
        lists = [source for source in entry.columns.values() if isinstance(source, tuple)]
        searched_columns = self.cells.get(name, {}).values()
        row_counts = [*map(len, searched_columns), *(entry.rows or map(len, lists))]
        return Table({}, np.ones((1, row_counts[0]), dtype=bool))

    def _build_column(self, source: Node | tuple[object, ...], table: Table) -> Column:
        if not isinstance(source, tuple):
            return self.evaluate_column(source, table)
        if len(source) != table.row_count:
            raise InputError(
                f"The list has {len(source)} values for {table.row_count} rows. Give one per row."
            )
        return _parse_list_column(source)

    def _apply_row_filters(self, entry: DataEntry, table: Table) -> Table:
        row_count = table.row_count
        if not row_count:
            raise InputError("The data have no rows. Add rows below the header.")
        dropped_indices = np.array(entry.without_rows, dtype=np.intp) - 1
        if (dropped_indices >= row_count).any() or len(set(entry.without_rows)) == row_count:
            raise InputError(
                f"without_rows: The data have {row_count} rows. List some of 1 to {row_count}, "
                "but not all."
            )
        table = table.take_rows(np.delete(np.arange(row_count), dropped_indices))
        with locate_errors("where"):
            return table if entry.where is None else self.filter_rows(entry.where, table)


def _parse_list_column(items: Sequence[object]) -> Column:
    """`items` are numbers or labels, with "NA" for a missing value."""
    values = [item for item in items if item != "NA"]
    if all(isinstance(value, int | float) and not isinstance(value, bool) for value in values):
        return np.array([[np.nan if item == "NA" else item for item in items]], dtype=float)
    for value in values:
        if not isinstance(value, str):
            raise InputError(
                f"The list contains {format_value(value)}. Use only numbers, or only quoted labels."
            )
    codes = {str(label): code for code, label in enumerate(dict.fromkeys(values))}
    factor = Factor(np.array([[codes.get(str(item), -1) for item in items]]), tuple(codes))
    return relabel_factor(factor, sort_labels(codes))
