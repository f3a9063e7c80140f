"""The column widths of a table, and its division into panels that fit a page.

Widths are in terminal cells, of which a Chinese character takes two.
"""

from collections.abc import Sequence
from functools import cache
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from lmmcheck.output import sanitize_line
from lmmcheck.report.document import ReportTable

COLUMN_GAP = 2

# The width of each column that is displayed together, by column index.
Panel = dict[int, int]

_get_console = cache(Console)


def wrap_text(text: str, width: int) -> list[str]:
    text = sanitize_line(text)
    if cell_len(text) <= width:
        return [text]
    return [line.plain.rstrip() for line in Text(text).wrap(_get_console(), width)]


def wrap_row(row: Sequence[str], panel: Panel) -> list[tuple[str, ...]]:
    """Wrap the cells of `row` that are in `panel`, and return one tuple of cells per line."""
    cells = (wrap_text(row[index], width) for index, width in panel.items())
    return list(zip_longest(*cells, fillvalue=""))


def split_into_panels(table: ReportTable, page_width: int, min_text_width: int = 14) -> list[Panel]:
    """Return the minimum number of panels that fit `page_width`, with balanced widths.

    Each panel starts with the leading text columns. Numbers are never truncated, and text columns
    shrink down to `min_text_width`.
    """
    natural_widths, min_widths = _measure_columns(table, min_text_width)
    label_panel: Panel = {}
    for index, width in enumerate(min_widths):
        next_width = COLUMN_GAP + max(min_widths[index + 1 :], default=-COLUMN_GAP)
        required_width = _get_panel_width(label_panel | {index: width}) + next_width
        if index not in table.text_columns or required_width > page_width:
            break
        label_panel[index] = width

    def pack_columns(max_width: int) -> list[Panel]:
        panels = [dict(label_panel)]
        for index in range(len(label_panel), len(min_widths)):
            width = _get_panel_width(panels[-1] | {index: min_widths[index]})
            if len(panels[-1]) > len(label_panel) and width > max_width:
                panels.append(dict(label_panel))
            panels[-1][index] = min_widths[index]
        return panels

    # The narrowest packing with the minimum panel count is the most balanced.
    min_panel_count = len(pack_columns(page_width))
    packings = map(pack_columns, range(page_width + 1))
    panels = next(packing for packing in packings if len(packing) == min_panel_count)
    for panel in panels:
        for _ in range(page_width - _get_panel_width(panel)):
            if narrow_indices := [index for index in panel if panel[index] < natural_widths[index]]:
                panel[min(narrow_indices, key=lambda i: natural_widths[i] - panel[i])] += 1
    return panels


def _measure_columns(table: ReportTable, min_text_width: int) -> tuple[list[int], list[int]]:
    """Return the unwrapped width and the minimum width of each column."""
    natural_widths, min_widths = [], []
    for index, title in enumerate(map(sanitize_line, table.header)):
        cell_width = max((cell_len(sanitize_line(row[index])) for row in table.rows), default=0)
        natural_widths.append(max(cell_width, cell_len(title), 1))
        if index in table.text_columns:
            min_widths.append(min(natural_widths[-1], min_text_width))
        else:
            title_word_width = max(map(cell_len, title.split()), default=1)
            min_widths.append(max(cell_width, min(title_word_width, min_text_width)))
    return natural_widths, min_widths


def _get_panel_width(panel: Panel) -> int:
    return sum(panel.values()) + COLUMN_GAP * (len(panel) - 1)
