"""The cells of an Excel or OpenDocument sheet, as the text that a CSV file would contain."""

import re
import zipfile
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import python_calamine as calamine

from lmmcheck.data.factors import format_label, format_scientific
from lmmcheck.data.levels.date_labels import format_dates
from lmmcheck.data.readers.base import (
    HEADER_SEARCH_ROW_COUNT,
    RawTable,
    ReadRequest,
    translate_reader_errors,
)
from lmmcheck.data.readers.workbook_xml import (
    MergedRange,
    find_unevaluated_xlsx_cells,
    read_ods_markup,
)
from lmmcheck.errors import InputError
from lmmcheck.size_limits import MAX_CELL_COUNT, MAX_DATA_FILE_BYTES

# Calamine returns a duration of an .ods file as text unless it is a time of day.
_ODS_DURATION = re.compile(r"(-?)PT(\d+)H(\d+)M(\d+(?:\.\d+)?)S")


def read_workbook(path: Path, request: ReadRequest) -> RawTable:
    suffix = path.suffix.lower()
    # Calamine raises on a sheet that spans over 100 million cells.
    hint = "clear any stray cell far from the data, or save it as CSV"
    with translate_reader_errors("a spreadsheet", hint):
        _check_uncompressed_size(path)
        with calamine.CalamineWorkbook.from_path(path) as workbook:
            sheets = {
                name: workbook.get_sheet_by_name(name, load_merged_cells=suffix != ".ods")
                for name in _list_candidate_sheets(workbook, request)
            }
        markups = read_ods_markup(path) if suffix == ".ods" else {}
        merged_ranges, header_indices, headers = {}, {}, {}
        for name, sheet in sheets.items():
            ranges = markups[name].merged_ranges if markups else sheet.merged_cell_ranges
            merged_ranges[name] = ranges
            header_indices[name], headers[name] = _find_header(sheet, ranges, request)
        sheet_name = request.select_sheet("sheet", headers)
        sheet, header = sheets[sheet_name], headers[sheet_name]
        header_index = header_indices[sheet_name]
        column_indices = request.find_columns(header, sheet.height - header_index - 1)
        grid: list[list[Any]] = sheet.to_python(preserve_errors=True)
        top, left = sheet.start or (0, 0)
        unevaluated_cells = markups[sheet_name].unevaluated_cells if markups else []
        if suffix in (".xlsx", ".xlsm"):
            unevaluated_cells = list(find_unevaluated_xlsx_cells(path, sheet_name))
        for row, column in unevaluated_cells:
            if row - top > header_index and column - left in column_indices.values():
                raise InputError(
                    f"Column {header[column - left]!r} has a formula with no saved result in row "
                    f"{row + 1} of sheet {sheet_name!r}. Open the file in a spreadsheet, and save "
                    "it."
                )
        data_ranges = [
            (first, last)
            for first, last in merged_ranges[sheet_name]
            if first[0] - top > header_index
        ]
        _fill_merged_cells(grid, sheet, data_ranges)
    row_indices = [
        index for index in range(header_index + 1, len(grid)) if grid[index].count("") < sheet.width
    ]

    def format_column(column_index: int) -> list[str]:
        decimal_mark = request.decimal or "."
        return [_format_cell(grid[index][column_index], decimal_mark) for index in row_indices]

    return RawTable(
        {name: format_column(index) for name, index in column_indices.items()},
        len(row_indices),
        lambda index: f"row {top + row_indices[index] + 1} of sheet {sheet_name!r}",
        first_column={header[0]: format_column(0)},
    )


def _list_candidate_sheets(workbook: calamine.CalamineWorkbook, request: ReadRequest) -> list[str]:
    """If `request.sheet` is set, list only that sheet, so that errors in others are ignored."""
    sheets = [
        sheet for sheet in workbook.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet
    ]
    if request.sheet is not None:
        return [request.select_sheet("sheet", {sheet.name: () for sheet in sheets})]
    return [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]


def _check_uncompressed_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_DATA_FILE_BYTES:
                raise InputError(
                    f"Uncompressed, it has over {MAX_DATA_FILE_BYTES:,} bytes. Save it as CSV."
                )


def _fill_merged_cells(
    grid: list[list[Any]], sheet: calamine.CalamineSheet, merged_ranges: list[MergedRange]
) -> None:
    """Copy the value of vertically merged cells, which only the first stores, to all their rows."""
    top, left = sheet.start or (0, 0)
    for (first_row, column), (last_row, _) in merged_ranges:
        if first_row >= top and 0 <= column - left < sheet.width:
            for row in grid[first_row - top + 1 : last_row - top + 1]:
                row[column - left] = grid[first_row - top][column - left]


def _find_header(
    sheet: calamine.CalamineSheet, merged_ranges: list[MergedRange], request: ReadRequest
) -> tuple[int, list[str]]:
    """Return the row index and the names of the best-scoring header."""
    if sheet.height * sheet.width > MAX_CELL_COUNT:
        raise InputError(
            f"Sheet {sheet.name!r} spans over {MAX_CELL_COUNT:,} cells. Clear any stray cell far "
            "from the data, or save it as CSV."
        )
    first_rows = sheet.to_python(nrows=HEADER_SEARCH_ROW_COUNT)
    _fill_merged_cells(first_rows, sheet, merged_ranges)
    rows = ([_format_cell(cell, ".") for cell in row] for row in first_rows)
    return max(enumerate(rows), key=lambda pair: request.score_header(pair[1]), default=(0, []))


def _format_cell(cell: object, decimal_mark: str) -> str:
    if isinstance(cell, float) and abs(cell) >= 1e15:  # A spreadsheet stores 15 digits.
        return format_scientific(cell).replace(".", decimal_mark)
    if isinstance(cell, float) and not cell.is_integer():
        return repr(cell).replace(".", decimal_mark)
    if isinstance(cell, str) and (match := _ODS_DURATION.fullmatch(cell)):
        sign, hours, minutes, seconds = match.groups()
        duration = timedelta(hours=int(hours), minutes=int(minutes), seconds=float(seconds))
        cell = -duration if sign else duration
    if isinstance(cell, datetime | timedelta):
        return format_dates([cell])[0]
    return cell.value if isinstance(cell, calamine.CellError) else format_label(cell)
