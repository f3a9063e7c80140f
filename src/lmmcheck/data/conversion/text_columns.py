"""Converting text cells to numbers or labels. Ambiguous input is an error, never a guess."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import NoReturn

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.data.factors import relabel_factor, sort_labels
from lmmcheck.data.readers.base import normalize_text
from lmmcheck.data.table import Column, Factor
from lmmcheck.errors import InputError, truncate_text

_MISSING_CELLS = dict.fromkeys(["", "NA", ".", "NaN", "nan"], "nan")
# 1,234 and 1.234 could each be an integer with a thousands separator.
_AMBIGUOUS_NUMBER = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_CURRENCY = r"[$¢-¥฿\u20a0-\u20c0￥]"
# Amounts, percentages, dates and times: quantities that float() cannot parse.
_QUANTITY = re.compile(
    rf"[-+−–(']?([A-Z]{{0,2}}{_CURRENCY})?\s*-?[.,]?\d[\d.,'’\s]*([-%‰)]|{_CURRENCY})?"
    r"|\d+[-/]\d+[-/]\d+.*|-?\d+:\d\d:\d\d.*|\d\d?[- ]?[A-Za-z]{3}[- ]?\d\d(\d\d)?"
)
# A number with a unit after it, or with one before it as in CHF 5.35 and USD 120.
_NUMBER_WITH_UNIT = re.compile(
    r"[-+−<>≤≥~]? ?[.,]?\d|[A-Za-z]{1,3}\.?\s-?\d[\d'’]*[.,]\d"
    r"|(USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|[SDN][EKO]K|Rs\.?|kr\.?)\s?-?\d"
)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0_]+[!?])")
# 1.23457E+19 is a long id rounded by a spreadsheet. 2.5E+11 may be a dose.
_ROUNDED_ID = re.compile(r"\d[.,]\d{4,}E\+(1[1-9]|[2-9]\d)")
# Ids such as 007 and 12E3, and those of over 15 digits.
_LOSSY_AS_NUMBER = re.compile(r"\n0\d|\n[^\n]{16}|[a-zA-Z]")
# "5 mg" and "10 mg" are levels. Dozens of such values are measurements with their unit.
MAX_NUMBERED_LEVEL_COUNT = 20


def parse_numbers(cells: Sequence[str]) -> FloatArray | None:
    """Return None unless every cell is missing or a number, with '.' or ',' as decimal mark."""
    concatenated = "".join(cells)
    texts: Iterable[str] = map(_MISSING_CELLS.get, cells, cells)
    if "," in concatenated or "−" in concatenated:
        texts = (text.replace(",", ".").replace("−", "-") for text in texts)
    if "_" not in concatenated:  # Python would read 1_2 as 12.
        with suppress(ValueError):
            return np.fromiter(map(float, texts), np.float64, len(cells))
    return None


def find_non_number(labels: Sequence[str]) -> str | None:
    return next((label for label in labels if parse_numbers([label]) is None), None)


def is_mostly_numeric(labels: Sequence[str]) -> bool:
    """Whether `labels`, the distinct values of a column, are probably meant as quantities."""
    sample = _subsample_cells(labels)
    quantity_count = sum(
        bool(_QUANTITY.fullmatch(label)) or not find_non_number([label]) for label in sample
    )
    with_unit_count = sum(bool(_NUMBER_WITH_UNIT.match(label)) for label in sample)
    has_many_units = with_unit_count > max(MAX_NUMBERED_LEVEL_COUNT, len(sample) / 2)
    return 2 * quantity_count >= len(sample) > 0 or has_many_units


def _subsample_cells(cells: Sequence[str]) -> Sequence[str]:
    """Take at most 2,000 evenly spaced cells, which suffice to infer a column's type."""
    return cells[:: len(cells) // 2000 + 1]


class TextColumn:
    def __init__(self, name: str, cells: Sequence[str], describe_row: Callable[[int], str]) -> None:
        self.name, self.describe_row = name, describe_row
        self.cells = list(map(str.strip, cells))

    @cached_property
    def numbers(self) -> FloatArray | None:
        return parse_numbers(self.cells)

    @cached_property
    def distinct_cells(self) -> list[str]:
        """The non-missing values, in order of first occurrence."""
        return [cell for cell in dict.fromkeys(self.cells) if cell not in _MISSING_CELLS]

    @property
    def is_numeric(self) -> bool:
        """Whether half of the distinct values are quantities, or over 90% of the cells numbers."""
        if self.numbers is not None or is_mostly_numeric(self.distinct_cells):
            return True
        sample = [cell for cell in _subsample_cells(self.cells) if cell not in _MISSING_CELLS]
        return sum(not find_non_number([cell]) for cell in sample) > 0.9 * len(sample)

    def reject_cell(self, cell: str, reason: str) -> NoReturn:
        location = self.describe_row(self.cells.index(cell))
        raise InputError(
            f"Column {self.name!r} has {truncate_text(cell)!r} in {location}, {reason}"
        )

    def reject_spreadsheet_errors(self, declared_levels: Collection[str] = ()) -> None:
        for cell in filter(_SPREADSHEET_ERROR.fullmatch, self.distinct_cells):
            if cell not in declared_levels:
                self.reject_cell(cell, "a spreadsheet's error. Correct it, or empty the cell.")

    def reject_rounded_ids(self) -> None:
        if "E+" in "".join(self.distinct_cells):
            for cell in filter(_ROUNDED_ID.fullmatch, self.distinct_cells):
                self.reject_cell(
                    cell,
                    "a long id that was rounded as a number, so two ids may have become one. Store "
                    f"the ids as text, or if they are still distinct pass --factor {self.name}.",
                )

    def reject_zero_padded_duplicates(self) -> None:
        if self.numbers is None or not re.search(r"\n0\d", "\n".join(["", *self.cells])):
            return
        distinct_cells = set(self.distinct_cells)
        for cell in self.distinct_cells:
            unpadded = cell.lstrip("0")
            if cell.isdigit() and unpadded != cell and unpadded in distinct_cells:
                self.reject_cell(
                    cell,
                    f"and also {unpadded!r}. Pass --factor {self.name} if they are different "
                    f"labels, or --numeric {self.name} if they are one number.",
                )

    def to_numbers(self) -> FloatArray:
        if self.numbers is None:
            self.reject_cell(
                find_non_number(self.distinct_cells) or "",
                "which is not a plain number. Correct it, write NA if it is missing, or declare "
                f"the column a factor with --factor {self.name}.",
            )
        return self.numbers[None]

    def to_factor(self, declared_levels: Collection[str] = ()) -> Factor:
        """A label in `declared_levels` is a level even if it spells a missing value, as NA does."""
        reserved_labels = (level for level in declared_levels if level in _MISSING_CELLS)
        cells = [*self.distinct_cells, *(label for label in reserved_labels if label in self.cells)]
        labels = list(map(normalize_text, cells))
        if sorted(label.upper() for label in labels) == ["FALSE", "TRUE"]:
            labels = [label.upper() for label in labels]
        elif not self._has_ambiguous_commas and "," not in "".join(declared_levels):
            labels = [label.replace(",", ".") for label in labels]
        levels = {label: code for code, label in enumerate(dict.fromkeys(labels))}
        codes = np.array([*map(levels.__getitem__, labels), -1])[self._encode_cells(cells)]
        return relabel_factor(Factor(codes, tuple(levels)), sort_labels(levels))

    def to_ids(self) -> Column:
        """Convert to numbers, unless that would change an id or merge two, such as 1.1 and 1.10."""
        numbers = parse_numbers(self.distinct_cells)
        if (
            numbers is None
            or self._has_ambiguous_commas
            or len(np.unique(numbers)) < len(numbers)
            or _LOSSY_AS_NUMBER.search("\n".join(["", *self.distinct_cells]))
        ):
            return self.to_factor()
        return np.append(numbers, np.nan)[self._encode_cells(self.distinct_cells)]

    @cached_property
    def _has_ambiguous_commas(self) -> bool:
        """False if there are no commas, or they are decimal marks, as in the doses 0,5 and 10."""
        concatenated = "".join(self.distinct_cells)
        return "," in concatenated and (
            "." in concatenated
            or self.numbers is None
            or not self.find_cell_with_mark(",", is_unambiguous=True)
        )

    def _encode_cells(self, cells: Sequence[str]) -> IntArray:
        """Return the index in `cells` of each row's cell, or -1 if it is missing."""
        index_by_cell = dict.fromkeys(_MISSING_CELLS, -1) | dict(zip(cells, count()))
        indices = map(index_by_cell.__getitem__, self.cells)
        return np.fromiter(indices, np.intp, len(self.cells))[None]

    def has_thousands_pattern(self, mark: str) -> bool:
        """Whether the values are like 848 and 1.101, which suggests `mark` separates thousands."""
        if self.numbers is None or not self.find_cell_with_mark(mark):
            return False
        magnitudes = np.abs(self.numbers)
        is_marked = np.array([mark in cell for cell in self.cells])
        max_unmarked = np.nanmax(magnitudes[~is_marked], initial=0)
        return bool(10 * np.nanmedian(magnitudes[is_marked]) <= max_unmarked < 1000)

    def find_cell_with_mark(self, mark: str, *, is_unambiguous: bool = False) -> str | None:
        if mark not in "".join(self.cells):
            return None
        marked = (cell for cell in self.cells if mark in cell and cell not in _MISSING_CELLS)
        if is_unambiguous:
            marked = (cell for cell in marked if not _AMBIGUOUS_NUMBER.fullmatch(cell))
        return next(marked, None)


def require_one_decimal_mark(
    columns: Sequence[TextColumn], default_mark: str, declared_mark: str | None
) -> None:
    """Raise InputError unless every point or comma in `columns` is certainly a decimal mark."""
    detected_marks = (
        mark
        for mark in ".,"
        if any(column.find_cell_with_mark(mark, is_unambiguous=True) for column in columns)
    )
    decimal_mark = declared_mark or next(detected_marks, None)
    other_mark = "," if (decimal_mark or default_mark) == "." else "."
    for column in columns:
        is_default_suspect = not decimal_mark and column.has_thousands_pattern(default_mark)
        suspect_mark = default_mark if is_default_suspect else other_mark
        if (cell := column.find_cell_with_mark(suspect_mark)) is None:
            continue
        if decimal_mark:
            column.reject_cell(
                cell,
                f"but the decimal mark of this file is {decimal_mark!r}. Use that mark throughout, "
                "and none for thousands.",
            )
        column.reject_cell(
            cell,
            f"where {suspect_mark!r} could mark decimals or thousands. For decimals pass --decimal "
            f"'{suspect_mark}'. Otherwise remove the marks.",
        )
