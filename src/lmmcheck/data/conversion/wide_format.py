"""Reshaping a wide table, with one row per unit, to a long one, with one row per observation."""

import csv
import re
from dataclasses import dataclass

import numpy as np

from lmmcheck.data.conversion.summary_rows import SUMMARY_PATTERN
from lmmcheck.data.conversion.text_columns import parse_numbers
from lmmcheck.data.readers.base import check_table_size
from lmmcheck.data.table import Column, Factor, Table
from lmmcheck.errors import InputError

# The row number in the wide table, added unless a column has this name.
ROW_COLUMN = "row"

_LAYOUT_PATTERN = re.compile(r"(?:([^\[\]=]+)\[([^\[\]=]+)\]\s*|([^\[\]=]+))=(.+)", re.DOTALL)


@dataclass(frozen=True)
class WideLayout:
    value: str  # the new column that contains the cells
    key: str  # the new column that identifies the source column of each cell
    patterns: tuple[str, ...]  # column names, each with at most one wildcard *

    @property
    def literal_names(self) -> list[str]:
        return [pattern for pattern in self.patterns if "*" not in pattern]

    def matches_column(self, name: str) -> bool:
        return any(_match_level(pattern, name) for pattern in self.patterns)

    def stack_columns(self, table: Table) -> Table:
        """Expand each row of `table` to consecutive rows, in the order of `patterns`."""
        level_by_name = self._find_levels(table)
        levels = tuple(level_by_name.values())
        other_columns = {
            name: column for name, column in table.columns.items() if name not in level_by_name
        }
        if collisions := other_columns.keys() & {self.value, self.key}:
            raise InputError(
                f"wide: There is a column {min(collisions)!r} already. Use another name."
            )
        if len(set(levels)) < len(levels):
            raise InputError(f"wide: Two columns give one level of {self.key!r}. Leave one out.")
        check_table_size(row_count=table.row_count * len(levels))
        stacked_columns = []
        for name in level_by_name:
            if isinstance(column := table.columns[name], Factor):
                raise InputError(f"wide: Column {name!r} contains labels. Name only measurements.")
            stacked_columns.append(column[0])
        other_columns.setdefault(ROW_COLUMN, np.arange(1.0, table.row_count + 1)[None])
        row_indices = np.repeat(np.arange(table.row_count), len(levels))
        long_table = Table(other_columns, table.row_mask).take_rows(row_indices)
        new_columns = {
            self.key: _build_key_column(levels, table.row_count),
            self.value: np.column_stack(stacked_columns).reshape(1, -1),
        }
        return Table({**long_table.columns, **new_columns}, long_table.row_mask)

    def _find_levels(self, table: Table) -> dict[str, str]:
        """Map each column that matches a pattern to its level of `key`."""
        level_by_name: dict[str, str] = {}
        for pattern in self.patterns:
            matches = {
                name: level for name in table.columns if (level := _match_level(pattern, name))
            }
            if not matches:
                raise InputError(f"wide: No column name matches {pattern!r}. Check the header.")
            for name, level in matches.items():
                if name not in self.literal_names and SUMMARY_PATTERN.fullmatch(level):
                    raise InputError(
                        f"wide: {pattern!r} matches {name!r}, which looks like a summary of the "
                        "other columns. List the columns to stack by name."
                    )
            level_by_name |= matches
        return level_by_name


def _build_key_column(levels: tuple[str, ...], unit_count: int) -> Column:
    """The column is numeric if `levels` are distinct numbers."""
    codes = np.tile(np.arange(len(levels)), unit_count)[None]
    numbers = parse_numbers(levels)
    if numbers is not None and len(set(numbers[np.isfinite(numbers)])) == len(levels):
        return numbers[codes]
    return Factor(codes, levels, declared_order=levels)


def parse_wide_layout(text: str, response: str | None) -> WideLayout:
    """Parse "y[site]=hand,back" or "y[week]=y_*". The value column defaults to `response`."""
    if not isinstance(text, str) or not (match := _LAYOUT_PATTERN.fullmatch(text)):
        raise InputError(
            f"wide: {text!r} does not specify which columns to stack. Write the name of the new "
            'column and then the old ones, as in "site=hand,back" or "week=score_*".'
        )
    value = (match[1] or response or "").strip()
    key, patterns = (match[2] or match[3]).strip(), split_csv_line(match[4])
    if value in ("", key):
        raise InputError(f'wide: Name the stacked values too, as in "y[{key}]={match[4]}".')
    if not patterns or not all(patterns) or any(pattern.count("*") > 1 for pattern in patterns):
        raise InputError("wide: Put commas between the columns, with at most one * in each.")
    return WideLayout(value, key, tuple(patterns))


def split_csv_line(text: str) -> list[str]:
    """Split at commas. An item that contains a comma needs double quotes."""
    line = " ".join(text.splitlines())[: csv.field_size_limit() - 1]
    return [cell.strip() for cell in next(csv.reader([line], skipinitialspace=True))]


def _match_level(pattern: str, name: str) -> str | None:
    """Return the part of `name` that the wildcard matches, or all of it for a literal match."""
    prefix, wildcard, suffix = pattern.partition("*")
    if not wildcard:
        return name if name == pattern else None
    if name.startswith(prefix) and name.endswith(suffix):
        return name[len(prefix) : len(name) - len(suffix)].strip()
    return None
