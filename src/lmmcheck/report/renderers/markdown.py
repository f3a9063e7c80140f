"""A document as GitHub Flavored Markdown. Figures link to files in the same directory."""

import re
from collections.abc import Iterable

from lmmcheck.output import sanitize_line
from lmmcheck.report.document import (
    Block,
    Document,
    Figure,
    Heading,
    KeyValueList,
    Paragraph,
    ReportTable,
)

# An underscore inside a word is not emphasis, so a name such as single_site is not escaped.
_INLINE_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARKER = re.compile(r"^(\d*)([-+.)])(?=[-\s]|$)")


def render_markdown(document: Document) -> str:
    parts = [f"# {_escape_inline(document.title)}", *map(_render_block, document.blocks)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _escape_inline(text: str) -> str:
    return _INLINE_MARKUP.sub(r"\\\g<0>", sanitize_line(text).strip())


def _escape_paragraph(text: str) -> str:
    return _LIST_MARKER.sub(r"\1\\\2", _escape_inline(text))


def _render_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _render_block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * (level + 1)} {_escape_inline(text)}"
        case Paragraph(text, "finding" | "warning"):
            return f"**{_escape_inline(text)}**"
        case Paragraph(text):
            return _escape_paragraph(text)
        case KeyValueList(items):
            return "\n".join(
                f"- {_escape_paragraph(label)}: {_escape_inline(value)}" for label, value in items
            )
        case ReportTable(header, rows, text_columns, caption):
            rule = (":--" if index in text_columns else "--:" for index in range(len(header)))
            lines = [f"**{_escape_inline(caption)}**", ""] if caption else []
            lines += [_render_row(map(_escape_inline, header)), _render_row(rule)]
            return "\n".join(lines + [_render_row(map(_escape_inline, row)) for row in rows])
        case Figure(name, caption):
            return f"![{_escape_inline(name)}]({block.file_name})\n\n{_escape_paragraph(caption)}"
