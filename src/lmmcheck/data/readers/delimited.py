"""The cells of a CSV or TSV file, as text."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import islice, product
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

from lmmcheck.data.readers.base import (
    HEADER_SEARCH_ROW_COUNT,
    RawTable,
    ReadRequest,
    check_table_size,
)
from lmmcheck.data.text_files import decode_text, read_bytes
from lmmcheck.errors import InputError
from lmmcheck.size_limits import MAX_DATA_FILE_BYTES

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = ",;\t|"
# Small enough to stay in the CPU cache, and never to trigger Python's garbage collector.
_CHUNK_ROW_COUNT = 256


def read_delimited_file(path: Path, request: ReadRequest) -> RawTable:
    """Empty rows are skipped. No Python code runs for a row that has the header's length."""
    content = read_bytes(path, MAX_DATA_FILE_BYTES)
    line_count = content.count(b"\n") or content.count(b"\r")
    check_table_size(row_count=line_count - HEADER_SEARCH_ROW_COUNT)
    hint = "Save it as 'CSV UTF-8', or name its encoding, as in --encoding cp1252."
    content = decode_text(content, request.encoding, hint).encode(errors="replace")
    first_lines = list(islice(_iter_lines(content), HEADER_SEARCH_ROW_COUNT))
    separator, header_index = _find_header(first_lines, request)
    check_table_size(column_count=max(line.count(separator) for line in first_lines))

    def open_at_header() -> "Reader":
        lines = islice(_iter_lines(content), header_index, None)
        return _create_reader(lines, separator, strict=True)

    def find_line_number(row_index: int) -> int:
        second_reader = open_at_header()
        next(islice(filter(any, second_reader), row_index + 1, None))
        return header_index + second_reader.line_num

    reader, row_count = open_at_header(), 0
    try:
        header = [name.strip() for name in next(reader)]
        column_indices = request.find_columns(header, line_count - header_index - 1)
        cells: dict[int, list[str]] = {index: [] for index in (0, *column_indices.values())}
        while rows := list(islice(filter(any, reader), _CHUNK_ROW_COUNT)):
            if set(map(len, rows)) != {len(header)}:
                for row_index, row in enumerate(rows, row_count):
                    if mismatch := _describe_length_mismatch(row, header, separator):
                        raise InputError(f"Line {find_line_number(row_index)} {mismatch}")
                    row += [""] * (len(header) - len(row))
            for column_index, column in cells.items():
                column += map(itemgetter(column_index), rows)
            row_count += len(rows)
    except csv.Error as error:
        raise InputError(_describe_csv_error(error, header_index + reader.line_num)) from None
    return RawTable(
        {name: cells[index] for name, index in column_indices.items()},
        row_count,
        lambda row_index: f"row {row_index + 1} (line {find_line_number(row_index)})",
        default_decimal_mark="," if separator == ";" else ".",
        first_column={header[0]: cells[0]},
    )


def _iter_lines(content: bytes) -> Iterator[str]:
    """Decode lazily, because StringIO would store four bytes per character."""
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")


def _create_reader(lines: Iterable[str], separator: str, *, strict: bool) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _find_header(lines: list[str], request: ReadRequest) -> tuple[str, int]:
    """Return the separator and line index with the best score. The first line wins a tie."""
    if not any(line.strip() for line in lines):
        raise InputError("The file is empty. It needs a line of column names, then the rows.")
    truncated_lines = [line[: csv.field_size_limit() - 1] for line in lines]

    def score_candidate(candidate: tuple[str, int]) -> tuple[int, ...]:
        separator, line_index = candidate
        try:  # A quoted name can span several lines.
            cells = next(_create_reader(truncated_lines[line_index:], separator, strict=False), [])
        except csv.Error:
            cells = []
        return *request.score_header(cells), -line_index, len(cells)

    return max(product(_SEPARATORS, range(len(lines))), key=score_candidate)


def _describe_length_mismatch(row: list[str], header: list[str], separator: str) -> str | None:
    """Return None if `row` and `header` differ only by empty trailing cells."""
    if "".join(row[len(header) :]).strip():
        hint = f"Quote any cell that contains {separator!r}, and name every column"
    elif any(header[len(row) :]) and "".join(row).strip():
        hint = "Complete the row, with NA for a missing value, or remove it"
    else:
        return None
    noun = "cells" if len(row) > 1 else "cell"
    return f"has {len(row)} {noun}, but the header has {len(header)}. {hint}."


def _describe_csv_error(error: csv.Error, line_number: int) -> str:
    if "field limit" in str(error):  # The csv module has one exception type for all its errors.
        return (
            f"A cell at line {line_number} has over {csv.field_size_limit():,} characters. "
            "Shorten it, or close the quotation mark that is open above it."
        )
    return (
        f"A quotation mark is unmatched, or has text after it, at or above line {line_number}. "
        'Quote the entire cell, and write "" for a quotation mark inside it.'
    )
