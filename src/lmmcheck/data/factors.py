"""Building, crossing and relabelling factors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.data.table import Column, Factor, Table
from lmmcheck.errors import InputError, suggest_name

LOGICAL_LEVELS = ("FALSE", "TRUE")


def format_number_label(value: float) -> str:
    """Format `value` as a level. Integers keep every digit, since they may be ids."""
    return str(int(value)) if float(value).is_integer() else f"{value:.15g}"


def format_scientific(value: float) -> str:
    """Format `value` as a spreadsheet displays a number of over 15 digits."""
    return np.format_float_scientific(value, trim="-").upper()


def format_label(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return LOGICAL_LEVELS[int(value)]
    return format_number_label(value) if isinstance(value, float) else str(value)


def sort_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """Sort by value if all `labels` are numbers, and otherwise as `sort_text` does."""
    labels = list(labels)
    try:
        return tuple(sorted(sorted(labels), key=float))
    except ValueError:
        return sort_text(labels)


def sort_text(labels: Iterable[str]) -> tuple[str, ...]:
    """Sort alphabetically and case-insensitively, as R does in most locales."""
    return tuple(sorted(labels, key=lambda label: (label.casefold(), label.swapcase())))


def as_factor(column: Column) -> Factor:
    """Return a factor unchanged, or convert each distinct number to a level, in sorted order."""
    if isinstance(column, Factor):
        return column
    if np.iscomplexobj(column):  # Only a derivative puts complex numbers in a column.
        raise InputError("A column that enters as a factor has no slope. Compare its means.")
    values, codes = np.unique(column, return_inverse=True)
    labels = tuple(format_number_label(value) for value in values[~np.isnan(values)].tolist())
    codes = np.where(np.isnan(column), -1, codes.reshape(column.shape))
    # Numbers that differ only by rounding, such as 0.1 + 0.2 and 0.3, share a label and a level.
    return relabel_factor(Factor(codes, labels), tuple(dict.fromkeys(labels)))


def build_logical_factor(values: FloatArray) -> Factor:
    return Factor(np.where(np.isnan(values), -1, values != 0).astype(np.intp), LOGICAL_LEVELS)


def relabel_factor(factor: Factor, levels: tuple[str, ...]) -> Factor:
    """Re-encode `factor` with `levels`. A label that is not in `levels` becomes missing.

    Stored contrasts belong to the old levels, so they are dropped, as in R.
    """
    if levels == factor.levels:
        return factor
    code_by_level = {level: code for code, level in enumerate(levels)}
    # Code -1 indexes the last entry.
    lookup = np.array(
        [*(code_by_level.get(level, -1) for level in factor.levels), -1], dtype=np.intp
    )
    return replace(factor, codes=lookup[factor.codes], levels=levels, contrasts=None)


def drop_unused_levels(factor: Factor, codes: IntArray) -> Factor:
    """Drop the levels that are not among `codes`, none of which may be missing."""
    counts = np.bincount(codes.ravel(), minlength=len(factor.levels))
    if counts.all():
        return factor
    return relabel_factor(
        factor, tuple(factor.levels[code] for code in np.flatnonzero(counts).tolist())
    )


def cross_factors(factors: Sequence[Factor]) -> Factor:
    """Build one level for each combination that occurs, the first factor varying slowest.

    Labels are joined by ":". Inside a label, ":" and "\\" are escaped by a backslash, so that
    different cells never share a label.
    """
    if len(factors) == 1:
        return factors[0]
    codes, labels = factors[0].codes, _escape_labels(factors[0].levels)
    for factor in factors[1:]:
        level_count, inner_labels = len(factor.levels), _escape_labels(factor.levels)
        keys = np.where((codes < 0) | (factor.codes < 0), -1, codes * level_count + factor.codes)
        cells, inverse = np.unique(keys, return_inverse=True)
        codes = inverse.reshape(keys.shape) - int(cells[0] < 0)
        labels = [
            f"{labels[cell // level_count]}:{inner_labels[cell % level_count]}"
            for cell in cells[cells >= 0].tolist()
        ]
    return Factor(codes, tuple(labels))


def _escape_labels(labels: Iterable[str]) -> list[str]:
    return [label.replace("\\", "\\\\").replace(":", "\\:") for label in labels]


def apply_declared_levels(table: Table, factors: Mapping[str, Sequence[str]]) -> Table:
    """Make each key of `factors` a factor whose declared levels come first.

    A declared level may be absent from the data only if every observed level is declared.
    """
    columns = dict(table.columns)
    for name, declared_levels in factors.items():
        factor = as_factor(table.get_column(name))
        declared_set, observed_set = set(declared_levels), set(factor.levels)
        if len(declared_set) < len(declared_levels):
            raise InputError(f"A level of {name!r} is named twice. Name each once.")
        other_levels = [level for level in factor.levels if level not in declared_set]
        unknown_levels = [level for level in declared_levels if level not in observed_set]
        if other_levels and unknown_levels:
            hint = suggest_name(unknown_levels[0], other_levels)
            raise InputError(f"{name!r} has no level {unknown_levels[0]!r}. {hint}")
        levels = (*declared_levels, *other_levels)
        if declared_levels:  # They select the reference of treatment contrasts.
            factor = replace(factor, is_ordered=False, contrasts=None)
        # Declaring only the first few levels selects the reference, not the order of all.
        order = levels if declared_levels and len(other_levels) <= 1 else factor.declared_order
        columns[name] = replace(relabel_factor(factor, levels), declared_order=order)
    return Table(columns, table.row_mask)
