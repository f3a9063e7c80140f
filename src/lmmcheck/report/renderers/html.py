"""A document as self-contained HTML: no other file, no script and no network access."""

import re
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files

from rich.cells import cell_len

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
from lmmcheck.report.renderers.table_layout import Panel, split_into_panels

# Widths are in characters.
_PAGE_WIDTH = 108  # of a printed page
_MIN_TEXT_WIDTH = 12
_PHONE_LINE_WIDTH = 26


def render_page(document: Document) -> str:
    article = _render_article(document.title, list(map(_render_block, document.blocks)))
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{_escape_text(document.title)}</title>\n{_render_style()}\n</head>\n"
        f'<body class="lmmcheck-page">\n{article}\n</body>\n</html>\n'
    )


def render_fragment(document: Document) -> str:
    """Render `document` for a notebook, with collapsed appendices and scoped styles."""
    parts = list(_render_collapsible_blocks(document.blocks))
    return f"{_render_style()}\n{_render_article(document.title, parts)}"


def _render_collapsible_blocks(blocks: Sequence[Block]) -> Iterator[str]:
    open_appendix_level = 0
    for block in blocks:
        if isinstance(block, Heading) and block.level <= open_appendix_level:
            open_appendix_level = 0
            yield "</details>"
        if isinstance(block, Heading) and block.is_appendix and not open_appendix_level:
            open_appendix_level = block.level
            yield f"<details><summary>{_escape_text(block.text)}</summary>"
        else:
            yield _render_block(block)
    if open_appendix_level:
        yield "</details>"


def _escape_text(text: str) -> str:
    return escape(sanitize_line(text))


def _render_style() -> str:
    rules = files("lmmcheck.report").joinpath("style.css").read_text(encoding="utf-8")
    return f"<style>\n{rules}</style>"


def _render_article(title: str, parts: Sequence[str]) -> str:
    # The two `_ignore` classes stop a notebook from parsing $ as a math delimiter.
    start_tag = '<article class="lmmcheck tex2jax_ignore mathjax_ignore">'
    return "\n".join([start_tag, f"<h1>{_escape_text(title)}</h1>", *parts, "</article>"])


def _render_block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"<h{level + 1}>{_escape_text(text)}</h{level + 1}>"
        case Paragraph(text, tone):
            return f'<p class="{tone}">{_escape_text(text)}</p>'
        case KeyValueList(items):
            pairs = (
                f"<dt>{_escape_text(label)}</dt><dd>{_escape_text(value)}</dd>"
                for label, value in items
            )
            return "\n".join(["<dl>", *pairs, "</dl>"])
        case ReportTable(caption=caption):
            parts = [f'<p class="caption">{_escape_text(caption)}</p>'] if caption else []
            panels = split_into_panels(block, _PAGE_WIDTH, _MIN_TEXT_WIDTH)
            return "\n".join([*parts, *(_render_panel(block, panel) for panel in panels)])
        case Figure():
            caption = _escape_text(block.caption)
            # Matplotlib repeats its group ids in every figure, and its CSS rule is global.
            svg = re.sub(r'<g id="[^"]*"', "<g", block.svg).replace(">*{", ">.lmmcheck svg *{", 1)
            svg = svg.replace("<svg", f'<svg role="img" aria-label="{caption}"', 1)
            return f"<figure>\n{svg}<figcaption>{caption}</figcaption>\n</figure>"


def _render_panel(table: ReportTable, panel: Panel) -> str:
    def render_cell(tag: str, text: str, column_index: int) -> str:
        is_text = column_index in table.text_columns
        css_classes = {
            "text": is_text,
            "long": cell_len(text) > _PHONE_LINE_WIDTH and (is_text or tag == "th"),
            "marked": tag == "td" and text in table.highlighted_cells,
        }
        class_names = " ".join(name for name, applies in css_classes.items() if applies)
        attributes = f' class="{class_names}"' if class_names else ""
        return f"<{tag}{attributes}>{_escape_text(text)}</{tag}>"

    def render_row(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(render_cell(tag, cells[index], index) for index in panel)}</tr>"

    head = f'<div class="scroll"><table>\n<thead>{render_row("th", table.header)}</thead>\n<tbody>'
    rows = (render_row("td", cells) for cells in table.rows)
    return "\n".join([head, *rows, "</tbody></table></div>"])
