"""A document as text for a terminal. Figures are omitted."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from rich.cells import cell_len
from rich.color import ColorSystem
from rich.style import Style

from lmmcheck.output import sanitize_line
from lmmcheck.report.document import Block, Document, Heading, KeyValueList, Paragraph, ReportTable
from lmmcheck.report.renderers.table_layout import (
    COLUMN_GAP,
    Panel,
    split_into_panels,
    wrap_row,
    wrap_text,
)

_STYLES = {"plain": "", "finding": "bold", "warning": "bold red", "note": ""}
_COLUMN_SEPARATOR = " " * COLUMN_GAP


def render_terminal(
    document: Document, width: int = 80, *, colour: bool = False, encoding: str = "utf-8"
) -> str:
    renderer = _TerminalRenderer(width, colour, encoding)
    title_lines = renderer.render_heading(document.title, underline="=")
    blocks = [title_lines, *map(renderer.render_block, document.blocks)]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


@dataclass(frozen=True)
class _TerminalRenderer:
    width: int
    uses_colour: bool
    encoding: str

    def escape_text(self, text: str) -> str:
        """Escape the characters that `encoding` lacks. This widens them, so it precedes layout."""
        text = sanitize_line(text).replace("−", "-")
        return text.encode(self.encoding, "backslashreplace").decode(self.encoding)

    def apply_style(self, line: str, style: str) -> str:
        color_system = ColorSystem.STANDARD if self.uses_colour else None
        return Style.parse(style).render(line, color_system=color_system)

    def render_paragraph(self, text: str, style: str) -> list[str]:
        lines = wrap_text(self.escape_text(text), self.width)
        return [self.apply_style(line, style) for line in lines]

    def render_heading(self, text: str, underline: str | None) -> list[str]:
        lines = self.render_paragraph(text, "bold")
        if underline:
            lines.append(underline * min(cell_len(self.escape_text(text)), self.width))
        return lines

    def render_block(self, block: Block) -> list[str]:
        match block:
            case Heading(text, level):
                return self.render_heading(text, underline="-" if level == 1 else None)
            case Paragraph(text, tone):
                return self.render_paragraph(text, _STYLES[tone])
            case KeyValueList(items) if items:
                rows = [list(map(self.escape_text, item)) for item in items]
                label_width = min(max(cell_len(label) for label, _ in rows), self.width // 3)
                panel = {0: label_width, 1: self.width - label_width - COLUMN_GAP}
                return list(_align_rows(rows, panel, (0, 1)))
            case ReportTable(header, rows):
                header, *rows = (list(map(self.escape_text, row)) for row in (header, *rows))
                return self.render_table(replace(block, header=header, rows=rows))
        return []

    def render_table(self, table: ReportTable) -> list[str]:
        lines = self.render_paragraph(table.caption, "bold") if table.caption else []
        for index, panel in enumerate(split_into_panels(table, self.width)):
            if index:
                lines.append("")
            rule = _COLUMN_SEPARATOR.join("-" * width for width in panel.values())
            lines += _align_rows([table.header], panel, table.text_columns)
            lines.append(self.apply_style(rule, "dim"))
            lines += _align_rows(table.rows, panel, table.text_columns)
        return lines


def _align_rows(
    rows: Sequence[Sequence[str]], panel: Panel, text_columns: Collection[int]
) -> Iterator[str]:
    for line in (line for row in rows for line in wrap_row(row, panel)):
        cells = []
        for cell, (index, width) in zip(line, panel.items(), strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if index in text_columns else padding + cell)
        yield _COLUMN_SEPARATOR.join(cells).rstrip()
