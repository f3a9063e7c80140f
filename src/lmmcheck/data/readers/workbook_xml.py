"""Merged ranges and unevaluated formulas that calamine omits, from .xlsx and .ods XML."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from lmmcheck.size_limits import MAX_FILE_COLUMN_COUNT

CellIndex = tuple[int, int]  # row and column, from 0
MergedRange = tuple[CellIndex, CellIndex]  # first and last cell

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


@dataclass(frozen=True)
class SheetMarkup:
    merged_ranges: list[MergedRange] = field(default_factory=list)
    # Formulas with no result, as programs other than spreadsheets save them.
    unevaluated_cells: list[CellIndex] = field(default_factory=list)


def read_ods_markup(path: Path) -> dict[str, SheetMarkup]:
    """Return the markup of each sheet, by name."""
    markups = {}
    markup, row_index = SheetMarkup(), 0
    with zipfile.ZipFile(path) as archive, archive.open("content.xml") as content:
        for _, element in ElementTree.iterparse(content):
            if element.tag == f"{_TABLE}table-row":
                _scan_ods_row(element, row_index, markup)
                row_index += _get_count(element, "rows-repeated")
                element.clear()
            elif element.tag == f"{_TABLE}table":
                markups[element.get(f"{_TABLE}name", "")] = markup
                markup, row_index = SheetMarkup(), 0
    return markups


def _scan_ods_row(row: Element, row_index: int, markup: SheetMarkup) -> None:
    column_index = 0
    for cell in row:
        repeat_count = _get_count(cell, "columns-repeated")
        if (row_span := _get_count(cell, "rows-spanned")) > 1:
            markup.merged_ranges.extend(
                ((row_index, index), (row_index + row_span - 1, index))
                for index in range(
                    column_index, min(column_index + repeat_count, MAX_FILE_COLUMN_COUNT)
                )
            )
        # A formula that returned "" has an empty paragraph.
        has_result = f"{_OFFICE}value-type" in cell.attrib or len(cell) > 0
        if f"{_TABLE}formula" in cell.attrib and not has_result:
            markup.unevaluated_cells.append((row_index, column_index))
        column_index += repeat_count


def _get_count(element: Element, name: str) -> int:
    return int(element.get(f"{_TABLE}number-{name}", 1))


def find_unevaluated_xlsx_cells(path: Path, sheet_name: str) -> Iterator[CellIndex]:
    with zipfile.ZipFile(path) as archive:
        workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        part_name = _find_sheet_part(archive, workbook, sheet_name)
        if not re.search(rb"[<:]f[ />]", archive.read(part_name)):
            return
        # XlsxWriter, which pandas uses, saves 0 for every result and asks for a recalculation.
        is_stale = any(
            element.get("fullCalcOnLoad") in ("1", "true")
            for element in workbook.iterfind("{*}calcPr")
        )
        with archive.open(part_name) as content:
            row_number = 0
            for _, element in ElementTree.iterparse(content):
                if element.tag.endswith("}row"):
                    row_number = int(element.get("r", row_number + 1))
                    for column_index in _scan_xlsx_row(element, is_stale):
                        yield row_number - 1, column_index
                    element.clear()


def _find_sheet_part(archive: zipfile.ZipFile, workbook: Element, sheet_name: str) -> str:
    sheet = next(s for s in workbook.iterfind("{*}sheets/{*}sheet") if s.get("name") == sheet_name)
    identifier = next(value for key, value in sheet.items() if key.endswith("}id"))
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(r.attrib["Target"] for r in relationships if r.get("Id") == identifier)
    return "xl/" + target.removeprefix("/").removeprefix("xl/")


def _scan_xlsx_row(row: Element, is_stale: bool) -> Iterator[int]:
    """Yield the column indices of formulas with no result. A result of type "str" may be ""."""
    column_number = 0
    for cell in row:
        letters = cell.get("r", "").rstrip("0123456789").encode()
        declared_number = sum((code - 64) * 26**power for power, code in enumerate(letters[::-1]))
        column_number = declared_number or column_number + 1
        if cell.find("{*}f") is not None and cell.get("t") not in ("str", "inlineStr"):
            result = cell.findtext("{*}v")
            if not result or (is_stale and result == "0"):
                yield column_number - 1
